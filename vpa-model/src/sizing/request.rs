//! One container's request for one resource, before the pod as a whole is considered.

use super::{Cap, CapKind, Purpose, Room, Task, limit::LimitRule};
use crate::{
    amount::{Resource, Units},
    pod::{Container, Requirements, Role},
    policy::UpdateMode,
};

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub units: Units,
    pub lower: Option<Units>,
    pub upper: Option<Units>,
    pub boosted: bool,
    pub rule: LimitRule,
}

impl Request {
    pub fn write(&self, resource: Resource, resources: &mut Requirements) {
        resources.requests.set(resource, Some(self.units));
        if let Some(limit) = self.rule.scaled_limit(self.units) {
            resources.limits.set(resource, Some(limit));
        }
    }
}

impl Task<'_> {
    /// `None` leaves the container's resource as it is.
    pub(super) fn request(&self, container: &Container, room: Room, caps: &mut Vec<Cap>) -> Option<Request> {
        if !self.may_touch(container) {
            return None;
        }
        let rule = self.limit_rule(container, room);
        let is_boosted = container.boosted && self.resource == Resource::Cpu;
        let mut request = (self.recommended(container, rule, caps))
            .or_else(|| self.original_request(container, rule).filter(|_| is_boosted))?;

        let at_most = match room {
            Room::All | Room::NoBoost => Units::MAX,
            Room::AsMuchAs(pod) => {
                pod.container(&container.name).unwrap_or(container).spec.requests.positive(self.resource)?
            }
            Room::NoRaise => self.starting_point(container).requests.positive(self.resource)?,
        };
        let wanted = request.units.min(at_most);
        let (units, kind) = rule.clamp(wanted);
        caps.extend(kind.map(|kind| self.cap(container, kind, wanted, units)));
        request.units = units;
        Some(request)
    }

    /// With no target, a boost starts from the original request and ends at it.
    pub(super) fn original_request(&self, container: &Container, rule: LimitRule) -> Option<Request> {
        let units = container.original().requests.positive(self.resource)?;
        Some(Request { units, lower: None, upper: None, boosted: false, rule })
    }

    pub(super) fn may_touch(&self, container: &Container) -> bool {
        let is_cpu = self.resource == Resource::Cpu;
        let role_is_sized = match container.role {
            Role::Regular => true,
            Role::Sidecar => self.sizer.features.all_ours(),
            Role::Init => false,
        };
        role_is_sized
            && match self.purpose {
                Purpose::Admit => true,
                Purpose::Update | Purpose::Start | Purpose::Replace => !(is_cpu && container.boosted),
                Purpose::EndBoost(now) => {
                    is_cpu && self.sizer.boost_end(self.pod, container).is_some_and(|end| end <= now)
                }
            }
    }

    fn recommended(&self, container: &Container, rule: LimitRule, caps: &mut Vec<Cap>) -> Option<Request> {
        let (resource, vpa) = (self.resource, self.sizer.policy);
        let policy = vpa.container(&container.name);
        let recommendation = self.sizer.recommendation.container(&container.name)?;
        let (aim, departure) = self.aim(container, recommendation, &rule)?;
        let (published, target) = (recommendation.target.or_zero(resource), aim.target);
        if vpa.mode == UpdateMode::Off || !policy.controls(resource) {
            return None;
        }
        let mut note = |kind, wanted, got| {
            if wanted != got {
                caps.push(self.cap(container, kind, wanted, got));
            }
        };
        let present = container.spec.requests.or_zero(resource);
        if let Some(kind) = self.reason_to_leave_alone(container) {
            note(kind, target, present);
            return None;
        }

        if let Some(kind) = departure {
            note(kind, published, target);
        }
        let is_held = self.may_hold() && recommendation.low_confidence.contains(resource);
        let floor = if is_held { self.low_confidence_floor(container) } else { 0 };
        let allowed = policy.clamp(resource, target);
        let units = policy.clamp(resource, target.max(floor));
        let need = recommendation.uncapped_target.positive(resource).unwrap_or(target);
        let need = if target == published { need } else { target };
        if need > allowed {
            note(CapKind::MaxAllowed, need, allowed);
        } else {
            note(CapKind::MinAllowed, target, allowed);
        }
        note(CapKind::LowConfidence, allowed, units);

        let bound = |bound: Option<Units>| Some(rule.clamp(policy.clamp(resource, bound?)).0);
        Some(Request { units, lower: bound(aim.lower), upper: bound(aim.upper), boosted: false, rule })
    }

    /// A pod that is already smaller than its original is not raised back to it, unless it may have been
    /// held and then scaled to fit: starting from that smaller size would scale it down again at every pass.
    fn low_confidence_floor(&self, container: &Container) -> Units {
        let original = container.original().requests.or_zero(self.resource);
        let pod_max = self.sizer.constraints.limit_ranges.pod.max.positive(self.resource);
        let shares_a_maximum = pod_max.or(self.pod.request_budget(self.resource)).is_some();
        if shares_a_maximum && self.sizer.features.all_ours() {
            original
        } else {
            original.min(container.spec.requests.or_zero(self.resource))
        }
    }

    fn reason_to_leave_alone(&self, container: &Container) -> Option<CapKind> {
        if container.unobserved && self.purpose != Purpose::Admit {
            return Some(CapKind::Unobserved);
        }
        let conflict = self.sizer.constraints.hpa_metrics.iter().find(|metric| {
            metric.resource == self.resource
                && metric.container.as_ref().is_none_or(|name| *name == container.name)
        });
        let conflict = conflict.filter(|_| self.may_hold() && !self.sizer.policy.overrides.ignore_hpa)?;
        Some(CapKind::Hpa { hpa: conflict.hpa.clone() })
    }
}
