//! The rules for container policies and startup boosts.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use vpa_model::amount::{Bytes, Millicores, Resource, ResourceSet, Resources};
use vpa_model::policy::{Boost, BoostSize, ContainerPolicy, ControlledValues};
use vpa_model::quantity::{Quantity, Rounding};

use super::reader::{Reader, excerpt};
use super::{Fault, Gate, Severity};
use crate::wire::words::BoostType;
use crate::wire::{self, words};

pub fn policies(reader: &mut Reader, wire: &[wire::ContainerPolicy]) -> Vec<ContainerPolicy> {
    let mut names = HashSet::new();
    let policies = wire.iter().enumerate().map(|(index, wire)| {
        let path = format!("spec.resourcePolicy.containerPolicies[{index}]");
        let (field, name) = (format!("{path}.containerName"), &wire.container_name);
        if name.is_empty() {
            reader.note(&field, Severity::Invalid, Fault::Required, "must be a container's name or \"*\"");
        } else if !names.insert(name) {
            let counted = if name == "*" { "last" } else { "first" };
            reader
                .advise(&field, format!("{:?} is repeated; only its {counted} entry counts", excerpt(name)));
        }
        policy(reader, &path, wire)
    });
    policies.collect()
}

fn policy(reader: &mut Reader, path: &str, wire: &wire::ContainerPolicy) -> ContainerPolicy {
    let mut policy = ContainerPolicy { name: wire.container_name.as_str().into(), ..Default::default() };
    if let Some(mode) = &wire.mode {
        let off = reader.word(&format!("{path}.mode"), Severity::Unsafe, words::CONTAINER_MODES, mode);
        policy.off = off.unwrap_or_default();
    }
    (policy.min_allowed, policy.max_allowed) = bounds(reader, path, wire);
    if let Some(names) = &wire.controlled_resources {
        let field = format!("{path}.controlledResources");
        policy.controlled_resources = resource_set(reader, &field, Severity::Invalid, names);
    }
    if let Some(values) = &wire.controlled_values {
        let field = format!("{path}.controlledValues");
        let values = reader.word(&field, Severity::Unsafe, words::CONTROLLED_VALUES, values);
        if policy.off && values == Some(ControlledValues::RequestsAndLimits) {
            reader.note(&field, Severity::Invalid, Fault::Forbidden, "must be left out when mode is Off");
        }
        policy.controlled_values = values.unwrap_or_default();
    }
    read_memory_settings(reader, path, wire, &mut policy);
    policy.startup_boost = boost(reader, &format!("{path}.startupBoost"), wire.startup_boost.as_ref());
    policy
}

pub fn resource_set(reader: &mut Reader, field: &str, severity: Severity, names: &[String]) -> ResourceSet {
    (names.iter().enumerate())
        .filter_map(|(index, name)| {
            reader.word(&format!("{field}[{index}]"), severity, words::RESOURCES, name)
        })
        .collect()
}

/// Bounds on other resources are checked too, but nothing is recommended for those.
fn bounds(reader: &mut Reader, path: &str, wire: &wire::ContainerPolicy) -> (Resources, Resources) {
    let field = |list: &str, name: &str| format!("{path}.{list}[{}]", excerpt(name));
    let mut read = |list: &str, quantities: &Option<wire::ResourceList>| {
        let mut resources = Resources::NONE;
        let mut exact = BTreeMap::new();
        for (name, text) in quantities.iter().flatten() {
            let (field, resource) = (field(list, name), Resource::named(name));
            let severity = if resource.is_some() { Severity::Unsafe } else { Severity::Invalid };
            let Some(quantity) = reader.quantity(&field, severity, text) else { continue };
            exact.insert(name.clone(), quantity);
            if let Some(resource) = resource {
                resources.set(resource, Some(reader.whole(&field, resource, quantity)));
            }
        }
        (resources, exact)
    };
    let (min, exact_min) = read("minAllowed", &wire.min_allowed);
    let (max, exact_max) = read("maxAllowed", &wire.max_allowed);
    for (name, min) in &exact_min {
        if exact_max.get(name).is_some_and(|max| max < min) {
            reader.invalid(&field("maxAllowed", name), "must not be below minAllowed");
        }
    }
    (min, max)
}

fn read_memory_settings(
    reader: &mut Reader,
    path: &str,
    wire: &wire::ContainerPolicy,
    policy: &mut ContainerPolicy,
) {
    let quantity = |reader: &mut Reader, field: &str, text: Option<&wire::Quantity>| {
        let text = reader.gated(field, Gate::PerVpaConfig, text)?;
        reader.quantity(field, Severity::Invalid, text)
    };
    let count = |reader: &mut Reader, field: &str, number: Option<i64>| {
        let number = reader.gated(field, Gate::PerVpaConfig, number)?;
        reader.at_least_one(field, number)
    };

    let field = format!("{path}.oomBumpUpRatio");
    match quantity(reader, &field, wire.oom_bump_up_ratio.as_ref()) {
        Some(ratio) if ratio < Quantity::from_units(1) => {
            reader.invalid(&field, format!("must be at least 1, not {}", ratio.as_f64()));
        }
        ratio => policy.oom_bump_up_ratio = ratio.map(|ratio| ratio.millis(Rounding::Up) as f64 / 1000.0),
    }
    policy.oom_min_bump_up = quantity(reader, &format!("{path}.oomMinBumpUp"), wire.oom_min_bump_up.as_ref())
        .map(|bytes| Bytes(bytes.units(Rounding::Up)));
    let field = format!("{path}.memoryAggregationIntervalSeconds");
    policy.memory_aggregation_interval =
        count(reader, &field, wire.memory_aggregation_interval_seconds).map(Duration::from_secs);
    let field = format!("{path}.memoryAggregationIntervalCount");
    policy.memory_aggregation_interval_count = count(reader, &field, wire.memory_aggregation_interval_count);
}

pub fn boost(reader: &mut Reader, path: &str, wire: Option<&wire::StartupBoost>) -> Option<Boost> {
    let cpu = reader.gated(path, Gate::StartupBoost, wire)?.cpu.as_ref()?;
    let size = boost_size(reader, &format!("{path}.cpu"), cpu);
    if cpu.duration_seconds.is_some_and(i64::is_negative) {
        reader.advise(&format!("{path}.cpu.durationSeconds"), "is negative, and counts as 0");
    }
    let duration = cpu.duration_seconds.map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(0)));
    Some(Boost { size: size?, duration })
}

fn boost_size(reader: &mut Reader, path: &str, cpu: &wire::CpuBoost) -> Option<BoostSize> {
    let kind = reader.word(&format!("{path}.type"), Severity::Invalid, words::BOOST_TYPES, &cpu.kind)?;
    let field = format!("{path}.{}", cpu.kind.to_lowercase());
    match (kind, cpu.factor, &cpu.quantity) {
        (BoostType::Factor, Some(factor), _) => {
            Some(BoostSize::Factor(reader.at_least_one(&field, factor)?.try_into().unwrap_or(u32::MAX)))
        }
        (BoostType::Quantity, _, Some(text)) => {
            let quantity = reader.quantity(&field, Severity::Invalid, text)?;
            Some(BoostSize::Quantity(Millicores(reader.whole(&field, Resource::Cpu, quantity))))
        }
        _ => {
            reader.note(
                &field,
                Severity::Invalid,
                Fault::Required,
                format!("must be set with type {}", cpu.kind),
            );
            None
        }
    }
}
