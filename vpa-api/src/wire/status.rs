use schemars::JsonSchema;
use serde::Deserialize;

use super::ResourceList;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The requests that the recommender advises now.
    pub recommendation: Option<Recommendation>,
    /// Whether a recommendation could be made, and what limits it.
    pub conditions: Option<Vec<Condition>>,
    /// The metadata.generation that this status was worked out from.
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Recommendation {
    /// One entry for each container that has usage history and is not switched off by its policy.
    pub container_recommendations: Option<Vec<ContainerRecommendation>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["target"]))]
pub struct ContainerRecommendation {
    /// The container that these figures are for.
    pub container_name: String,
    /// The requests to give the container, within minAllowed and maxAllowed.
    pub target: ResourceList,
    /// A running container that requests less than this is due for an update.
    pub lower_bound: Option<ResourceList>,
    /// A running container that requests more than this is due for an update.
    pub upper_bound: Option<ResourceList>,
    /// What the target would be without minAllowed and maxAllowed. It is never applied.
    pub uncapped_target: Option<ResourceList>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["status", "type"]))]
pub struct Condition {
    /// What the condition is about, such as RecommendationProvided.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, as one word for programs.
    pub reason: Option<String>,
    /// The cause, as a sentence for people.
    pub message: Option<String>,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
    /// The metadata.generation that this condition was worked out from.
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}
