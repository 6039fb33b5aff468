//! What must hold before a pod is evicted or one of its containers restarted.

use super::{Hold, Planner, Situation};
use crate::{
    pod::{Placement, Pod, ResizeState},
    sizing::{Cap, CapKind, Purpose, Sizing},
    workload::{Kind, WorkloadRef},
};
use std::collections::HashMap;

/// The pods of one direct owner.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Group {
    pub desired: u32,
    pub live: u32,
    /// Ready, and not about to stop or restart.
    pub serving: u32,
    lowering_memory_limit: u32,
}

pub(super) struct Budget<'a> {
    groups: HashMap<Option<&'a WorkloadRef>, Group>,
    tolerance: f64,
}

impl<'a> Budget<'a> {
    pub fn new(situation: &Situation<'a>) -> Self {
        let mut groups = HashMap::<_, Group>::new();
        for pod in situation.pods.iter().filter(|pod| !pod.is_finished()) {
            let group = groups.entry(pod.owner.as_ref()).or_default();
            let wanted = pod.owner.as_ref().and_then(|owner| situation.replicas.get(owner));
            group.desired = wanted.copied().unwrap_or(group.desired + 1);
            if pod.is_live() && !situation.ledger.is_evicted(pod) {
                group.live += 1;
                group.serving += u32::from(situation.is_serving(pod));
                group.lowering_memory_limit += u32::from(situation.is_lowering_memory_limit(pod));
            }
        }
        // An owner with no replica count is taken to want the pods it had before we evicted any.
        for (owner, group) in &mut groups {
            if owner.is_some_and(|owner| !situation.replicas.contains_key(owner)) {
                group.desired =
                    group.desired.max(situation.ledger.size_before_evictions(*owner, situation.now));
            }
        }
        Self { groups, tolerance: situation.settings.eviction_tolerance }
    }

    pub fn group(&self, pod: &Pod) -> Group {
        let owner = pod.owner.as_ref();
        self.groups.get(&owner).copied().unwrap_or_default()
    }

    fn group_mut(&mut self, pod: &Pod) -> Option<&mut Group> {
        self.groups.iter_mut().find_map(|(owner, group)| (*owner == pod.owner.as_ref()).then_some(group))
    }

    fn all_serving(&self) -> bool {
        !self.groups.is_empty() && self.groups.values().all(|group| group.serving >= group.desired)
    }

    pub fn all_present(&self) -> bool {
        self.groups.values().all(|group| group.live >= group.desired)
    }

    /// At least one, so that small workloads can be updated at all.
    fn at_once(&self, group: &Group) -> u32 {
        ((f64::from(group.desired) * self.tolerance) as u32).max(1)
    }

    pub fn may_lower_memory_limit(&self, pod: &Pod) -> bool {
        let group = self.group(pod);
        group.lowering_memory_limit < self.at_once(&group)
    }

    pub fn note_lowered_memory_limit(&mut self, pod: &Pod) {
        if let Some(group) = self.group_mut(pod) {
            group.lowering_memory_limit += 1;
        }
    }
}

impl Situation<'_> {
    /// Whether a disruption of ours is still under way.
    pub fn is_being_disrupted(&self) -> bool {
        self.ledger.disrupted_recently(self.now) && !Budget::new(self).all_serving()
    }

    fn is_serving(&self, pod: &Pod) -> bool {
        let restart_pending =
            pod.resize.as_ref().is_some_and(|resize| resize.state == ResizeState::InProgress)
                && pod
                    .containers
                    .iter()
                    .any(|c| c.restarts_for.iter().any(|r| c.spec.differs_in(c.current(), r)));
        pod.ready_since.is_some() && !restart_pending && !self.ledger.is_restarting(pod, self.now)
    }

    fn is_lowering_memory_limit(&self, pod: &Pod) -> bool {
        self.ledger.just_lowered_memory_limit(pod, self.now)
            || pod.containers.iter().any(|c| c.spec.limits.memory < c.current().limits.memory)
    }
}

impl Planner<'_> {
    /// Whether a new pod would be admitted. `Ok(true)` means that no present node could run it.
    pub(super) fn check_replacement(&self, pod: &Pod, sizing: &Sizing) -> Result<bool, Hold> {
        if let Some(violation) = sizing.violation {
            return Err(Hold::ReplacementInvalid(violation));
        }
        let ours = self.situation.sizer.features.all_ours();
        let at_risk =
            |kind: &CapKind| matches!(kind, CapKind::Quota { .. }) || (!ours && kind.is_unknown_upstream());
        let cap = sizing.caps.iter().find(|cap| at_risk(&cap.kind)).cloned();
        if let Some(cap) = cap.or_else(|| self.quota_cap_at_admission(pod, sizing)) {
            return Err(Hold::ReplacementAtRisk(cap));
        }
        let nodes = &self.situation.cluster.node_sizes;
        let requests = pod.charge(sizing.resources()).requests;
        let fits = nodes.is_empty()
            || nodes
                .iter()
                .any(|node| requests.iter().all(|(resource, units)| units <= node.or_zero(resource)));
        let is_running = pod.placement == Placement::Scheduled;
        if !fits && is_running && self.budget.group(pod).live < 2 {
            return Err(Hold::NoNodeFits { lone: true });
        }
        Ok(!fits)
    }

    /// The webhook starts from the template, so to it even keeping the present size can be a raise.
    fn quota_cap_at_admission(&self, pod: &Pod, sizing: &Sizing) -> Option<Cap> {
        let is_short = |cap: &Cap| {
            let mut sized = pod.containers.iter().zip(sizing.resources());
            sized.any(|(c, sized)| c.name == cap.container && cap.got < sized.requests.or_zero(cap.resource))
        };
        let caps = self.situation.sizer.size(pod, Purpose::Admit).caps;
        caps.into_iter().find(|cap| matches!(cap.kind, CapKind::Quota { .. }) && is_short(cap))
    }

    /// The guards that do not depend on what else is being disrupted.
    pub(super) fn check_disruption(&self, pod: &Pod, is_update: bool) -> Result<(), Hold> {
        let Situation { settings, sizer, cluster, .. } = self.situation;
        if pod.owner.as_ref().is_some_and(|owner| owner.kind == Kind::Job) {
            return Err(Hold::JobPod);
        }
        if let Some(annotation) = pod.marks.do_not_evict.filter(|_| settings.respect_do_not_evict) {
            return Err(Hold::DoNotEvict { annotation });
        }
        let (live, required) =
            (self.budget.group(pod).live, sizer.policy.min_replicas.unwrap_or(settings.min_replicas));
        if is_update && live < required && pod.placement == Placement::Scheduled {
            return Err(Hold::TooFewReplicas { live, required });
        }
        if is_update && cluster.webhook_is_silent {
            return Err(Hold::WebhookSilent);
        }
        Ok(())
    }

    /// A pod that is not Ready costs nothing, so that it can be fixed while all are down.
    pub(super) fn spend_budget(&mut self, pod: &Pod) -> Result<(), Hold> {
        let group = self.budget.group(pod);
        let costs = pod.ready_since.is_some();
        if costs && (group.desired == 0 || group.serving + self.budget.at_once(&group) <= group.desired) {
            return Err(Hold::ToleranceSpent { ready: group.serving, desired: group.desired });
        }
        if !self.situation.may_begin_disruption {
            return Err(Hold::TooManyWorkloads { most: self.situation.settings.max_disrupted_workloads });
        }
        if let Some(group) = self.budget.group_mut(pod).filter(|_| costs) {
            group.serving = group.serving.saturating_sub(1);
        }
        Ok(())
    }
}
