//! What decisions need beside the watches, above all the webhook's heartbeat.

use crate::flags::Flags;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Client, core::params::GetParams};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Mutex, time::Instant};
use vpa_api::{
    request::{ApiError, Call, send},
    served::collection,
};
use vpa_cluster::Cluster;
use vpa_model::{time::after, update::ClusterFacts};

const SHELF_LIFE: Duration = Duration::from_secs(10);

pub struct Facts {
    client: Client,
    cluster: Cluster,
    heartbeat: Option<Heartbeat>,
    watching_since: Timestamp,
    latest: Mutex<Option<(Instant, Arc<ClusterFacts>)>>,
}

struct Heartbeat {
    namespace: String,
    name: String,
    timeout: Duration,
}

impl Facts {
    pub fn new(client: Client, cluster: Cluster, flags: &Flags) -> Self {
        let heartbeat = flags.use_admission_controller_status.then(|| Heartbeat {
            namespace: Some(flags.admission_controller_status_lease_namespace.clone())
                .filter(|name| !name.is_empty())
                .unwrap_or_else(vpa_service::own_namespace),
            name: flags.admission_controller_status_lease_name.clone(),
            timeout: flags.admission_controller_status_lease_timeout,
        });
        Self { client, cluster, heartbeat, watching_since: Timestamp::now(), latest: Mutex::default() }
    }

    pub async fn recent(&self) -> Arc<ClusterFacts> {
        self.no_older_than(SHELF_LIFE).await
    }

    pub async fn no_older_than(&self, age: Duration) -> Arc<ClusterFacts> {
        let mut latest = self.latest.lock().await;
        if let Some((_, facts)) = latest.as_ref().filter(|(at, _)| at.elapsed() < age) {
            return Arc::clone(facts);
        }
        let silence = match &self.heartbeat {
            Some(heartbeat) => heartbeat.silence(&self.client).await,
            None => None,
        };
        let was_silent = latest.as_ref().is_some_and(|(_, facts)| facts.webhook_is_silent);
        match (&silence, was_silent) {
            (Some(cause), false) => tracing::warn!("Updates wait for the admission controller: {cause}"),
            (None, true) => tracing::info!("The admission controller's heartbeat is fresh"),
            _ => {}
        }
        let facts = Arc::new(ClusterFacts {
            resize: self.cluster.apis().resize,
            node_sizes: self.cluster.read().node_sizes(),
            webhook_is_silent: silence.is_some(),
            watching_since: self.watching_since,
        });
        *latest = Some((Instant::now(), Arc::clone(&facts)));
        facts
    }
}

impl Heartbeat {
    async fn silence(&self, client: &Client) -> Option<String> {
        let Self { namespace, name, timeout } = self;
        match self.last_beat(client).await {
            Ok(Some(beat)) if after(beat, *timeout) > Timestamp::now() => None,
            Ok(_) => Some(format!("the Lease {namespace}/{name} is stale")),
            Err(error) => Some(format!("{error} (in namespace {namespace})")),
        }
    }

    /// Upstream's admission controller creates its Lease without a renewal time.
    async fn last_beat(&self, client: &Client) -> Result<Option<Timestamp>, ApiError> {
        let request = collection("coordination.k8s.io/v1", "leases", Some(&self.namespace))
            .get(&self.name, &GetParams::default());
        let lease: Lease = send(client, Call { verb: "get", resource: "leases" }, request).await?;
        let renewed = lease.spec.and_then(|spec| spec.renew_time).map(|time| time.0);
        Ok(renewed.max(lease.metadata.creation_timestamp.map(|time| time.0)))
    }
}
