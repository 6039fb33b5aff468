//! Certificates from mounted files.
//!
//! They are read again at each check. That costs three small reads, and works however the files are
//! replaced, the kubelet's swap of a symbolic link included.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Identity, Offer};
use vpa_service::pem;

#[derive(clap::Args)]
pub struct Files {
    /// PEM file of the CA that the API server should trust. Clients are not authenticated
    #[arg(
        long,
        value_name = "PATH",
        default_value = "/etc/tls-certs/caCert.pem",
        conflicts_with = "tls_secret"
    )]
    client_ca_file: PathBuf,

    /// PEM file of the server's certificate chain
    #[arg(
        long,
        value_name = "PATH",
        default_value = "/etc/tls-certs/serverCert.pem",
        conflicts_with = "tls_secret"
    )]
    tls_cert_file: PathBuf,

    /// PEM file of the server's key: PKCS#1, PKCS#8 or SEC1
    #[arg(
        long,
        value_name = "PATH",
        default_value = "/etc/tls-certs/serverKey.pem",
        conflicts_with = "tls_secret"
    )]
    tls_private_key: PathBuf,

    /// Follow changes to those three files
    #[arg(long, default_value_t = true)]
    pub reload_cert: bool,
}

impl Files {
    /// The CA file is read only if it is `needed` for the webhook's configuration.
    pub fn read(&self, needed: bool) -> anyhow::Result<Offer> {
        let (chain, key, ca) = (&self.tls_cert_file, &self.tls_private_key, &self.client_ca_file);
        let identity = Identity::parse(&read("tls-cert-file", chain)?, &read("tls-private-key", key)?)
            .with_context(|| format!("cannot use {} with {}", chain.display(), key.display()))?;
        let authorities = match needed.then(|| read("client-ca-file", ca)).transpose()? {
            // The certificate is from a CA that the API server trusts anyway.
            Some(text) if text.trim_ascii().is_empty() => Vec::new(),
            Some(text) => pem::certificates(&text).with_context(|| format!("cannot use {}", ca.display()))?,
            None => Vec::new(),
        };
        Ok(Offer { identity, authorities })
    }
}

fn read(flag: &str, path: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read --{flag}={}", path.display()))
}
