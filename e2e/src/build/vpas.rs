//! VerticalPodAutoscalers and hand-written recommendations.

use serde_json::{Value, json};

use super::{escape, resources};
use crate::{
    Object,
    api::{Kind, kinds::*},
};

#[derive(Clone)]
pub struct Vpa {
    object: Value,
}
builder!(Vpa);

/// Targets the Deployment of the same name, with no update mode.
pub fn vpa(name: &str) -> Vpa {
    Vpa { object: VPA.named(name, json!({})) }.target(DEPLOYMENT, name)
}

impl Vpa {
    pub fn target(self, Kind(api_version, kind): Kind, name: &str) -> Self {
        self.set("/spec/targetRef", json!({"apiVersion": api_version, "kind": kind, "name": name}))
    }

    pub fn mode(self, mode: &str) -> Self {
        self.set("/spec/updatePolicy/updateMode", mode)
    }

    pub fn min_replicas(self, count: i32) -> Self {
        self.set("/spec/updatePolicy/minReplicas", count)
    }

    pub fn recommender(self, name: &str) -> Self {
        self.set("/spec/recommenders", json!([{"name": name}]))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.set(&format!("/metadata/annotations/{}", escape(key)), value)
    }

    /// Adds `fields` to the policy of a container, or of `*`.
    pub fn policy(self, container: &str, fields: Value) -> Self {
        const POLICIES: &str = "/spec/resourcePolicy/containerPolicies";
        let policies = self.object.items(POLICIES);
        let (index, vpa) = match policies.iter().position(|policy| policy["containerName"] == container) {
            Some(index) => (index, self),
            None => (policies.len(), self.set(&format!("{POLICIES}/-"), json!({"containerName": container}))),
        };
        let fields = fields.as_object().unwrap().clone();
        fields.into_iter().fold(vpa, |vpa, (key, value)| vpa.set(&format!("{POLICIES}/{index}/{key}"), value))
    }

    /// For every container. An empty string leaves that resource out.
    pub fn min_allowed(self, cpu: &str, memory: &str) -> Self {
        self.policy("*", json!({"minAllowed": resources(cpu, memory)}))
    }

    pub fn max_allowed(self, cpu: &str, memory: &str) -> Self {
        self.policy("*", json!({"maxAllowed": resources(cpu, memory)}))
    }

    pub fn requests_only(self) -> Self {
        self.policy("*", json!({"controlledValues": "RequestsOnly"}))
    }

    pub fn startup_boost(self, factor: u32, seconds: u32) -> Self {
        self.set(
            "/spec/startupBoost/cpu",
            json!({"type": "Factor", "factor": factor, "durationSeconds": seconds}),
        )
    }
}

#[derive(Clone)]
pub struct Recommendation {
    object: Value,
}
builder!(Recommendation);

/// Both bounds equal the target, so any other request is out of range.
pub fn recommendation(container: &str, cpu: &str, memory: &str) -> Recommendation {
    let target = json!({"containerName": container, "target": resources(cpu, memory)});
    Recommendation { object: target }.lower(cpu, memory).upper(cpu, memory).uncapped(cpu, memory)
}

impl Recommendation {
    pub fn lower(self, cpu: &str, memory: &str) -> Self {
        self.set("/lowerBound", resources(cpu, memory))
    }

    pub fn upper(self, cpu: &str, memory: &str) -> Self {
        self.set("/upperBound", resources(cpu, memory))
    }

    pub fn uncapped(self, cpu: &str, memory: &str) -> Self {
        self.set("/uncappedTarget", resources(cpu, memory))
    }
}
