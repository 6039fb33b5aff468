//! An `adaptive` target moves with the load. That suits only a request that is free to move.

use super::{CapKind, Purpose, Room, Task, limit::LimitRule};
use crate::{
    amount::{Resource, Units},
    estimate::Bounded,
    pod::Container,
    recommendation::{Companions, ContainerRecommendation},
};

/// The part of a recommendation that applies to one resource of one container.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub target: Units,
    pub lower: Option<Units>,
    pub upper: Option<Units>,
}

impl Aim {
    fn at_least(self, floor: Units) -> Self {
        let Self { target, lower, upper } = self;
        let all =
            Bounded { lower: lower.unwrap_or(0), target, upper: upper.unwrap_or(Units::MAX) }.at_least(floor);
        Self { target: all.target, lower: Some(all.lower), upper: Some(all.upper) }
    }
}

impl Task<'_> {
    /// With the reason, where it is not what was published.
    pub(super) fn aim(
        &self,
        container: &Container,
        recommendation: &ContainerRecommendation,
        rule: &LimitRule,
    ) -> Option<(Aim, Option<CapKind>)> {
        let resource = self.resource;
        let published = Aim {
            target: recommendation.target.positive(resource)?,
            lower: recommendation.lower_bound.get(resource),
            upper: recommendation.upper_bound.get(resource),
        };
        let Some(companions) = recommendation.adaptive.as_deref() else { return Some((published, None)) };
        let classic = Aim {
            target: companions.classic_target.positive(resource).unwrap_or(published.target),
            lower: companions.classic_lower_bound.get(resource),
            upper: companions.classic_upper_bound.get(resource),
        };
        if !self.moves_freely(container) {
            return Some((classic, Some(CapKind::NotFree)));
        }

        // Whoever sets a boost has said what a start needs.
        let has_boost = resource == Resource::Cpu && self.sizer.policy.boost(&container.name).is_some();
        let learnt = if has_boost { 0 } else { companions.startup.or_zero(resource) };
        let for_start = match self.purpose {
            Purpose::Admit => classic.target.max(learnt),
            Purpose::Start => classic.target.max(learnt).min(container.spec.requests.or_zero(resource)),
            _ => 0,
        };
        let for_limit = if rule.is_tied() { classic.target } else { 0 };
        let kind = if for_start > for_limit { CapKind::StartUp } else { CapKind::TiedLimit };
        Some((published.at_least(for_start.max(for_limit)), Some(kind)))
    }

    /// A request that shrinks at idle must not take the limit with it and choke the next burst.
    pub(super) fn limit_rule(&self, container: &Container, room: Room) -> LimitRule {
        let (resource, rule) = (self.resource, LimitRule::new(self, container));
        let Some(companions) = self.companions(container) else { return rule };
        let policy = self.sizer.policy.container(&container.name);
        let [classic, peak] = [companions.classic_target, companions.peak]
            .map(|units| policy.clamp(resource, units.or_zero(resource)));
        let at_most = match room {
            // Each container would take the whole of a pod's maximum.
            _ if self.sizer.constraints.limit_ranges.pod.max.positive(resource).is_some() => 0,
            Room::All | Room::NoBoost => Units::MAX,
            Room::AsMuchAs(pod) => {
                pod.container(&container.name).unwrap_or(container).spec.limits.or_zero(resource)
            }
            Room::NoRaise => self.starting_point(container).limits.or_zero(resource),
        };
        let rule = rule.with_least_limit(rule.limit_at_ratio(classic).max(peak).min(at_most));
        // A pod born Guaranteed, only because its requests reached fixed limits, could never shrink.
        let is_first = policy.controlled_resources.iter().next() == Some(resource);
        if is_first && self.purpose == Purpose::Admit { rule.below_fixed_limit() } else { rule }
    }

    fn companions(&self, container: &Container) -> Option<&Companions> {
        let companions = self.sizer.recommendation.container(&container.name)?.adaptive.as_deref();
        companions.filter(|_| self.moves_freely(container))
    }

    fn moves_freely(&self, container: &Container) -> bool {
        self.purpose != Purpose::Replace
            && self.sizer.policy.mode.resizes()
            && !container.restarts_for.contains(self.resource)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        amount::ResourceSet,
        fixtures::*,
        pod::{Pod, Qos, Requirements},
        policy::{ControlledValues, UpdateMode},
    };

    fn idle() -> Vpa {
        let mut vpa = Vpa::recommending([adaptive_cpu("50m", "400m", "2", "900m")]);
        vpa.policy.mode = UpdateMode::InPlaceOrRecreate;
        vpa
    }

    fn sized(vpa: &Vpa, pod: &Pod, purpose: Purpose) -> Requirements {
        vpa.sizer().size(pod, purpose).containers[0].resources
    }

    fn updated(vpa: &Vpa, cpu: &str) -> Requirements {
        sized(vpa, &pod([container("app", cpu, "")]), Purpose::Update)
    }

    #[test]
    fn a_limit_covers_the_peak_and_is_never_below_what_classic_gives() {
        for (has, gets) in [("100m/200m", "50m/2"), ("100m/800m", "50m/3200m"), ("100m", "50m")] {
            assert_eq!(updated(&idle(), has), resources(gets, ""));
        }
    }

    #[test]
    fn the_peak_gives_way_to_every_ceiling() {
        let [mut by_range, mut by_annotation, mut by_policy] = [(); 3].map(|()| idle());
        by_range.constraints.limit_ranges.container.max = list("1", "");
        by_annotation.policy.overrides.max_limit = list("1", "");
        by_policy.every_container().max_allowed = list("1", "");
        for vpa in [by_range, by_annotation, by_policy] {
            assert_eq!(updated(&vpa, "100m/200m"), resources("50m/1", ""));
        }
    }

    #[test]
    fn a_request_tied_to_its_limit_keeps_the_classic_target_and_still_rises_at_once() {
        assert_eq!(updated(&idle(), "1/1"), resources("400m/400m", ""));
        let mut busy = idle();
        busy.recommendation.containers = vec![adaptive_cpu("1500m", "400m", "2", "")];
        assert_eq!(updated(&busy, "1/1"), resources("1500m/1500m", ""));
    }

    #[test]
    fn a_new_pod_keeps_its_start_up_size_only_while_it_starts() {
        let admitted = idle().admit(&pod([container("app", "100m", "")]));
        let sizes = [Purpose::Admit, Purpose::Start, Purpose::Update].map(|p| sized(&idle(), &admitted, p));
        assert_eq!(sizes, ["900m", "900m", "50m"].map(|cpu| resources(cpu, "")));
    }

    #[test]
    fn a_resource_whose_resize_restarts_is_sized_by_classic() {
        let restarts_for = ResourceSet { cpu: true, memory: false };
        let web = pod([Container { restarts_for, ..container("app", "100m/200m", "") }]);
        for purpose in [Purpose::Admit, Purpose::Update] {
            assert_eq!(sized(&idle(), &web, purpose), resources("400m/800m", ""));
        }
    }

    #[test]
    fn a_pod_is_not_born_guaranteed_by_reaching_fixed_limits() {
        let mut vpa = idle();
        vpa.every_container().controlled_values = ControlledValues::RequestsOnly;
        let admitted = vpa.admit(&pod([container("app", "100m/500m", "1Gi/1Gi")]));
        assert_eq!(admitted.containers[0].spec, resources("499m/500m", "1Gi/1Gi"));
        assert_eq!(admitted.qos(admitted.specs()), Qos::Burstable);
    }
}
