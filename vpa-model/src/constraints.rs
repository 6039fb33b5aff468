//! What a namespace demands of a pod: LimitRanges, ResourceQuotas and HPAs.

use crate::{
    Name,
    amount::{Resource, Resources, Units},
    pod::{Pod, Requirements},
};
use std::{fmt, sync::Arc};

/// Everything beside the VPA that bears on one workload's size.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    pub limit_ranges: LimitRanges,
    pub hpa_metrics: Vec<HpaMetric>,
    pub quotas: Vec<Arc<Quota>>,
    /// Needed only where there are quotas.
    pub footprint: Footprint,
}

/// A namespace's LimitRanges, combined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LimitRanges {
    pub container: Range,
    pub pod: Range,
    pub defaults: Requirements,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    pub min: Resources,
    pub max: Resources,
    pub max_cpu_ratio: Option<Ratio>,
    pub max_memory_ratio: Option<Ratio>,
}

/// `maxLimitRequestRatio`, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ratio(pub i64);

impl Ratio {
    /// In floating point, as the API server does it: 110m over 100m breaks a ratio of 1.1.
    pub fn allows(self, request: Units, limit: Units) -> bool {
        (limit as f64 * 1000.0) / (request as f64 * 1000.0) * 1000.0 <= self.0 as f64
    }
}

/// The rule that the API server would refuse a pod for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Min(Resource),
    Max(Resource),
    Ratio(Resource),
    AboveLimit(Resource),
    PodBudget(Resource),
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Min(resource) => write!(f, "a LimitRange's min for {resource}"),
            Self::Max(resource) => write!(f, "a LimitRange's max for {resource}"),
            Self::Ratio(resource) => write!(f, "a LimitRange's maxLimitRequestRatio for {resource}"),
            Self::AboveLimit(resource) => write!(f, "the container's {resource} limit"),
            Self::PodBudget(resource) => write!(f, "the {resource} in the pod's spec.resources"),
        }
    }
}

impl Range {
    pub fn max_ratio(&self, resource: Resource) -> Option<Ratio> {
        if resource == Resource::Cpu { self.max_cpu_ratio } else { self.max_memory_ratio }
    }

    pub fn intersect(self, other: Self) -> Self {
        let tighter = |resource| self.max_ratio(resource).into_iter().chain(other.max_ratio(resource)).min();
        Self {
            min: self.min.merge(other.min, Ord::max),
            max: self.max.merge(other.max, Ord::min),
            max_cpu_ratio: tighter(Resource::Cpu),
            max_memory_ratio: tighter(Resource::Memory),
        }
    }

    fn violation(&self, resource: Resource, resources: &Requirements) -> Option<Violation> {
        let (request, limit) = (resources.requests.get(resource), resources.limits.get(resource));
        // A pod's `1.1Gi` was rounded down, and the same `min` up.
        let slack = Units::from(resource == Resource::Memory);
        if let Some(min) = self.min.positive(resource).map(|min| min - slack)
            && (request.is_none_or(|request| request < min) || limit.is_some_and(|limit| limit < min))
        {
            return Some(Violation::Min(resource));
        }
        if let Some(max) = self.max.positive(resource)
            && (limit.is_none_or(|limit| limit > max) || request.is_some_and(|request| request > max))
        {
            return Some(Violation::Max(resource));
        }
        let ratio = self.max_ratio(resource)?;
        let pair = resources.requests.positive(resource).zip(resources.limits.positive(resource));
        pair.is_none_or(|(request, limit)| !ratio.allows(request, limit))
            .then_some(Violation::Ratio(resource))
    }
}

impl LimitRanges {
    pub fn intersect(self, other: Self) -> Self {
        Self {
            container: self.container.intersect(other.container),
            pod: self.pod.intersect(other.pod),
            defaults: other.defaults.or(self.defaults),
        }
    }

    /// Why the API server would refuse the pod with these container resources.
    pub fn violation(&self, pod: &Pod, resource: Resource, containers: &[Requirements]) -> Option<Violation> {
        let filled = containers.iter().map(|container| container.or(self.defaults));
        let above =
            |units: Option<Units>, most: Option<Units>| units.zip(most).is_some_and(|(u, most)| u > most);
        let budget = pod.budget();
        for container in filled.clone() {
            let limit = container.limits.get(resource);
            if above(container.requests.get(resource), limit) {
                return Some(Violation::AboveLimit(resource));
            }
            if above(limit, budget.limits.get(resource)) {
                return Some(Violation::PodBudget(resource));
            }
            if let Some(violation) = self.container.violation(resource, &container) {
                return Some(violation);
            }
        }
        if above(pod.peak(filled.clone()).requests.get(resource), pod.request_budget(resource)) {
            return Some(Violation::PodBudget(resource));
        }
        self.pod.violation(resource, &pod.total(filled))
    }
}

/// An HPA metric on utilisation, which is use over request.
#[derive(Clone, Debug, PartialEq)]
pub struct HpaMetric {
    pub hpa: Name,
    pub resource: Resource,
    /// `None` for the whole pod.
    pub container: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub name: Name,
    pub hard: Requirements,
    pub used: Requirements,
    pub scopes: Vec<QuotaScope>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QuotaScope {
    HasDeadline(bool),
    HasPriorityClass(bool),
    PriorityClassIn(Vec<Name>),
    PriorityClassNotIn(Vec<Name>),
}

/// How much of a quota a workload takes.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// The most pods it runs at once, a rollout's surge included.
    pub peak_replicas: u32,
    pub charged: Requirements,
    /// The pod whose size a new one keeps when the quota has no room for more.
    pub newest: Option<Arc<Pod>>,
}

impl Footprint {
    pub fn of(pods: &[Arc<Pod>], peak_replicas: u32) -> Self {
        let charged = pods.iter().filter(|pod| !pod.is_finished());
        let live = pods.iter().filter(|pod| pod.is_live());
        Self {
            peak_replicas: peak_replicas.max(1),
            charged: charged.fold(Requirements::default(), |sum, pod| sum + pod.present_charge()),
            newest: live.max_by_key(|pod| pod.created).cloned(),
        }
    }
}

impl Quota {
    /// By how much the quota would be exceeded if every replica grew from `before` to `after`.
    pub fn shortfall(
        &self,
        pod: &Pod,
        footprint: &Footprint,
        resource: Resource,
        before: &Requirements,
        after: &Requirements,
    ) -> Option<Units> {
        let sides: [fn(&Requirements) -> Resources; 2] = [|all| all.requests, |all| all.limits];
        let shortfalls = sides.into_iter().filter(|_| self.covers(pod)).filter_map(|side| {
            let units = |all| side(all).or_zero(resource);
            let hard = side(&self.hard).get(resource).filter(|_| units(after) > units(before))?;
            let others = units(&self.used).saturating_sub(units(&footprint.charged)).max(0);
            let needed = units(after).saturating_mul(footprint.peak_replicas.into()).saturating_add(others);
            (needed > hard).then(|| needed - hard)
        });
        shortfalls.max()
    }

    fn covers(&self, pod: &Pod) -> bool {
        let class = pod.extras.as_ref().and_then(|extras| extras.priority_class.as_ref());
        let among = |names: &[Name]| class.is_some_and(|class| names.contains(class));
        self.scopes.iter().all(|scope| match scope {
            QuotaScope::HasDeadline(has) => pod.extras.as_ref().is_some_and(|e| e.has_deadline) == *has,
            QuotaScope::HasPriorityClass(has) => class.is_some() == *has,
            QuotaScope::PriorityClassIn(names) => among(names),
            QuotaScope::PriorityClassNotIn(names) => !among(names),
        })
    }
}
