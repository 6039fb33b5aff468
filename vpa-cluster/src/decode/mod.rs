//! Built-in objects, decoded only as far as they are read.

pub mod limits;
pub mod owner;
pub mod pod;

use crate::watch::Key;
use serde::Deserialize;
use vpa_model::{
    Name,
    workload::{Kind, WorkloadRef},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub namespace: Name,
    pub name: Name,
    pub resource_version: Name,
    pub owner_references: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    api_version: Name,
    kind: Name,
    name: Name,
    controller: bool,
}

impl Reference {
    pub fn workload(&self) -> WorkloadRef {
        WorkloadRef::of(Kind::new(&self.api_version, &self.kind), self.name.clone())
    }
}

/// A node owns its static pods, but nothing about them can be changed.
pub fn controller(references: &[Reference]) -> Option<WorkloadRef> {
    let is_node = |reference: &Reference| reference.kind == "Node" && reference.api_version == "v1";
    references.iter().find(|reference| reference.controller && !is_node(reference)).map(Reference::workload)
}

macro_rules! wire {
    ($($type:ty),*) => {$(
        impl crate::watch::Wire for $type {
            fn key(&self) -> Key {
                Key::new(&self.metadata.namespace, &self.metadata.name)
            }

            fn resource_version(&self) -> &str {
                &self.metadata.resource_version
            }
        }
    )*};
}

wire!(
    pod::WirePod,
    owner::WireOwner,
    limits::WireLimitRange,
    limits::WireQuota,
    limits::WireHpa,
    limits::WireNode
);

impl crate::watch::Wire for vpa_api::wire::VerticalPodAutoscaler {
    fn key(&self) -> Key {
        let text = |text: &Option<String>| text.as_deref().unwrap_or_default().into();
        Key { namespace: text(&self.metadata.namespace), name: text(&self.metadata.name) }
    }

    fn resource_version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }
}
