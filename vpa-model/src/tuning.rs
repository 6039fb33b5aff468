//! The settings that shape a recommendation: flags, and what one VPA overrides.

use crate::{
    amount::{Bytes, Millicores, Resource, Units},
    layout::truncate,
    overrides::{Overrides, parse_fraction},
    policy::{ContainerPolicy, Policy},
    time::{parse_duration, parse_positive_duration},
};
use std::time::Duration;

#[derive(Clone, Debug, clap::Args)]
pub struct RecommenderSettings {
    /// Headroom added to every classic estimate, as a fraction of it
    #[arg(long, default_value_t = 0.15, value_parser = at_least(0.0))]
    pub recommendation_margin_fraction: f64,

    /// The least CPU recommended for a pod, shared among its containers
    #[arg(long, default_value_t = 25.0, value_parser = at_least(0.0))]
    pub pod_recommendation_min_cpu_millicores: f64,

    /// The least memory recommended for a pod, in MiB, shared among its containers
    #[arg(long, default_value_t = 250.0, value_parser = at_least(0.0))]
    pub pod_recommendation_min_memory_mb: f64,

    /// The percentile of CPU usage behind the target
    #[arg(long, default_value_t = 0.9, value_parser = parse_fraction)]
    pub target_cpu_percentile: f64,

    /// The percentile of memory peaks behind the target
    #[arg(long, default_value_t = 0.9, value_parser = parse_fraction)]
    pub target_memory_percentile: f64,

    /// The percentile of CPU usage behind the lower bound
    #[arg(long, default_value_t = 0.5, value_parser = parse_fraction)]
    pub recommendation_lower_bound_cpu_percentile: f64,

    /// The percentile of memory peaks behind the lower bound
    #[arg(long, default_value_t = 0.5, value_parser = parse_fraction)]
    pub recommendation_lower_bound_memory_percentile: f64,

    /// The percentile of CPU usage behind the upper bound
    #[arg(long, default_value_t = 0.95, value_parser = parse_fraction)]
    pub recommendation_upper_bound_cpu_percentile: f64,

    /// The percentile of memory peaks behind the upper bound
    #[arg(long, default_value_t = 0.95, value_parser = parse_fraction)]
    pub recommendation_upper_bound_memory_percentile: f64,

    /// The length of history at which the CPU upper bound has narrowed to twice its percentile
    #[arg(long, default_value = "24h", value_parser = parse_positive_duration)]
    pub confidence_interval_cpu: Duration,

    /// The length of history at which the memory upper bound has narrowed to twice its percentile
    #[arg(long, default_value = "24h", value_parser = parse_positive_duration)]
    pub confidence_interval_memory: Duration,

    /// The time in which a CPU sample loses half its weight
    #[arg(long, default_value = "24h", value_parser = parse_positive_duration)]
    pub cpu_histogram_decay_half_life: Duration,

    /// The time in which a memory peak loses half its weight
    #[arg(long, default_value = "24h", value_parser = parse_positive_duration)]
    pub memory_histogram_decay_half_life: Duration,

    /// Each pod gives one memory peak in this time
    #[arg(long, default_value = "24h", value_parser = parse_positive_duration)]
    pub memory_aggregation_interval: Duration,

    /// How many aggregation intervals an OOM kill, or a container that is gone, is remembered
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..))]
    pub memory_aggregation_interval_count: u64,

    /// The factor by which an OOM kill raises memory
    #[arg(long, default_value_t = 1.2, value_parser = at_least(1.0))]
    pub oom_bump_up_ratio: f64,

    /// The least by which an OOM kill raises memory
    #[arg(long, default_value_t = 104_857_600.0, value_parser = at_least(0.0))]
    pub oom_min_bump_up_bytes: f64,

    /// Round CPU up to a multiple of this
    #[arg(long, default_value_t = 1, allow_negative_numbers = true)]
    pub round_cpu_millicores: i64,

    /// Round memory up to a multiple of this
    #[arg(long, default_value_t = 1, allow_negative_numbers = true)]
    pub round_memory_bytes: i64,

    /// Round memory to two decimals of Ki, Mi, Gi or Ti (deprecated: use --round-memory-bytes)
    #[arg(long)]
    pub humanize_memory: bool,

    /// Round CPU up to whole cores where a VPA has the annotation vpa-post-processor.kubernetes.io/CONTAINER_integerCPU=true
    #[arg(long)]
    pub cpu_integer_post_processor_enabled: bool,

    /// The most CPU recommended for a container whose policy sets no maxAllowed
    #[arg(long)]
    pub container_recommendation_max_allowed_cpu: Option<Millicores>,

    /// The most memory recommended for a container whose policy sets no maxAllowed
    #[arg(long)]
    pub container_recommendation_max_allowed_memory: Option<Bytes>,

    /// With less history than this, CPU is marked LowConfidence
    #[arg(long, default_value = "1h", value_parser = parse_duration)]
    pub low_confidence_cpu_history: Duration,

    /// With less history than this, memory is marked LowConfidence
    #[arg(long, default_value = "24h", value_parser = parse_duration)]
    pub low_confidence_memory_history: Duration,
}

impl Default for RecommenderSettings {
    fn default() -> Self {
        crate::flag_defaults()
    }
}

fn at_least(min: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (min..f64::INFINITY).contains(number));
        number.ok_or(format!("must be a number of at least {min}"))
    }
}

