//! Is a pod far enough from its sizing to act?

use super::{Action, Cause, Hold, Situation};
use crate::{
    amount::{Resource, Units},
    pod::{Container, Placement, Pod, Role},
    policy::{ChangeRequirement, EvictionRequirement},
    sizing::{SizedContainer, Sizing},
    time::{after, elapsed},
};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Need {
    None,
    NotEnough(Hold),
    Yes(Cause),
}

impl Need {
    pub fn then(self, act: impl FnOnce(Cause) -> Result<Action, Hold>) -> Action {
        match self {
            Self::None => Action::None,
            Self::NotEnough(hold) => Action::Hold(hold),
            Self::Yes(cause) => act(cause).unwrap_or_else(Action::Hold),
        }
    }
}

/// One sized resource of one container.
#[derive(Clone, Copy)]
pub(super) struct Gap<'a> {
    pub container: &'a Container,
    pub resource: Resource,
    sized: &'a SizedContainer,
    request: Option<Units>,
    target: Units,
}

impl Gap<'_> {
    pub fn change(&self) -> Units {
        self.target.saturating_sub(self.request.unwrap_or(0))
    }

    fn out_of_bounds(&self) -> Option<Cause> {
        let (container, resource) = (self.container.name.clone(), self.resource);
        let Some(request) = self.request else { return Some(Cause::NoRequest { container, resource }) };
        match (self.sized.lower_bound.get(resource), self.sized.upper_bound.get(resource)) {
            (Some(bound), _) if request < bound => Some(Cause::BelowBound { container, resource, bound }),
            (_, Some(bound)) if request > bound => Some(Cause::AboveBound { container, resource, bound }),
            _ => None,
        }
    }
}

pub(super) fn gaps<'a>(pod: &'a Pod, sizing: &'a Sizing) -> impl Iterator<Item = Gap<'a>> + Clone {
    pod.containers.iter().zip(&sizing.containers).flat_map(|(container, sized)| {
        Resource::ALL.into_iter().filter(|resource| sized.sized.contains(*resource)).map(move |resource| {
            Gap {
                container,
                resource,
                sized,
                request: container.current().requests.get(resource),
                target: sized.resources.requests.or_zero(resource),
            }
        })
    })
}

/// Pods that need more come first, then those furthest from the target.
pub(super) fn priority(pod: &Pod, sizing: &Sizing) -> (bool, u64) {
    (gaps(pod, sizing).any(|gap| gap.change() > 0), (drift(gaps(pod, sizing)) * 1e6) as u64)
}

/// The relative distance of the pod's total from its target, summed over resources.
fn drift<'a>(gaps: impl Iterator<Item = Gap<'a>> + Clone) -> f64 {
    let of = |resource| {
        let gaps = gaps.clone().filter(move |gap| gap.resource == resource);
        let requested: f64 = gaps.clone().map(|gap| gap.request.unwrap_or(0) as f64).sum();
        gaps.map(|gap| gap.change() as f64).sum::<f64>().abs() / requested.max(1.0)
    };
    Resource::ALL.into_iter().map(of).sum()
}

