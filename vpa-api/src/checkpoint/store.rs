//! Reading, writing and deleting checkpoint objects.
//!
//! A checkpoint belongs to whom its spec names, whatever it is called. Every write is conditional on
//! the version last seen, so one that belongs to another, or is in a later format, is never replaced.

use crate::{
    request::{ApiError, Call, Failure, json_patch, send},
    served::{CHECKPOINTS, Endpoint},
};
use jiff::Timestamp;
use kube::{
    Client,
    api::{DeleteParams, GetParams, PostParams, Preconditions},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use std::collections::BTreeMap;
use vpa_model::{
    Name,
    checkpoint::{self, ANNOTATION, CheckpointStatus, Loaded, Saved},
    hash::stable_hash,
    tuning::Tuning,
};

const MAX_NAME: usize = 253;

/// A checkpoint object, whose status is decoded only on demand.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stored {
    pub metadata: Metadata,
    pub spec: Spec,
    status: Option<Box<RawValue>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: Name,
    pub name: Name,
    pub resource_version: Name,
    creation_timestamp: Option<Timestamp>,
    annotations: BTreeMap<Name, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub vpa_object_name: Name,
    pub container_name: Name,
}

/// An object that may be written, as last seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: Name,
    resource_version: Name,
    has_annotations: bool,
}

impl Stored {
    pub fn load(&self, tuning: &Tuning, now: Timestamp) -> Loaded {
        match self.status.as_ref().map(|status| serde_json::from_str::<CheckpointStatus>(status.get())) {
            Some(Ok(status)) => checkpoint::load(&status, self.annotation(), tuning, now),
            Some(Err(error)) => {
                Loaded { damage: vec![format!("its status is unreadable: {error}")], ..Default::default() }
            }
            None => Loaded::default(),
        }
    }

    /// Set for a format that we do not know.
    pub fn unknown_version(&self) -> Option<String> {
        checkpoint::unknown_version(self.header().version.as_deref(), self.annotation())
    }

    /// When it was last written, as far as it tells.
    pub fn updated(&self) -> Timestamp {
        let stated = self.header().last_update_time.and_then(|time| time.parse().ok());
        stated.or(self.metadata.creation_timestamp).unwrap_or_default()
    }

    pub fn slot(&self) -> Slot {
        let Metadata { name, resource_version, annotations, .. } = &self.metadata;
        Slot {
            name: name.clone(),
            resource_version: resource_version.clone(),
            has_annotations: !annotations.is_empty(),
        }
    }

    fn annotation(&self) -> Option<&str> {
        self.metadata.annotations.get(ANNOTATION).map(String::as_str)
    }

    /// These two fields are readable even when the rest has a shape that we do not know.
    fn header(&self) -> Header {
        self.status.as_ref().and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    version: Option<Name>,
    last_update_time: Option<Name>,
}

/// Whose checkpoint, within a namespace.
#[derive(Clone, Copy, Debug)]
pub struct Owner<'a> {
    pub vpa: &'a str,
    pub container: &'a str,
}

impl Owner<'_> {
    /// Upstream's name if it fits, then one that no other VPA and container share.
    fn names(self) -> impl Iterator<Item = Name> {
        let plain = format!("{}-{}", self.vpa, self.container);
        let stem = format!("{plain:.*}", MAX_NAME - 17);
        let hash = stable_hash(format!("{}/{}", self.vpa, self.container).as_bytes());
        let hashed = format!("{}-{hash:016x}", stem.trim_end_matches(['-', '.']));
        [plain, hashed].into_iter().filter(|name| name.len() <= MAX_NAME).map(Name::from)
    }

    fn may_write(self, stored: &Stored) -> bool {
        stored.spec.vpa_object_name == self.vpa
            && stored.spec.container_name == self.container
            && stored.unknown_version().is_none()
    }
}

pub enum Written {
    Done(Slot),
    /// Nothing was written: the owner has a checkpoint that the caller has not seen in this state.
    Found(Stored),
}

/// The checkpoints of one namespace.
pub struct Store<'a> {
    pub client: &'a Client,
    pub endpoint: Endpoint,
    pub namespace: &'a str,
}

impl Store<'_> {
    /// `None` if the object is gone or has changed since it was seen.
    pub async fn update(&self, slot: &Slot, saved: &Saved) -> Result<Option<Slot>, ApiError> {
        let (path, annotation) = if slot.has_annotations {
            (format!("/metadata/annotations/{}", ANNOTATION.replace('/', "~1")), json!(saved.annotation))
        } else {
            ("/metadata/annotations".to_owned(), json!({ ANNOTATION: saved.annotation }))
        };
        let patch = json!([
            { "op": "replace", "path": "/metadata/resourceVersion", "value": slot.resource_version },
            { "op": "add", "path": path, "value": annotation },
            { "op": "add", "path": "/status", "value": saved.status },
        ]);
        match send::<Stored>(self.client, call("patch"), json_patch(&self.all(), &slot.name, &patch)).await {
            // 422 is a patch that no longer applies, as when the annotations were removed.
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => Ok(None),
            answer => Ok(Some(answer?.slot())),
        }
    }

    /// Creates the owner's checkpoint under the first name that is free, trying `former` first.
    pub async fn create(
        &self,
        owner: Owner<'_>,
        former: Option<Name>,
        saved: &Saved,
    ) -> Result<Written, ApiError> {
        for name in former.into_iter().chain(owner.names()) {
            let object = json!({
                "apiVersion": self.endpoint.api_version(),
                "kind": "VerticalPodAutoscalerCheckpoint",
                "metadata": { "name": name, "annotations": { ANNOTATION: saved.annotation } },
                "spec": { "vpaObjectName": owner.vpa, "containerName": owner.container },
                "status": saved.status,
            });
            let request = self.all().create(&PostParams::default(), object.to_string().into_bytes());
            match send::<Stored>(self.client, call("create"), request).await {
                Err(error) if error.code() == Some(409) => {}
                answer => return Ok(Written::Done(answer?.slot())),
            }
            let stored = send(self.client, call("get"), self.all().get(&name, &GetParams::default())).await?;
            if owner.may_write(&stored) {
                return Ok(Written::Found(stored));
            }
        }
        let cause = format!("every name for container {} is taken by another checkpoint", owner.container);
        Err(call("create").error(Failure::Other(cause)))
    }

    /// Leaves alone an object that has changed since it was seen.
    pub async fn delete(&self, slot: &Slot) -> Result<(), ApiError> {
        let seen = Preconditions { resource_version: Some(slot.resource_version.to_string()), uid: None };
        let request = self.all().delete(&slot.name, &DeleteParams::default().preconditions(seen));
        match send::<IgnoredAny>(self.client, call("delete"), request).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            answer => answer.map(drop),
        }
    }

    fn all(&self) -> kube::core::Request {
        self.endpoint.collection(Some(self.namespace))
    }
}

fn call(verb: &'static str) -> Call<'static> {
    Call { verb, resource: CHECKPOINTS }
}
