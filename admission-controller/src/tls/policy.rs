//! Which TLS versions and ciphers are accepted.

use std::sync::Arc;

use anyhow::ensure;
use rustls::server::ResolvesServerCert;
use rustls::{ServerConfig, SupportedCipherSuite, version};
use tracing::warn;

use super::crypto;

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// The oldest TLS version to accept
    #[arg(long, value_name = "VERSION", value_enum, default_value = "tls1_2")]
    min_tls_version: MinVersion,

    /// The TLS 1.2 ciphers to accept, by IANA name, split by commas or colons. Without it, ECDHE with AES-GCM or ChaCha20
    #[arg(long, value_name = "NAMES", default_value = "")]
    tls_ciphers: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum MinVersion {
    #[value(name = "tls1_2", alias = "")]
    Tls12,
    #[value(name = "tls1_3")]
    Tls13,
}

impl PolicyFlags {
    pub fn server_config(&self, identity: Arc<dyn ResolvesServerCert>) -> anyhow::Result<ServerConfig> {
        let mut provider = crypto();
        provider.cipher_suites = self.choose(provider.cipher_suites)?;
        let versions: &[_] = match self.min_tls_version {
            MinVersion::Tls12 => &[&version::TLS13, &version::TLS12],
            MinVersion::Tls13 => &[&version::TLS13],
        };
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(versions)?
            .with_no_client_auth()
            .with_cert_resolver(identity);
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }

    fn choose(&self, mut suites: Vec<SupportedCipherSuite>) -> anyhow::Result<Vec<SupportedCipherSuite>> {
        let named = self.tls_ciphers.split([',', ':']).map(str::trim).filter(|name| !name.is_empty());
        let named: Vec<_> = named.collect();
        if named.is_empty() {
            return Ok(suites);
        }
        if self.min_tls_version == MinVersion::Tls13 {
            warn!("Ignoring --tls-ciphers, which concerns only TLS 1.2: --min-tls-version is tls1_3");
            return Ok(suites);
        }
        let offered: Vec<_> = suites.iter().map(iana_name).collect();
        // Lists from hardening guides name CBC and RSA key exchange too, which rustls does not have.
        let unknown: Vec<_> =
            named.iter().filter(|name| !offered.iter().any(|known| known == *name)).collect();
        ensure!(unknown.len() < named.len(), "--tls-ciphers names none of {}", offered.join(", "));
        if !unknown.is_empty() {
            warn!("Ignoring {unknown:?} in --tls-ciphers: the ciphers are {}", offered.join(", "));
        }
        suites.retain(|suite| suite.tls13().is_some() || named.contains(&iana_name(suite).as_str()));
        Ok(suites)
    }
}

fn iana_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tls12_ciphers(flag: &str) -> anyhow::Result<Vec<String>> {
        let flags = PolicyFlags { min_tls_version: MinVersion::Tls12, tls_ciphers: flag.into() };
        let suites = flags.choose(crypto().cipher_suites)?;
        assert_eq!(suites.iter().filter(|suite| suite.tls13().is_some()).count(), 3);
        Ok(suites.iter().filter(|suite| suite.tls13().is_none()).map(iana_name).collect())
    }

    #[test]
    fn only_the_named_ciphers_are_kept() {
        let wanted = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
        assert_eq!(tls12_ciphers(&format!("TLS_RSA_WITH_AES_128_CBC_SHA:{wanted}")).unwrap(), [wanted]);
        assert_eq!(tls12_ciphers("").unwrap().len(), 6);
    }

    #[test]
    fn a_mistyped_cipher_does_not_bring_back_the_defaults() {
        let error = tls12_ciphers("TLS_ECDHE_RSA_WITH_AES_128_GCM").unwrap_err();
        assert!(
            error.to_string().starts_with("--tls-ciphers names none of TLS_AES_256_GCM_SHA384, "),
            "{error}"
        );
    }
}
