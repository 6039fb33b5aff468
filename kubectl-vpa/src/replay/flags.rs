//! The command line of `replay`.

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::{path::PathBuf, time::Duration};
use vpa_model::{
    amount::Resource,
    estimator::Estimator,
    overrides::{self, Overrides},
    policy::{Policy, UpdateMode},
    replay::Replay,
    sizing::SizingSettings,
    time::{parse_duration, parse_positive_duration},
    tuning::RecommenderSettings,
    update::UpdateSettings,
};

/// The updater's flags for what a replay lacks: other replicas, other workloads, failures.
const NOT_REPLAYED: [&str; 8] = [
    "min_replicas",
    "eviction_tolerance",
    "evict_after_oom_threshold",
    "in_place_skip_disruption_budget",
    "max_disrupted_workloads",
    "respect_do_not_evict",
    "useless_eviction_backoff",
    "resize_deferred_timeout",
];

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// CSV files with the columns timestamp, cpu_cores and memory_bytes, one a container
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// The estimators to score, side by side
    #[arg(long, value_delimiter = ',', default_values = ["classic", "adaptive"],
        value_parser = PossibleValuesParser::new(["classic", "adaptive"]).try_map(|name| name.parse::<Estimator>()))]
    pub estimator: Vec<Estimator>,

    #[arg(short, long, value_enum, default_value = "table", help = "The form of the scores")]
    pub output: Output,

    /// Score each file too
    #[arg(long)]
    pub per_file: bool,

    /// Write the request in force before each sample to DIR/FILE, or with several estimators to DIR/ESTIMATOR/FILE
    #[arg(long, value_name = "DIR")]
    pub requests_out: Option<PathBuf>,

    /// Also write a page that plots each file's usage against each estimator's requests
    #[arg(long, value_name = "PATH", value_parser = parse_page)]
    pub html: Option<PathBuf>,

    /// Close the loop: the pod template's limits are N times its requests, and usage is seen only up to the limit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit_ratio: Option<u32>,

    /// The VPA's mode [default: Recreate for classic, InPlaceOrRecreate for adaptive]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["Recreate", "InPlaceOrRecreate", "InPlace"])
        .try_map(|name| UpdateMode::named(&name).ok_or("no such mode")))]
    pub update_mode: Option<UpdateMode>,

    /// Resources whose resize restarts the container
    #[arg(long, value_name = "RESOURCE", value_delimiter = ',', value_parser = PossibleValuesParser::new(["cpu", "memory"])
        .try_map(|name| Resource::named(&name).ok_or("no such resource")))]
    pub restarts_for: Vec<Resource>,

    /// An annotation of the VPA, such as vpa-rs/margin-fraction=0.2
    #[arg(long, value_name = "KEY=VALUE")]
    pub annotation: Vec<String>,

    /// The time at the start of each file that is not scored
    #[arg(long, default_value = "48h", value_parser = parse_duration)]
    pub warm_up: Duration,

    /// A sample holds until the next, but no longer than this
    #[arg(long, default_value = "15m", value_parser = parse_positive_duration)]
    pub max_gap: Duration,

    /// Read times that have no offset, such as 2026-03-05 14:00:00, as UTC
    #[arg(long)]
    pub assume_utc: bool,

    #[command(flatten, next_help_heading = "Recommender")]
    pub recommender: RecommenderSettings,

    #[command(flatten, next_help_heading = "Updater")]
    pub updater: Updater,
}

#[derive(Debug, clap::Args)]
#[command(mut_args(refuse_if_not_replayed))]
pub struct Updater {
    #[command(flatten)]
    update: UpdateSettings,

    #[command(flatten)]
    sizing: SizingSettings,
}

/// `--html *.csv` would otherwise overwrite the first trace.
fn parse_page(text: &str) -> Result<PathBuf, &'static str> {
    let is_page = text.ends_with(".html") || text.ends_with(".htm");
    is_page.then(|| text.into()).ok_or("the name must end in .html")
}

fn refuse_if_not_replayed(arg: clap::Arg) -> clap::Arg {
    if NOT_REPLAYED.contains(&arg.get_id().as_str()) { arg.hide(true).conflicts_with("files") } else { arg }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Table,
    Json,
}

impl Flags {
    pub fn replays(&self) -> Result<Vec<(&Estimator, Replay<'_>)>> {
        let overrides = self.overrides()?;
        let mut replays = Vec::new();
        for estimator in &self.estimator {
            ensure!(
                replays.iter().all(|(seen, _)| *seen != estimator),
                "--estimator names {estimator} twice"
            );
            let overrides = Overrides { estimator: Some(estimator.clone()), ..overrides.clone() };
            let replay = Replay {
                recommender: &self.recommender,
                updater: &self.updater.update,
                sizing: &self.updater.sizing,
                policy: Policy { mode: self.mode(estimator), overrides, ..Default::default() },
                limit_ratio: self.limit_ratio,
                restarts_for: self.restarts_for.iter().copied().collect(),
                max_gap: self.max_gap,
            };
            replays.push((estimator, replay));
        }
        Ok(replays)
    }

    /// By default, each in the mode for which a full install chooses it.
    pub fn mode(&self, estimator: &Estimator) -> UpdateMode {
        let in_place = *estimator == Estimator::Adaptive;
        self.update_mode.unwrap_or(if in_place {
            UpdateMode::InPlaceOrRecreate
        } else {
            UpdateMode::Recreate
        })
    }

    fn overrides(&self) -> Result<Overrides> {
        let pairs = self.annotation.iter().map(|text| match text.split_once('=') {
            Some((overrides::ESTIMATOR, _)) => bail!("choose the estimator with --estimator"),
            Some(pair) => Ok(pair),
            None => bail!("--annotation {text:?} is not KEY=VALUE"),
        });
        let (overrides, problems) = Overrides::parse(pairs.collect::<Result<Vec<_>>>()?);
        problems.first().map_or(Ok(overrides), |problem| Err(anyhow!("{problem}")))
    }
}
