//! Past usage from Prometheus: first which pods a workload has had, then what they used.

mod client;
pub mod flags;
mod pods;
mod promql;
mod tls;
mod usage;

use crate::flags::{Flags, Storage};
use client::{Client, Error};
use flags::PrometheusFlags;
use jiff::Timestamp;
use prometheus::IntCounter;
use std::{sync::Arc, time::Duration};
use vpa_api::Vpa;
use vpa_cluster::{Workload, watch::Key};
use vpa_model::{
    Name, amount::Resource, history::History, tuning::RecommenderSettings, workload::WorkloadRef,
};
use vpa_service::Service;

pub struct Source {
    client: Client,
    flags: PrometheusFlags,
    settings: RecommenderSettings,
    resolution: Duration,
    skipped: IntCounter,
    labelled_pods: pods::Cache,
}

/// Whose past to read.
pub struct Job {
    pub vpa: Arc<Vpa>,
    pub target: WorkloadRef,
    pub workload: Workload,
    pub containers: Vec<Name>,
    /// Where the live samples begin.
    pub until: Timestamp,
}

pub enum Outcome {
    /// One for each of the job's containers.
    Found(Vec<History>),
    /// With a message that names the queries.
    Nothing(String),
    Failed(Error),
}

impl Source {
    pub fn new(flags: &Flags, service: &Service) -> anyhow::Result<Option<Self>> {
        let sole_source = flags.storage == Storage::Prometheus;
        let Some(address) = flags.prometheus.address(sole_source) else { return Ok(None) };
        let client = Client::new(address, &flags.prometheus, service)?;
        tracing::info!("VPAs with no history get their past from Prometheus at {}", client.base);
        let skipped = service.metrics().counter(
            "vpa_recommender_prometheus_series_skipped_total",
            "Series from Prometheus that lacked a label or had unusable values.",
            &[],
        );
        Ok(Some(Self {
            client,
            flags: flags.prometheus.clone(),
            settings: flags.settings.clone(),
            resolution: flags.prometheus.resolution(sole_source),
            skipped: skipped.with_label_values(&[""; 0]),
            labelled_pods: Default::default(),
        }))
    }

    pub async fn fetch(&self, job: &Job) -> Outcome {
        self.try_fetch(job).await.unwrap_or_else(Outcome::Failed)
    }

    async fn try_fetch(&self, job: &Job) -> Result<Outcome, Error> {
        let mut fruitless = Vec::new();
        let pods = self.pods(job, &mut fruitless).await?;
        for naming in self.flags.namings() {
            let Some(example) = pods.first() else { break };
            let histories = self.usage(job, &pods, naming).await?;
            if histories.iter().any(|history| !history.is_empty()) {
                if !fruitless.is_empty() {
                    let vpa = Key::of(&job.vpa);
                    tracing::info!(%vpa, "In looking for past pods, nothing was found by {}", fruitless.join(" or "));
                }
                return Ok(Outcome::Found(histories));
            }
            fruitless.extend(Resource::ALL.map(|resource| self.query(resource, job, &[example], naming)));
        }
        let queries = fruitless.join(" ; ");
        Ok(Outcome::Nothing(format!(
            "Prometheus has no past usage of this workload. These found nothing: {queries:.2000}"
        )))
    }
}
