//! The field rules of a VPA. One walk over the object gives both its [`Policy`] and everything that
//! is wrong with it, so the webhook refuses exactly what the other components cannot use.

mod container;
mod finding;
mod reader;
#[cfg(test)]
mod tests;

use std::time::Duration;

use vpa_model::features::Features;
use vpa_model::overrides::Overrides;
use vpa_model::policy::{EvictionRequirement, Policy, UpdateMode};

use crate::wire::{self, words};
pub use finding::{Fault, Finding, Gate, Severity};
use reader::{Reader, excerpt};

/// The policy that a VPA asks for, as far as it can be followed, and the findings in field order.
pub fn read(vpa: &wire::VerticalPodAutoscaler, features: &Features) -> (Policy, Vec<Finding>) {
    let mut reader = Reader { features: *features, findings: Vec::new() };
    let spec = &vpa.spec;
    let mut policy = Policy { overrides: overrides(&mut reader, vpa), ..Policy::default() };
    if let Some(update_policy) = &spec.update_policy {
        read_update_policy(&mut reader, update_policy, &mut policy);
    }
    let containers = spec.resource_policy.as_ref().and_then(|policy| policy.container_policies.as_deref());
    policy.containers = container::policies(&mut reader, containers.unwrap_or_default());
    policy.startup_boost = container::boost(&mut reader, "spec.startupBoost", spec.startup_boost.as_ref());
    if let Some(count @ 2..) = spec.recommenders.as_ref().map(Vec::len) {
        let detail = format!("may name one recommender, not {count}");
        reader.note("spec.recommenders", Severity::Invalid, Fault::TooMany, detail);
    }

    if reader.findings.iter().any(|finding| finding.severity == Severity::Unsafe) {
        policy.mode = UpdateMode::Off;
        policy.startup_boost = None;
        policy.containers.iter_mut().for_each(|container| container.startup_boost = None);
    }
    (policy, reader.findings)
}

fn overrides(reader: &mut Reader, vpa: &wire::VerticalPodAutoscaler) -> Overrides {
    let annotations = vpa.metadata.annotations.iter().flatten();
    let (overrides, bad) = Overrides::parse(annotations.map(|(key, value)| (key.as_str(), value.as_str())));
    for annotation in bad {
        reader.invalid(&format!("metadata.annotations[{}]", excerpt(&annotation.key)), annotation.cause);
    }
    overrides
}

fn read_update_policy(reader: &mut Reader, wire: &wire::UpdatePolicy, policy: &mut Policy) {
    let field = "spec.updatePolicy.updateMode";
    let mode = wire.update_mode.as_ref();
    let mode = mode.and_then(|mode| reader.word(field, Severity::Unsafe, words::UPDATE_MODES, mode));
    policy.mode = mode.unwrap_or_default();
    if policy.mode == UpdateMode::Auto {
        reader.advise(field, "Auto is deprecated and acts as Recreate; use Recreate or InPlaceOrRecreate");
    }
    // The mode is kept even so: no other mode promises never to evict. The updater minds the gate.
    reader.gated(field, Gate::InPlace, mode.filter(|mode| *mode == UpdateMode::InPlace));

    policy.min_replicas = (wire.min_replicas)
        .and_then(|count| reader.at_least_one("spec.updatePolicy.minReplicas", count))
        .map(|count| count.try_into().unwrap_or(u32::MAX));

    let field = "spec.updatePolicy.evictAfterOOMSeconds";
    policy.evict_after_oom = (reader.gated(field, Gate::PerVpaConfig, wire.evict_after_oom_seconds))
        .and_then(|seconds| reader.at_least_one(field, seconds))
        .map(Duration::from_secs);

    policy.eviction_requirements = (wire.eviction_requirements.iter().flatten().enumerate())
        .filter_map(|(index, requirement)| eviction_requirement(reader, index, requirement))
        .collect();
}

fn eviction_requirement(
    reader: &mut Reader,
    index: usize,
    wire: &wire::EvictionRequirement,
) -> Option<EvictionRequirement> {
    let path = format!("spec.updatePolicy.evictionRequirements[{index}]");
    let field = format!("{path}.resources");
    let resources = container::resource_set(reader, &field, Severity::Advice, &wire.resources);
    if resources.is_empty() {
        reader.advise(&field, "names neither cpu nor memory, so no pod will ever be evicted");
    }
    let field = format!("{path}.changeRequirement");
    let change =
        reader.word(&field, Severity::Unsafe, words::CHANGE_REQUIREMENTS, &wire.change_requirement)?;
    Some(EvictionRequirement { resources, change })
}
