//! `kubectl vpa`: one module a subcommand.

mod replay;
mod table;

use clap::Parser;
use std::{io, process::ExitCode};

/// Shows, explains and replays the Vertical Pod Autoscaler's decisions
#[derive(Parser)]
#[command(name = "kubectl-vpa", bin_name = "kubectl vpa", version)]
enum Command {
    /// Run recorded usage through the estimators and score them. Needs no cluster
    Replay(Box<replay::Flags>),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Replay(flags) => replay::run(&flags),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has had enough, as `head` does.
        Err(error)
            if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
