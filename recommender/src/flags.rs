//! The recommender's own flags.

use crate::{
    plugins::flags::EstimatorFlags,
    prometheus::flags::{PrometheusFlags, given},
};
use std::time::Duration;
use vpa_api::Vpa;
use vpa_model::{
    time::{parse_duration, parse_positive_duration},
    tuning::RecommenderSettings,
};
use vpa_service::Service;

#[derive(Clone, clap::Args)]
pub struct Flags {
    /// Serve the VPAs whose spec.recommenders has this name; "default" also serves those that name none
    #[arg(long, default_value = vpa_api::DEFAULT_RECOMMENDER, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub recommender_name: String,

    /// The time between passes
    #[arg(long, default_value = "1m", value_parser = parse_positive_duration)]
    pub recommender_interval: Duration,

    /// How many VPAs are written at once
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub update_worker_count: u16,

    /// Where history is kept between runs
    #[arg(long, value_enum, default_value_t)]
    pub storage: Storage,

    /// How many passes go by between two writes of a checkpoint
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..))]
    pub checkpoints_every_passes: u64,

    /// How long a pass goes on writing checkpoints; the rest wait for the next
    #[arg(long, default_value = "1m", value_parser = parse_positive_duration)]
    pub checkpoints_timeout: Duration,

    /// The time between searches for checkpoints whose VPA is gone
    #[arg(long, default_value = "10m", value_parser = parse_positive_duration)]
    pub checkpoints_gc_interval: Duration,

    /// How long a checkpoint outlives its VPA
    #[arg(long, default_value = "24h", value_parser = parse_duration)]
    pub checkpoints_retention: Duration,

    /// Export each VPA's target and bounds as gauges
    #[arg(long, default_value_t = true)]
    pub recommendation_gauges: bool,

    /// Read usage from external.metrics.k8s.io instead of metrics.k8s.io
    #[arg(long)]
    pub use_external_metrics: bool,

    /// The external metric that gives CPU usage in cores
    #[arg(long)]
    pub external_metrics_cpu_metric: Option<String>,

    /// The external metric that gives memory usage in bytes
    #[arg(long)]
    pub external_metrics_memory_metric: Option<String>,

    /// Always on: only the pods of a VPA have a history
    #[arg(long, default_value_t = true)]
    memory_saver: bool,

    /// Has no effect, as in upstream
    #[arg(long, allow_negative_numbers = true)]
    min_checkpoints: Option<i64>,

    #[command(flatten)]
    pub settings: RecommenderSettings,

    #[command(flatten)]
    pub estimators: EstimatorFlags,

    #[command(flatten)]
    pub prometheus: PrometheusFlags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Storage {
    /// VerticalPodAutoscalerCheckpoint objects
    #[default]
    #[value(aliases = ["", "checkpoints"])]
    Checkpoint,
    /// Nothing is saved; history is read from Prometheus at each start
    Prometheus,
}

impl Flags {
    pub fn serves(&self, vpa: &Vpa) -> bool {
        vpa.is_served_by(&self.recommender_name)
    }

    pub fn workers(&self) -> usize {
        self.update_worker_count.into()
    }

    /// Refuses flags that cannot work together, and warns of those that do nothing.
    pub fn check(&self, service: &Service) -> anyhow::Result<()> {
        let external =
            given(&self.external_metrics_cpu_metric).or(given(&self.external_metrics_memory_metric));
        anyhow::ensure!(
            !self.use_external_metrics || external.is_some(),
            "--use-external-metrics needs --external-metrics-cpu-metric or --external-metrics-memory-metric"
        );
        let warnings = [
            (
                external.is_some() && !self.use_external_metrics,
                "--external-metrics-*-metric has no effect without --use-external-metrics",
            ),
            (!self.memory_saver, "--memory-saver=false has no effect: only the pods of a VPA have a history"),
            (self.min_checkpoints.is_some(), "--min-checkpoints has no effect"),
            (self.settings.humanize_memory, "--humanize-memory is deprecated; use --round-memory-bytes"),
            (
                self.recommender_name != vpa_api::DEFAULT_RECOMMENDER && service.uses_default_lease(),
                "This named recommender uses the default recommender's Lease, so only one of them will run. \
                 Set --leader-elect-resource-name",
            ),
        ];
        for (_, warning) in warnings.into_iter().filter(|(applies, _)| *applies) {
            tracing::warn!("{warning}");
        }
        Ok(())
    }
}
