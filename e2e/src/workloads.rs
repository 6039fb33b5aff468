//! What tests do with workloads and VPAs, on any cluster.

use serde_json::{Value, json};

use crate::{
    Object,
    api::{Api, Kind, kinds::*},
    build::{Recommendation, controller_reference},
    wait::{DEADLINE, eventually, within},
};

impl Api {
    /// Creates a workload and waits until its pods are Ready. Returns it as created.
    #[track_caller]
    pub fn deploy(&self, workload: impl Into<Value>) -> Value {
        let workload = self.create(workload);
        let count = match Kind::of(&workload).1 {
            "DaemonSet" => self.list(NODE).len(),
            "CronJob" => 0,
            "Job" => workload["spec"]["parallelism"].as_u64().unwrap_or(1) as usize,
            _ => workload["spec"]["replicas"].as_u64().unwrap_or(1) as usize,
        };
        self.ready_pods(workload.name(), count);
        workload
    }

    /// A workload's pods, by name and without those being deleted. They are found by [`is_pod_of`].
    #[track_caller]
    pub fn pods(&self, workload: &str) -> Vec<Value> {
        let mut pods = self.list(POD);
        pods.retain(|pod| is_pod_of(pod.name(), workload) && pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    #[track_caller]
    pub fn pod_uids(&self, workload: &str) -> Vec<String> {
        self.pods(workload).iter().map(|pod| pod.uid().to_owned()).collect()
    }

    /// The CPU and memory requests of one container in each of a workload's pods.
    #[track_caller]
    pub fn requests(&self, workload: &str, container: &str) -> Vec<[String; 2]> {
        self.pods(workload).iter().map(|pod| pod.requests(container)).collect()
    }

    /// Waits until exactly `count` of a workload's pods are Ready, and returns them.
    #[track_caller]
    pub fn ready_pods(&self, workload: &str, count: usize) -> Vec<Value> {
        within(DEADLINE, &format!("{count} pods of {workload} are Ready"), || {
            let mut pods = self.pods(workload);
            pods.retain(|pod| pod.has_condition("Ready"));
            if pods.len() == count { Ok(pods) } else { Err(format!("{} are", pods.len())) }
        })
    }

    /// Starts a run, as `kubectl create job --from` does, and returns its Job once the pods are Ready.
    #[track_caller]
    pub fn run_cron_job(&self, name: &str, run: u32) -> Value {
        let cron_job = self.get(CRON_JOB, name);
        let metadata = json!({"ownerReferences": [controller_reference(&cron_job)]});
        let fields = json!({"metadata": metadata, "spec": cron_job["spec"]["jobTemplate"]["spec"]});
        self.deploy(JOB.named(&format!("{name}-{run}"), fields))
    }

    /// Defines a namespaced kind that takes any fields, with a `/scale` on `spec.replicas` and `status.selector`
    /// if asked. Definitions are shared by all tests on a plane, so give each shape a kind of its own.
    #[track_caller]
    pub fn define_kind(&self, kind: Kind, scale: bool) {
        let (group, version) = kind.0.split_once('/').unwrap();
        let collection = self.path(kind, "");
        let plural = collection.rsplit('/').next().unwrap();
        let paths = json!({
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.selector",
        });
        let version = json!({
            "name": version, "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            "subresources": if scale { json!({"scale": paths}) } else { json!({}) },
        });
        let names = json!({"kind": kind.1, "plural": plural});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        self.apply(CRD.named(&format!("{plural}.{group}"), json!({"spec": spec})));
        eventually(&format!("{plural} are served"), || {
            let listed = self.fetch(&format!("/apis/{}", kind.0));
            listed.is_ok_and(|list| !list.item("/resources", "name", plural).is_null())
                && self.fetch(&collection).is_ok()
        });
    }

    #[track_caller]
    pub fn vpa(&self, name: &str) -> Value {
        self.get(VPA, name)
    }

    /// Waits until a VPA has a target for a container, and returns its CPU and memory.
    #[track_caller]
    pub fn first_target(&self, vpa: &str, container: &str) -> [String; 2] {
        within(DEADLINE, &format!("VPA {vpa} has a target for {container}"), || match self.vpa(vpa) {
            vpa if vpa.recommendation(container).is_null() => Err(format!("status: {}", vpa["status"])),
            vpa => Ok(vpa.target(container)),
        })
    }

    /// Writes a VPA's status as a recommender would.
    #[track_caller]
    pub fn recommend(&self, vpa: &str, containers: impl IntoIterator<Item = Recommendation>) {
        let containers: Value = containers.into_iter().collect();
        let conditions = json!([{"type": "RecommendationProvided", "status": "True"}]);
        self.set_status(
            vpa,
            json!({"recommendation": {"containerRecommendations": containers}, "conditions": conditions}),
        );
    }

    /// Merges fields into a VPA's status, whether or not the CRD has the subresource.
    #[track_caller]
    pub fn set_status(&self, vpa: &str, status: Value) {
        let has_subresource = self.find(VPA, &format!("{vpa}/status")).is_some();
        let name = if has_subresource { format!("{vpa}/status") } else { vpa.to_owned() };
        self.patch(VPA, &name, json!({"status": status}));
    }

    /// The events about one object.
    #[track_caller]
    pub fn events(&self, kind: Kind, name: &str) -> Vec<Value> {
        let mut events = self.list(EVENT);
        events.retain(|event| {
            event["involvedObject"]["kind"] == kind.1 && event["involvedObject"]["name"] == name
        });
        events
    }

    /// Waits for an event with this reason on a VPA, and returns its message.
    #[track_caller]
    pub fn vpa_event(&self, vpa: &str, reason: &str) -> String {
        within(DEADLINE, &format!("VPA {vpa} has an event {reason}"), || {
            let events = self.events(VPA, vpa);
            let found = events.iter().rfind(|event| event["reason"] == reason);
            found.map(|event| event.text("/message").to_owned()).ok_or_else(String::new)
        })
    }

    /// Prints the namespace's VPAs, pods and events, for a test that has failed.
    pub fn describe(&self) {
        let list = |kind| self.try_get(kind, "").unwrap_or_default().items("/items").to_vec();
        eprintln!("--- namespace {}", self.namespace());
        for vpa in list(VPA) {
            eprintln!("vpa {}: spec {} status {}", vpa.name(), vpa["spec"], vpa["status"]);
        }
        for pod in list(POD) {
            let resources: Value =
                pod.items("/spec/containers").iter().map(|spec| spec["resources"].clone()).collect();
            let (phase, ready) = (pod.text("/status/phase"), pod.has_condition("Ready"));
            eprintln!(
                "pod {}: {phase}, ready {ready}, {resources} {}",
                pod.name(),
                pod["metadata"]["annotations"]
            );
        }
        for event in list(EVENT).iter().filter(|event| event["reason"] != "SuccessfulCreate") {
            eprintln!(
                "event {} {}: {}",
                event.text("/involvedObject/name"),
                event.text("/reason"),
                event.text("/message")
            );
        }
    }
}

/// Whether a pod's name is `workload` or starts with `workload-`. So do not name one workload `web` and
/// another `web-api`.
pub(crate) fn is_pod_of(pod: &str, workload: &str) -> bool {
    pod.strip_prefix(workload).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
