//! What should happen to each pod of a workload now, and why?
//!
//! ```text
//! sizing -> need -> in place? -> guards -> first pod, then the rest -> action
//! ```
//!
//! [`plan`] decides for a whole workload at once, because its pods share a disruption budget.

mod action;
mod adaptive;
mod guards;
mod hold;
mod in_place;
mod ledger;
mod need;
mod notice;
mod settings;
#[cfg(test)]
mod tests;
mod trial;

pub use action::{Action, Cause, Decision, Eviction, Resizing, describe_changes};
pub use hold::{Hold, KeptLimit, Refusal};
pub use ledger::{Ledger, Outcome};
pub use notice::{Notice, notices};
pub use settings::UpdateSettings;

use crate::{
    Name,
    amount::{Bytes, Resource, Resources},
    pod::{Pod, Role},
    policy::UpdateMode,
    sizing::{Sizer, Sizing},
    workload::WorkloadRef,
};
use guards::Budget;
use jiff::Timestamp;
use need::Need;
use std::{cmp::Reverse, collections::HashMap, sync::Arc};
use trial::Progress;

/// Everything that a decision depends on.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub sizer: Sizer<'a>,
    pub settings: &'a UpdateSettings,
    /// The pods that the VPA governs, finished and terminating ones included.
    pub pods: &'a [Arc<Pod>],
    /// How many pods each direct owner wants, where that is known.
    pub replicas: &'a HashMap<WorkloadRef, u32>,
    /// Since when the VPA has had its present spec and a recommendation.
    pub active_since: Timestamp,
    pub cluster: &'a ClusterFacts,
    pub memory_use: &'a MemoryUse,
    pub ledger: &'a Ledger,
    /// False while too many other workloads are being disrupted.
    pub may_begin_disruption: bool,
    pub now: Timestamp,
}

/// Working sets by pod and container name.
pub type MemoryUse = HashMap<(Name, Name), Bytes>;

#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    pub resize: ResizeSupport,
    /// The distinct allocatable sizes of the nodes; empty if unknown.
    pub node_sizes: Vec<Resources>,
    pub webhook_is_silent: bool,
    /// When this updater began to watch. What came before is known only from the pods.
    pub watching_since: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResizeSupport {
    /// There is no `pods/resize`.
    None,
    /// Kubernetes 1.33.
    CannotLowerMemoryLimit,
    #[default]
    Full,
}

/// A decision for each live pod, most pressing first.
pub fn plan(situation: &Situation) -> Vec<Decision> {
    let ledger = situation.ledger;
    let live = situation.pods.iter().filter(|pod| pod.is_live() && !ledger.is_evicted(pod));
    let mut candidates: Vec<_> = live
        .map(|pod| {
            let sizing = situation.size(pod);
            let eviction = situation.temper_eviction(pod, &sizing, situation.need_to_evict(pod, &sizing));
            Candidate { pod, sizing, eviction }
        })
        .collect();
    candidates.sort_by_cached_key(|candidate| {
        let Candidate { pod, sizing, eviction } = candidate;
        let for_oom = matches!(eviction, Need::Yes(Cause::OomKill { .. }));
        let refused_at = ledger.eviction_refused_at(pod);
        let priority = Reverse((for_oom, need::priority(pod, sizing)));
        (refused_at, pod.ready_since.is_some(), priority, pod.name.clone())
    });

    let mut planner =
        Planner { situation, budget: Budget::new(situation), progress: situation.progress(&candidates) };
    let decide = |Candidate { pod, sizing, eviction }| {
        let action = planner.decide(pod, &sizing, eviction);
        Decision { warning: situation.warning(pod, &sizing), pod: Arc::clone(pod), sizing, action }
    };
    candidates.into_iter().map(decide).collect()
}

struct Candidate<'a> {
    pod: &'a Arc<Pod>,
    sizing: Sizing,
    eviction: Need,
}

/// Hands out the budget as it goes through the pods.
struct Planner<'a> {
    situation: &'a Situation<'a>,
    budget: Budget<'a>,
    progress: Progress,
}

impl Planner<'_> {
    fn decide(&mut self, pod: &Pod, sizing: &Sizing, eviction: Need) -> Action {
        let situation = self.situation;
        let mode = situation.sizer.policy.mode;
        if situation.ledger.awaits_echo(pod, situation.now) {
            return Action::None;
        }
        if let Some(action) = self.end_boost(pod) {
            return action;
        }
        match mode {
            UpdateMode::Off | UpdateMode::Initial if situation.differs_from_target(pod) => {
                Action::Hold(Hold::Mode(mode))
            }
            UpdateMode::Off | UpdateMode::Initial => Action::None,
            UpdateMode::InPlace if !situation.sizer.features.in_place => Action::Hold(Hold::InPlaceGateOff),
            UpdateMode::InPlace | UpdateMode::InPlaceOrRecreate => {
                self.update_in_place(pod, sizing, eviction)
            }
            UpdateMode::Recreate | UpdateMode::Auto => match situation.unfinished_resize(pod) {
                Some(Err(hold)) if matches!(eviction, Need::Yes(_)) => Action::Hold(hold),
                _ => self.evict(pod, sizing, eviction, None),
            },
        }
    }

    fn evict(&mut self, pod: &Pod, sizing: &Sizing, need: Need, refusal: Option<Refusal>) -> Action {
        need.then(|cause| {
            let no_node_fits = self.check_replacement(pod, sizing)?;
            self.check_disruption(pod, true)?;
            let first = self.progress.permit(pod, no_node_fits)?;
            self.spend_budget(pod)?;
            let trial = first.then(|| self.situation.new_trial(pod));
            if first {
                self.progress = Progress::Awaiting;
            }
            Ok(Action::Evict(Eviction { cause, refusal, trial, no_node_fits }))
        })
    }
}

impl Situation<'_> {
    fn differs_from_target(&self, pod: &Pod) -> bool {
        pod.containers.iter().filter(|container| container.role != Role::Init).any(|container| {
            let target =
                self.sizer.recommendation.container(&container.name).map(|c| c.target).unwrap_or_default();
            target.iter().any(|(resource, units)| container.spec.requests.get(resource) != Some(units))
        })
    }

    /// Recent OOM kills that no recommendation can cure.
    fn warning(&self, pod: &Pod, sizing: &Sizing) -> Option<Hold> {
        use crate::policy::ControlledValues::RequestsOnly;
        pod.containers.iter().zip(&sizing.containers).find_map(|(container, sized)| {
            let killed = container.last_oom.as_ref()?.finished;
            let recent = crate::time::elapsed(killed, self.now) < crate::time::DAY;
            let fixed = self.sizer.policy.container(&container.name).controlled_values == RequestsOnly;
            let limit = container.spec.limits.memory?;
            (recent && fixed && sized.sized.contains(Resource::Memory))
                .then(|| Hold::OomAtFixedLimit { container: container.name.clone(), limit })
        })
    }

    /// When the next startup boost ends.
    pub fn next_boost_end(&self) -> Option<Timestamp> {
        let ends = self
            .pods
            .iter()
            .flat_map(|pod| pod.containers.iter().filter_map(|c| self.sizer.boost_end(pod, c)));
        ends.filter(|end| *end > self.now).min()
    }
}
