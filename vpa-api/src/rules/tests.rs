use std::time::Duration;

use serde_json::{Value, json};
use vpa_model::amount::{Bytes, GIB, Millicores, ResourceSet, Resources};
use vpa_model::features::Features;
use vpa_model::policy::*;

use super::Severity::{Advice, Gated, Invalid, Unsafe};
use super::{Finding, Gate, Severity};

fn read(spec: Value, features: Features) -> (Policy, Vec<Finding>) {
    super::read(&serde_json::from_value(json!({"spec": spec})).unwrap(), &features)
}

fn fields(findings: &[Finding]) -> Vec<(&str, Severity)> {
    findings.iter().map(|finding| (finding.field.as_str(), finding.severity)).collect()
}

fn every_field() -> Value {
    json!({
        "updatePolicy": {
            "updateMode": "InPlace", "minReplicas": 1, "evictAfterOOMSeconds": 30,
            "evictionRequirements": [{"resources": ["cpu"], "changeRequirement": "TargetLowerThanRequests"}],
        },
        "startupBoost": {"cpu": {"type": "Factor", "factor": 3, "durationSeconds": 10}},
        "resourcePolicy": {"containerPolicies": [{
            "containerName": "web", "mode": "Auto",
            "minAllowed": {"cpu": "10m"}, "maxAllowed": {"cpu": 2, "memory": "1Gi"},
            "controlledResources": ["memory"], "controlledValues": "RequestsOnly",
            "oomBumpUpRatio": "1.5", "oomMinBumpUp": 1000,
            "memoryAggregationIntervalSeconds": 60, "memoryAggregationIntervalCount": 4,
            "startupBoost": {"cpu": {"type": "Quantity", "quantity": "500m"}},
        }]},
    })
}

#[test]
fn every_field_reaches_the_policy() {
    let expected = Policy {
        mode: UpdateMode::InPlace,
        min_replicas: Some(1),
        evict_after_oom: Some(Duration::from_secs(30)),
        eviction_requirements: vec![EvictionRequirement {
            resources: ResourceSet { cpu: true, memory: false },
            change: ChangeRequirement::TargetLowerThanRequests,
        }],
        startup_boost: Some(Boost { size: BoostSize::Factor(3), duration: Some(Duration::from_secs(10)) }),
        containers: vec![ContainerPolicy {
            name: "web".into(),
            off: false,
            min_allowed: Resources { cpu: Some(Millicores(10)), memory: None },
            max_allowed: Resources::new(Millicores(2000), Bytes(GIB)),
            controlled_resources: ResourceSet { cpu: false, memory: true },
            controlled_values: ControlledValues::RequestsOnly,
            oom_bump_up_ratio: Some(1.5),
            oom_min_bump_up: Some(Bytes(1000)),
            memory_aggregation_interval: Some(Duration::from_secs(60)),
            memory_aggregation_interval_count: Some(4),
            startup_boost: Some(Boost { size: BoostSize::Quantity(Millicores(500)), duration: None }),
        }],
        overrides: Default::default(),
    };
    assert_eq!(read(every_field(), Features::FULL), (expected, vec![]));
}

#[test]
fn gated_fields_are_dropped_and_named_while_their_gates_are_off() {
    let (policy, findings) = read(every_field(), Features::default());
    let container = &policy.containers[0];
    assert_eq!((policy.evict_after_oom, policy.startup_boost, container.startup_boost), (None, None, None));
    assert_eq!((container.oom_bump_up_ratio, container.oom_min_bump_up), (None, None));
    let count = |gate| findings.iter().filter(|finding| finding.severity == Gated(gate)).count();
    assert_eq!([Gate::InPlace, Gate::PerVpaConfig, Gate::StartupBoost].map(count), [1, 5, 2]);
}

#[test]
fn each_bad_update_policy_is_found_at_its_field() {
    let requirement = |resources, change| json!({"evictionRequirements": [{"resources": resources, "changeRequirement": change}]});
    let higher = "TargetHigherThanRequests";
    for (policy, field, severity) in [
        (json!({"updateMode": "Sometimes"}), "updateMode", Unsafe),
        (json!({"updateMode": "Auto"}), "updateMode", Advice),
        (json!({"minReplicas": 0}), "minReplicas", Invalid),
        (json!({"evictAfterOOMSeconds": -1}), "evictAfterOOMSeconds", Invalid),
        (requirement(json!([]), higher), "evictionRequirements[0].resources", Advice),
        (requirement(json!(["cpu", "disk"]), higher), "evictionRequirements[0].resources[1]", Advice),
        (requirement(json!(["cpu"]), "Any"), "evictionRequirements[0].changeRequirement", Unsafe),
    ] {
        let (policy, findings) = read(json!({"updatePolicy": policy}), Features::FULL);
        assert_eq!(fields(&findings), [(format!("spec.updatePolicy.{field}").as_str(), severity)]);
        assert_eq!(policy.changes_pods(), severity != Unsafe, "{field}");
    }
}

