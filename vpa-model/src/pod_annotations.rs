//! The annotations that the webhook and the updater leave on pods, and read back.

use crate::{
    Name,
    amount::{Resource, Resources},
    pod::{Pod, Requirements, Role},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const UPDATES: &str = "vpaUpdates";
pub const OBSERVED_CONTAINERS: &str = "vpaObservedContainers";
pub const IN_PLACE_UPDATED: &str = "vpaInPlaceUpdated";
pub const BOOST_PREFIX: &str = "vpaCpuStartupBoost/";
pub const RESOURCES: &str = "vpa-rs/resources";
pub const OOM_HANDLED: &str = "vpa-rs/oom-handled";
pub const TRIAL: &str = "vpa-rs/first-eviction";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// One container's entry in [`RESOURCES`].
#[derive(Debug, Serialize, Deserialize)]
struct Recorded {
    original: Requirements,
    /// The requests that the webhook wrote; empty once the updater takes over.
    sized: Resources,
}

/// Whether an annotation is one that [`read`] looks at.
pub fn is_read(key: &str) -> bool {
    key.starts_with("vpa") || key == SAFE_TO_EVICT || key == DO_NOT_DISRUPT
}

/// Applies annotations to a pod whose containers are filled in. Malformed values count as absent.
pub fn read<'a>(pod: &mut Pod, annotations: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let mut recorded = BTreeMap::<Name, Recorded>::new();
    let mut observed = None;
    for (key, value) in annotations {
        match key {
            UPDATES => pod.marks.patched = true,
            IN_PLACE_UPDATED => pod.marks.resized = true,
            OBSERVED_CONTAINERS => observed = parse_observed(value),
            RESOURCES => recorded = serde_json::from_str(value).unwrap_or_default(),
            OOM_HANDLED => pod.marks.oom_handled = value.parse().ok(),
            TRIAL => pod.marks.trial = serde_json::from_str(value).ok(),
            SAFE_TO_EVICT if value == "false" => pod.marks.do_not_evict = Some(SAFE_TO_EVICT),
            DO_NOT_DISRUPT if value == "true" => pod.marks.do_not_evict = Some(DO_NOT_DISRUPT),
            _ => {
                let name = key.strip_prefix(BOOST_PREFIX);
                if let Some(container) = pod.containers.iter_mut().find(|c| Some(c.name.as_str()) == name) {
                    container.boosted = true;
                    container.original = serde_json::from_str(value).ok();
                }
            }
        }
    }
    for container in pod.containers.iter_mut() {
        let Some(Recorded { mut original, sized }) = recorded.remove(&container.name) else {
            let listed = observed.as_ref().is_none_or(|names| names.contains(&container.name.as_str()));
            container.unobserved = container.role == Role::Regular && !listed;
            continue;
        };
        // Another webhook, or a template copied from a sized pod, has since set its own starting point.
        for resource in Resource::ALL {
            if !pod.marks.resized
                && sized
                    .get(resource)
                    .is_some_and(|_| sized.get(resource) != container.spec.requests.get(resource))
            {
                pod.marks.overridden = true;
                original.copy_from(&container.spec, resource);
            }
        }
        container.original = Some(Box::new(original));
    }
}

fn parse_observed(value: &str) -> Option<Vec<&str>> {
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    let names: Vec<_> = value.split(", ").filter(|_| !value.is_empty()).collect();
    names.iter().all(is_name).then_some(names)
}

/// The value of [`RESOURCES`] once the pod's containers have these resources.
pub fn resources_value(pod: &Pod, resources: impl IntoIterator<Item = Requirements>) -> String {
    let recorded: BTreeMap<_, _> = (pod.containers.iter().zip(resources))
        .filter(|(container, _)| container.role != Role::Init && !container.unobserved)
        .map(|(c, sized)| (&c.name, Recorded { original: *c.original(), sized: sized.requests }))
        .collect();
    json(&recorded)
}

pub fn boost_key(container: &str) -> String {
    format!("{BOOST_PREFIX}{container}")
}

/// JSON of types whose map keys are all strings, which cannot fail.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;
    use proptest::prelude::*;

    const STORED: &str =
        r#"{"app":{"original":{"requests":{"cpu":"100m"},"limits":{"cpu":"200m"}},"sized":{"cpu":"300m"}}}"#;

    #[test]
    fn the_original_is_read_back_until_someone_else_sets_the_request() {
        let mut sized = pod([container("app", "300m/600m", "")]);
        read(&mut sized, [(RESOURCES, STORED)]);
        assert_eq!(
            (*sized.containers[0].original(), sized.marks.overridden),
            (resources("100m/200m", ""), false)
        );

        let mut overridden = pod([container("app", "50m/70m", "")]);
        read(&mut overridden, [(RESOURCES, STORED)]);
        assert_eq!(*overridden.containers[0].original(), resources("50m/70m", ""));
        assert!(overridden.marks.overridden);
    }

    #[test]
    fn an_empty_observed_list_means_none_and_a_malformed_one_is_ignored() {
        for (value, unobserved) in [("app, proxy", false), ("proxy", true), ("", true), ("proxy;;", false)] {
            let mut pod = pod([container("app", "", "")]);
            read(&mut pod, [(OBSERVED_CONTAINERS, value)]);
            assert_eq!(pod.containers[0].unobserved, unobserved, "{value:?}");
        }
    }

    proptest! {
        #[test]
        fn a_damaged_value_never_changes_the_spec(at in 0..STORED.len(), junk in r#"[-0-9eEm"{}:,\PC]{0,6}"#) {
            let value = format!("{}{junk}{}", &STORED[..at], &STORED[at..]);
            let mut pod = pod([container("app", "300m/600m", "")]);
            let keys = [RESOURCES, TRIAL, OOM_HANDLED, OBSERVED_CONTAINERS, "vpaCpuStartupBoost/app"];
            read(&mut pod, keys.map(|key| (key, value.as_str())));
            prop_assert_eq!(pod.containers[0].spec, resources("300m/600m", ""));
            prop_assert!(pod.containers[0].original().requests.iter().all(|(_, units)| units >= 0));
        }
    }
}