/// The settings in force for one container. Nothing is copied, so a removed override leaves no trace.
#[derive(Clone, Copy, Debug)]
pub struct Tuning<'a> {
    pub container: &'a str,
    pub settings: &'a RecommenderSettings,
    pub policy: &'a ContainerPolicy,
    pub overrides: &'a Overrides,
}

impl<'a> Tuning<'a> {
    pub fn new(settings: &'a RecommenderSettings, policy: &'a Policy, container: &'a str) -> Self {
        Self { container, settings, policy: policy.container(container), overrides: &policy.overrides }
    }

    /// Lower bound, target and upper bound. The bounds make way for a VPA's own target percentile.
    pub fn percentiles(&self, resource: Resource) -> [f64; 3] {
        let flags = self.settings;
        let (lower, target, upper) = match resource {
            Resource::Cpu => (
                flags.recommendation_lower_bound_cpu_percentile,
                flags.target_cpu_percentile,
                flags.recommendation_upper_bound_cpu_percentile,
            ),
            Resource::Memory => (
                flags.recommendation_lower_bound_memory_percentile,
                flags.target_memory_percentile,
                flags.recommendation_upper_bound_memory_percentile,
            ),
        };
        let own = self.own_percentile(resource);
        own.map_or([lower, target, upper], |own| [lower.min(own), own, upper.max(own)])
    }

    pub fn own_percentile(&self, resource: Resource) -> Option<f64> {
        pick(resource, self.overrides.target_cpu_percentile, self.overrides.target_memory_percentile)
    }

    /// `adaptive` learns its margin, so only a VPA's own setting binds it.
    pub fn least_adaptive_margin(&self) -> f64 {
        self.overrides.margin_fraction.unwrap_or(0.0)
    }

    pub fn margin(&self) -> f64 {
        self.overrides.margin_fraction.unwrap_or(self.settings.recommendation_margin_fraction)
    }

    pub fn with_margin(&self, units: Units) -> Units {
        units.saturating_add(truncate(units as f64 * self.margin()))
    }

    pub fn half_life(&self, resource: Resource) -> Duration {
        let flags = self.settings;
        pick(resource, flags.cpu_histogram_decay_half_life, flags.memory_histogram_decay_half_life)
    }

    pub fn confidence_interval(&self, resource: Resource) -> Duration {
        pick(resource, self.settings.confidence_interval_cpu, self.settings.confidence_interval_memory)
    }

    pub fn low_confidence_history(&self, resource: Resource) -> Duration {
        pick(resource, self.settings.low_confidence_cpu_history, self.settings.low_confidence_memory_history)
    }

    /// The time for which one memory peak stands.
    pub fn peak_interval(&self) -> Duration {
        self.policy.memory_aggregation_interval.unwrap_or(self.settings.memory_aggregation_interval)
    }

    /// How long OOM kills and departed containers are remembered.
    pub fn memory_window(&self) -> Duration {
        let own = self.policy.memory_aggregation_interval_count;
        let count = own.unwrap_or(self.settings.memory_aggregation_interval_count);
        self.peak_interval().saturating_mul(count.try_into().unwrap_or(u32::MAX))
    }

    /// What a container that was killed at `used` is taken to need.
    pub fn oom_bump(&self, Bytes(used): Bytes) -> Bytes {
        let ratio = self.policy.oom_bump_up_ratio.unwrap_or(self.settings.oom_bump_up_ratio);
        let least =
            self.policy.oom_min_bump_up.map_or(truncate(self.settings.oom_min_bump_up_bytes), |b| b.0);
        Bytes(used.saturating_add(least).max(truncate(used as f64 * ratio)))
    }

    /// A container's share of the pod minimum when `among` containers divide it.
    pub fn minimum(&self, resource: Resource, among: usize) -> Units {
        let cpu = self.settings.pod_recommendation_min_cpu_millicores * 0.001 * 1000.0;
        let memory = self.settings.pod_recommendation_min_memory_mb * 1024.0 * 1024.0;
        truncate(truncate(pick(resource, cpu, memory)) as f64 * (1.0 / among.max(1) as f64))
    }

    pub fn rounding_step(&self, resource: Resource) -> Units {
        pick(resource, self.settings.round_cpu_millicores, self.settings.round_memory_bytes).max(1)
    }

    pub fn wants_whole_cores(&self) -> bool {
        self.settings.cpu_integer_post_processor_enabled
            && self.overrides.integer_cpu.iter().any(|name| name == self.container)
    }

    /// The flag's maximum, which applies only where the policy has none.
    pub fn global_max(&self, resource: Resource) -> Option<Units> {
        let cpu = self.settings.container_recommendation_max_allowed_cpu.map(|cpu| cpu.0);
        let memory = self.settings.container_recommendation_max_allowed_memory.map(|memory| memory.0);
        let applies = self.policy.max_allowed.positive(resource).is_none();
        pick(resource, cpu, memory).filter(|max| applies && *max > 0)
    }

    pub fn max(&self, resource: Resource) -> Option<Units> {
        self.policy.max_allowed.positive(resource).or(self.global_max(resource))
    }
}

fn pick<T>(resource: Resource, cpu: T, memory: T) -> T {
    if resource == Resource::Cpu { cpu } else { memory }
}