#[test]
fn each_bad_container_policy_is_found_at_its_field() {
    let boost = |cpu| json!({"startupBoost": {"cpu": cpu}});
    for (mut policy, field, severity) in [
        (json!({"containerName": ""}), "containerName", Invalid),
        (json!({"mode": "off"}), "mode", Unsafe),
        (json!({"minAllowed": {"cpu": "lots"}}), "minAllowed[cpu]", Unsafe),
        (json!({"minAllowed": {"cpu": 9e99}}), "minAllowed[cpu]", Unsafe),
        (json!({"maxAllowed": {"memory": "-1Gi"}}), "maxAllowed[memory]", Unsafe),
        (json!({"maxAllowed": {"example.com/gpu": "-1"}}), "maxAllowed[example.com/gpu]", Invalid),
        (json!({"minAllowed": {"cpu": "0.5m"}}), "minAllowed[cpu]", Invalid),
        (json!({"maxAllowed": {"memory": "100m"}}), "maxAllowed[memory]", Invalid),
        (json!({"minAllowed": {"cpu": 2}, "maxAllowed": {"cpu": "1"}}), "maxAllowed[cpu]", Invalid),
        (json!({"controlledResources": ["cpu", "storage"]}), "controlledResources[1]", Invalid),
        (json!({"controlledValues": "LimitsOnly"}), "controlledValues", Unsafe),
        (json!({"mode": "Off", "controlledValues": "RequestsAndLimits"}), "controlledValues", Invalid),
        (json!({"oomBumpUpRatio": "0.9"}), "oomBumpUpRatio", Invalid),
        (json!({"oomMinBumpUp": -1}), "oomMinBumpUp", Invalid),
        (json!({"memoryAggregationIntervalSeconds": 0}), "memoryAggregationIntervalSeconds", Invalid),
        (json!({"memoryAggregationIntervalCount": 0}), "memoryAggregationIntervalCount", Invalid),
        (boost(json!({})), "startupBoost.cpu.type", Invalid),
        (boost(json!({"type": "Factor"})), "startupBoost.cpu.factor", Invalid),
        (boost(json!({"type": "Factor", "factor": 0})), "startupBoost.cpu.factor", Invalid),
        (boost(json!({"type": "Quantity", "quantity": "-1"})), "startupBoost.cpu.quantity", Invalid),
        (
            boost(json!({"type": "Factor", "factor": 2, "durationSeconds": -1})),
            "startupBoost.cpu.durationSeconds",
            Advice,
        ),
    ] {
        policy.as_object_mut().unwrap().entry("containerName").or_insert("web".into());
        let (policy, findings) =
            read(json!({"resourcePolicy": {"containerPolicies": [policy]}}), Features::FULL);
        let field = format!("spec.resourcePolicy.containerPolicies[0].{field}");
        assert_eq!(fields(&findings), [(field.as_str(), severity)]);
        assert_eq!(policy.changes_pods(), severity != Unsafe, "{field}");
    }
}

#[test]
fn a_missing_mode_is_recreate_and_an_empty_boost_is_none() {
    let (policy, findings) =
        read(json!({"updatePolicy": {"minReplicas": 1}, "startupBoost": {}}), Features::FULL);
    assert_eq!((policy.mode, policy.startup_boost, findings), (UpdateMode::Recreate, None, vec![]));
}

#[test]
fn repeats_and_bad_annotations_are_all_reported_together() {
    let vpa = json!({
        "metadata": {"annotations": {"vpa-rs/estimater": "classic"}},
        "spec": {
            "recommenders": [{"name": "a"}, {"name": "b"}],
            "resourcePolicy": {"containerPolicies": [{"containerName": "web"}, {"containerName": "web"}]},
        },
    });
    let (_, findings) = super::read(&serde_json::from_value(vpa).unwrap(), &Features::FULL);
    assert_eq!(
        findings.iter().map(Finding::to_string).collect::<Vec<_>>(),
        [
            "metadata.annotations[vpa-rs/estimater]: no such setting",
            "spec.resourcePolicy.containerPolicies[1].containerName: \"web\" is repeated; only its first entry counts",
            "spec.recommenders: may name one recommender, not 2",
        ]
    );
}
