//! One object of each kind, as the API server stores it once its usual writers have been at it.

use jiff::Timestamp;
use serde_json::{Value, json};
use vpa_model::pod_annotations::{OBSERVED_CONTAINERS, RESOURCES, UPDATES};

use super::{
    CONTAINERS,
    template::{Template, holes},
    usage::LENGTH,
};
use crate::{
    Object,
    api::{JSON, Kind, MERGE_PATCH, kinds::*},
    build::{resources, vpa},
    plane::{Plane, Record},
};

const DIGEST: &str = "4f2a9c0de1b37785a6c1f0e9d8b7a6958473625140f1e2d3c4b5a69788796a5b";
const ORIGINAL: [&str; 2] = ["2", "4Gi"];

pub struct Prototypes {
    pub namespace: Template,
    pub node: Template,
    pub deployment: Template,
    pub replica_set: Template,
    pub old_replica_set: Template,
    pub pod: Template,
    /// As admission sees it.
    pub new_pod: Template,
    pub job: Template,
    pub job_pod: Template,
    pub vpa: Template,
    pub pod_metrics: Template,
}

struct Maker<'a> {
    plane: &'a Plane,
    created: Timestamp,
}

impl Prototypes {
    pub fn make(plane: &Plane, replicas: usize, now: Timestamp) -> Self {
        let created = now - LENGTH;
        let maker = Maker { plane, created };
        let (workload, owner) = (holes::WORKLOAD, format!("{}-{}", holes::WORKLOAD, holes::HASH));
        let pod_name = format!("{owner}-{}", holes::SUFFIX);
        let namespace = || NAMESPACE.named(holes::NAMESPACE, json!({}));
        plane.api.create(namespace());

        let controller = |replicas: usize, owner: Value| {
            let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": workload}}, "template": pod(Value::Null)});
            let annotations =
                json!({"deployment.kubernetes.io/revision": "3", "meta.helm.sh/release-name": workload});
            json!({"metadata": {"labels": labels(), "annotations": annotations, "ownerReferences": owner}, "spec": spec})
        };
        let counts = |count| json!({"replicas": count, "readyReplicas": count, "availableReplicas": count});
        let replica_set = |count| {
            let object = REPLICA_SET.named(&owner, controller(count, owned_by(DEPLOYMENT, workload)));
            maker.make("replicasets", object, counts(count))
        };
        let (replica_set, old_replica_set) = (replica_set(replicas), replica_set(0));
        let deployment = DEPLOYMENT.named(workload, controller(replicas, Value::Null));

        let mut new_pod = POD.named("", pod(owned_by(REPLICA_SET, &owner)));
        new_pod["metadata"]["generateName"] = format!("{owner}-").into();
        let mut new_pod = plane.api.within(holes::NAMESPACE).dry_run(new_pod).unwrap();
        new_pod["metadata"].as_object_mut().unwrap().retain(|key, _| key != "name" && key != "uid");

        let mut job = json!({"metadata": {"ownerReferences": owned_by(CRON_JOB, workload)}});
        job["spec"] = json!({"template": pod(Value::Null)});
        job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
        let sized = |owner| POD.named(&pod_name, sized_pod(owner));
        Self {
            replica_set,
            old_replica_set,
            node: maker.make(
                "minions",
                NODE.named(holes::NODE, json!({"metadata": {"labels": {"kubernetes.io/os": "linux"}}})),
                node_status(),
            ),
            deployment: maker.make("deployments", deployment, counts(replicas)),
            pod: maker.make("pods", sized(owned_by(REPLICA_SET, &owner)), pod_status("Running", created)),
            new_pod: Template::new("pods", &new_pod),
            job: maker.make("jobs", JOB.named(&owner, job), json!({"succeeded": 1})),
            job_pod: maker.make("pods", sized(owned_by(JOB, &owner)), pod_status("Succeeded", created)),
            vpa: maker.make(
                "autoscaling.k8s.io/verticalpodautoscalers",
                vpa(workload).mode(holes::MODE).into(),
                Value::Null,
            ),
            pod_metrics: Template::new("", &pod_metrics(&pod_name, created)),
            namespace: {
                plane.store([Record::new("namespaces", "", holes::NAMESPACE, String::new()).deleted()]);
                maker.make("namespaces", namespace(), Value::Null)
            },
        }
    }
}

impl Maker<'_> {
    fn make(&self, folder: &str, object: Value, status: Value) -> Template {
        let (api, kind) = (self.plane.api.within(holes::NAMESPACE), Kind::of(&object));
        let mut stored =
            api.request("POST", &(api.path(kind, "") + "?fieldManager=creator"), JSON, &object).unwrap();
        if !status.is_null() {
            let path = api.path(kind, object.name()) + "/status?fieldManager=reporter";
            stored = api.request("PATCH", &path, MERGE_PATCH, &json!({"status": status})).unwrap();
        }
        self.plane.store([Record::new(folder, stored.namespace(), stored.name(), String::new()).deleted()]);
        let metadata = &mut stored["metadata"];
        metadata.as_object_mut().unwrap().remove("resourceVersion");
        (metadata["uid"], metadata["creationTimestamp"]) = (holes::UID.into(), json!(self.created));
        for manager in metadata.get_mut("managedFields").and_then(Value::as_array_mut).into_iter().flatten() {
            manager["time"] = json!(self.created);
        }
        Template::new(folder, &stored)
    }
}

