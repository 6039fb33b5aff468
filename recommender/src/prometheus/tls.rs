//! Whom the Prometheus client trusts.

use anyhow::Context;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use std::sync::Arc;

pub fn connector(https: bool, insecure: bool) -> anyhow::Result<HttpsConnector<HttpConnector>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(vpa_service::crypto()))
        .with_safe_default_protocol_versions()?;
    let anyone = TrustAnyone(builder.crypto_provider().signature_verification_algorithms.supported_schemes());
    let builder = match (https, insecure) {
        (false, _) => builder.with_root_certificates(RootCertStore::empty()),
        (true, false) => {
            builder.with_native_roots().context("no CA roots for Prometheus; set SSL_CERT_FILE")?
        }
        (true, true) => builder.dangerous().with_custom_certificate_verifier(Arc::new(anyone)),
    };
    let config = builder.with_no_client_auth();
    Ok(HttpsConnectorBuilder::new().with_tls_config(config).https_or_http().enable_http1().build())
}

/// `--prometheus-insecure`.
#[derive(Debug)]
struct TrustAnyone(Vec<SignatureScheme>);

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
