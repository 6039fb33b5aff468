//! The only module that calls `rustls-pemfile`, which is no longer developed.

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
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
    let mut pem = Vec::new();
    for certificate in certificates {
        pem.extend(b"-----BEGIN CERTIFICATE-----\n");
        for line in STANDARD.encode(certificate).as_bytes().chunks(64) {
            pem.extend(line);
            pem.push(b'\n');
        }
        pem.extend(b"-----END CERTIFICATE-----\n");
    }
    pem
}

/// The first and last moments at which a certificate is valid.
pub fn validity(certificate: &CertificateDer) -> Option<(Timestamp, Timestamp)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    // "Never expires" is written as the end of 9999, which is just past the range of `Timestamp`.
    let timestamp = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
    let validity = certificate.validity();
    Some((timestamp(validity.not_before.timestamp()), timestamp(validity.not_after.timestamp())))
}
