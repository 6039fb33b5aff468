//! Throwaway certificates for servers on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// A certificate for `localhost` and `127.0.0.1`, with its key and a CA of its own.
pub struct Identity {
    pub ca_pem: String,
    pub certificate: Certificate,
    pub key: KeyPair,
}

/// Where [`Identity::write`] put each part.
pub struct Files {
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Identity {
    pub fn generate() -> Self {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "vpa-rs test CA");
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let server = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
        Self { ca_pem: ca.pem(), certificate: server.signed_by(&key, &ca).unwrap(), key }
    }

    /// Uses the admission controller's default file names.
    pub fn write(&self, folder: &Path) -> Files {
        let write = |name, pem: &str| {
            fs::write(folder.join(name), pem).unwrap();
            folder.join(name)
        };
        Files {
            ca: write("caCert.pem", &self.ca_pem),
            certificate: write("serverCert.pem", &self.certificate.pem()),
            key: write("serverKey.pem", &self.key.serialize_pem()),
        }
    }

    /// The CA as a webhook's `caBundle` or a kubeconfig holds it.
    pub fn ca_bundle(&self) -> String {
        BASE64_STANDARD.encode(&self.ca_pem)
    }

    /// Trusts this CA alone.
    pub fn client_config(&self) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.ca_pem.as_bytes()).unwrap()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        builder.with_root_certificates(roots).with_no_client_auth()
    }

    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        let chain = vec![self.certificate.der().clone()];
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
    }
}

#[expect(deprecated, reason = "loopback test servers need no post-quantum key exchange")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
