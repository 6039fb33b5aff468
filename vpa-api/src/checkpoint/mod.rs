//! The `VerticalPodAutoscalerCheckpoint` resource.

mod store;

pub use store::{Owner, Slot, Store, Stored, Written};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vpa_model::checkpoint::CheckpointStatus;

/// Whose history this is.
// The derive declares a `/status` subresource, which this CRD must not have: `status` is sent on create.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.k8s.io",
    version = "v1",
    kind = "VerticalPodAutoscalerCheckpoint",
    shortname = "vpacheckpoint",
    namespaced,
    status = "CheckpointStatus",
    doc = "The saved usage history of one container of a VerticalPodAutoscaler."
)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointSpec {
    /// The name of the VerticalPodAutoscaler, in the same namespace.
    #[serde(rename = "vpaObjectName", skip_serializing_if = "Option::is_none")]
    pub vpa_name: Option<String>,
    /// The name of the container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_name: Option<String>,
}
