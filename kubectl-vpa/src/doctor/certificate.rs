//! Whether the API server can trust the webhook's certificate.
//!
//! A webhook at a URL is asked for its certificate. One behind a Service cannot be reached from here, so its
//! certificate is read from the admission controller's Secret.

use super::{Finding, error, ok, skipped, unread, warning};
use crate::survey::{Survey, api::Collection};
use anyhow::Context;
use k8s_openapi::api::{admissionregistration::v1::MutatingWebhook, core::v1::Secret};
use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use std::{sync::Arc, time::Duration};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use vpa_model::time::{DAY, elapsed, human};
use vpa_service::{Component, crypto, pem};

const PATIENCE: Duration = Duration::from_secs(5);
const SOON: Duration = DAY.saturating_mul(14);
/// Kubernetes' name for it, then that of upstream's script.
const SECRET_KEYS: [&str; 2] = ["tls.crt", "serverCert.pem"];
const RENEW: &str =
    "Issue a new certificate for the admission controller, or let vpa-rs do so with --tls-secret.";

/// The server's certificate if it is trusted, else why it is not.
type Verdict = Result<CertificateDer<'static>, rustls::Error>;

/// `works` says that the API server has just trusted it, which overrules a stricter verifier here.
pub async fn check(survey: &Survey, configuration: &str, hook: &MutatingWebhook, works: bool) -> Finding {
    let set_bundle = format!(
        "Set clientConfig.caBundle of MutatingWebhookConfiguration {configuration} to the CA that signed the \
         admission controller's certificate. If it registers itself, restart it."
    );
    let bundle = hook.client_config.ca_bundle.as_ref().map_or(&[][..], |bundle| &bundle.0);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(pem::certificates(bundle).unwrap_or_default());
    let verdict = match (&hook.client_config.url, &hook.client_config.service) {
        _ if roots.is_empty() && works => {
            Err(skipped("Did not check its certificate: there is no caBundle."))
        }
        _ if roots.is_empty() => {
            Err(error(format!("The caBundle of {configuration} holds no certificate."), &set_bundle))
        }
        (_, Some(service)) => {
            from_secret(survey, &format!("{}.{}.svc", service.name, service.namespace), roots).await
        }
        (url, None) => handshake(url.as_deref().unwrap_or_default(), roots).await.map_err(|failure| {
            skipped(format!(
                "Did not check its certificate: its URL cannot be reached from here ({failure:#})."
            ))
        }),
    };
    match verdict {
        Err(finding) => finding,
        Ok(Ok(certificate)) => expiry(survey, &certificate),
        Ok(Err(cause)) if works => {
            skipped(format!("The API server trusts a certificate that fails here: {cause}."))
        }
        Ok(Err(rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ))) => error(
            format!("The caBundle of {configuration} is wrong: it did not sign the webhook's certificate."),
            set_bundle,
        ),
        Ok(Err(cause)) => error(format!("Its certificate is refused: {cause}."), RENEW),
    }
}

/// Short-lived certificates are renewed late, so only the last tenth of a life counts as soon.
fn expiry(survey: &Survey, certificate: &CertificateDer) -> Finding {
    match pem::validity(certificate).map(|(from, to)| (elapsed(survey.now, to), elapsed(from, to))) {
        Some((left, life)) if left < SOON.min(life / 10) => {
            warning(format!("Its certificate expires in {}.", human(left)), RENEW)
        }
        _ => ok("Its certificate matches the caBundle and is not about to expire."),
    }
}

async fn handshake(url: &str, roots: RootCertStore) -> anyhow::Result<Verdict> {
    let url: http::Uri = url.parse()?;
    let host = url.host().context("it has no host")?.trim_matches(['[', ']']);
    let config = ClientConfig::builder_with_provider(crypto().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = ServerName::try_from(host.to_owned())?;
    let connect = async {
        let stream = TcpStream::connect((host, url.port_u16().unwrap_or(443))).await?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    };
    match tokio::time::timeout(PATIENCE, connect).await? {
        Ok(stream) => {
            let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            Ok(Ok(leaf.context("it sent no certificate")?.clone().into_owned()))
        }
        Err(failure) => Ok(Err(failure.downcast::<rustls::Error>()?)),
    }
}

async fn from_secret(survey: &Survey, host: &str, roots: RootCertStore) -> Result<Verdict, Finding> {
    for daemon in survey.install.of(Component::AdmissionController) {
        let volumes =
            daemon.pods.iter().take(1).filter_map(|pod| pod.spec.as_ref()?.volumes.as_ref()).flatten();
        let mounted = volumes.filter_map(|volume| volume.secret.as_ref()?.secret_name.as_ref());
        let named = daemon.settings.iter().filter_map(|settings| settings.tls_secret.as_ref());
        let is_name = |name: &&String| !name.contains(['/', '?', '#', '%']);
        for name in named.chain(mounted).filter(is_name) {
            let secret = Collection("v1", "secrets").get::<Secret>(
                &survey.connection.client,
                Some(&daemon.namespace),
                name,
            );
            let data =
                secret.await.map_err(|failure| unread("its certificate", &failure))?.data.unwrap_or_default();
            if let Some(chain) = SECRET_KEYS.iter().find_map(|key| pem::certificates(&data.get(*key)?.0).ok())
            {
                return Ok(verify(&chain, host, roots));
            }
        }
    }
    Err(skipped("Did not check its certificate: no Secret of the admission controller holds one."))
}

fn verify(chain: &[CertificateDer<'static>], host: &str, roots: RootCertStore) -> Verdict {
    let general = |cause: &dyn std::error::Error| rustls::Error::General(cause.to_string());
    let (leaf, rest) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto().into())
        .build()
        .map_err(|cause| general(&cause))?;
    let name = ServerName::try_from(host).map_err(|cause| general(&cause))?;
    verifier.verify_server_cert(leaf, rest, &name, &[], UnixTime::now()).map(|_| leaf.clone())
}
