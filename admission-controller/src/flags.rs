//! The admission controller's own flags.

use std::net::IpAddr;
use std::time::Duration;

use vpa_model::amount::Millicores;
use vpa_model::sizing::SizingSettings;
use vpa_model::time::parse_duration;

use crate::heartbeat::HeartbeatFlags;
use crate::registration::RegistrationFlags;
use crate::tls::TlsFlags;

/// Leaves time to drain within the deadline that every daemon has for its shutdown.
const LONGEST_SHUTDOWN_DELAY: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Flags {
    /// The port on which to serve HTTPS
    #[arg(long, default_value_t = 8000)]
    pub port: u16,

    /// The IP address on which to serve HTTPS. Without it, every interface
    #[arg(long, value_name = "IP")]
    pub bind_address: Option<IpAddr>,

    /// How long to go on answering after SIGTERM, while the Service stops sending to this replica
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_shutdown_delay)]
    pub shutdown_delay: Duration,

    /// The most CPU that a startup boost may bring a container's request to
    #[arg(long, value_name = "QUANTITY")]
    max_allowed_cpu_boost: Option<Millicores>,

    #[command(flatten)]
    sizing: SizingSettings,

    #[command(flatten)]
    pub tls: TlsFlags,

    #[command(flatten)]
    pub registration: RegistrationFlags,

    #[command(flatten)]
    pub heartbeat: HeartbeatFlags,
}

impl Flags {
    pub fn sizing(&self) -> SizingSettings {
        SizingSettings { max_boosted_cpu: self.max_allowed_cpu_boost, ..self.sizing.clone() }
    }

    pub fn https_address(&self) -> String {
        match self.bind_address {
            Some(ip) => std::net::SocketAddr::new(ip, self.port).to_string(),
            None => format!(":{}", self.port),
        }
    }
}

fn parse_shutdown_delay(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        delay if delay <= LONGEST_SHUTDOWN_DELAY => Ok(delay),
        _ => Err(format!("must be at most {LONGEST_SHUTDOWN_DELAY:?}")),
    }
}
