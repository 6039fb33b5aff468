//! A certificate chain with its key: what the server presents.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use vpa_model::time::{self, HOUR};

use super::crypto;
use vpa_service::pem;

/// Certificates are dated back this far, for API servers whose clocks are behind.
const CLOCK_SKEW: Duration = HOUR;

/// Has no `Debug`, so that its key cannot reach a log.
#[derive(Clone)]
pub struct Identity {
    pub chain_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
    pub signer: Arc<CertifiedKey>,
    not_before: Timestamp,
    pub expires: Timestamp,
}

impl Identity {
    pub fn parse(chain_pem: &[u8], key_pem: &[u8]) -> anyhow::Result<Self> {
        let (chain, key) = (pem::certificates(chain_pem)?, pem::private_key(key_pem)?);
        let (not_before, expires) = chain.first().and_then(pem::validity).context("malformed certificate")?;
        let signer = CertifiedKey::from_der(chain, key, &crypto())
            .context("the key is unsupported or is not this certificate's")?;
        Ok(Self {
            chain_pem: chain_pem.into(),
            key_pem: key_pem.into(),
            signer: signer.into(),
            not_before,
            expires,
        })
    }

    /// A new CA and a certificate from it, as a chain of two. The CA's key is dropped here, so it can
    /// neither leak nor sign anything else.
    pub fn issue(hosts: &[String], now: Timestamp, lifetime: Duration) -> anyhow::Result<Self> {
        let date =
            |time: Timestamp| rcgen::date_time_ymd(1970, 1, 1) + time::elapsed(Timestamp::UNIX_EPOCH, time);
        let dated = |mut params: CertificateParams, name: String| {
            params.not_before = date(time::before(now, CLOCK_SKEW));
            params.not_after = date(time::after(now, lifetime));
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let mut authority = dated(CertificateParams::default(), format!("vpa-rs webhook CA {now:.0}"));
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut leaf = dated(CertificateParams::new(hosts)?, "vpa-rs webhook".into());
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = leaf.signed_by(&key, &authority)?;
        Self::parse(&pem::write([leaf.der(), authority.der()]), key.serialize_pem().as_bytes())
    }

    /// When [`Self::issue`] made it.
    pub fn issued(&self) -> Timestamp {
        time::after(self.not_before, CLOCK_SKEW)
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.not_before..self.expires).contains(&now)
    }

    /// The top of the chain.
    pub fn authority(&self) -> Option<&CertificateDer<'static>> {
        self.signer.cert.last()
    }

    pub fn is_for(&self, host: &str) -> bool {
        let leaf = self.signer.cert.first().and_then(|leaf| ParsedCertificate::try_from(leaf).ok());
        leaf.zip(ServerName::try_from(host).ok())
            .is_some_and(|(leaf, host)| rustls::client::verify_server_name(&leaf, &host).is_ok())
    }

    /// The DNS names that it is for.
    pub fn hosts(&self) -> Vec<String> {
        let names = |leaf: &CertificateDer| {
            let (_, leaf) = x509_parser::parse_x509_certificate(leaf).ok()?;
            let names = leaf.subject_alternative_name().ok()??.value.general_names.iter();
            let hosts = names.filter_map(|name| match name {
                x509_parser::extensions::GeneralName::DNSName(host) => Some((*host).to_owned()),
                _ => None,
            });
            Some(hosts.collect())
        };
        self.signer.cert.first().and_then(names).unwrap_or_default()
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.signer.cert == other.signer.cert
    }
}
