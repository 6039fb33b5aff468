//! What a VPA's spec asks for, validated and with defaults applied.

use crate::{
    Name,
    amount::{Bytes, Millicores, Resource, ResourceSet, Resources, Units},
    overrides::Overrides,
};
use std::{fmt, time::Duration};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum UpdateMode {
    Off,
    Initial,
    #[default]
    Recreate,
    /// Deprecated; acts as `Recreate`.
    Auto,
    InPlaceOrRecreate,
    InPlace,
}

impl UpdateMode {
    pub const ALL: [Self; 6] =
        [Self::Off, Self::Initial, Self::Recreate, Self::InPlaceOrRecreate, Self::InPlace, Self::Auto];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "Off",
            Self::Initial => "Initial",
            Self::Recreate => "Recreate",
            Self::Auto => "Auto",
            Self::InPlaceOrRecreate => "InPlaceOrRecreate",
            Self::InPlace => "InPlace",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub fn evicts(self) -> bool {
        matches!(self, Self::Recreate | Self::Auto | Self::InPlaceOrRecreate)
    }

    pub fn resizes(self) -> bool {
        matches!(self, Self::InPlaceOrRecreate | Self::InPlace)
    }
}

impl fmt::Display for UpdateMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub mode: UpdateMode,
    pub min_replicas: Option<u32>,
    pub evict_after_oom: Option<Duration>,
    pub eviction_requirements: Vec<EvictionRequirement>,
    /// In spec order, the `*` entry included.
    pub containers: Vec<ContainerPolicy>,
    pub startup_boost: Option<Boost>,
    pub overrides: Overrides,
}

impl Policy {
    /// The first entry naming the container, else the last `*` entry. Entries are not merged.
    pub fn container(&self, name: &str) -> &ContainerPolicy {
        static DEFAULT: ContainerPolicy = ContainerPolicy::DEFAULT;
        let named = self.containers.iter().find(|policy| policy.name == name);
        named.or_else(|| self.containers.iter().rfind(|policy| policy.name == "*")).unwrap_or(&DEFAULT)
    }

    pub fn boost(&self, container: &str) -> Option<Boost> {
        let policy = self.container(container);
        policy.startup_boost.or(self.startup_boost).filter(|_| !policy.off)
    }

    /// How long a boost outlasts readiness.
    pub fn boost_duration(&self, container: &str) -> Duration {
        let own = self.container(container).startup_boost.and_then(|boost| boost.duration);
        own.or(self.startup_boost.and_then(|boost| boost.duration)).unwrap_or_default()
    }

    /// Whether this VPA ever changes a pod.
    pub fn changes_pods(&self) -> bool {
        self.mode != UpdateMode::Off
            || self.startup_boost.is_some()
            || self.containers.iter().any(|policy| policy.startup_boost.is_some())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerPolicy {
    pub name: Name,
    /// `mode: Off`.
    pub off: bool,
    pub min_allowed: Resources,
    pub max_allowed: Resources,
    pub controlled_resources: ResourceSet,
    pub controlled_values: ControlledValues,
    pub oom_bump_up_ratio: Option<f64>,
    pub oom_min_bump_up: Option<Bytes>,
    pub memory_aggregation_interval: Option<Duration>,
    pub memory_aggregation_interval_count: Option<u64>,
    pub startup_boost: Option<Boost>,
}

impl ContainerPolicy {
    pub const DEFAULT: Self = Self {
        name: Name::new_static("*"),
        off: false,
        min_allowed: Resources::NONE,
        max_allowed: Resources::NONE,
        controlled_resources: ResourceSet::BOTH,
        controlled_values: ControlledValues::RequestsAndLimits,
        oom_bump_up_ratio: None,
        oom_min_bump_up: None,
        memory_aggregation_interval: None,
        memory_aggregation_interval_count: None,
        startup_boost: None,
    };

    pub fn controls(&self, resource: Resource) -> bool {
        !self.off && self.controlled_resources.contains(resource)
    }

    /// Raises to `minAllowed`, then lowers to `maxAllowed`. A bound of zero is no bound.
    pub fn clamp(&self, resource: Resource, units: Units) -> Units {
        let raised = units.max(self.min_allowed.or_zero(resource));
        self.max_allowed.positive(resource).map_or(raised, |max| raised.min(max))
    }
}

impl Default for ContainerPolicy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ControlledValues {
    #[default]
    RequestsAndLimits,
    RequestsOnly,
}

/// Extra CPU while a pod starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boost {
    pub size: BoostSize,
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoostSize {
    Factor(u32),
    Quantity(Millicores),
}

/// Holds when any of the resources would move in the given direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvictionRequirement {
    pub resources: ResourceSet,
    pub change: ChangeRequirement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeRequirement {
    TargetHigherThanRequests,
    TargetLowerThanRequests,
}
