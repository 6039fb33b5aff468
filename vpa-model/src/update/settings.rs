//! The updater's tuning flags.

use crate::{
    amount::{Bytes, Millicores, Resources},
    overrides::parse_fraction,
    time::parse_duration,
};
use std::time::Duration;

#[derive(Clone, Debug, clap::Args)]
pub struct UpdateSettings {
    /// Fewest live replicas that a workload needs before one is evicted or restarted
    #[arg(long, default_value_t = 2)]
    pub min_replicas: u32,

    /// Share of a workload's replicas that may be down at once
    #[arg(long, default_value = "0.5", value_parser = parse_fraction)]
    pub eviction_tolerance: f64,

    /// Relative change at which a long-lived pod inside the bounds is updated
    #[arg(long, default_value = "0.1", value_parser = parse_threshold)]
    pub pod_update_threshold: f64,

    /// Age before which a pod inside the bounds is left alone
    #[arg(long, default_value = "12h", value_parser = parse_duration)]
    pub in_recommendation_bounds_eviction_lifetime_threshold: Duration,

    /// A container that is OOM-killed this soon after starting is raised even inside the bounds
    #[arg(long, default_value = "10m", value_parser = parse_duration)]
    pub evict_after_oom_threshold: Duration,

    /// Let resizes that restart no container bypass --min-replicas and --eviction-tolerance
    #[arg(long, default_value_t = true)]
    pub in_place_skip_disruption_budget: bool,

    /// Smallest change of a CPU request that is worth an eviction or a restart
    #[arg(long, default_value = "10m")]
    pub min_cpu_change: Millicores,

    /// Smallest change of a memory request that is worth an eviction or a restart
    #[arg(long, default_value = "16Mi")]
    pub min_memory_change: Bytes,

    /// Most workloads that are being disrupted at once; 0 for no limit
    #[arg(long, default_value_t = 20)]
    pub max_disrupted_workloads: usize,

    /// Never evict or restart a pod annotated safe-to-evict: "false" or karpenter.sh/do-not-disrupt: "true"
    #[arg(long, default_value_t = true)]
    pub respect_do_not_evict: bool,

    /// How long evictions of a workload stop after a replacement came back without the new values
    #[arg(long, default_value = "4h", value_parser = parse_duration)]
    pub useless_eviction_backoff: Duration,

    /// How long a resize may stay Deferred or in error before InPlaceOrRecreate evicts the pod
    #[arg(long, default_value = "5m", value_parser = parse_duration)]
    pub resize_deferred_timeout: Duration,
}

impl UpdateSettings {
    pub fn min_change(&self) -> Resources {
        Resources::new(self.min_cpu_change, self.min_memory_change)
    }
}

impl Default for UpdateSettings {
    fn default() -> Self {
        crate::flag_defaults()
    }
}

fn parse_threshold(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| *number >= 0.0).ok_or("must be a number, zero or more")
}