fn owned_by(Kind(api_version, kind): Kind, name: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": holes::OWNER_UID, "controller": true, "blockOwnerDeletion": true}])
}

fn labels() -> Value {
    json!({
        "app": holes::WORKLOAD, "pod-template-hash": holes::HASH, "app.kubernetes.io/name": holes::WORKLOAD,
        "app.kubernetes.io/version": "2.14.1", "app.kubernetes.io/managed-by": "Helm", "team": holes::NAMESPACE,
    })
}

fn image(container: &str) -> String {
    format!("registry.example.com/{}/{container}:2.14.1", holes::WORKLOAD)
}

fn pod(owner: Value) -> Value {
    let container = |(name, variables, port): (&str, usize, u16)| {
        let variable = |n| json!({"name": format!("SERVICE_SETTING_{n}"), "value": format!("https://service-{n}.internal:8443")});
        let probe = json!({"httpGet": {"path": "/healthz", "port": port}});
        json!({
            "name": name, "image": image(name), "args": ["--config=/etc/app/config.yaml", "--log-format=json"],
            "env": (0..variables).map(variable).collect::<Value>(), "ports": [{"containerPort": port}],
            "resources": {"requests": resources(ORIGINAL[0], ORIGINAL[1])}, "livenessProbe": probe, "readinessProbe": probe,
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}, {"name": "token", "mountPath": "/var/run/secrets/token"}],
        })
    };
    let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]});
    let annotations =
        json!({"checksum/config": DIGEST, "prometheus.io/scrape": "true", "prometheus.io/port": "9090"});
    json!({
        "metadata": {"labels": labels(), "annotations": annotations, "ownerReferences": owner},
        "spec": {
            "containers": ([(CONTAINERS[0], 8, 8080), (CONTAINERS[1], 3, 15001)].map(container)),
            "serviceAccountName": holes::WORKLOAD,
            "volumes": [{"name": "config", "configMap": {"name": holes::WORKLOAD}}, {"name": "token", "projected": token}],
        },
    })
}

/// As the webhook and the scheduler leave it.
fn sized_pod(owner: Value) -> Value {
    let (mut pod, mut recorded) = (pod(owner), json!({}));
    for (index, [cpu, memory]) in holes::AMOUNTS.into_iter().enumerate() {
        pod["spec"]["containers"][index]["resources"]["requests"] = resources(cpu, memory);
        let original = json!({"requests": resources(ORIGINAL[0], ORIGINAL[1])});
        recorded[CONTAINERS[index]] = json!({"original": original, "sized": resources(cpu, memory)});
    }
    pod["spec"]["nodeName"] = holes::NODE.into();
    let annotations = &mut pod["metadata"]["annotations"];
    annotations[RESOURCES] = recorded.to_string().into();
    annotations[OBSERVED_CONTAINERS] = CONTAINERS.join(", ").into();
    annotations[UPDATES] =
        format!("Pod resources updated by {}: container 0: cpu request, memory request", holes::WORKLOAD)
            .into();
    pod
}

fn pod_status(phase: &str, since: Timestamp) -> Value {
    let is_running = phase == "Running";
    let condition = |kind| json!({"type": kind, "status": if is_running { "True" } else { "False" }, "lastTransitionTime": since});
    let state = if is_running {
        json!({"running": {"startedAt": since}})
    } else {
        json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": since, "finishedAt": since}})
    };
    let container = |(name, [cpu, memory]): (&str, [&str; 2])| {
        json!({
            "name": name, "ready": is_running, "started": is_running, "restartCount": 0, "state": state,
            "image": image(name), "imageID": format!("{}@sha256:{DIGEST}", image(name)), "containerID": format!("containerd://{DIGEST}"),
            "allocatedResources": resources(cpu, memory), "resources": {"requests": resources(cpu, memory)},
        })
    };
    json!({
        "phase": phase, "startTime": since, "hostIP": "10.0.12.34", "podIP": "10.244.56.78",
        "conditions": (["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
        "containerStatuses": CONTAINERS.into_iter().zip(holes::AMOUNTS).map(container).collect::<Value>(),
    })
}

fn node_status() -> Value {
    let image = |n| json!({"names": [format!("registry.example.com/image-{n}@sha256:{DIGEST}")], "sizeBytes": 123_456_789});
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
    json!({"capacity": room, "allocatable": room, "images": (0..30).map(image).collect::<Value>()})
}

fn pod_metrics(name: &str, created: Timestamp) -> Value {
    let container =
        |(name, [cpu, memory]): (&str, [&str; 2])| json!({"name": name, "usage": resources(cpu, memory)});
    json!({
        "metadata": {"name": name, "namespace": holes::NAMESPACE, "labels": labels(), "creationTimestamp": created},
        "timestamp": holes::TIME, "window": "15s",
        "containers": CONTAINERS.into_iter().zip(holes::AMOUNTS).map(container).collect::<Value>(),
    })
}
