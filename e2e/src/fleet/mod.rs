//! A large cluster's objects, for measurements.
//!
//! The API server makes one object of each kind, with its defaults and `managedFields`. The rest are copies with
//! other names and amounts, which go straight into etcd.
//!
//! ```no_run
//! let (plane, _fleet) = e2e::fleet::Fleet::start(e2e::fleet::Shape::of(5000));
//! println!("{}", plane.kubeconfig().display());
//! ```

mod prototypes;
mod template;
mod usage;

use std::sync::Arc;

use jiff::Timestamp;
use prototypes::Prototypes;
use serde_json::{Value, json};
use template::{Fields, Template};
pub use usage::{CONTAINERS, at as usage_at};
use vpa_model::{
    amount::{Resource, Resources},
    checkpoint,
    hash::stable_hash,
    recommendation::ContainerRecommendation,
};

use crate::{
    api::kinds::CHECKPOINT,
    object::ago,
    plane::{Plane, Record},
};

/// Revisions below this one are the old ReplicaSets.
pub const CURRENT_REVISION: usize = 2;
const VPAS_PER_NAMESPACE: usize = 50;
const WORKLOADS_PER_NODE: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub vpas: usize,
    pub namespaces: usize,
    pub replicas: usize,
    pub mode: &'static str,
    /// Whether the VPAs have a status.
    pub recommended: bool,
    /// Whether the checkpoints have our annotation, or are as upstream writes them.
    pub annotated: bool,
    /// The pods' requests as a percentage of their targets.
    pub requested: i64,
}

impl Shape {
    /// A cluster at rest: every pod has the size that five days of history give.
    pub fn of(vpas: usize) -> Self {
        let namespaces = vpas.div_ceil(VPAS_PER_NAMESPACE);
        Self {
            vpas,
            namespaces,
            replicas: 3,
            mode: "Recreate",
            recommended: true,
            annotated: true,
            requested: 100,
        }
    }

    /// The Deployments, of which the last quarter have no VPA.
    pub fn workloads(self) -> usize {
        self.vpas + self.vpas.div_ceil(3)
    }

    pub fn pod_names(self, workload: usize) -> Vec<String> {
        let owner = format!("{}-{}", name(workload), template_hash(workload, CURRENT_REVISION));
        (0..self.replicas).map(|pod| format!("{owner}-{}", suffix(workload, pod))).collect()
    }

