//! A pod, reduced to what sizing and updating depend on.

use crate::{
    Name,
    amount::{Resource, ResourceSet, Resources, Units},
    workload::WorkloadRef,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    ops::{Add, Deref, DerefMut},
    sync::Arc,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: Name,
    pub uid: Name,
    pub owner: Option<WorkloadRef>,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
    pub phase: Phase,
    pub placement: Placement,
    pub terminating: bool,
    pub ready_since: Option<Timestamp>,
    /// Init containers first, each group in spec order.
    pub containers: Containers,
    pub resize: Option<Box<Resize>>,
    pub marks: Marks,
    /// Boxed because few pods have any of it.
    pub extras: Option<Box<Extras>>,
}

/// A slice that is copied on write, so that replicas, which mostly have the same containers, can share one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Containers(Arc<[Container]>);

impl Deref for Containers {
    type Target = [Container];

    fn deref(&self) -> &[Container] {
        &self.0
    }
}

impl DerefMut for Containers {
    fn deref_mut(&mut self) -> &mut [Container] {
        Arc::make_mut(&mut self.0)
    }
}

impl<'a> IntoIterator for &'a Containers {
    type Item = &'a Container;
    type IntoIter = std::slice::Iter<'a, Container>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl FromIterator<Container> for Containers {
    fn from_iter<I: IntoIterator<Item = Container>>(containers: I) -> Self {
        Self(containers.into_iter().collect())
    }
}

impl<T: Into<Arc<[Container]>>> From<T> for Containers {
    fn from(containers: T) -> Self {
        Self(containers.into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Succeeded,
    Failed,
    #[serde(other)]
    Running,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    #[default]
    Waiting,
    Unschedulable,
    Scheduled,
}

/// What the pod's annotations say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// A VPA webhook, ours or upstream's, wrote resources when the pod was created.
    pub patched: bool,
    /// An updater has resized it.
    pub resized: bool,
    /// Something else changed the requests that our webhook wrote.
    pub overridden: bool,
    /// The annotation that forbids evicting this pod.
    pub do_not_evict: Option<&'static str>,
    /// The OOM kill that this pod was last resized for.
    pub oom_handled: Option<Timestamp>,
    pub trial: Option<Box<Trial>>,
}

/// The first eviction of a workload, noted on a pod that stays, so that it outlives the updater.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub at: Timestamp,
    /// Any pod created later is a replacement. Unlike `at`, this is by the API server's clock.
    pub newest_pod: Timestamp,
    /// The total requests of the evicted pod.
    pub requests: Resources,
    /// How many were live, which stands in for a replica count that the owner does not give.
    #[serde(default)]
    pub pods: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    /// Pod-level `spec.resources`.
    pub budget: Requirements,
    pub overhead: Resources,
    pub priority_class: Option<Name>,
    pub has_deadline: bool,
}

/// A resize that the kubelet has not finished.
#[derive(Clone, Debug, PartialEq)]
pub struct Resize {
    pub state: ResizeState,
    pub since: Timestamp,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeState {
    InProgress,
    Deferred,
    Infeasible,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Name,
    pub role: Role,
    pub spec: Requirements,
    /// What the kubelet reports, where that differs from the spec.
    pub actual: Option<Box<Requirements>>,
    /// What the container had before any VPA changed it, where that was recorded.
    pub original: Option<Box<Requirements>>,
    /// Whether it still has its startup boost.
    pub boosted: bool,
    /// A webhook saw the pod without this container, so a replacement would not be sized either.
    pub unobserved: bool,
    /// Resources whose resize restarts the container.
    pub restarts_for: ResourceSet,
    pub last_oom: Option<Box<OomKill>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Regular,
    /// An init container with `restartPolicy: Always`.
    Sidecar,
    Init,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OomKill {
    pub started: Timestamp,
    pub finished: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qos {
    Guaranteed,
    Burstable,
    BestEffort,
}

impl Requirements {
    /// Takes one resource's request and limit from `other`.
    pub fn copy_from(&mut self, other: &Self, resource: Resource) {
        self.requests.set(resource, other.requests.get(resource));
        self.limits.set(resource, other.limits.get(resource));
    }

    pub fn differs_in(&self, other: &Self, resource: Resource) -> bool {
        self.requests.get(resource) != other.requests.get(resource)
            || self.limits.get(resource) != other.limits.get(resource)
    }

    /// Fills what is missing from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            requests: self.requests.merge(fallback.requests, |own, _| own),
            limits: self.limits.merge(fallback.limits, |own, _| own),
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            requests: self.requests.merge(other.requests, Ord::max),
            limits: self.limits.merge(other.limits, Ord::max),
        }
    }
}

impl Add for Requirements {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { requests: self.requests + other.requests, limits: self.limits + other.limits }
    }
}

