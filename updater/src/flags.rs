//! The updater's own flags. The tuning ones are the model's.

use std::{num::NonZeroU32, time::Duration};
use vpa_model::{sizing::SizingSettings, time::parse_positive_duration, update::UpdateSettings};
use vpa_service::heartbeat::HeartbeatFlags;

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Time between passes
    #[arg(long, default_value = "1m", value_parser = parse_positive_duration)]
    pub updater_interval: Duration,

    #[command(flatten)]
    pub update: UpdateSettings,

    #[command(flatten)]
    pub sizing: SizingSettings,

    /// Most evictions a second, and separately most resizes; zero or less for no limit
    #[arg(long, default_value = "-1", allow_negative_numbers = true, value_parser = parse_rate)]
    pub eviction_rate_limit: f64,

    /// Evictions or resizes that may come at once under --eviction-rate-limit
    #[arg(long, default_value = "1")]
    pub eviction_rate_burst: NonZeroU32,

    #[command(flatten)]
    pub heartbeat: HeartbeatFlags,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let is_usable = |rate: &f64| *rate <= 0.0 || (1e-6..=1e6).contains(rate);
    text.parse().ok().filter(is_usable).ok_or("must be a number from 0.000001 to 1000000, or zero or less")
}
