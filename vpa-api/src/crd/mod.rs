//! The two CustomResourceDefinitions, generated from the Rust types.

mod schema;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use crate::checkpoint::VerticalPodAutoscalerCheckpoint;
use crate::served::GROUP;
use crate::wire::VerticalPodAutoscaler;

/// The API server takes a CRD in a `k8s.io` group only with a link to the review that approved it.
const APPROVAL: &str = "https://github.com/kubernetes/kubernetes/pull/63797";

/// The VerticalPodAutoscaler CRD. `v1beta2` is listed, unserved, because the API server refuses to
/// drop a version that an older install may have stored.
pub fn vertical_pod_autoscaler() -> Value {
    let schema = schema::of::<VerticalPodAutoscaler>();
    let v1beta2 = json!({
        "name": "v1beta2",
        "served": false,
        "storage": false,
        "deprecated": true,
        "deprecationWarning": "use autoscaling.k8s.io/v1 in place of v1beta2",
        "schema": {"openAPIV3Schema": schema::as_of_v1beta2(schema.clone())},
        "subresources": {"status": {}},
    });
    let v1 = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "additionalPrinterColumns": printer_columns(),
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
    });
    definition("VerticalPodAutoscaler", "vpa", [v1, v1beta2])
}

/// The checkpoint CRD. It has no `/status`: a checkpoint's status is sent with it on create.
pub fn checkpoint() -> Value {
    let mut schema = schema::of::<VerticalPodAutoscalerCheckpoint>();
    schema::remove(&mut schema, "", "required");
    schema::remove(&mut schema, "/properties/status/properties/totalSamplesCount", "format");
    let version = |name: &str, current: bool| json!({"name": name, "served": current, "storage": current, "schema": {"openAPIV3Schema": schema}});
    let versions = [version("v1", true), version("v1beta2", false)];
    definition("VerticalPodAutoscalerCheckpoint", "vpacheckpoint", versions)
}

fn definition(kind: &str, short_name: &str, versions: [Value; 2]) -> Value {
    let singular = kind.to_lowercase();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{singular}s.{GROUP}"),
            "annotations": {"api-approved.kubernetes.io": APPROVAL},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": format!("{singular}s"),
                "singular": singular,
                "shortNames": [short_name],
            },
            "versions": versions,
        },
    })
}

fn printer_columns() -> Value {
    let target = ".status.recommendation.containerRecommendations[0].target";
    let provided = ".status.conditions[?(@.type=='RecommendationProvided')].status";
    let policy = ".spec.updatePolicy";
    json!([
        {"name": "Mode", "type": "string", "jsonPath": format!("{policy}.updateMode")},
        {"name": "CPU", "type": "string", "jsonPath": format!("{target}.cpu")},
        {"name": "Mem", "type": "string", "jsonPath": format!("{target}.memory")},
        {"name": "Provided", "type": "string", "jsonPath": provided},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "MinReplicas", "type": "integer", "priority": 1, "jsonPath": format!("{policy}.minReplicas")},
        {"name": "OOMSeconds", "type": "integer", "priority": 1, "jsonPath": format!("{policy}.evictAfterOOMSeconds")},
    ])
}
