//! Reading the fields that tests ask about.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use vpa_model::quantity::{Quantity, Rounding};

/// Accessors for Kubernetes objects. What is absent reads as empty or null, so that a test can wait for it.
pub trait Object {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;

    /// The value at a JSON pointer.
    fn at(&self, pointer: &str) -> &Value;

    /// The array at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    /// The item of an array whose `key` is `value`.
    fn item(&self, pointer: &str, key: &str, value: &str) -> &Value {
        self.items(pointer).iter().find(|item| item[key] == value).unwrap_or(&Value::Null)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("/metadata/annotations")[key].as_str()
    }

    fn condition(&self, kind: &str) -> &Value {
        self.item("/status/conditions", "type", kind)
    }

    fn has_condition(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    /// A pod's container or init container.
    fn container(&self, name: &str) -> &Value {
        let regular = self.item("/spec/containers", "name", name);
        if regular.is_null() { self.item("/spec/initContainers", "name", name) } else { regular }
    }

    fn container_status(&self, name: &str) -> &Value {
        let regular = self.item("/status/containerStatuses", "name", name);
        if regular.is_null() { self.item("/status/initContainerStatuses", "name", name) } else { regular }
    }

    /// CPU and memory in a pod's spec.
    fn requests(&self, container: &str) -> [String; 2] {
        self.container(container).amounts("/resources/requests")
    }

    fn limits(&self, container: &str) -> [String; 2] {
        self.container(container).amounts("/resources/limits")
    }

    /// CPU and memory as the node has applied them.
    fn applied_requests(&self, container: &str) -> [String; 2] {
        self.container_status(container).amounts("/resources/requests")
    }

    fn restarts(&self, container: &str) -> u64 {
        self.container_status(container)["restartCount"].as_u64().unwrap_or(0)
    }

    /// A VPA's entry for one container.
    fn recommendation(&self, container: &str) -> &Value {
        self.item("/status/recommendation/containerRecommendations", "containerName", container)
    }

    /// CPU and memory in a VPA's status.
    fn target(&self, container: &str) -> [String; 2] {
        self.recommendation(container).amounts("/target")
    }

    /// CPU and memory of the resource list at a JSON pointer.
    fn amounts(&self, pointer: &str) -> [String; 2] {
        ["/cpu", "/memory"].map(|resource| self.at(pointer).text(resource).to_owned())
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// Zero for an empty string.
pub fn millicores(quantity: &str) -> i64 {
    parse(quantity).millis(Rounding::Up)
}

/// Zero for an empty string.
pub fn bytes(quantity: &str) -> i64 {
    parse(quantity).units(Rounding::Up)
}

fn parse(quantity: &str) -> Quantity {
    if quantity.is_empty() { Quantity::from_units(0) } else { quantity.parse().unwrap() }
}

/// A time in the past, in whole seconds as the API server stores them.
pub fn ago(duration: Duration) -> Timestamp {
    Timestamp::from_second((Timestamp::now() - duration).as_second()).unwrap()
}
