//! What decisions need beside the watches, above all the webhook's heartbeat.

use crate::flags::Flags;
use jiff::Timestamp;
use kube::Client;
use std::{sync::Arc, time::Duration};
use tokio::{sync::Mutex, time::Instant};
use vpa_cluster::Cluster;
use vpa_model::update::ClusterFacts;
use vpa_service::{clock, heartbeat::Heartbeat};

const SHELF_LIFE: Duration = Duration::from_secs(10);

pub struct Facts {
    client: Client,
    cluster: Cluster,
    heartbeat: Option<Heartbeat>,
    watching_since: Timestamp,
    latest: Mutex<Option<(Instant, Arc<ClusterFacts>)>>,
}

impl Facts {
    pub fn new(client: Client, cluster: Cluster, flags: &Flags) -> Self {
        let heartbeat = flags.heartbeat.heartbeat(&vpa_service::own_namespace());
        Self { client, cluster, heartbeat, watching_since: clock::now(), latest: Mutex::default() }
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
        let facts = Arc::new(self.cluster.facts(silence.is_some(), self.watching_since));
        *latest = Some((Instant::now(), Arc::clone(&facts)));
        facts
    }
}
