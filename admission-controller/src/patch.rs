//! Turns a sizing into the JSON patch for a new pod.
//!
//! An `add` replaces whatever is at its path. So each one names a single value, and a parent is
//! added only if it is missing: `resources.claims`, GPUs and fields unknown to us stay as they are.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use vpa_model::amount::Resource;
use vpa_model::pod::Pod;
use vpa_model::sizing::Sizing;

/// Which parents a pod's JSON has.
#[derive(Deserialize)]
pub struct Shape {
    metadata: MetadataShape,
    spec: SpecShape,
}

#[derive(Deserialize)]
struct MetadataShape {
    annotations: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecShape {
    init_containers: Option<Vec<ContainerShape>>,
    containers: Option<Vec<ContainerShape>>,
}

#[derive(Deserialize)]
struct ContainerShape {
    resources: Option<ResourcesShape>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct ResourcesShape {
    requests: Option<IgnoredAny>,
    limits: Option<IgnoredAny>,
}

pub fn add(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

pub fn for_pod(
    shape: &Shape,
    pod: &Pod,
    sizing: &Sizing,
    annotations: Vec<(String, String)>,
) -> Vec<PatchOperation> {
    let mut patch = Vec::new();
    if shape.metadata.annotations.is_none() {
        patch.push(add(&["metadata", "annotations"], json!({})));
    }
    let lists = [("initContainers", &shape.spec.init_containers), ("containers", &shape.spec.containers)];
    let places = lists.into_iter().flat_map(|(list, shapes)| {
        shapes.iter().flatten().enumerate().map(move |(index, shape)| (list, index.to_string(), shape))
    });
    for ((list, index, shape), (old, new)) in places.zip(pod.specs().zip(sizing.resources())) {
        if old != new && shape.resources.is_none() {
            patch.push(add(&["spec", list, &index, "resources"], json!({})));
        }
        let parents = shape.resources.unwrap_or_default();
        for (side, parent, old, new) in [
            ("requests", parents.requests, old.requests, new.requests),
            ("limits", parents.limits, old.limits, new.limits),
        ] {
            if old != new && parent.is_none() {
                patch.push(add(&["spec", list, &index, "resources", side], json!({})));
            }
            for resource in
                Resource::ALL.into_iter().filter(|resource| old.get(*resource) != new.get(*resource))
            {
                let path = ["spec", list, &index, "resources", side, resource.name()];
                patch.push(match new.get(resource) {
                    Some(units) => add(&path, resource.exact(units).into()),
                    // A second call takes back what the first one added.
                    None => PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path) }),
                });
            }
        }
    }
    patch.extend(
        annotations.into_iter().map(|(key, value)| add(&["metadata", "annotations", &key], value.into())),
    );
    patch
}