impl Situation<'_> {
    pub(super) fn need_to_evict(&self, pod: &Pod, sizing: &Sizing) -> Need {
        let all = gaps(pod, sizing);
        let regular = |gap: &Gap| gap.container.role == Role::Regular;
        if self.is_stuck_on_old_target(pod, sizing) {
            return Need::Yes(Cause::Unschedulable);
        }
        match self.need(
            pod,
            all.clone().filter(move |gap| regular(gap) || self.oom_cause(pod, gap).is_some()),
            true,
        ) {
            Need::None if all.clone().any(|gap| gap.change() != 0) => Need::NotEnough(Hold::OnlySidecars),
            need => need,
        }
    }

    /// The rules for acting on these gaps. Small ones do not count towards a disruption.
    pub(super) fn need<'a>(
        &self,
        pod: &Pod,
        gaps: impl Iterator<Item = Gap<'a>> + Clone,
        disruptive: bool,
    ) -> Need {
        let changes = gaps.clone().filter(|gap| gap.change() != 0);
        if changes.clone().next().is_none() {
            return Need::None;
        }
        let mut counted = changes.clone().filter(|gap| !disruptive || self.is_significant(gap)).peekable();
        let cause = if let Some(cause) = changes.clone().find_map(|gap| self.oom_cause(pod, &gap)) {
            Ok(cause)
        } else if counted.peek().is_none() {
            Err(Hold::ChangeTooSmall { least: self.settings.min_change() })
        } else if let Some(cause) = counted.clone().find_map(|gap| gap.out_of_bounds()) {
            Ok(cause)
        } else {
            let small = |gap: &Gap| disruptive && !self.is_significant(gap);
            let levelled = gaps.clone().map(move |gap| {
                if small(&gap) { Gap { target: gap.request.unwrap_or(0), ..gap } } else { gap }
            });
            self.drifted(pod, drift(levelled))
        };
        match cause {
            Ok(_) if !meets(&self.sizer.policy.eviction_requirements, gaps) => {
                Need::NotEnough(Hold::EvictionRequirements)
            }
            Ok(cause) => Need::Yes(cause),
            Err(hold) => Need::NotEnough(hold),
        }
    }

    fn drifted(&self, pod: &Pod, drift: f64) -> Result<Cause, Hold> {
        let lifetime = self.settings.in_recommendation_bounds_eviction_lifetime_threshold;
        let threshold = self.settings.pod_update_threshold;
        let until = pod.started.map(|started| after(started, lifetime));
        if until.is_none_or(|until| self.now < until) {
            Err(Hold::TooYoung { lifetime, until })
        } else if drift < threshold {
            Err(Hold::BelowThreshold { threshold })
        } else {
            Ok(Cause::Drift { percent: (drift * 100.0).round() as u32 })
        }
    }

    fn is_significant(&self, gap: &Gap) -> bool {
        gap.request.is_none()
            || gap.change().saturating_abs() >= self.settings.min_change().or_zero(gap.resource)
    }

    /// A kill that has not been acted on, where the new size gives the container more room.
    fn oom_cause(&self, pod: &Pod, gap: &Gap) -> Option<Cause> {
        let kill = gap.container.last_oom.as_deref().filter(|_| gap.resource == Resource::Memory)?;
        let threshold = self.sizer.policy.evict_after_oom.unwrap_or(self.settings.evict_after_oom_threshold);
        let quick = elapsed(kill.started, kill.finished) < threshold;
        let limit = gap.container.current().limits.memory;
        let helps = gap.change() > 0 && (limit.is_none() || gap.sized.resources.limits.memory > limit);
        let is_new = pod.marks.oom_handled.is_none_or(|handled| handled < kill.finished);
        (helps && is_new && self.is_significant(gap) && (quick || gap.out_of_bounds().is_some()))
            .then(|| Cause::OomKill { container: gap.container.name.clone(), finished: kill.finished })
    }

    /// We made the pod too large to schedule, and would now ask for a tenth less or better.
    fn is_stuck_on_old_target(&self, pod: &Pod, sizing: &Sizing) -> bool {
        let fell = |gap: Gap| self.is_significant(&gap) && gap.change() < -(gap.request.unwrap_or(0) / 10);
        pod.placement == Placement::Unschedulable && pod.marks.patched && gaps(pod, sizing).any(fell)
    }
}

/// Some container must meet every requirement.
fn meets<'a>(requirements: &[EvictionRequirement], gaps: impl Iterator<Item = Gap<'a>> + Clone) -> bool {
    let moves_as_required = |gap: &Gap, requirement: &EvictionRequirement| {
        let direction = match requirement.change {
            ChangeRequirement::TargetHigherThanRequests => gap.change() > 0,
            ChangeRequirement::TargetLowerThanRequests => gap.change() < 0,
        };
        requirement.resources.contains(gap.resource) && (direction || gap.request.is_none())
    };
    gaps.clone().any(|Gap { container, .. }| {
        requirements.iter().all(|requirement| {
            gaps.clone()
                .any(|gap| gap.container.name == container.name && moves_as_required(&gap, requirement))
        })
    })
}
