//! What the API server serves, which changes under a running process.

use crate::{
    cluster::Shared,
    feeds::{Feed, Health},
};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::Client;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout};
use vpa_api::{
    request::{ApiError, Call, get, send},
    served::{Served, resources},
};
use vpa_model::update::ResizeSupport;

const DISCOVERY_PERIOD: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const VERSION_PERIOD: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apis {
    pub served: Served,
    pub resize: ResizeSupport,
    /// The `y` of Kubernetes 1.y.
    pub minor: u32,
}

impl Apis {
    pub fn serves_resize(&self) -> bool {
        self.resize != ResizeSupport::None
    }

    /// Built-in APIs change only with the version, so `known` saves asking for them again.
    async fn discover(client: &Client, known: Option<Self>) -> Result<Self, ApiError> {
        let served = Served::discover(client).await?;
        if let Some(known) = known {
            return Ok(Self { served, ..known });
        }
        let version: Info = send(client, Call { verb: "get", resource: "/version" }, get("/version")).await?;
        // Vendors write `29+`.
        let minor = version.minor.trim_end_matches('+').parse().unwrap_or(u32::MAX);
        let resize =
            match resources(client, "v1").await?.iter().any(|resource| resource.name == "pods/resize") {
                false => ResizeSupport::None,
                true if minor < 34 => ResizeSupport::CannotLowerMemoryLimit,
                true => ResizeSupport::Full,
            };
        Ok(Self { served, resize, minor })
    }
}

impl Shared {
    /// Whatever swallowed a request may have killed the watches too, without closing them.
    fn doubt_watches_after(&self, error: &ApiError) {
        if error.status().is_none() {
            let feeds = self.health.borrow().clone();
            feeds.iter().for_each(|(feed, _)| self.mark_stale(feed));
            self.reconnect.notify_waiters();
        }
    }

    pub(crate) async fn discover(&self, with_version: bool) -> Result<Apis, ApiError> {
        let known = *self.apis.borrow();
        let apis = Apis::discover(&self.client, known.filter(|_| !with_version)).await;
        *self.answered.lock() = apis.is_ok().then(Instant::now);
        let apis = apis.inspect_err(|error| self.doubt_watches_after(error))?;
        if known.is_none_or(|known| known.served.vpas != apis.served.vpas) {
            match apis.served.vpas {
                Some(vpas) => {
                    let with = if vpas.has_status { "with" } else { "without" };
                    tracing::info!("VPAs are served as {}, {with} /status", vpas.api_version());
                }
                None => tracing::warn!("The VerticalPodAutoscaler CRD is not installed; waiting for it"),
            }
        }
        self.apis.send_if_modified(|current| current.replace(apis) != Some(apis));
        Ok(apis)
    }

    pub(crate) async fn follow_discovery(self: Arc<Self>) {
        let mut version_due = Instant::now();
        let mut failing = false;
        loop {
            // An upgrade restarts the server, so the version is read again after any failure.
            let with_version = failing || version_due <= Instant::now();
            let result = self.discover(with_version).await;
            if with_version {
                version_due = Instant::now() + VERSION_PERIOD;
            }
            if let (Err(error), false) = (&result, failing) {
                tracing::warn!("Retrying: {error}");
            }
            failing = result.is_err();
            let settled = result.is_ok_and(|apis| apis.served.vpas.is_some());
            sleep(RETRY_PERIOD).await;
            if settled {
                // A VPA watch that breaks is the first sign of a changed CRD.
                let mut health = self.health.subscribe();
                let broken = health.wait_for(|all| all.contains(&(Feed::Vpas, Health::Stale)));
                let _ = timeout(DISCOVERY_PERIOD, broken).await;
            }
        }
    }
}