    pub fn pods(self) -> usize {
        self.workloads() * self.replicas
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collection {
    Namespaces,
    Nodes,
    Deployments,
    ReplicaSets,
    Pods,
    Vpas,
    Checkpoints,
}

impl Collection {
    pub const ALL: [Self; 7] = [
        Self::Namespaces,
        Self::Nodes,
        Self::Deployments,
        Self::ReplicaSets,
        Self::Pods,
        Self::Vpas,
        Self::Checkpoints,
    ];
}

#[derive(Clone)]
pub struct Fleet {
    pub shape: Shape,
    prototypes: Arc<Prototypes>,
    /// The end of the history.
    now: Timestamp,
    recommendations: Arc<[[ContainerRecommendation; 2]]>,
}

impl Fleet {
    /// A plane that holds the fleet and serves its usage. No controller or kubelet runs on it.
    pub fn start(shape: Shape) -> (Arc<Plane>, Self) {
        Self::start_on(Plane::dedicated().without_audit(), shape)
    }

    pub fn start_on(options: crate::plane::Options, shape: Shape) -> (Arc<Plane>, Self) {
        let plane = options.without_controllers().without_kubelet().start();
        let fleet = Self::new(&plane, shape);
        fleet.store(&plane, &Collection::ALL);
        let served = fleet.clone();
        plane.metrics_api.generate(move |namespace, at| served.pod_metrics(namespace, at));
        (plane, fleet)
    }

    /// Leaves nothing on the plane.
    pub fn new(plane: &Plane, shape: Shape) -> Self {
        let now = ago(vpa_model::time::MINUTE);
        let recommendations = (0..shape.workloads()).map(|workload| {
            let pods = shape.pod_names(workload);
            [0, 1].map(|container| usage::Past::new(workload, container, &pods, now).recommendation())
        });
        let prototypes = Arc::new(Prototypes::make(plane, shape.replicas, now));
        Self { shape, prototypes, now, recommendations: recommendations.collect() }
    }

    /// Writes these collections, over whatever has become of them.
    pub fn store(&self, plane: &Plane, collections: &[Collection]) {
        for collection in collections {
            plane.store_and_wait(
                (0..self.shape.workloads()).flat_map(|workload| self.records(*collection, workload)),
            );
        }
    }

    /// What one workload adds to a collection.
    pub fn records(&self, collection: Collection, workload: usize) -> Vec<Record> {
        let (fields, has_vpa) = (self.fields(workload, CURRENT_REVISION), workload < self.shape.vpas);
        let prototypes = &self.prototypes;
        match collection {
            Collection::Namespaces if workload < self.shape.namespaces => {
                vec![prototypes.namespace.record(&fields)]
            }
            Collection::Nodes if workload.is_multiple_of(WORKLOADS_PER_NODE) => {
                vec![prototypes.node.record(&fields)]
            }
            Collection::Deployments => vec![prototypes.deployment.record(&fields)],
            Collection::ReplicaSets => (0..=CURRENT_REVISION)
                .map(|revision| self.replica_set(workload, revision, revision == CURRENT_REVISION))
                .collect(),
            Collection::Pods => self.pods(workload, CURRENT_REVISION),
            Collection::Vpas if has_vpa => vec![self.vpa(workload, &fields)],
            Collection::Checkpoints if has_vpa => [0, 1].map(|c| self.checkpoint(workload, c)).into(),
            _ => Vec::new(),
        }
    }

    pub fn replica_set(&self, workload: usize, revision: usize, is_current: bool) -> Record {
        let template =
            if is_current { &self.prototypes.replica_set } else { &self.prototypes.old_replica_set };
        template.record(&self.fields(workload, revision))
    }

    pub fn pods(&self, workload: usize, revision: usize) -> Vec<Record> {
        self.pods_like(&self.prototypes.pod, self.fields(workload, revision), workload, self.shape.replicas)
    }

    /// A Job that has finished, and its pods. Its CronJob has the name of the workload.
    pub fn finished_job(&self, workload: usize, run: usize, pods: usize) -> Vec<Record> {
        let fields = self.fields(workload, run + 1_000_000);
        let job = self.prototypes.job.record(&fields);
        [job].into_iter().chain(self.pods_like(&self.prototypes.job_pod, fields, workload, pods)).collect()
    }

    /// The AdmissionReview that the API server would send for a new pod of the workload.
    pub fn review(&self, workload: usize) -> String {
        let fields = self.fields(workload, CURRENT_REVISION);
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        let request = json!({
            "uid": template::uid(&fields.workload), "operation": "CREATE", "namespace": fields.namespace,
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource, "dryRun": false,
            "userInfo": {"username": "system:serviceaccount:kube-system:replicaset-controller"},
            "object": serde_json::from_str::<Value>(&self.prototypes.new_pod.render(&fields)).unwrap(),
        });
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
    }

    /// The items of a PodMetricsList.
    pub fn pod_metrics(&self, namespace: Option<&str>, at: Timestamp) -> String {
        let wanted = move |workload: &usize| namespace.is_none_or(|only| only == self.namespace(*workload));
        let items = (0..self.shape.workloads()).filter(wanted).flat_map(move |workload| {
            let mut fields = Fields { time: format!("{at:.0}"), ..self.fields(workload, CURRENT_REVISION) };
            (0..self.shape.replicas).map(move |pod| {
                fields.suffix = suffix(workload, pod);
                fields.amounts = [0, 1].map(|container| usage::at(workload, container, pod, at));
                self.prototypes.pod_metrics.render(&fields)
            })
        });
        items.collect::<Vec<_>>().join(",")
    }

    pub fn namespace(&self, workload: usize) -> String {
        format!("team-{:03}", workload % self.shape.namespaces)
    }

    fn pods_like(
        &self,
        template: &Template,
        mut fields: Fields,
        workload: usize,
        count: usize,
    ) -> Vec<Record> {
        let pod = |pod| {
            fields.suffix = suffix(workload, pod);
            template.record(&fields)
        };
        (0..count).map(pod).collect()
    }

    fn fields(&self, workload: usize, revision: usize) -> Fields {
        let request = |container: &ContainerRecommendation| {
            Resources::from_fn(|resource: Resource| {
                Some(container.target.get(resource)? * self.shape.requested / 100)
            })
        };
        Fields {
            namespace: self.namespace(workload),
            workload: name(workload),
            hash: template_hash(workload, revision),
            node: format!("ip-10-0-{}.eu-west-1.compute.internal", workload / WORKLOADS_PER_NODE),
            amounts: self.recommendations[workload].each_ref().map(request),
            mode: self.shape.mode,
            ..Default::default()
        }
    }

    fn vpa(&self, workload: usize, fields: &Fields) -> Record {
        let mut record = self.prototypes.vpa.record(fields);
        if self.shape.recommended {
            let containers = self.recommendations[workload].each_ref().map(|container| {
                json!({
                    "containerName": container.name, "target": container.target, "lowerBound": container.lower_bound,
                    "upperBound": container.upper_bound, "uncappedTarget": container.uncapped_target,
                })
            });
            let since = self.now - usage::LENGTH;
            let mut vpa: Value = serde_json::from_str(&record.json.unwrap()).unwrap();
            vpa["status"] = json!({
                "recommendation": {"containerRecommendations": containers}, "observedGeneration": 1,
                "conditions": [{"type": "RecommendationProvided", "status": "True", "lastTransitionTime": since}],
            });
            record.json = Some(vpa.to_string());
        }
        record
    }

    fn checkpoint(&self, workload: usize, container: usize) -> Record {
        let saved =
            usage::Past::new(workload, container, &self.shape.pod_names(workload), self.now).checkpoint();
        let (namespace, vpa, container) = (self.namespace(workload), name(workload), CONTAINERS[container]);
        let name = format!("{vpa}-{container}");
        let mut metadata = json!({
            "namespace": namespace, "uid": template::uid(&name), "creationTimestamp": self.now, "generation": 1,
        });
        if self.shape.annotated {
            metadata["annotations"] = json!({checkpoint::ANNOTATION: saved.annotation});
        }
        let spec = json!({"vpaObjectName": vpa, "containerName": container});
        let object =
            CHECKPOINT.named(&name, json!({"metadata": metadata, "spec": spec, "status": saved.status}));
        Record::new(
            "autoscaling.k8s.io/verticalpodautoscalercheckpoints",
            &namespace,
            &name,
            object.to_string(),
        )
    }
}

/// Of the Deployment and of its VPA.
pub fn name(workload: usize) -> String {
    format!("{}-{workload}", ["api", "checkout", "search-indexer", "notification-dispatcher"][workload % 4])
}

fn template_hash(workload: usize, revision: usize) -> String {
    format!("{:010x}", stable_hash(format!("{workload}/{revision}").as_bytes()) & 0xff_ffff_ffff)
}

fn suffix(workload: usize, pod: usize) -> String {
    format!("{:05x}", (workload * 7919 + pod) & 0xf_ffff)
}
