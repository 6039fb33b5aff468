//! The server's certificate, from files or self-made, and the API server's trust in it.
//!
//! One rule serves both sources: a CA goes into the `caBundle` first, and a certificate from it is
//! served only after the API servers have had time to notice.

mod bundle;
mod files;
mod identity;
mod keeper;
mod policy;
mod rotation;
mod secret;

use std::time::Duration;

use rustls::pki_types::CertificateDer;
use vpa_model::time::{DAY, parse_duration};
use vpa_service::crypto;

pub use bundle::including;
use identity::Identity;
pub use keeper::{Keeper, Serving};

#[derive(clap::Args)]
pub struct TlsFlags {
    #[command(flatten)]
    files: files::Files,

    /// Make and rotate certificates in place of reading files, and share them through this existing Secret in $NAMESPACE
    #[arg(long, value_name = "NAME")]
    pub tls_secret: Option<String>,

    /// How long a self-made certificate lasts. It is replaced after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = parse_lifetime, requires = "tls_secret")]
    tls_cert_lifetime: Duration,

    #[command(flatten)]
    pub policy: policy::PolicyFlags,
}

/// What a source of certificates holds now.
#[derive(Clone)]
struct Offer {
    identity: Identity,
    /// The CAs that the API server should trust: the identity's, and any that is to come.
    authorities: Vec<CertificateDer<'static>>,
}

fn parse_lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = parse_duration(text).map_err(|error| error.to_string())?;
    let usable = Duration::from_secs(10)..=DAY * 3650;
    usable.contains(&lifetime).then_some(lifetime).ok_or_else(|| "must be from 10s to 87600h".to_owned())
}
