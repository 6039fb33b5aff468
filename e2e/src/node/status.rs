//! The status that a kubelet would report for a pod.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ALLOCATABLE, Pods, Resizes};
use crate::{
    Object,
    build::put,
    object::{ago, bytes, millicores},
};

const PENDING: &str = "PodResizePending";
const IN_PROGRESS: &str = "PodResizeInProgress";
const LISTS: [(&str, &str); 2] =
    [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")];
/// How long a container is said to have run before it ended.
const LIFETIME: Duration = Duration::from_secs(60);

pub fn fits(pod: &Value) -> bool {
    let requests =
        || pod.items("/spec/containers").iter().map(|container| container.amounts("/resources/requests"));
    let cpu = requests().map(|[cpu, _]| millicores(&cpu)).fold(0, i64::saturating_add);
    let memory = requests().map(|[_, memory]| bytes(&memory)).fold(0, i64::saturating_add);
    cpu <= millicores(ALLOCATABLE[0]) && memory <= bytes(ALLOCATABLE[1])
}

pub fn unschedulable(pod: &Value) -> Value {
    let mut status = pod["status"].clone();
    let message = "0/3 nodes are available: 3 Insufficient cpu, 3 Insufficient memory.";
    set_condition(
        &mut status,
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}),
    );
    status
}

pub fn on_node(pod: &Value, fate: Pods, resizes: Resizes) -> Value {
    let mut status = pod["status"].clone();
    if matches!(status.text("/phase"), "Succeeded" | "Failed") {
        return status;
    }
    let resizes = if fits(pod) { resizes } else { Resizes::Infeasible };
    let mut is_resizing = false;
    for (specs, statuses) in LISTS {
        for (index, spec) in pod["spec"][specs].as_array().into_iter().flatten().enumerate() {
            if status[statuses][index].is_null() {
                put(&mut status, &format!("/{statuses}/-"), started(spec));
            }
            let container = &mut status[statuses][index];
            if specs == "initContainers" && spec["restartPolicy"] != "Always" {
                end(container, "Completed");
                continue;
            }
            is_resizing |= resize(container, spec, resizes);
            live(container, fate, specs == "containers" && index == 0);
        }
    }

    status["phase"] = json!(match fate {
        Pods::Succeeded => "Succeeded",
        Pods::Failed | Pods::OomKilled => "Failed",
        _ => "Running",
    });
    if status["startTime"].is_null() {
        status["startTime"] = now();
    }
    let is_ready = status.items("/containerStatuses").iter().all(|container| container["ready"] == true);
    for (kind, holds) in [("Initialized", true), ("Ready", is_ready), ("ContainersReady", is_ready)] {
        set_condition(&mut status, json!({"type": kind, "status": if holds { "True" } else { "False" }}));
    }
    let resize = resize_condition(resizes).filter(|_| is_resizing);
    let is_stale = |condition: &Value| {
        [PENDING, IN_PROGRESS].contains(&condition.text("/type"))
            && resize.as_ref().is_none_or(|resize| resize["type"] != condition["type"])
    };
    status["conditions"].as_array_mut().unwrap().retain(|condition| !is_stale(condition));
    if let Some(condition) = resize {
        set_condition(&mut status, condition);
    }
    if let Some(generation) = pod["metadata"].get("generation") {
        status["observedGeneration"] = generation.clone();
    }
    status
}

/// Ends the container for `reason` and starts it again.
pub fn restart(container: &mut Value, reason: &str) {
    container["lastState"] = terminated(reason);
    container["restartCount"] = json!(container["restartCount"].as_u64().unwrap_or(0) + 1);
    container["state"] = running();
}

fn started(spec: &Value) -> Value {
    json!({
        "name": spec["name"], "image": spec["image"], "imageID": "simulated", "restartCount": 0,
        "ready": true, "started": true, "state": running(), "lastState": {}, "resources": spec["resources"],
    })
}

/// Only the first container crashes; the others are as ready as they can be.
fn live(container: &mut Value, fate: Pods, is_first: bool) {
    match fate {
        Pods::OomKilled if is_first => end(container, "OOMKilled"),
        Pods::Failed if is_first => end(container, "Error"),
        Pods::Succeeded | Pods::Failed | Pods::OomKilled => end(container, "Completed"),
        Pods::CrashLooping | Pods::OomLooping if is_first => {
            if container["state"]["waiting"].is_null() {
                restart(container, if fate == Pods::OomLooping { "OOMKilled" } else { "Error" });
                container["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            }
            (container["ready"], container["started"]) = (json!(false), json!(false));
        }
        _ => {
            if container["state"]["running"].is_null() {
                container["state"] = running();
            }
            (container["ready"], container["started"]) = (json!(fate != Pods::Unready), json!(true));
        }
    }
}

fn end(container: &mut Value, reason: &str) {
    if container["state"]["terminated"].is_null() {
        container["state"] = terminated(reason);
    }
    (container["ready"], container["started"]) = (json!(false), json!(false));
}

/// True if the container's resources still differ from its spec.
fn resize(container: &mut Value, spec: &Value, outcome: Resizes) -> bool {
    let changed = |resource: &str| {
        ["requests", "limits"]
            .iter()
            .any(|side| container["resources"][side][resource] != spec["resources"][side][resource])
    };
    // API servers without in-place resizing drop `resources` from the status.
    if container["resources"].is_null() || !changed("cpu") && !changed("memory") {
        return false;
    }
    if outcome != Resizes::Applied {
        return true;
    }
    let needs_restart = |policy: &Value| {
        policy["restartPolicy"] == "RestartContainer" && changed(policy.text("/resourceName"))
    };
    if spec.items("/resizePolicy").iter().any(needs_restart) {
        restart(container, "Completed");
    }
    container["resources"] = spec["resources"].clone();
    false
}

fn resize_condition(outcome: Resizes) -> Option<Value> {
    let with_reason =
        |kind, reason, message| json!({"type": kind, "status": "True", "reason": reason, "message": message});
    match outcome {
        Resizes::Applied => None,
        Resizes::Deferred => Some(with_reason(PENDING, "Deferred", "Node didn't have enough resource: cpu")),
        Resizes::Infeasible => {
            Some(with_reason(PENDING, "Infeasible", "Node didn't have enough capacity: cpu"))
        }
        Resizes::InProgress => Some(json!({"type": IN_PROGRESS, "status": "True"})),
        Resizes::Error => Some(with_reason(IN_PROGRESS, "Error", "failed to set the container's cgroup")),
    }
}

/// Keeps the time of the last transition unless status or reason change.
fn set_condition(status: &mut Value, mut condition: Value) {
    condition["lastTransitionTime"] = now();
    match status.items("/conditions").iter().position(|old| old["type"] == condition["type"]) {
        Some(index) => {
            let old = &mut status["conditions"][index];
            if old["status"] != condition["status"] || old["reason"] != condition["reason"] {
                *old = condition;
            }
        }
        None => put(status, "/conditions/-", condition),
    }
}

fn running() -> Value {
    json!({"running": {"startedAt": now()}})
}

fn terminated(reason: &str) -> Value {
    let code = match reason {
        "Completed" => 0,
        "OOMKilled" => 137,
        _ => 1,
    };
    json!({"terminated": {"reason": reason, "exitCode": code, "startedAt": ago(LIFETIME), "finishedAt": now()}})
}

fn now() -> Value {
    json!(ago(Duration::ZERO))
}
