//! The API calls on pods.

use jiff::Timestamp;
use kube::{
    Client,
    core::params::{Patch, PatchParams, PostParams},
};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use vpa_api::{
    request::{ApiError, Call, send},
    served::collection,
};
use vpa_model::{
    pod::{Pod, Requirements, Role, Trial},
    pod_annotations::{self, IN_PLACE_UPDATED, OOM_HANDLED, RESOURCES, TRIAL, boost_key},
    sizing::Sizing,
    update::{Cause, Refusal, Resizing},
};

/// Admission plug-ins answer 403 while their own caches fill, as after a restart of the API server.
const ADMISSION_NOT_READY: [&str; 4] = [
    "not yet ready to handle request",
    "error enforcing limit ranges",
    "status unknown for quota",
    "failed to get node",
];

pub struct Pods<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
}

impl Pods<'_> {
    fn api(&self) -> kube::core::Request {
        collection("v1", "pods", Some(self.namespace))
    }

    /// The UID spares a successor of the same name. Servers before 1.22 read the body as `v1beta1`.
    pub async fn evict(&self, pod: &Pod, minor: u32) -> Result<(), ApiError> {
        let eviction = json!({
            "apiVersion": if minor < 22 { "policy/v1beta1" } else { "policy/v1" },
            "kind": "Eviction",
            "metadata": {"namespace": self.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        let request = self.api().create_subresource(
            "eviction",
            &pod.name,
            &PostParams::default(),
            eviction.to_string().into(),
        );
        send(self.client, Call { verb: "create", resource: "pods/eviction" }, request)
            .await
            .map(|IgnoredAny| ())
    }

    pub async fn note_trial(&self, pod: &Pod, trial: &Trial) -> Result<(), ApiError> {
        self.annotate(pod, Map::from_iter([(TRIAL.into(), pod_annotations::json(trial).into())])).await
    }

    /// The original resources are recorded first: after the resize nothing else would tell them.
    pub async fn resize(&self, pod: &Pod, resize: &Resizing) -> Result<(), ApiError> {
        let mut annotations = Map::new();
        if resize.sizing.changes(pod).next().is_some() {
            let is_recorded = pod.marks.resized
                && resize.sizing.changes(pod).all(|change| change.container.original.is_some());
            if !is_recorded {
                let originals =
                    pod_annotations::resources_value(pod, std::iter::repeat(Requirements::default()));
                self.annotate(pod, Map::from_iter([(RESOURCES.into(), originals.into())])).await?;
                annotations.insert(IN_PLACE_UPDATED.into(), "true".into());
            }
            let patch = Patch::Strategic(resize_patch(pod, &resize.sizing));
            let request = self.api().patch_subresource("resize", &pod.name, &PatchParams::default(), &patch);
            send::<IgnoredAny>(self.client, Call { verb: "patch", resource: "pods/resize" }, request).await?;
        }
        match &resize.cause {
            Cause::BoostEnded { containers } => {
                annotations.extend(containers.iter().map(|name| (boost_key(name), Value::Null)))
            }
            Cause::OomKill { finished, .. } => {
                annotations.insert(
                    OOM_HANDLED.into(),
                    latest_kill(pod, resize).unwrap_or(*finished).to_string().into(),
                );
            }
            _ => {}
        }
        if let Err(error) = self.annotate(pod, annotations).await {
            tracing::warn!("Resized {}/{}, but {error}", self.namespace, pod.name);
        }
        Ok(())
    }

    async fn annotate(&self, pod: &Pod, annotations: Map<String, Value>) -> Result<(), ApiError> {
        if annotations.is_empty() {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid, "annotations": annotations}}));
        let request = self.api().patch_metadata(&pod.name, &PatchParams::default(), &patch);
        send(self.client, Call { verb: "patch", resource: "pods" }, request).await.map(|IgnoredAny| ())
    }
}

/// One resize answers the kills of every container that it changes.
fn latest_kill(pod: &Pod, resize: &Resizing) -> Option<Timestamp> {
    resize.sizing.changes(pod).filter_map(|change| Some(change.container.last_oom.as_ref()?.finished)).max()
}

/// The UID spares a successor of the same name.
fn resize_patch(pod: &Pod, sizing: &Sizing) -> Value {
    let mut spec = Map::new();
    for container in &pod.containers {
        let mut resources = Requirements::default();
        for change in sizing.changes(pod).filter(|change| change.container.name == container.name) {
            resources.requests.set(change.resource, Some(change.request));
            resources.limits.set(change.resource, change.limit);
        }
        if resources != Requirements::default() {
            let list = if container.role == Role::Regular { "containers" } else { "initContainers" };
            if let Value::Array(list) = spec.entry(list).or_insert(json!([])) {
                list.push(json!({"name": container.name, "resources": resources}));
            }
        }
    }
    json!({"metadata": {"uid": pod.uid}, "spec": spec})
}

/// Whether the pod has gone, or been replaced under its name.
pub fn is_gone(error: &ApiError) -> bool {
    error.status().is_some_and(|status| match status.code {
        404 => status.details.as_ref().is_some_and(|details| !details.name.is_empty()),
        409 | 422 => status.message.contains("UID") || status.message.contains("metadata.uid"),
        _ => false,
    })
}

/// `None` if trying again may work.
pub fn definite_refusal(error: &ApiError) -> Option<Refusal> {
    let status = error.status()?;
    let says = |phrases: &[&str]| phrases.iter().any(|words| status.message.contains(words));
    match status.code {
        403 if says(&ADMISSION_NOT_READY) => None,
        403 if says(&["quota", "usage per", "ratio per"]) => Some(Refusal::Admission(status.message.clone())),
        400 | 403 | 404 | 405 | 422 => Some(Refusal::Server(error.to_string())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kube::core::Status;

    fn answer(code: u16, message: &str) -> ApiError {
        Call { verb: "patch", resource: "pods/resize" }.refused(Status::failure(message, "").with_code(code))
    }

    #[test]
    fn admission_that_is_not_ready_is_no_definite_refusal() {
        for cause in [
            "not yet ready to handle request",
            "unable to UPDATE /v1, Resource=pods at this time because there was an error enforcing limit ranges",
            "status unknown for quota: team, resources: cpu",
        ] {
            assert_eq!(
                definite_refusal(&answer(403, &format!("pods \"web-0\" is forbidden: {cause}"))),
                None
            );
        }
        assert!(matches!(
            definite_refusal(&answer(403, "exceeded quota: team")),
            Some(Refusal::Admission(_))
        ));
        let too_large = answer(403, "node didn't have enough allocatable resources: cpu");
        assert!(matches!(definite_refusal(&too_large), Some(Refusal::Server(_))));
    }

    #[test]
    fn a_resize_names_the_pod_that_it_was_planned_for() {
        let pod = Pod { uid: "first".into(), ..Default::default() };
        assert_eq!(resize_patch(&pod, &Sizing::default())["metadata"]["uid"], "first");
        assert!(is_gone(&answer(422, r#"metadata.uid: Invalid value: "first": field is immutable"#)));
    }
}
