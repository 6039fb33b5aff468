//! Builders that keep a test's set-up to the lines that matter.
//!
//! Each converts into a [`Value`], and has `set` for the fields that have no method.

use serde_json::{Value, json};

use crate::api::kinds::{HPA, LIMIT_RANGE, PDB, QUOTA};

macro_rules! builder {
    ($name:ident) => {
        impl $name {
            /// Puts `value` at a JSON pointer, making the objects on the way. `-` appends to an array.
            pub fn set(mut self, pointer: &str, value: impl Into<Value>) -> Self {
                super::put(&mut self.object, pointer, value.into());
                self
            }
        }

        impl From<$name> for Value {
            fn from(builder: $name) -> Self {
                builder.object
            }
        }
    };
}

mod vpas;
mod workloads;

pub use vpas::*;
pub use workloads::*;

/// Puts `value` at a JSON pointer, making the objects on the way. `-` appends to an array.
pub fn put(object: &mut Value, pointer: &str, value: Value) {
    let slot = pointer.split('/').skip(1).fold(object, |parent, key| match key.parse::<usize>() {
        Ok(index) if parent.is_array() => &mut parent[index],
        _ if key == "-" => {
            let mut items = parent.take().as_array().cloned().unwrap_or_default();
            items.push(Value::Null);
            *parent = items.into();
            parent.as_array_mut().unwrap().last_mut().unwrap()
        }
        _ => &mut parent[key.replace("~1", "/").replace("~0", "~")],
    });
    *slot = value;
}

/// A resource list. An empty string leaves that resource out.
pub fn resources(cpu: &str, memory: &str) -> Value {
    [("cpu", cpu), ("memory", memory)].into_iter().filter(|(_, amount)| !amount.is_empty()).collect()
}

/// `hard` is such as `json!({"requests.cpu": "1"})`.
pub fn quota(hard: Value) -> Value {
    QUOTA.named("quota", json!({"spec": {"hard": hard}}))
}

/// `limit` is such as `json!({"type": "Container", "max": resources("1", "1Gi")})`.
pub fn limit_range(limit: Value) -> Value {
    LIMIT_RANGE.named("limits", json!({"spec": {"limits": [limit]}}))
}

pub fn disruption_budget(workload: &str, min_available: u32) -> Value {
    let selector = json!({"matchLabels": {"app": workload}});
    PDB.named(workload, json!({"spec": {"minAvailable": min_available, "selector": selector}}))
}

/// Aims at 80% utilisation of `resource` on a Deployment. No controller acts on it.
pub fn hpa(deployment: &str, resource: &str) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 80});
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment},
        "maxReplicas": 10,
        "metrics": [{"type": "Resource", "resource": {"name": resource, "target": target}}],
    });
    HPA.named(deployment, json!({"spec": spec}))
}

fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
