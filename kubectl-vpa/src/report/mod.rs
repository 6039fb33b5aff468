//! `kubectl vpa report`: one HTML page that needs no network, or CSV.

mod page;
mod snippet;
mod spreadsheet;

use crate::{
    connection::{ClusterFlags, Selection},
    output,
    survey::{Survey, totals::Prices},
};
use anyhow::{Context, Result, ensure};
use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

const HOURS_A_MONTH: f64 = 730.0;

#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    selection: Selection,

    /// The form of the report
    #[arg(short, long, value_enum, default_value = "html")]
    output: Output,

    /// Write to this file [default: standard output]
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,

    /// The price of a core for an hour, such as 0.032
    #[arg(long, value_name = "PRICE", value_parser = parse_price, requires = "memory_price")]
    cpu_price: Option<f64>,

    /// The price of a GiB for an hour, such as 0.004
    #[arg(long, value_name = "PRICE", value_parser = parse_price, requires = "cpu_price")]
    memory_price: Option<f64>,

    /// What the page writes before a price
    #[arg(long, value_name = "SYMBOL", default_value = "$", requires = "cpu_price")]
    currency: String,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Html,
    Csv,
}

fn parse_price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price| (0.0..=1e9).contains(price)).ok_or("must be a number such as 0.032")
}

impl Flags {
    fn monthly_prices(&self) -> Option<Prices> {
        Some(Prices { core: self.cpu_price? * HOURS_A_MONTH, gib: self.memory_price? * HOURS_A_MONTH })
    }
}

pub async fn run(flags: &Flags) -> Result<()> {
    ensure!(
        flags.output == Output::Csv || flags.file.is_some() || !io::stdout().is_terminal(),
        "the report is a web page; name a file for it, as in --file vpa-report.html"
    );
    let connection = flags.cluster.connect().await?;
    let (survey, report) = if flags.output == Output::Csv {
        let survey = Survey::of_vpas(connection, &flags.selection).await?;
        let report = spreadsheet::render(&survey.assess_all(), flags.monthly_prices())?;
        (survey, report)
    } else {
        let (survey, checkpoints) = Survey::with_checkpoints(connection, &flags.selection).await?;
        let report = page::render(&survey, &checkpoints, flags)?.into_bytes();
        (survey, report)
    };
    survey.skipped().iter().for_each(|part| output::warn(part));
    match &flags.file {
        Some(path) => {
            std::fs::write(path, report).with_context(|| format!("cannot write {}", path.display()))
        }
        None => Ok(io::stdout().write_all(&report)?),
    }
}
