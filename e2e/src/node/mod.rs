//! Simulated nodes: a scheduler and a kubelet that run nothing, and report what a real pair would.

mod status;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{self, Event},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Object,
    api::{
        Api, JSON, MERGE_PATCH,
        kinds::{NODE, POD},
    },
    object::ago,
    runtime::{Task, spawn},
    wait::eventually,
    workloads::is_pod_of,
};

/// Pods go to the first, unless a DaemonSet pins them.
pub const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];
/// Of each node. A pod that asks for more is unschedulable, and such a resize infeasible.
pub const ALLOCATABLE: [&str; 2] = ["64", "256Gi"];
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const PARALLEL_WRITES: usize = 32;

/// What becomes of pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pods {
    #[default]
    Ready,
    Unready,
    /// Affects only pods that have no node yet.
    Unschedulable,
    /// The first container waits in `CrashLoopBackOff` after an error.
    CrashLooping,
    /// The same, after an OOM kill.
    OomLooping,
    Succeeded,
    Failed,
    /// The first container was OOM-killed and the pod has failed, as a Job's does.
    OomKilled,
    /// Ready, and never finishes terminating.
    SlowToStop,
}

/// What becomes of in-place resizes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Resizes {
    #[default]
    Applied,
    Deferred,
    Infeasible,
    InProgress,
    Error,
}

/// The latest copy of every pod, by namespace and name.
pub type PodCache = Arc<Mutex<BTreeMap<(String, String), Arc<Value>>>>;

struct Rule<T> {
    namespace: String,
    workload: String,
    spared: Vec<String>,
    outcome: T,
}

fn outcome<T: Copy + Default>(rules: &Mutex<Vec<Rule<T>>>, pod: &Value) -> T {
    let applies = |rule: &&Rule<T>| {
        rule.namespace == pod.namespace()
            && is_pod_of(pod.name(), &rule.workload)
            && !rule.spared.iter().any(|uid| uid == pod.uid())
    };
    rules.lock().iter().rfind(applies).map(|rule| rule.outcome).unwrap_or_default()
}

struct Kubelet {
    api: Api,
    cache: PodCache,
    pods: Mutex<Vec<Rule<Pods>>>,
    resizes: Mutex<Vec<Rule<Resizes>>>,
}

pub struct Nodes {
    kubelet: Arc<Kubelet>,
    _task: Option<Task>,
}

impl Nodes {
    pub(crate) fn start(api: &Api, with_kubelet: bool) -> Self {
        let room = json!({"cpu": ALLOCATABLE[0], "memory": ALLOCATABLE[1], "pods": "100000"});
        let status = json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
        for name in NODES {
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
            api.create(NODE.named(name, json!({"metadata": {"labels": labels}, "status": status})));
        }
        let kubelet = Kubelet {
            api: api.clone(),
            cache: PodCache::default(),
            pods: Mutex::default(),
            resizes: Mutex::default(),
        };
        let kubelet = Arc::new(kubelet);
        Self { _task: with_kubelet.then(|| spawn(kubelet.clone().run())), kubelet }
    }

    pub(crate) fn pods(&self) -> PodCache {
        self.kubelet.cache.clone()
    }

    /// Controls the pods of one namespace.
    pub fn within(&self, namespace: &str) -> Node<'_> {
        Node { kubelet: &self.kubelet, api: self.kubelet.api.within(namespace) }
    }
}

/// A test's hand on the nodes. `workload` is a workload's or a pod's name, and the latest rule for a pod wins.
/// Each method returns once the pods that exist show its effect.
pub struct Node<'a> {
    kubelet: &'a Kubelet,
    api: Api,
}

