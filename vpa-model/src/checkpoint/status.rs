//! The `status` of a checkpoint, in the form that upstream reads and writes.
//!
//! Times and bucket weights stay undecoded here, so that one bad value spoils only itself.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

/// The usage history of one container name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointStatus {
    /// When this checkpoint was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(default, schema_with = "nullable_time")]
    pub last_update_time: Option<SmolStr>,
    /// The format of the histograms.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub version: Option<SmolStr>,
    /// CPU usage in cores, one entry a sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_histogram: Option<HistogramCheckpoint>,
    /// Memory usage in bytes, one peak for each pod and aggregation interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_histogram: Option<HistogramCheckpoint>,
    /// The time of the oldest CPU sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(default, schema_with = "nullable_time")]
    pub first_sample_start: Option<SmolStr>,
    /// The time of the newest CPU sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(default, schema_with = "nullable_time")]
    pub last_sample_start: Option<SmolStr>,
    /// How many CPU samples have been taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_samples_count: Option<i64>,
}

/// A histogram whose samples lose weight as they age.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistogramCheckpoint {
    /// The time at which a sample has its nominal weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(default, schema_with = "nullable_time")]
    pub reference_timestamp: Option<SmolStr>,
    /// Relative weights by bucket index. Empty buckets are left out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub bucket_weights: BTreeMap<SmolStr, Value>,
    /// The true sum of the weights, to which bucketWeights are scaled on loading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_weight: Option<f64>,
}

fn nullable_time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "string", "format": "date-time", "nullable": true })
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}
