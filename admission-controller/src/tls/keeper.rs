//! The loop that keeps the served certificate current and trusted.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use prometheus::IntGauge;
use rustls::pki_types::CertificateDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tracing::info;
use vpa_model::time::MINUTE;
use vpa_service::{Service, clock};

use super::files::Files;
use super::rotation::Rotation;
use super::secret::SharedSecret;
use super::{Identity, Offer, TlsFlags};
use crate::object::Object;
use crate::registration::{Bundle, Registration};
use crate::trouble::Trouble;

/// Also about how long a reverted `caBundle` lasts. Our role cannot watch, so we poll.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const START_UP_RETRY: Duration = Duration::from_secs(1);

/// What the keeper has achieved so far, for the server, `/ready` and the heartbeat.
#[derive(Default)]
pub struct Serving {
    identity: RwLock<Option<Identity>>,
    trusted: AtomicBool,
}

impl Serving {
    pub fn has_valid_certificate(&self) -> bool {
        self.identity.read().as_ref().is_some_and(|identity| identity.is_valid_at(clock::now()))
    }

    /// False while the configuration that we keep is missing or lacks our CA.
    pub fn is_trusted(&self) -> bool {
        self.trusted.load(Ordering::Relaxed)
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.identity.read().as_ref().map(|identity| identity.signer.clone())
    }
}

impl fmt::Debug for Serving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serving").finish_non_exhaustive()
    }
}

enum Source {
    Files(Files),
    Secret(SharedSecret),
}

pub struct Keeper {
    serving: Arc<Serving>,
    source: Source,
    /// The last good one.
    offer: Option<Offer>,
    /// Those of the offer being served, which for a while may be an older one.
    authorities_in_use: Vec<CertificateDer<'static>>,
    /// `None` when someone else keeps the `caBundle`.
    registration: Option<Registration>,
    trusted_since: HashMap<CertificateDer<'static>, Instant>,
    interval: Duration,
    /// How long the API servers get to notice a new CA.
    settling_time: Duration,
    expiry: IntGauge,
    source_trouble: Trouble,
    trust_trouble: Trouble,
}

impl Keeper {
    /// Fails if the files cannot be used. A Secret is tried until it can be: the API server may be down.
    pub fn new(
        flags: TlsFlags,
        serving: Arc<Serving>,
        registration: Option<Registration>,
        service: &Service,
        namespace: &str,
    ) -> anyhow::Result<Self> {
        let lifetime = flags.tls_cert_lifetime;
        let (source, offer, settling_time) = match flags.tls_secret.zip(registration.as_ref()) {
            Some((name, registration)) => {
                let rotation = Rotation { host: registration.host().to_owned(), lifetime };
                let secret =
                    SharedSecret { object: Object::new(service.client(), Some(namespace), name), rotation };
                (Source::Secret(secret), None, MINUTE.min(lifetime / 10))
            }
            None => {
                let offer = flags.files.read(registration.is_some())?;
                (Source::Files(flags.files), Some(offer), CHECK_INTERVAL)
            }
        };
        let expiry = service.metrics().gauge(
            "vpa_admission_controller_certificate_expiry_timestamp_seconds",
            "When the certificate being served expires, in Unix time.",
            &["source"],
        );
        Ok(Self {
            serving,
            expiry: expiry.with_label_values(&[if offer.is_some() { "files" } else { "secret" }]),
            source,
            offer,
            authorities_in_use: Vec::new(),
            registration,
            trusted_since: HashMap::new(),
            interval: CHECK_INTERVAL.min(lifetime / 30),
            settling_time,
            source_trouble: Trouble::about("the certificate"),
            trust_trouble: Trouble::about("the webhook configuration"),
        })
    }

    pub async fn run(mut self) {
        // Files can be served before the API server has answered anything.
        self.serve_offer(false);
        loop {
            self.read_source().await;
            let kept = self.keep_bundle().await;
            self.serve_offer(kept);
            self.serving.trusted.store(kept, Ordering::Relaxed);
            let starting =
                self.offer.is_none() || self.registration.as_ref().is_some_and(Registration::is_pending);
            tokio::time::sleep(if starting { START_UP_RETRY } else { self.interval }).await;
        }
    }

    async fn read_source(&mut self) {
        let offer = match &self.source {
            Source::Files(files) if !files.reload_cert => return,
            Source::Files(files) => files.read(self.registration.is_some()),
            Source::Secret(secret) => {
                let served = self.serving.identity.read().clone();
                secret.advance(served.as_ref(), |next| self.are_settled(next.authority())).await
            }
        };
        if let Some(offer) = self.source_trouble.note(offer) {
            self.offer = Some(offer);
        }
    }

    /// Whether the `caBundle` is as it should be, as far as that is our job.
    async fn keep_bundle(&mut self) -> bool {
        let Some(offer) = &self.offer else { return false };
        let Some(registration) = &mut self.registration else { return true };
        let older = self.authorities_in_use.iter().filter(|older| !offer.authorities.contains(older));
        let wanted: Vec<_> = offer.authorities.iter().chain(older).cloned().collect();
        let bundle = self.trust_trouble.note(registration.keep(&wanted).await);
        let undisturbed = bundle == Some(Bundle::AsFound);
        self.trusted_since.retain(|authority, _| undisturbed && offer.authorities.contains(authority));
        for authority in offer.authorities.iter().filter(|_| bundle.is_some()) {
            self.trusted_since.entry(authority.clone()).or_insert_with(Instant::now);
        }
        bundle.is_some()
    }

    fn are_settled<'a>(&self, authorities: impl IntoIterator<Item = &'a CertificateDer<'static>>) -> bool {
        let is_settled = |since: &Instant| since.elapsed() >= self.settling_time;
        authorities.into_iter().all(|authority| self.trusted_since.get(authority).is_some_and(is_settled))
    }

    /// With no word on the `caBundle`, there is nothing to wait for, and the old certificate would expire.
    fn serve_offer(&mut self, bundle_is_kept: bool) {
        let Some(Offer { identity, authorities }) = &self.offer else { return };
        if self.serving.identity.read().as_ref() != Some(identity) {
            if bundle_is_kept && self.serving.has_valid_certificate() && !self.are_settled(authorities) {
                return;
            }
            *self.serving.identity.write() = Some(identity.clone());
            self.expiry.set(identity.expires.as_second());
            info!("Serving a certificate for {:?} that expires at {}", identity.hosts(), identity.expires);
        }
        self.authorities_in_use.clone_from(authorities);
    }
}
