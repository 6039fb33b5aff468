//! The recommender on its own.

mod checkpoints;
mod containers;
pub mod oom_kills;
mod prometheus;
mod prometheus_faults;
mod retention;
mod status;
mod upstream;
mod writes;

use e2e::prelude::*;

/// What `500m` and `300Mi` of steady use come to.
const STEADY: [&str; 2] = ["587m", "380258472"];

/// What the history of [`stored`] comes to.
const STORED: [&str; 2] = ["2406m", "1555165137"];

const HISTORY: &str = "vpa-rs/history";
const CHECKPOINTS: &str = "verticalpodautoscalercheckpoints";

/// A workload and its VPA, using `500m` and `300Mi`.
fn steady(test: &Test, workload: Workload) -> Value {
    let workload = test.deploy(workload);
    test.create(vpa(workload.name()).target(Kind::of(&workload), workload.name()));
    test.usage(workload.name(), "500m", "300Mi");
    workload
}

/// A checkpoint as upstream writes it, of five days at about 2 cores and 1.2Gi.
pub fn stored(vpa: &str, container: &str) -> Value {
    let histogram = |bucket: &str, total: f64| json!({"referenceTimestamp": ago(DAY), "bucketWeights": {bucket: 10000}, "totalWeight": total});
    let status = json!({
        "version": "v3", "lastUpdateTime": ago(MINUTE), "totalSamplesCount": 7200,
        "firstSampleStart": ago(DAY * 5), "lastSampleStart": ago(MINUTE),
        "cpuHistogram": histogram("49", 400.0), "memoryHistogram": histogram("41", 8.0),
    });
    let spec = json!({"vpaObjectName": vpa, "containerName": container});
    CHECKPOINT.named(&format!("{vpa}-{container}"), json!({"spec": spec, "status": status}))
}

fn with(mut object: Value, pointer: &str, value: impl Into<Value>) -> Value {
    put(&mut object, pointer, value.into());
    object
}

fn samples(checkpoint: &Value) -> u64 {
    checkpoint["status"]["totalSamplesCount"].as_u64().unwrap_or(0)
}

fn annotation(checkpoint: &Value) -> Value {
    checkpoint.annotation(HISTORY).map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

fn containers(vpa: &Value) -> Vec<String> {
    let entries = vpa.items("/status/recommendation/containerRecommendations");
    entries.iter().map(|entry| entry.text("/containerName").to_owned()).collect()
}

pub fn checkpoint_names(test: &Test) -> Vec<String> {
    test.list(CHECKPOINT).iter().map(|checkpoint| checkpoint.name().to_owned()).collect()
}

#[track_caller]
fn wait_target(test: &Test, vpa: &str, expected: [&str; 2]) {
    eventually_eq(&format!("VPA {vpa} has its target"), || test.vpa(vpa).target(APP), expected);
}

/// Waits until a condition has this status, and returns its message.
#[track_caller]
fn wait_condition(test: &Test, vpa: &str, kind: &str, status: &str) -> String {
    eventually_some(&format!("{kind} of {vpa} is {status}"), || {
        let condition = test.vpa(vpa).condition(kind).clone();
        (condition["status"] == status).then(|| condition.text("/message").to_owned())
    })
}

/// Waits for a checkpoint that we have written.
#[track_caller]
fn wait_saved(test: &Test, name: &str) -> Value {
    eventually_some(&format!("checkpoint {name} is saved"), || {
        test.find(CHECKPOINT, name).filter(|checkpoint| annotation(checkpoint)["version"] == 1)
    })
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
