//! Workloads and containers.

use serde_json::{Value, json};

use super::{escape, resources};
use crate::{
    Object,
    api::{Kind, kinds::*},
};

/// The name of a workload's first container.
pub const APP: &str = "app";

/// Starts with one replica and one container, [`APP`], without resources. Its pods are labelled `app: NAME`.
#[derive(Clone)]
pub struct Workload {
    object: Value,
    /// The pointer to its pod template.
    template: &'static str,
}
builder!(Workload);

pub fn deployment(name: &str) -> Workload {
    replicated(DEPLOYMENT, name)
}

pub fn replica_set(name: &str) -> Workload {
    replicated(REPLICA_SET, name)
}

pub fn stateful_set(name: &str) -> Workload {
    replicated(STATEFUL_SET, name).set("/spec/serviceName", name).set("/spec/podManagementPolicy", "Parallel")
}

pub fn replication_controller(name: &str) -> Workload {
    replicated(REPLICATION_CONTROLLER, name).set("/spec/selector", json!({"app": name}))
}

/// Gets one pod on each simulated node.
pub fn daemon_set(name: &str) -> Workload {
    workload(DAEMON_SET, name, "/spec/template").set("/spec/selector/matchLabels/app", name)
}

pub fn job(name: &str) -> Workload {
    workload(JOB, name, "/spec/template").in_pod("/spec/restartPolicy", "Never")
}

/// Suspended: start a run with [`crate::api::Api::run_cron_job`].
pub fn cron_job(name: &str) -> Workload {
    workload(CRON_JOB, name, "/spec/jobTemplate/spec/template")
        .in_pod("/spec/restartPolicy", "Never")
        .set("/spec/schedule", "0 0 1 1 *")
        .set("/spec/suspend", true)
}

/// A pod on its own; see [`Workload::owned_by`].
pub fn pod(name: &str) -> Workload {
    workload(POD, name, "")
}

/// An object of any kind with `spec.replicas`, `spec.selector` and `spec.template`.
pub fn replicated(kind: Kind, name: &str) -> Workload {
    workload(kind, name, "/spec/template").set("/spec/selector/matchLabels/app", name).replicas(1)
}

fn workload(kind: Kind, name: &str, template: &'static str) -> Workload {
    Workload { object: kind.named(name, json!({})), template }
        .pod_label("app", name)
        .in_pod("/spec/terminationGracePeriodSeconds", 1)
        .container(container(APP))
}

impl Workload {
    pub fn replicas(self, count: u32) -> Self {
        let field = match self.object.text("/kind") {
            "Job" => "/spec/parallelism",
            "CronJob" => "/spec/jobTemplate/spec/parallelism",
            _ => "/spec/replicas",
        };
        self.set(field, count)
    }

    /// Of the first container. An empty string leaves that resource out.
    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.in_pod("/spec/containers/0/resources/requests", resources(cpu, memory))
    }

    /// Of the first container.
    pub fn limits(self, cpu: &str, memory: &str) -> Self {
        self.in_pod("/spec/containers/0/resources/limits", resources(cpu, memory))
    }

    /// Replaces all containers.
    pub fn containers(self, containers: impl IntoIterator<Item = Container>) -> Self {
        self.in_pod("/spec/containers", containers.into_iter().collect::<Value>())
    }

    /// Adds a container.
    pub fn container(self, container: Container) -> Self {
        self.in_pod("/spec/containers/-", container)
    }

    pub fn init_container(self, container: Container) -> Self {
        self.in_pod("/spec/initContainers/-", container)
    }

    /// Adds a native sidecar.
    pub fn sidecar(self, container: Container) -> Self {
        self.init_container(container.set("/restartPolicy", "Always"))
    }

    pub fn pod_label(self, key: &str, value: &str) -> Self {
        self.in_pod(&format!("/metadata/labels/{}", escape(key)), value)
    }

    pub fn pod_annotation(self, key: &str, value: &str) -> Self {
        self.in_pod(&format!("/metadata/annotations/{}", escape(key)), value)
    }

    /// `owner` is an object as the API server returned it.
    pub fn owned_by(self, owner: &Value) -> Self {
        self.set("/metadata/ownerReferences", json!([controller_reference(owner)]))
    }

    /// As `set`, from the root of the pod template.
    pub fn in_pod(self, pointer: &str, value: impl Into<Value>) -> Self {
        let pointer = format!("{}{pointer}", self.template);
        self.set(&pointer, value)
    }
}

pub fn controller_reference(owner: &Value) -> Value {
    let Kind(api_version, kind) = Kind::of(owner);
    json!({"apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": owner.uid(), "controller": true})
}

#[derive(Clone)]
pub struct Container {
    object: Value,
}
builder!(Container);

pub fn container(name: &str) -> Container {
    Container { object: json!({"name": name, "image": "registry.k8s.io/pause:3.10"}) }
}

impl Container {
    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.set("/resources/requests", resources(cpu, memory))
    }

    pub fn limits(self, cpu: &str, memory: &str) -> Self {
        self.set("/resources/limits", resources(cpu, memory))
    }

    pub fn restarts_on_resize_of(self, resource: &str) -> Self {
        self.set("/resizePolicy/-", json!({"resourceName": resource, "restartPolicy": "RestartContainer"}))
    }
}