impl Node<'_> {
    /// For present and future pods.
    pub fn pods(&self, workload: &str, outcome: Pods) {
        self.add(&self.kubelet.pods, workload, Vec::new(), outcome);
    }

    /// For future pods only, such as replacements.
    pub fn new_pods(&self, workload: &str, outcome: Pods) {
        self.add(&self.kubelet.pods, workload, self.api.pod_uids(workload), outcome);
    }

    pub fn resizes(&self, workload: &str, outcome: Resizes) {
        self.add(&self.kubelet.resizes, workload, Vec::new(), outcome);
    }

    /// Kills a container for lack of memory a minute after it started, and restarts it.
    pub fn oom_kill(&self, pod: &str, container: &str) {
        self.edit_status(pod, |pod_status| {
            let lists = pod_status
                .as_object_mut()
                .unwrap()
                .iter_mut()
                .filter(|(key, _)| key.ends_with("ontainerStatuses"));
            let mut all = lists.flat_map(|(_, list)| list.as_array_mut().unwrap());
            status::restart(
                all.find(|status| status["name"] == container).expect("no such container"),
                "OOMKilled",
            );
        });
    }

    /// Moves the start of a workload's pods and every change of their conditions into the past.
    pub fn age(&self, workload: &str, by: Duration) {
        let then = json!(ago(by));
        for pod in self.api.pods(workload) {
            self.edit_status(pod.name(), |status| {
                status["startTime"] = then.clone();
                for condition in status["conditions"].as_array_mut().into_iter().flatten() {
                    condition["lastTransitionTime"] = then.clone();
                }
                for container in status["containerStatuses"].as_array_mut().into_iter().flatten() {
                    if let Some(started) = container.pointer_mut("/state/running/startedAt") {
                        *started = then.clone();
                    }
                }
            });
        }
    }

    /// The nodes keep times, restart counts and last states as they find them.
    pub fn edit_status(&self, pod: &str, mut change: impl FnMut(&mut Value)) {
        self.api.edit(POD, &format!("{pod}/status"), |pod| change(&mut pod["status"]));
    }

    fn add<T>(&self, rules: &Mutex<Vec<Rule<T>>>, workload: &str, spared: Vec<String>, outcome: T) {
        rules.lock().push(Rule {
            namespace: self.api.namespace().into(),
            workload: workload.into(),
            spared,
            outcome,
        });
        eventually("the node has caught up", || {
            let pods = self.api.list(POD).into_iter().filter(|pod| is_pod_of(pod.name(), workload));
            pods.filter(|pod| !crate::runtime::block_on(self.kubelet.advance(pod))).count() == 0
        });
    }
}

impl Kubelet {
    async fn run(self: Arc<Self>) {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", POD.0, POD.1));
        let pods = kube::Api::<DynamicObject>::all_with(self.api.client(), &kind);
        let changed = watcher::watcher(pods, watcher::Config::default()).filter_map(|event| async {
            match event {
                Ok(event) => self.remember(event),
                Err(_) => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                    None
                }
            }
        });
        let kubelet = &self;
        changed
            .for_each_concurrent(PARALLEL_WRITES, |pod| async move {
                kubelet.advance(&pod).await;
            })
            .await;
    }

    fn remember(&self, event: Event<DynamicObject>) -> Option<Arc<Value>> {
        let key = |pod: &DynamicObject| Some((pod.metadata.namespace.clone()?, pod.metadata.name.clone()?));
        match event {
            Event::Apply(mut pod) | Event::InitApply(mut pod) => {
                pod.metadata.managed_fields = None;
                let value = Arc::new(serde_json::to_value(&pod).ok()?);
                self.cache.lock().insert(key(&pod)?, value.clone());
                return Some(value);
            }
            Event::Delete(pod) => drop(self.cache.lock().remove(&key(&pod)?)),
            Event::Init => self.cache.lock().clear(),
            Event::InitDone => {}
        }
        None
    }

    /// Takes a pod one step towards its scripted state. True if it was already there.
    async fn advance(&self, pod: &Value) -> bool {
        let Some((method, subresource, body)) = self.next_step(pod) else { return true };
        let path = self.api.within(pod.namespace()).path(POD, pod.name()) + subresource;
        let content_type = if method == "PATCH" { MERGE_PATCH } else { JSON };
        loop {
            match self.api.send(method, &path, content_type, &body).await {
                // A fresher copy of the pod is on its way, or it is gone.
                Err(refusal) if matches!(refusal.code, 404 | 409) => return false,
                Err(refusal) if matches!(refusal.code, 400 | 422) => {
                    panic!("simulated node: {}", refusal.message)
                }
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
                Ok(reply) => {
                    return reply["metadata"]["resourceVersion"] == pod["metadata"]["resourceVersion"];
                }
            }
        }
    }

    fn next_step(&self, pod: &Value) -> Option<(&'static str, &'static str, Value)> {
        let (fate, metadata) = (outcome(&self.pods, pod), &pod["metadata"]);
        if !metadata["deletionTimestamp"].is_null() {
            let is_due = metadata["deletionGracePeriodSeconds"] != 0 && fate != Pods::SlowToStop;
            return is_due.then(|| {
                ("DELETE", "", json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}}))
            });
        }
        let status = match pod.text("/spec/nodeName") {
            "" if fate == Pods::Unschedulable || !status::fits(pod) => status::unschedulable(pod),
            "" => return Some(("POST", "/binding", binding(pod))),
            node if NODES.contains(&node) => status::on_node(pod, fate, outcome(&self.resizes, pod)),
            _ => return None,
        };
        let guard = json!({"resourceVersion": metadata["resourceVersion"]});
        (status != pod["status"]).then(|| ("PATCH", "/status", json!({"metadata": guard, "status": status})))
    }
}

fn binding(pod: &Value) -> Value {
    let terms = pod
        .at("/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms");
    let node = terms[0]["matchFields"][0]["values"][0].as_str().unwrap_or(NODES[0]);
    let metadata = json!({"name": pod.name(), "uid": pod.uid()});
    json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}})
}
