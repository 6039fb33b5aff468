//! A blocking client for any kind of object, as JSON.

use std::{path::Path, sync::Arc};

use kube::{
    Client, Config,
    config::Kubeconfig,
    core::{ApiResource, GroupVersion, Status},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Object, runtime::block_on, wait::DEADLINE};

pub const VPA_GROUP: &str = "autoscaling.k8s.io";
pub const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

const CLUSTER_SCOPED: [&str; 12] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PodSecurityPolicy",
    "PriorityClass",
    "SelfSubjectAccessReview",
    "SubjectAccessReview",
    "ValidatingWebhookConfiguration",
];

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

impl<'a> Kind<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self(object.text("/apiVersion"), object.text("/kind"))
    }

    /// An object of this kind: `fields` with the type and name filled in.
    pub fn named(self, name: &str, mut fields: Value) -> Value {
        (fields["apiVersion"], fields["kind"]) = (self.0.into(), self.1.into());
        fields["metadata"]["name"] = name.into();
        fields
    }
}

pub mod kinds {
    use super::Kind;

    pub const API_SERVICE: Kind = Kind("apiregistration.k8s.io/v1", "APIService");
    pub const CHECKPOINT: Kind = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscalerCheckpoint");
    pub const CLUSTER_ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "ClusterRole");
    pub const CLUSTER_ROLE_BINDING: Kind = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    pub const CRD: Kind = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    pub const CRON_JOB: Kind = Kind("batch/v1", "CronJob");
    pub const DAEMON_SET: Kind = Kind("apps/v1", "DaemonSet");
    pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
    pub const EVENT: Kind = Kind("v1", "Event");
    pub const HPA: Kind = Kind("autoscaling/v2", "HorizontalPodAutoscaler");
    pub const JOB: Kind = Kind("batch/v1", "Job");
    pub const LEASE: Kind = Kind("coordination.k8s.io/v1", "Lease");
    pub const LIMIT_RANGE: Kind = Kind("v1", "LimitRange");
    pub const NAMESPACE: Kind = Kind("v1", "Namespace");
    pub const NODE: Kind = Kind("v1", "Node");
    pub const PDB: Kind = Kind("policy/v1", "PodDisruptionBudget");
    pub const POD: Kind = Kind("v1", "Pod");
    pub const QUOTA: Kind = Kind("v1", "ResourceQuota");
    pub const REPLICATION_CONTROLLER: Kind = Kind("v1", "ReplicationController");
    pub const REPLICA_SET: Kind = Kind("apps/v1", "ReplicaSet");
    pub const ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "Role");
    pub const ROLE_BINDING: Kind = Kind("rbac.authorization.k8s.io/v1", "RoleBinding");
    pub const SECRET: Kind = Kind("v1", "Secret");
    pub const SERVICE: Kind = Kind("v1", "Service");
    pub const SERVICE_ACCOUNT: Kind = Kind("v1", "ServiceAccount");
    pub const STATEFUL_SET: Kind = Kind("apps/v1", "StatefulSet");
    pub const VPA: Kind = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler");
    pub const WEBHOOK_CONFIG: Kind = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
}

/// The server's refusal, or code 0 and the cause when it could not be reached.
pub type Refusal = Box<Status>;

/// Methods named `try_` return a refusal; the others panic on one.
#[derive(Clone)]
pub struct Api {
    client: Client,
    namespace: String,
    /// Put in place of `v1`, so that one test runs on every shape of the CRDs.
    vpa_version: Arc<Mutex<String>>,
}

impl Api {
    /// Works in the namespace `default`.
    pub fn connect(kubeconfig: &Path) -> Self {
        let mut config = Config::try_from(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap();
        config.default_retry = false;
        config.proxy_url = None;
        let client = block_on(async { Client::try_from(config) }).unwrap();
        Self { client, namespace: "default".into(), vpa_version: Arc::new(Mutex::new("v1".into())) }
    }

    /// The same cluster from another namespace. In the empty one, lists cover all namespaces.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// For async code, which must run on [`crate::runtime`].
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    #[track_caller]
    pub fn create(&self, object: impl Into<Value>) -> Value {
        expect(self.try_create(object))
    }

    pub fn try_create(&self, object: impl Into<Value>) -> Result<Value, Refusal> {
        self.post(object.into(), "")
    }

    /// The object as admission would leave it.
    pub fn dry_run(&self, object: impl Into<Value>) -> Result<Value, Refusal> {
        self.post(object.into(), "?dryRun=All")
    }

    /// Creates or changes an object by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: impl Into<Value>) -> Value {
        let object = self.as_served(object.into());
        let path = self.home(&object).path(Kind::of(&object), object.name()) + "?fieldManager=e2e&force=true";
        expect(self.request("PATCH", &path, "application/apply-patch+yaml", &object))
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        expect(self.try_get(kind, name))
    }