impl Container {
    /// The resources in force.
    pub fn current(&self) -> &Requirements {
        self.actual.as_deref().unwrap_or(&self.spec)
    }

    pub fn original(&self) -> &Requirements {
        self.original.as_deref().unwrap_or(&self.spec)
    }
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_live(&self) -> bool {
        !self.terminating && !self.is_finished()
    }

    pub fn restarts_on_resize(&self) -> bool {
        self.containers.iter().any(|container| !container.restarts_for.is_empty())
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }

    pub fn specs(&self) -> impl Iterator<Item = Requirements> + Clone {
        self.containers.iter().map(|container| container.spec)
    }

    pub fn budget(&self) -> Requirements {
        self.extras.as_ref().map(|extras| extras.budget).unwrap_or_default()
    }

    /// The most that the containers may request together.
    pub fn request_budget(&self, resource: Resource) -> Option<Units> {
        let budget = self.budget();
        budget.requests.merge(budget.limits, Ord::min).get(resource)
    }

    /// The most that the containers need at once, given each one's resources in order.
    pub fn peak(&self, resources: impl IntoIterator<Item = Requirements>) -> Requirements {
        let (mut running, mut init_peak) = (Requirements::default(), Requirements::default());
        for (container, resources) in self.containers.iter().zip(resources) {
            match container.role {
                Role::Init => init_peak = init_peak.max(running + resources),
                Role::Regular | Role::Sidecar => running = running + resources,
            }
        }
        running.max(init_peak)
    }

    /// [`Self::peak`], except where pod-level resources stand in for it.
    pub fn total(&self, resources: impl IntoIterator<Item = Requirements>) -> Requirements {
        self.budget().or(self.peak(resources))
    }

    /// What a quota or a node is charged.
    pub fn charge(&self, resources: impl IntoIterator<Item = Requirements>) -> Requirements {
        let overhead = self.extras.as_ref().map(|extras| extras.overhead).unwrap_or_default();
        self.total(resources) + Requirements { requests: overhead, limits: overhead }
    }

    /// What a quota counts now: the larger of the old and the new size during a resize, unless that is infeasible.
    pub fn present_charge(&self) -> Requirements {
        let infeasible = self.resize.as_ref().is_some_and(|resize| resize.state == ResizeState::Infeasible);
        self.charge(
            self.containers.iter().map(|c| if infeasible { *c.current() } else { c.spec.max(*c.current()) }),
        )
    }

    pub fn qos(&self, resources: impl IntoIterator<Item = Requirements>) -> Qos {
        let budget = self.budget();
        let all: Vec<_> =
            if budget == Requirements::default() { resources.into_iter().collect() } else { vec![budget] };
        let mut pairs =
            all.iter().flat_map(|c| Resource::ALL.map(|r| (c.requests.positive(r), c.limits.positive(r))));
        if pairs.clone().all(|pair| pair == (None, None)) {
            Qos::BestEffort
        } else if pairs.all(|(request, limit)| limit.is_some() && request == limit) {
            Qos::Guaranteed
        } else {
            Qos::Burstable
        }
    }
}

impl fmt::Display for Qos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
