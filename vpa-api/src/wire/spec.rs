use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::words::{self, names};
use super::{Quantity, ResourceList};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["targetRef"]))]
pub struct Spec {
    /// The workload to size, in this namespace: any owner of the pods, such as a Deployment.
    pub target_ref: Option<TargetRef>,
    /// When and how recommendations reach the pods. If left out, the mode is Recreate.
    pub update_policy: Option<UpdatePolicy>,
    /// Bounds and choices for single containers.
    pub resource_policy: Option<ResourcePolicy>,
    /// The recommender that serves this object. At most one; if none, the one named "default".
    pub recommenders: Option<Vec<Recommender>>,
    /// Extra resources for every container while its pod starts.
    pub startup_boost: Option<StartupBoost>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["kind", "name"], "x-kubernetes-map-type" = "atomic"))]
pub struct TargetRef {
    /// The workload's group and version, such as apps/v1.
    pub api_version: String,
    /// The workload's kind, such as Deployment.
    pub kind: String,
    /// The workload's name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["name"]))]
pub struct Recommender {
    /// The value of that recommender's --recommender-name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdatePolicy {
    /// Off only recommends. Initial sizes new pods. Recreate, the default, also evicts running pods.
    /// InPlaceOrRecreate resizes them and evicts if that fails. InPlace resizes and never evicts.
    /// Auto is a deprecated name for Recreate.
    #[schemars(extend("enum" = names(words::UPDATE_MODES)))]
    pub update_mode: Option<String>,
    /// No pod is disrupted while the workload has fewer live replicas than this.
    /// Defaults to the updater's --min-replicas.
    #[schemars(with = "i32")]
    pub min_replicas: Option<i64>,
    /// Conditions that must all hold before a pod is evicted.
    pub eviction_requirements: Option<Vec<EvictionRequirement>>,
    /// A container killed for lack of memory within this many seconds of starting makes its pod due
    /// for an update. Defaults to the updater's --evict-after-oom-threshold.
    #[serde(rename = "evictAfterOOMSeconds")]
    #[schemars(with = "i32", range(min = 1))]
    pub evict_after_oom_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["changeRequirement", "resources"]))]
pub struct EvictionRequirement {
    /// cpu, memory or both. It is enough that one of them meets the requirement.
    pub resources: Vec<String>,
    /// The direction in which the request must be about to move.
    #[schemars(extend("enum" = names(words::CHANGE_REQUIREMENTS)))]
    pub change_requirement: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourcePolicy {
    /// A container follows the entry that names it, or else the entry named "*". Entries are not merged.
    pub container_policies: Option<Vec<ContainerPolicy>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPolicy {
    /// A container's name, or "*" for all containers without an entry of their own.
    pub container_name: String,
    /// Off leaves the container alone. The default is Auto.
    #[schemars(extend("enum" = names(words::CONTAINER_MODES)))]
    pub mode: Option<String>,
    /// The smallest requests to recommend.
    pub min_allowed: Option<ResourceList>,
    /// The largest requests to recommend.
    pub max_allowed: Option<ResourceList>,
    /// Which of cpu and memory to size. If left out, both; an empty list sizes neither.
    pub controlled_resources: Option<Vec<String>>,
    /// RequestsAndLimits, the default, moves a limit along with its request.
    /// RequestsOnly keeps limits as they are.
    #[schemars(extend("enum" = names(words::CONTROLLED_VALUES)))]
    pub controlled_values: Option<String>,
    /// After a kill for lack of memory, multiply memory by this, such as "1.5". At least 1.
    /// Defaults to the recommender's --oom-bump-up-ratio.
    pub oom_bump_up_ratio: Option<Quantity>,
    /// After a kill for lack of memory, add at least this much.
    /// Defaults to the recommender's --oom-min-bump-up-bytes.
    pub oom_min_bump_up: Option<Quantity>,
    /// One memory peak is kept for each interval of this many seconds.
    /// Defaults to the recommender's --memory-aggregation-interval.
    #[schemars(with = "i32", range(min = 1))]
    pub memory_aggregation_interval_seconds: Option<i64>,
    /// How many of those intervals make up the memory window.
    /// Defaults to the recommender's --memory-aggregation-interval-count.
    #[schemars(range(min = 1))]
    pub memory_aggregation_interval_count: Option<i64>,
    /// Extra resources while the pod starts. Takes the place of spec.startupBoost for this container.
    pub startup_boost: Option<StartupBoost>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StartupBoost {
    /// Extra CPU, taken away again in place once the pod is Ready.
    pub cpu: Option<CpuBoost>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type"]))]
#[schemars(extend("x-kubernetes-validations" = [goes_with("factor", "Factor"), goes_with("quantity", "Quantity")]))]
pub struct CpuBoost {
    /// Factor multiplies the request by factor. Quantity adds quantity to it.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = names(words::BOOST_TYPES)))]
    pub kind: String,
    /// What to multiply the request by. At least 1.
    #[schemars(with = "i32")]
    pub factor: Option<i64>,
    /// How much CPU to add to the request.
    pub quantity: Option<Quantity>,
    /// How long the boost lasts after the pod becomes Ready. The default is 0.
    #[schemars(with = "i32")]
    pub duration_seconds: Option<i64>,
}

fn goes_with(field: &str, kind: &str) -> serde_json::Value {
    json!({
        "rule": format!("(self.type == '{kind}') == has(self.{field})"),
        "message": format!("set {field} with type {kind}, and with no other type"),
    })
}
