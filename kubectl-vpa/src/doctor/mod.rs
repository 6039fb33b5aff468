//! `kubectl vpa doctor`: what is wrong, and how to fix it.

mod apis;
mod certificate;
mod components;
mod permissions;
mod vpas;
mod webhook;

use crate::{
    connection::{ClusterFlags, Selection},
    output::{self, Format},
    survey::{Survey, api::cause},
    text::{BOLD, DIM, GREEN, RED, YELLOW, count, paint, paragraph},
};
use anyhow::Result;
use serde::Serialize;
use std::process::ExitCode;
use vpa_api::request::ApiError;

/// 1 is a failure to look, and 2 a wrong command line.
const FOUND_ERRORS: u8 = 3;
/// Of one check's findings. `-o json` has them all.
const MOST_SHOWN: usize = 10;
const INDENT: usize = 9;

#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    selection: Selection,

    /// Print for a program
    #[arg(short, long, value_enum)]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Skipped,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
struct Finding {
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    findings: Vec<Finding>,
}

fn ok(message: impl Into<String>) -> Finding {
    Finding { level: Level::Ok, message: message.into(), fix: None }
}

fn skipped(message: impl Into<String>) -> Finding {
    Finding { level: Level::Skipped, message: message.into(), fix: None }
}

/// A part that a failed request kept from being checked.
fn unread(part: &str, failure: &ApiError) -> Finding {
    skipped(format!("Did not check {part}: {}.", cause(failure)))
}

fn warning(message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { level: Level::Warning, message: message.into(), fix: Some(fix.into()) }
}

fn error(message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { level: Level::Error, ..warning(message, fix) }
}

pub async fn run(flags: &Flags) -> Result<ExitCode> {
    let survey = Survey::take(flags.cluster.connect().await?, &flags.selection).await?;
    let (crds, metrics, permissions, webhook) = tokio::join!(
        apis::crds(&survey),
        apis::metrics(&survey),
        permissions::check(&survey),
        webhook::check(&survey)
    );
    let all = [
        ("CRDs", crds),
        ("Metrics API", metrics),
        ("In-place resize", apis::resize(&survey)),
        ("Components", components::check(&survey)),
        ("Permissions", permissions),
        ("Webhook", webhook),
    ];
    let all = all.into_iter().chain(vpas::check(&survey)).filter(|(_, findings)| !findings.is_empty());
    let checks: Vec<_> = all.map(|(name, findings)| Check { name, findings }).collect();
    match flags.output {
        Some(format) => format.print(&serde_json::json!({ "checks": checks }))?,
        None => output::print(&render(&checks))?,
    }
    Ok(if tally(&checks, Level::Error) > 0 { FOUND_ERRORS.into() } else { ExitCode::SUCCESS })
}

fn tally(checks: &[Check], level: Level) -> usize {
    checks.iter().flat_map(|check| &check.findings).filter(|finding| finding.level == level).count()
}

fn render(checks: &[Check]) -> String {
    let mut lines = Vec::new();
    for Check { name, findings } in checks {
        lines.push(paint(BOLD, name));
        for Finding { level, message, fix } in findings.iter().take(MOST_SHOWN) {
            let label = match level {
                Level::Ok => paint(GREEN, "ok   "),
                Level::Skipped => paint(DIM, "skip "),
                Level::Warning => paint(YELLOW, "WARN "),
                Level::Error => paint(RED, "ERROR"),
            };
            lines.push(format!("  {label}  {}", paragraph(INDENT, message).trim_start()));
            // On one line, so that a command can be copied.
            lines.extend(
                fix.iter().map(|fix| format!("{:INDENT$}{}", "", paint(BOLD, &format!("Fix: {fix}")))),
            );
        }
        if let more @ 1.. = findings.len().saturating_sub(MOST_SHOWN) {
            lines.push(paragraph(INDENT, &format!("... and {more} more, which -o json lists.")));
        }
    }
    let [errors, warnings, skips] = [Level::Error, Level::Warning, Level::Skipped].map(|l| tally(checks, l));
    lines.push(format!("\n{}, {}, {skips} skipped.", count(errors, "error"), count(warnings, "warning")));
    lines.join("\n")
}
