//! A pod from a watch or an admission review.

use super::{Reference, controller};
use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use vpa_model::{
    Name,
    amount::{Resource, Resources},
    pod::{Container, Extras, OomKill, Phase, Placement, Pod, Requirements, Resize, ResizeState, Role},
    pod_annotations,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    pub(super) metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: Name,
    pub name: Name,
    pub resource_version: Name,
    uid: Name,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<Reference>,
    annotations: Option<Annotations>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    init_containers: Vec<WireContainer>,
    containers: Vec<WireContainer>,
    node_name: Option<IgnoredAny>,
    resources: Requirements,
    overhead: Resources,
    priority_class_name: Option<Name>,
    active_deadline_seconds: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireContainer {
    name: Name,
    resources: Requirements,
    restart_policy: Name,
    resize_policy: Vec<ResizePolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResizePolicy {
    resource_name: Name,
    restart_policy: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: Name,
    status: Name,
    reason: Name,
    message: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Name,
    resources: Option<Requirements>,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    reason: Name,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

impl WirePod {
    pub fn into_pod(self) -> Pod {
        let Self { metadata, spec, status } = self;
        let init = spec.init_containers.into_iter().map(|container| {
            let role = init_role(&container.restart_policy);
            container.into_container(role, &status.init_container_statuses)
        });
        let regular =
            spec.containers.into_iter().map(|c| c.into_container(Role::Regular, &status.container_statuses));
        let extras = Extras {
            budget: spec.resources,
            overhead: spec.overhead,
            priority_class: spec.priority_class_name,
            has_deadline: spec.active_deadline_seconds.is_some(),
        };
        let unschedulable =
            status.condition("PodScheduled", "False").is_some_and(|c| c.reason == "Unschedulable");
        let created = metadata.creation_timestamp.unwrap_or_default();
        let mut pod = Pod {
            name: metadata.name,
            uid: metadata.uid,
            owner: controller(&metadata.owner_references),
            created,
            started: status.start_time,
            phase: status.phase,
            placement: match spec.node_name {
                Some(_) => Placement::Scheduled,
                None if unschedulable => Placement::Unschedulable,
                None => Placement::Waiting,
            },
            terminating: metadata.deletion_timestamp.is_some(),
            ready_since: status.condition("Ready", "True").map(|c| c.last_transition_time.unwrap_or(created)),
            containers: init.chain(regular).collect(),
            resize: status.resize(created).map(Box::new),
            marks: Default::default(),
            extras: (extras != Extras::default()).then(|| Box::new(extras)),
        };
        // With no resize under way, any difference is the kubelet's rounding or a status that lags.
        if pod.resize.is_none() {
            pod.containers.iter_mut().for_each(|container| container.actual = None);
        }
        let annotations = metadata.annotations.iter().flat_map(|annotations| &annotations.0);
        pod_annotations::read(&mut pod, annotations.map(|(key, value)| (key.as_str(), value.as_str())));
        pod
    }
}

pub(super) fn init_role(restart_policy: &str) -> Role {
    if restart_policy == "Always" { Role::Sidecar } else { Role::Init }
}

impl WireContainer {
    fn into_container(self, role: Role, statuses: &[ContainerStatus]) -> Container {
        let status = statuses.iter().find(|status| status.name == self.name);
        let reported = status.and_then(|status| status.resources).map(|reported| reported.or(self.resources));
        let restarts = self.resize_policy.iter().filter(|policy| policy.restart_policy == "RestartContainer");
        Container {
            role,
            spec: self.resources,
            actual: reported.filter(|reported| *reported != self.resources).map(Box::new),
            restarts_for: restarts.filter_map(|policy| Resource::named(&policy.resource_name)).collect(),
            last_oom: status.and_then(|s| s.state.oom_kill().or(s.last_state.oom_kill())).map(Box::new),
            name: self.name,
            ..Default::default()
        }
    }
}

impl ContainerState {
    fn oom_kill(&self) -> Option<OomKill> {
        let terminated = self.terminated.as_ref().filter(|terminated| terminated.reason == "OOMKilled")?;
        let finished = terminated.finished_at?;
        Some(OomKill { started: terminated.started_at.unwrap_or(finished), finished })
    }
}

impl Status {
    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind && condition.status == status)
    }

    fn resize(&self, created: Timestamp) -> Option<Resize> {
        let pending = self.condition("PodResizePending", "True");
        let condition = pending.or(self.condition("PodResizeInProgress", "True"))?;
        let state = match (pending.is_some(), condition.reason.as_str()) {
            (true, "Deferred") => ResizeState::Deferred,
            (true, _) => ResizeState::Infeasible,
            (false, "") => ResizeState::InProgress,
            (false, _) => ResizeState::Error,
        };
        Some(Resize {
            state,
            since: condition.last_transition_time.unwrap_or(created),
            message: condition.message.clone(),
        })
    }
}

/// Only the annotations that are read. Others can be as large as the rest of the pod.
struct Annotations(Vec<(Name, String)>);

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Annotations(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map of annotations")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Name>()? {
            if pod_annotations::is_read(&key) {
                self.0.push((key, map.next_value()?));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn decode(pod: serde_json::Value) -> Pod {
        serde_json::from_value::<WirePod>(pod).unwrap().into_pod()
    }

    #[test]
    fn an_owner_reference_without_the_controller_field_is_passed_over() {
        let pod = decode(json!({"metadata": {"ownerReferences": [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"},
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true},
        ]}}));
        assert_eq!(pod.owner.unwrap().to_string(), "ReplicaSet/web");
    }

    #[test]
    fn a_kill_shows_while_the_container_waits_to_restart() {
        let pod = decode(json!({
            "spec": {"containers": [{"name": "app"}]},
            "status": {"containerStatuses": [{"name": "app", "state": {"waiting": {}}, "lastState": {"terminated":
                {"reason": "OOMKilled", "startedAt": null, "finishedAt": "2026-01-01T00:00:09Z"}}}]},
        }));
        assert_eq!(pod.containers[0].last_oom.as_ref().unwrap().finished.to_string(), "2026-01-01T00:00:09Z");
    }
}
