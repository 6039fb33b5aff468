//! The compact, validated record of a VPA that every component works from.

use jiff::Timestamp;
use vpa_model::Name;
use vpa_model::amount::{Resource, Resources};
use vpa_model::features::Features;
use vpa_model::policy::Policy;
use vpa_model::quantity::{Quantity, Rounding};
use vpa_model::recommendation::{Companions, ContainerRecommendation, Recommendation, SHORT_HISTORY};
use vpa_model::workload::WorkloadRef;

use crate::rules::{self, Finding, Severity};
use crate::wire;

/// The recommender of a VPA that names none.
pub const DEFAULT_RECOMMENDER: &str = "default";

#[derive(Clone, Debug, PartialEq)]
pub struct Vpa {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    pub generation: i64,
    pub created: Timestamp,
    /// When the spec last changed, as far as `managedFields` tells.
    pub configured: Timestamp,
    pub target: Result<WorkloadRef, String>,
    pub recommenders: Vec<Name>,
    pub policy: Policy,
    /// Invalid values, which the webhook would have refused. Each message names its field.
    pub problems: Vec<String>,
    /// Fields that need a feature gate that is off in this process. Each message names the gate.
    pub gated: Vec<String>,
    pub recommendation: Recommendation,
    pub conditions: Vec<Condition>,
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    pub kind: Name,
    /// Whether the status is `True`.
    pub status: bool,
    /// Whether it is `Unknown`, which another controller may have set.
    pub unknown: bool,
    pub reason: Name,
    pub message: String,
    pub since: Option<Timestamp>,
}

impl Vpa {
    /// Never fails: whatever cannot be used is left out and named in `problems`.
    pub fn decode(wire: wire::VerticalPodAutoscaler, features: &Features) -> Self {
        let (policy, findings) = rules::read(&wire, features);
        let wire::VerticalPodAutoscaler { metadata, spec, status } = wire;
        let status = status.unwrap_or_default();
        let created = metadata.creation_timestamp.map(|time| time.0).unwrap_or_default();
        let spec_changes = metadata.managed_fields.into_iter().flatten().filter_map(|entry| entry.time);
        let mut conditions: Vec<_> = status.conditions.into_iter().flatten().map(condition).collect();
        conditions.shrink_to_fit();
        let gated = findings.iter().filter(|finding| matches!(finding.severity, Severity::Gated(_)));
        Self {
            namespace: metadata.namespace.unwrap_or_default().into(),
            name: metadata.name.unwrap_or_default().into(),
            uid: metadata.uid.unwrap_or_default().into(),
            generation: metadata.generation.unwrap_or_default(),
            created,
            configured: spec_changes.map(|time| time.0).max().unwrap_or(created),
            target: target(spec.target_ref),
            recommenders: spec.recommenders.into_iter().flatten().map(|entry| entry.name.into()).collect(),
            policy,
            problems: findings.iter().filter_map(problem).collect(),
            gated: gated.map(Finding::to_string).collect(),
            recommendation: recommendation(status.recommendation, &conditions),
            conditions,
            observed_generation: status.observed_generation,
        }
    }

