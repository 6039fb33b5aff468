//! A VPA's status: when it is worth writing, and how it is written.

use crate::{
    Condition, Vpa,
    request::{ApiError, Call, json_patch, send},
    served::Endpoint,
};
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use vpa_model::{
    amount::{Resource, Resources},
    recommendation::{Companions, ContainerRecommendation, Recommendation},
};

/// Bounds creep with every sample as confidence grows. Only a move of this share is written.
const BOUND_DRIFT: f64 = 0.05;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub recommendation: Recommendation,
    /// Sorted by kind.
    pub conditions: Vec<Condition>,
}

impl Status {
    /// Whether it differs in a way that matters from what the VPA shows.
    pub fn is_news(&self, vpa: &Vpa, endpoint: Endpoint) -> bool {
        let (new, old) = (&self.recommendation.containers, &vpa.recommendation.containers);
        // A CRD that prunes the field shows none, and rewriting would never change that.
        let behind =
            endpoint.has_status && vpa.observed_generation.is_some_and(|seen| seen != vpa.generation);
        behind
            || self.conditions != vpa.conditions
            || new.len() != old.len()
            || new.iter().zip(old).any(|(new, old)| has_moved(new, old))
    }

    /// Replaces the status and nothing else, unless the VPA has been deleted or recreated.
    pub async fn write(&self, client: &Client, endpoint: Endpoint, vpa: &Vpa) -> Result<(), ApiError> {
        let containers: Vec<_> = self.recommendation.containers.iter().map(container).collect();
        let mut status = json!({
            "recommendation": if containers.is_empty() { json!({}) } else { json!({ "containerRecommendations": containers }) },
            "conditions": self.conditions.iter().map(condition).collect::<Vec<_>>(),
        });
        // Without the subresource this very write raises the generation, so it could never be observed.
        if endpoint.has_status {
            status["observedGeneration"] = vpa.generation.into();
        }
        let patch = json!([
            { "op": "test", "path": "/metadata/uid", "value": vpa.uid },
            { "op": "add", "path": "/status", "value": status },
        ]);
        let suffix = if endpoint.has_status { "/status" } else { "" };
        let (resource, path) = (format!("{}{suffix}", endpoint.plural), format!("{}{suffix}", vpa.name));
        let request = json_patch(&endpoint.collection(Some(&vpa.namespace)), &path, &patch);
        send::<IgnoredAny>(client, Call { verb: "patch", resource: &resource }, request).await.map(drop)
    }
}

fn has_moved(new: &ContainerRecommendation, old: &ContainerRecommendation) -> bool {
    (&new.name, new.target, new.uncapped_target) != (&old.name, old.target, old.uncapped_target)
        || has_drifted(new.lower_bound, old.lower_bound)
        || has_drifted(new.upper_bound, old.upper_bound)
        || match (new.adaptive.as_deref(), old.adaptive.as_deref()) {
            (Some(new), Some(old)) => have_drifted(new, old),
            (new, old) => new != old,
        }
}

fn have_drifted(new: &Companions, old: &Companions) -> bool {
    let loose = |c: &Companions| [c.classic_lower_bound, c.classic_upper_bound, c.peak, c.startup];
    new.classic_target != old.classic_target
        || loose(new).into_iter().zip(loose(old)).any(|(new, old)| has_drifted(new, old))
}

fn has_drifted(new: Resources, old: Resources) -> bool {
    Resource::ALL.into_iter().any(|resource| match (new.get(resource), old.get(resource)) {
        (Some(new), Some(old)) => new != old && new.abs_diff(old) as f64 >= old as f64 * BOUND_DRIFT,
        (new, old) => new != old,
    })
}

fn container(container: &ContainerRecommendation) -> Value {
    let mut uncapped = json!(container.uncapped_target);
    for (key, resource, units) in container.adaptive.iter().flat_map(|companions| companions.entries()) {
        uncapped[key] = resource.exact(units).into();
    }
    json!({
        "containerName": container.name,
        "target": container.target,
        "lowerBound": container.lower_bound,
        "upperBound": container.upper_bound,
        "uncappedTarget": uncapped,
    })
}

fn condition(condition: &Condition) -> Value {
    let status = match condition {
        Condition { status: true, .. } => "True",
        Condition { unknown: true, .. } => "Unknown",
        _ => "False",
    };
    let since = condition.since.map(|since| format!("{since:.0}")).unwrap_or_default();
    let fields = [
        ("type", condition.kind.as_str()),
        ("status", status),
        ("reason", &condition.reason),
        ("message", &condition.message),
        ("lastTransitionTime", &since),
    ];
    fields.into_iter().filter(|(key, value)| *key == "type" || !value.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use vpa_model::amount::{Bytes, Millicores};

    fn recommended(lower: i64, target: i64, upper: i64) -> ContainerRecommendation {
        let cpu = |millicores| Resources::new(Millicores(millicores), Bytes(0));
        let (lower_bound, target, upper_bound) = (cpu(lower), cpu(target), cpu(upper));
        ContainerRecommendation { lower_bound, target, upper_bound, ..Default::default() }
    }

    #[test]
    fn any_change_of_target_is_news_and_a_bound_only_from_five_percent() {
        let news = [(100, 501, 1000), (104, 500, 951), (105, 500, 1000), (100, 500, 950)].map(
            |(lower, target, upper)| {
                has_moved(&recommended(lower, target, upper), &recommended(100, 500, 1000))
            },
        );
        assert_eq!(news, [true, false, true, true]);
    }
}
