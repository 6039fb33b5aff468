//! `kubectl vpa`: one module a subcommand.
//!
//! ```text
//! connection -> survey (lists, the daemons' flags, the daemons' own decisions) -> status, explain, doctor, report
//! ```
//!
//! Text from the cluster stays as it is until it is written: [`text::safe`] guards the terminal, the templates
//! escape HTML, and `report` guards spreadsheets.

mod completion;
mod connection;
mod doctor;
mod explain;
mod output;
mod replay;
mod report;
mod status;
mod survey;
mod table;
mod text;

use anyhow::Result;
use clap::Parser;
use std::{io, process::ExitCode};

/// Shows, explains and replays the Vertical Pod Autoscaler's decisions
#[derive(Parser)]
#[command(name = "kubectl-vpa", bin_name = "kubectl vpa", version)]
enum Command {
    /// Show each container's request, target and use, and what the targets would free
    Status(status::Flags),
    /// Show how one VPA's numbers came about, and what happens next to each pod
    Explain(explain::Flags),
    /// Check the install and the VPAs, and say how to fix what is wrong. Exits with 3 if it finds an error
    Doctor(doctor::Flags),
    /// Write savings, risks and histograms as one HTML page, or as CSV
    Report(report::Flags),
    /// Run recorded usage through the estimators and score them. Needs no cluster
    Replay(Box<replay::Flags>),
    /// Print a shell's completion script for kubectl-vpa
    Completion { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    match run() {
        Ok(code) => code,
        // The reader has had enough, as `head` does.
        Err(error)
            if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", text::safe(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new;
    if let Some(words) = completion::asked_by_kubectl() {
        runtime()?.block_on(completion::answer(&words))?;
        return Ok(ExitCode::SUCCESS);
    }
    match Command::parse() {
        Command::Status(flags) => runtime()?.block_on(status::run(&flags))?,
        Command::Explain(flags) => runtime()?.block_on(explain::run(&flags))?,
        Command::Doctor(flags) => return runtime()?.block_on(doctor::run(&flags)),
        Command::Report(flags) => runtime()?.block_on(report::run(&flags))?,
        Command::Replay(flags) => replay::run(&flags)?,
        Command::Completion { shell } => completion::script(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}
