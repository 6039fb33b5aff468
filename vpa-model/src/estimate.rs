//! From any estimator's answer to what is published: floors, rounding and caps.

use crate::{
    amount::{Resource, Units},
    history::History,
    layout::MAX_UNITS,
    recommendation::ContainerRecommendation,
    tuning::Tuning,
};
use jiff::Timestamp;

/// A target with the range of requests that are good enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounded {
    pub lower: Units,
    pub target: Units,
    pub upper: Units,
}

impl Bounded {
    pub fn map(self, change: impl Fn(Units) -> Units) -> Self {
        Self { lower: change(self.lower), target: change(self.target), upper: change(self.upper) }
    }

    /// A request below `floor` is too low, and one up to a tenth above it is good enough.
    pub fn at_least(self, floor: Units) -> Self {
        let upper = if floor > self.target { floor.saturating_add(floor / 10) } else { floor };
        Self { lower: self.lower.max(floor), target: self.target.max(floor), upper: self.upper.max(upper) }
    }
}

/// An estimator's answer for one container. A resource that it knows nothing of is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    pub cpu: Option<Bounded>,
    pub memory: Option<Bounded>,
}

impl Estimate {
    pub fn from_fn(mut estimate: impl FnMut(Resource) -> Option<Bounded>) -> Self {
        Self { cpu: estimate(Resource::Cpu), memory: estimate(Resource::Memory) }
    }

    pub fn get(&self, resource: Resource) -> Option<Bounded> {
        if resource == Resource::Cpu { self.cpu } else { self.memory }
    }
}

/// One adjustment, applied alike to the target and both bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    OomFloor(Units),
    /// The container's share of the pod minimum.
    PodMinimum(Units),
    RoundUp(Units),
    Humanize,
    WholeCores,
    MinAllowed(Units),
    MaxAllowed(Units),
    /// `--container-recommendation-max-allowed-*`.
    GlobalMax(Units),
}

impl Step {
    pub fn apply(self, units: Units) -> Units {
        match self {
            Self::OomFloor(least) | Self::PodMinimum(least) | Self::MinAllowed(least) => units.max(least),
            Self::MaxAllowed(most) | Self::GlobalMax(most) => units.min(most),
            Self::RoundUp(step) => round_up(units, step),
            Self::WholeCores => round_up(units, 1000),
            Self::Humanize => {
                let unit = (1u64 << (10 * (units.max(1).ilog2() / 10).min(4))) as f64;
                ((units as f64 / unit * 100.0).round_ties_even() * unit / 100.0).ceil() as Units
            }
        }
    }

    /// Whether it comes after `uncappedTarget`.
    fn is_cap(self) -> bool {
        matches!(self, Self::MinAllowed(_) | Self::MaxAllowed(_) | Self::GlobalMax(_))
    }
}

fn round_up(units: Units, step: Units) -> Units {
    units.saturating_add((step - units % step) % step)
}

/// How many of a VPA's containers divide the pod minimum. Those with `mode: Off` are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    pub regular: usize,
    pub sidecars: usize,
}

impl Shares {
    pub const ALONE: Self = Self { regular: 1, sidecars: 0 };

    pub fn count(&mut self, history: &History, tuning: &Tuning) {
        if !tuning.policy.off {
            *if history.notes.sidecar { &mut self.sidecars } else { &mut self.regular } += 1;
        }
    }

    /// Upstream does not see sidecars. If they diluted the others' share, moving from it would evict.
    fn among(self, sidecar: bool) -> usize {
        self.regular + if sidecar { self.sidecars } else { 0 }
    }
}

/// One container at one moment: all that stands between an estimate and a recommendation.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub history: &'a History,
    pub tuning: Tuning<'a>,
    pub shares: Shares,
    pub now: Timestamp,
}

impl Subject<'_> {
    /// The adjustments in order. [`Self::recommend`] applies exactly these.
    pub fn steps(&self, resource: Resource) -> impl Iterator<Item = Step> + use<> {
        let (tuning, cpu) = (&self.tuning, resource == Resource::Cpu);
        let oom = self.history.oom_floor(tuning, self.now).filter(|_| !cpu);
        let among = self.shares.among(self.history.notes.sidecar);
        let steps = [
            oom.map(|floor| Step::OomFloor(floor.memory.0)),
            Some(Step::PodMinimum(tuning.minimum(resource, among))),
            Some(tuning.rounding_step(resource)).filter(|step| *step > 1).map(Step::RoundUp),
            (!cpu && tuning.settings.humanize_memory).then_some(Step::Humanize),
            (cpu && tuning.wants_whole_cores()).then_some(Step::WholeCores),
            tuning.policy.min_allowed.positive(resource).map(Step::MinAllowed),
            tuning.policy.max_allowed.positive(resource).map(Step::MaxAllowed),
            tuning.global_max(resource).map(Step::GlobalMax),
        ];
        steps.into_iter().flatten()
    }

    /// Nothing for a container that is off, or of which nothing is known: never the bare minimum.
    pub fn recommend(&self, estimate: Estimate) -> Option<ContainerRecommendation> {
        // A container that dies before its first sample has only its floor to go by.
        let killed = self.history.oom_floor(&self.tuning, self.now);
        let unmeasured = killed.map(|_| Bounded { lower: 0, target: 0, upper: MAX_UNITS });
        let estimate = Estimate { memory: estimate.memory.or(unmeasured), ..estimate };
        if self.tuning.policy.off || estimate == Estimate::default() {
            return None;
        }

        let mut published =
            ContainerRecommendation { name: self.tuning.container.into(), ..Default::default() };
        for resource in self.tuning.policy.controlled_resources.iter() {
            let Some(mut values) = estimate.get(resource) else { continue };
            let mut uncapped = values.target;
            for step in self.steps(resource) {
                values = values.map(|units| step.apply(units));
                uncapped = if step.is_cap() { uncapped } else { values.target };
            }
            published.lower_bound.set(resource, Some(values.lower));
            published.target.set(resource, Some(values.target));
            published.upper_bound.set(resource, Some(values.upper));
            published.uncapped_target.set(resource, Some(uncapped));
            if self.history.length() < self.tuning.low_confidence_history(resource) {
                published.low_confidence.insert(resource);
            }
        }
        // `controlledResources: []` asks for an empty entry; a resource not yet measured does not.
        let wants_nothing = self.tuning.policy.controlled_resources.is_empty();
        (wants_nothing || !published.target.is_empty()).then_some(published)
    }
}