    /// `None` if there is no such object.
    #[track_caller]
    pub fn find(&self, kind: Kind, name: &str) -> Option<Value> {
        match self.try_get(kind, name) {
            Err(refusal) if refusal.code == 404 => None,
            outcome => Some(expect(outcome)),
        }
    }

    pub fn try_get(&self, kind: Kind, name: &str) -> Result<Value, Refusal> {
        self.fetch(&self.path(kind, name))
    }

    /// Sorted by name.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        expect(self.fetch(&self.path(kind, ""))).items("/items").to_vec()
    }

    /// A JSON merge patch. `name` may go on to a subresource, as in `web/status`.
    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        expect(self.try_patch(kind, name, patch))
    }

    pub fn try_patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Value, Refusal> {
        self.request("PATCH", &self.path(kind, name), MERGE_PATCH, &patch)
    }

    /// Reads, changes and writes back an object or subresource, again if someone else wrote meanwhile.
    #[track_caller]
    pub fn edit(&self, kind: Kind, name: &str, mut change: impl FnMut(&mut Value)) -> Value {
        loop {
            let mut object = self.get(kind, name);
            change(&mut object);
            match self.request("PUT", &self.path(kind, name), JSON, &object) {
                Err(refusal) if refusal.code == 409 => {}
                outcome => return expect(outcome),
            }
        }
    }

    /// Does not wait for the object to go.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        expect(self.try_delete(kind, name));
    }

    pub fn try_delete(&self, kind: Kind, name: &str) -> Result<Value, Refusal> {
        self.request(
            "DELETE",
            &self.path(kind, name),
            JSON,
            &serde_json::json!({"propagationPolicy": "Background"}),
        )
    }

    /// A GET of any path.
    pub fn fetch(&self, path: &str) -> Result<Value, Refusal> {
        self.request("GET", path, JSON, &Value::Null)
    }

    pub fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Refusal> {
        block_on(self.send(method, path, content_type, body))
    }

    /// [`Self::request`] for async code. A reply that is not JSON comes back as a string.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Refusal> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let unreachable = |cause: String| Status::failure(&format!("{method} {path}: {cause}"), "").boxed();
        match tokio::time::timeout(DEADLINE, self.client.request_text(request.body(body).unwrap())).await {
            Ok(Ok(text)) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Ok(Err(kube::Error::Api(refusal))) => Err(refusal),
            Ok(Err(error)) => Err(unreachable(error.to_string())),
            Err(elapsed) => Err(unreachable(elapsed.to_string())),
        }
    }

    /// The URL path of an object, or of the collection if `name` is empty.
    pub fn path(&self, Kind(api_version, kind): Kind, name: &str) -> String {
        let api_version = self.served_version(api_version);
        let plural =
            ApiResource::from_gvk(&api_version.parse::<GroupVersion>().unwrap().with_kind(kind)).plural;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let everywhere = self.namespace.is_empty() || CLUSTER_SCOPED.contains(&kind);
        let scope = if everywhere { String::new() } else { format!("/namespaces/{}", self.namespace) };
        format!("/{root}/{api_version}{scope}/{plural}/{name}").trim_end_matches('/').to_owned()
    }

    pub(crate) fn use_vpa_version(&self, version: &str) {
        *self.vpa_version.lock() = version.into();
    }

    fn post(&self, object: Value, query: &str) -> Result<Value, Refusal> {
        let object = self.as_served(object);
        self.request("POST", &(self.home(&object).path(Kind::of(&object), "") + query), JSON, &object)
    }

    fn home(&self, object: &Value) -> Self {
        self.within(Some(object.namespace()).filter(|own| !own.is_empty()).unwrap_or(&self.namespace))
    }

    fn as_served(&self, mut object: Value) -> Value {
        object["apiVersion"] = self.served_version(object.text("/apiVersion")).into();
        object
    }

    fn served_version(&self, api_version: &str) -> String {
        if api_version == kinds::VPA.0 {
            format!("{VPA_GROUP}/{}", self.vpa_version.lock())
        } else {
            api_version.into()
        }
    }
}

#[track_caller]
fn expect(outcome: Result<Value, Refusal>) -> Value {
    match outcome {
        Ok(value) => value,
        Err(refusal) => panic!("the API server answered {}: {}", refusal.code, refusal.message),
    }
}