    pub fn is_served_by(&self, recommender: &str) -> bool {
        match self.recommenders.as_slice() {
            [] => recommender == DEFAULT_RECOMMENDER,
            names => names.iter().any(|name| name == recommender),
        }
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

fn target(wire: Option<wire::TargetRef>) -> Result<WorkloadRef, String> {
    wire.filter(|target| !target.kind.is_empty() && !target.name.is_empty())
        .map(|target| WorkloadRef::new(&target.api_version, &target.kind, &target.name))
        .ok_or_else(|| "spec.targetRef must give a workload's kind and name".to_owned())
}

fn problem(finding: &Finding) -> Option<String> {
    match finding.severity {
        Severity::Advice | Severity::Gated(_) => None,
        Severity::Invalid => Some(finding.to_string()),
        Severity::Unsafe => Some(format!("{finding}. No pod is changed until this is fixed")),
    }
}

fn condition(wire: wire::Condition) -> Condition {
    Condition {
        kind: wire.kind.into(),
        status: wire.status == "True",
        unknown: wire.status == "Unknown",
        reason: wire.reason.unwrap_or_default().into(),
        message: wire.message.unwrap_or_default(),
        since: wire.last_transition_time.and_then(|time| time.parse().ok()),
    }
}

fn recommendation(wire: Option<wire::Recommendation>, conditions: &[Condition]) -> Recommendation {
    let entries = wire.and_then(|wire| wire.container_recommendations).unwrap_or_default();
    let containers = entries.iter().map(|entry| ContainerRecommendation {
        name: entry.container_name.as_str().into(),
        target: resources(Some(&entry.target)),
        lower_bound: resources(entry.lower_bound.as_ref()),
        upper_bound: resources(entry.upper_bound.as_ref()),
        uncapped_target: resources(entry.uncapped_target.as_ref()),
        adaptive: Companions::read(|key, resource| units(entry.uncapped_target.as_ref(), key, resource)),
        ..Default::default()
    });
    let mut recommendation = Recommendation { containers: containers.collect() };
    recommendation.containers.sort_by(|a, b| a.name.cmp(&b.name));
    // Upstream's recommender leaves our condition in place for ever, but clears the reason of `RecommendationProvided`.
    let find = |kind| conditions.iter().find(|condition| condition.kind == kind && condition.status);
    let is_renewed = find("RecommendationProvided").is_some_and(|provided| provided.reason == SHORT_HISTORY);
    if let Some(low) = find("LowConfidence").filter(|low| is_renewed || low.reason != SHORT_HISTORY) {
        recommendation.mark_low_confidence(&low.message);
    }
    recommendation
}

/// A value that is malformed, negative or out of range counts as not recommended.
fn resources(list: Option<&wire::ResourceList>) -> Resources {
    Resources::from_fn(|resource| units(list, resource.name(), resource))
}

fn units(list: Option<&wire::ResourceList>, key: &str, resource: Resource) -> Option<i64> {
    let quantity: Quantity = list?.get(key)?.0.parse().ok()?;
    (!quantity.is_negative()).then(|| resource.units(quantity, Rounding::Up))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use vpa_model::amount::{Bytes, Millicores, ResourceSet};
    use vpa_model::policy::UpdateMode;

    use super::*;

    fn decode(object: Value) -> Vpa {
        Vpa::decode(serde_json::from_value(object).unwrap(), &Features::FULL)
    }

    #[test]
    fn an_empty_object_decodes_without_a_target() {
        let vpa = decode(json!({}));
        assert_eq!(vpa.target, Err("spec.targetRef must give a workload's kind and name".into()));
        assert_eq!((vpa.policy.mode, vpa.problems), (UpdateMode::Recreate, vec![]));
    }

    #[test]
    fn only_managers_of_the_spec_move_the_configured_time() {
        let vpa = decode(json!({"metadata": {
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "managedFields": [
                {"time": "2026-01-03T00:00:00Z", "fieldsV1": {"f:spec": {"f:targetRef": {}}}},
                {"time": "2026-01-02T00:00:00Z", "fieldsV1": {"f:spec": {}}},
                {"time": "2026-01-04T00:00:00Z", "fieldsV1": {"f:status": {}}},
            ],
        }}));
        assert_eq!(vpa.configured.to_string(), "2026-01-03T00:00:00Z");
    }

    #[test]
    fn a_huge_minimum_is_named_and_stops_all_changes() {
        let vpa = decode(json!({"spec": {
            "startupBoost": {"cpu": {"type": "Factor", "factor": 2}},
            "resourcePolicy": {"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": "9e99"}}]},
        }}));
        assert!(!vpa.policy.changes_pods());
        assert_eq!(
            vpa.problems,
            ["spec.resourcePolicy.containerPolicies[0].minAllowed[cpu]: \"9e99\" is too large; \
              a quantity must be below 8Ei. No pod is changed until this is fixed"]
        );
    }

    #[test]
    fn our_low_confidence_ends_when_another_recommender_writes_the_status() {
        for (reason, low) in [(SHORT_HISTORY, ResourceSet::BOTH), ("", ResourceSet::default())] {
            let vpa = decode(json!({"status": {
                "recommendation": {"containerRecommendations": [{"containerName": "web"}]},
                "conditions": [
                    {"type": "LowConfidence", "status": "True", "reason": SHORT_HISTORY},
                    {"type": "RecommendationProvided", "status": "True", "reason": reason},
                ],
            }}));
            assert_eq!(vpa.recommendation.containers[0].low_confidence, low);
        }
    }

    #[test]
    fn a_third_partys_status_is_read_value_by_value() {
        let vpa = decode(json!({"status": {
            "recommendation": {"containerRecommendations": [
                {"containerName": "web", "target": {"cpu": 2, "memory": "9e99", "nvidia.com/gpu": "1"}},
                {"containerName": "db", "target": {"cpu": "-1", "memory": "262144k"}},
            ]},
            "conditions": [{"type": "LowConfidence", "status": "True", "lastTransitionTime": "soon"}],
        }}));
        let [db, web] = &vpa.recommendation.containers[..] else { panic!("{vpa:?}") };
        assert_eq!(db.target, Resources { cpu: None, memory: Some(Bytes(262_144_000)) });
        assert_eq!(web.target, Resources { cpu: Some(Millicores(2000)), memory: None });
        assert_eq!((web.lower_bound, web.low_confidence), (Resources::NONE, ResourceSet::BOTH));
        assert_eq!(vpa.conditions[0].since, None);
    }
}
