//! The shapes that the two CRDs have on real clusters, derived from our own.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    Object,
    api::{
        Api, VPA_GROUP,
        kinds::{CHECKPOINT, CRD, VPA},
    },
    tools::{read_yaml, repository},
    wait::eventually,
};

const PLURALS: [&str; 2] = ["verticalpodautoscalers", "verticalpodautoscalercheckpoints"];

/// Fields that upstream's 0.14 schema lacks.
const AFTER_0_14: [&str; 8] = [
    "evictAfterOOMSeconds",
    "evictionRequirements",
    "memoryAggregationIntervalCount",
    "memoryAggregationIntervalSeconds",
    "observedGeneration",
    "oomBumpUpRatio",
    "oomMinBumpUp",
    "startupBoost",
];
const AFTER_V1BETA2: [&str; 4] = ["controlledResources", "controlledValues", "minReplicas", "recommenders"];

#[derive(Clone, Debug)]
pub enum Crds {
    /// Ours: `v1` with `/status`.
    Current,
    /// As some cloud vendors install them: `v1` without `/status` or the newer fields.
    NoStatus,
    /// Only `v1beta2` is served.
    V1beta2,
    /// Ours, without the checkpoint CRD.
    NoCheckpoints,
    /// Neither CRD. Changing to this deletes every VPA.
    Absent,
    /// The CRDs in a YAML file.
    File(PathBuf),
}

impl Crds {
    /// The file in `$E2E_CRDS`, else ours.
    pub fn from_environment() -> Self {
        std::env::var_os("E2E_CRDS")
            .filter(|path| !path.is_empty())
            .map_or(Self::Current, |path| Self::File(path.into()))
    }

    fn definitions(&self) -> Vec<Value> {
        let ours = PLURALS
            .iter()
            .flat_map(|plural| read_yaml(&repository(&format!("deploy/chart/definitions/{plural}.yaml"))));
        match self {
            Self::Current => ours.collect(),
            Self::NoStatus => ours.map(|crd| aged(crd, true)).collect(),
            Self::V1beta2 => ours.map(|crd| aged(crd, false)).collect(),
            Self::NoCheckpoints => ours.take(1).collect(),
            Self::Absent => Vec::new(),
            Self::File(path) => read_yaml(path),
        }
    }
}

/// `v1` stays the storage version even when it is not served, so that stored objects survive the change.
fn aged(mut crd: Value, serve_v1: bool) -> Value {
    let mut schema = crd.item("/spec/versions", "name", "v1")["schema"].clone();
    remove(&mut schema, &AFTER_0_14);
    let v1 = json!({"name": "v1", "served": serve_v1, "storage": true, "schema": schema});
    remove(&mut schema, &AFTER_V1BETA2);
    let v1beta2 = json!({"name": "v1beta2", "served": true, "storage": false, "schema": schema});
    crd["spec"]["versions"] = json!([v1, v1beta2]);
    crd
}

fn remove(schema: &mut Value, fields: &[&str]) {
    match schema {
        Value::Object(map) => {
            map.retain(|key, _| !fields.contains(&key.as_str()));
            map.values_mut().for_each(|child| remove(child, fields));
        }
        Value::Array(items) => items.retain(|item| *item != "InPlace" && *item != "InPlaceOrRecreate"),
        _ => {}
    }
}

pub(super) fn install(api: &Api, crds: &Crds) {
    let definitions = crds.definitions();
    let wanted =
        PLURALS.map(|plural| definitions.iter().find(|crd| crd["spec"]["names"]["plural"] == plural));
    for (plural, wanted) in PLURALS.into_iter().zip(wanted) {
        let name = format!("{plural}.{VPA_GROUP}");
        match (wanted, api.find(CRD, &name)) {
            (Some(crd), None) => drop(api.create(crd.clone())),
            (Some(crd), Some(_)) => drop(api.patch(CRD, &name, json!({"spec": crd["spec"]}))),
            (None, Some(_)) => api.delete(CRD, &name),
            (None, None) => {}
        }
    }
    for (plural, wanted) in PLURALS.into_iter().zip(wanted) {
        for version in ["v1beta2", "v1"] {
            let definition = wanted.map_or(&Value::Null, |crd| crd.item("/spec/versions", "name", version));
            let served = definition["served"] == true;
            let has_status = served && definition["subresources"]["status"].is_object();
            eventually(&format!("discovery shows the new shape of {plural} {version}"), || {
                let list = api.fetch(&format!("/apis/{VPA_GROUP}/{version}")).unwrap_or_default();
                let lists = |name: &str| !list.item("/resources", "name", name).is_null();
                (lists(plural), lists(&format!("{plural}/status"))) == (served, has_status)
            });
            if served {
                api.use_vpa_version(version);
            }
        }
    }
    for (kind, _) in [VPA, CHECKPOINT].into_iter().zip(wanted).filter(|(_, wanted)| wanted.is_some()) {
        eventually("the CRDs are served", || api.try_get(kind, "").is_ok());
    }
}
