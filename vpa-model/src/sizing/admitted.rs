//! The annotations of a pod that the webhook has sized.

use super::{Cap, CapKind, SizedContainer, Sizer, Sizing};
use crate::{
    pod::{Container, Pod, Role},
    pod_annotations::{self, OBSERVED_CONTAINERS, RESOURCES, UPDATES, boost_key},
    policy::ControlledValues,
};

impl Sizer<'_> {
    /// The annotations to add to a new pod that VPA `vpa` has sized.
    pub fn annotations(&self, pod: &Pod, sizing: &Sizing, vpa: &str) -> Vec<(String, String)> {
        let containers = || pod.containers.iter().zip(&sizing.containers);
        let mut annotations: Vec<_> = containers()
            .filter(|(_, sized)| sized.boosted)
            .map(|(container, _)| (boost_key(&container.name), pod_annotations::json(container.original())))
            .collect();

        let mut entries = Vec::new();
        for (label, init) in [("container", false), ("init container", true)] {
            let group = containers().filter(|(container, _)| (container.role != Role::Regular) == init);
            for (index, (container, sized)) in
                group.enumerate().filter(|(_, (_, sized))| !sized.sized.is_empty())
            {
                entries.push(format!(
                    "{label} {index}: {}",
                    self.items(container, sized, &sizing.caps).join(", ")
                ));
            }
        }
        if !entries.is_empty() {
            annotations
                .push((UPDATES.into(), format!("Pod resources updated by {vpa}: {}", entries.join("; "))));
            annotations
                .push((RESOURCES.into(), pod_annotations::resources_value(&seen(pod), sizing.resources())));
        }

        let observed: Vec<_> = (pod.containers.iter())
            .filter(|container| {
                container.role == Role::Regular && !self.upstream_would_evict(container, sizing)
            })
            .map(|container| container.name.as_str())
            .collect();
        annotations.push((OBSERVED_CONTAINERS.into(), observed.join(", ")));
        annotations
    }

    fn items(&self, container: &Container, sized: &SizedContainer, caps: &[Cap]) -> Vec<String> {
        let capped = caps.iter().filter(|cap| cap.container == container.name).map(|cap| {
            let cause = match cap.kind {
                CapKind::LimitRangeMin => "capped to fit Min in container LimitRange",
                CapKind::LimitRangeMax => "capped to fit Max in container LimitRange",
                CapKind::MinAllowed => "capped to minAllowed",
                CapKind::MaxAllowed => "capped to maxAllowed",
                CapKind::ContainerLimit => "capped to container limit",
                _ => cap.kind.reason(),
            };
            format!("{} {cause}", cap.resource)
        });
        let scales =
            self.policy.container(&container.name).controlled_values == ControlledValues::RequestsAndLimits;
        let limits =
            sized.sized.iter().filter(|resource| scales && sized.resources.limits.get(*resource).is_some());
        capped
            .chain(sized.sized.iter().map(|resource| format!("{resource} request")))
            .chain(limits.map(|resource| format!("{resource} limit")))
            .collect()
    }

    /// Upstream's updater would evict for ever a container that only our caps keep from its
    /// target. It ignores containers that are not listed as observed.
    fn upstream_would_evict(&self, container: &Container, sizing: &Sizing) -> bool {
        let ours_alone = |cap: &Cap| cap.kind.is_unknown_upstream() || cap.kind == CapKind::PodLimitRange;
        !self.features.all_ours()
            && sizing.caps.iter().any(|cap| cap.container == container.name && ours_alone(cap))
    }
}

/// On a second call, the first call's list of observed containers is out of date.
fn seen(pod: &Pod) -> std::borrow::Cow<'_, Pod> {
    let mut pod = std::borrow::Cow::Borrowed(pod);
    if pod.containers.iter().any(|container| container.unobserved) {
        pod.to_mut().containers.iter_mut().for_each(|container| container.unobserved = false);
    }
    pod
}
