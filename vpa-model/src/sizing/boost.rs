//! Adds the startup boost to a pod that has been sized without it.

use super::{
    Draft, Purpose, Room, Task,
    pod_fit::{ONE, first_where},
    request::Request,
};
use crate::{
    amount::{Resource, Units, scale},
    pod::{Container, Pod},
    policy::BoostSize,
    quantity::Rounding,
};
use std::borrow::Cow;

/// A webhook that is called again starts from the pod as it was before the first call's boost.
pub(super) fn undone(pod: &Pod, purpose: Purpose) -> Cow<'_, Pod> {
    let mut pod = Cow::Borrowed(pod);
    if purpose == Purpose::Admit && pod.containers.iter().any(|container| container.boosted) {
        for container in pod.to_mut().containers.iter_mut().filter(|container| container.boosted) {
            let original = *container.original();
            container.spec.copy_from(&original, Resource::Cpu);
            container.boosted = false;
        }
    }
    pod
}

impl Task<'_> {
    /// A boost takes only the room that the pod has left. Were other containers shrunk for it, they
    /// would be due for an update as soon as it ended, and again in each replacement.
    pub(super) fn add_boost(&self, draft: &mut Draft) {
        if self.purpose != Purpose::Admit || self.resource != Resource::Cpu {
            return;
        }
        let sized = self.pod.containers.iter().zip(&draft.requests);
        let boosts: Vec<_> = sized.map(|(container, request)| self.boost(container, *request)).collect();
        if boosts.iter().all(Option::is_none) {
            return;
        }
        let at = |share| -> Vec<_> {
            let partly = |(base, extra): (Request, Units)| Request {
                units: base.units.saturating_add(scale(extra, share, ONE, Rounding::Down)),
                boosted: true,
                ..base
            };
            boosts
                .iter()
                .zip(&draft.requests)
                .map(|(boost, request)| boost.map(partly).or(*request))
                .collect()
        };
        let ranges = &self.sizer.constraints.limit_ranges;
        let is_refused =
            |share| ranges.violation(self.pod, self.resource, &self.resources(&at(share))).is_some();
        if !is_refused(ONE) {
            draft.requests = at(ONE);
        } else if !is_refused(0) {
            draft.requests = at(first_where(0, ONE, is_refused) - 1);
        }
    }

    /// The request that a container's boost starts from, and how much it adds.
    fn boost(&self, container: &Container, sized: Option<Request>) -> Option<(Request, Units)> {
        let boost = self.sizer.policy.boost(&container.name).filter(|_| self.may_touch(container))?;
        let base =
            sized.or_else(|| self.original_request(container, self.limit_rule(container, Room::All)))?;
        let wanted = match boost.size {
            BoostSize::Factor(factor) => base.units.saturating_mul(factor.into()),
            BoostSize::Quantity(extra) => base.units.saturating_add(extra.0),
        };
        let ceiling = self.sizer.settings.max_boosted_cpu.map(|max| max.0).filter(|max| *max > 0);
        // Reaching a fixed limit could make the pod Guaranteed, and then the boost could not be ended.
        let below_limit = base.rule.fixed_limit().map(|limit| limit - 1);
        let most = [ceiling, below_limit].into_iter().flatten().fold(wanted, Ord::min);
        Some((base, base.rule.clamp(most).0.saturating_sub(base.units).max(0)))
    }
}
