//! Text or JSON logs on standard error.

use std::io::stderr;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Their errors reach our own messages, and some of their lines hold whole objects, Secrets included.
const LIBRARIES: [&str; 6] = ["h2", "hyper", "kube_client", "rustls", "tonic", "tower"];

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// `verbosity` is on klog's scale, where upstream's manifests pass 4 for ordinary running.
pub(crate) fn start(format: Format, verbosity: u32) {
    let level = match verbosity {
        0..=4 => LevelFilter::INFO,
        5 => LevelFilter::DEBUG,
        6.. => LevelFilter::TRACE,
    };
    let filter =
        Targets::new().with_default(level).with_targets(LIBRARIES.map(|name| (name, LevelFilter::OFF)));
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let logs = tracing_subscriber::registry().with(filter);
    match format {
        Format::Text => logs.with(lines).init(),
        Format::Json => logs.with(lines.json().flatten_event(true)).init(),
    }
}
