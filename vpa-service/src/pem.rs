//! The only module that calls `rustls-pemfile`, which is no longer developed.

use anyhow::Context;
use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// At least one certificate.
pub fn certificates(mut pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = rustls_pemfile::certs(&mut pem).collect::<Result<Vec<_>, _>>().ok();
    certificates.filter(|found| !found.is_empty()).context("no readable PEM certificate")
}

/// PKCS#1, PKCS#8 or SEC1. The parser's error is dropped, because it may quote a line of the key.
pub fn private_key(mut pem: &[u8]) -> anyhow::Result<PrivateKeyDer<'static>> {
    rustls_pemfile::private_key(&mut pem).ok().flatten().context("no readable PEM private key")
}

pub fn write<'a>(certificates: impl IntoIterator<Item = &'a CertificateDer<'static>>) -> Vec<u8> {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let encode = |der: &CertificateDer| pem::encode_config(&Pem::new("CERTIFICATE", der.to_vec()), config);
    certificates.into_iter().flat_map(|der| encode(der).into_bytes()).collect()
}

/// The first and last moments at which a certificate is valid.
pub fn validity(certificate: &CertificateDer) -> Option<(Timestamp, Timestamp)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    // "Never expires" is written as the end of 9999, which is just past the range of `Timestamp`.
    let timestamp = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
    let validity = certificate.validity();
    Some((timestamp(validity.not_before.timestamp()), timestamp(validity.not_after.timestamp())))
}
