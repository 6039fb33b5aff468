//! The updater under default flags, beside a real webhook, with recommendations written by hand.

mod beside_upstream;
mod boost;
mod eviction;
mod in_place;
mod reasons;
mod useless_eviction;
mod workloads;

use e2e::prelude::*;

const SMALL: [&str; 2] = ["100m", "100Mi"];
const LARGE: [&str; 2] = ["500m", "300Mi"];

fn web(replicas: u32) -> Workload {
    deployment("web").replicas(replicas).requests(SMALL[0], SMALL[1])
}

fn recommend(test: &Test, [cpu, memory]: [&str; 2]) {
    test.recommend("web", [recommendation(APP, cpu, memory)]);
}

/// A workload named `web` that runs before its VPA recommends `target`.
fn scene(workload: Workload, vpa: Vpa, target: [&str; 2]) -> Test {
    let test = Test::new();
    set_up(&test, workload, vpa, target);
    test
}

fn set_up(test: &Test, workload: Workload, vpa: Vpa, target: [&str; 2]) {
    test.deploy(workload);
    test.create(vpa);
    recommend(test, target);
}

/// The webhook and the updater.
fn start(test: &Test) -> (Daemon, Daemon) {
    (test.webhook().start(), test.updater().start())
}

#[track_caller]
fn becomes(test: &Test, replicas: usize, requests: [&str; 2]) {
    eventually_eq("every pod has the new requests", || test.requests("web", APP), vec![requests; replicas]);
}

/// Waits for the VPA's event with this reason, and checks that it says each of `words`.
#[track_caller]
fn explains(test: &Test, reason: &str, words: &[&str]) {
    e2e::wait::within(e2e::wait::DEADLINE, &format!("{reason} says {words:?}"), || {
        let message = test.vpa_event("web", reason);
        if words.iter().all(|word| message.contains(word)) { Ok(()) } else { Err(message) }
    });
}

/// The reason is shown and, passes later, no pod has been evicted.
#[track_caller]
fn holds(test: &Test, updater: &Daemon, reason: &str, words: &[&str]) {
    explains(test, reason, words);
    updater.wait_passes(3);
    assert_eq!(test.evictions(), [""; 0]);
}

/// Has the API server refuse, in the test's namespace, what the CEL expression `allowed` does not allow.
fn deny(test: &Test, resource: &str, operation: &str, allowed: &str, message: &str) {
    let group = "admissionregistration.k8s.io/v1";
    let name = test.namespace();
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]});
    let spec = json!({
        "matchConstraints": {
            "resourceRules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        },
        "validations": [{"expression": allowed, "messageExpression": message}],
    });
    let create = |plural: &str, kind, spec| {
        let object = Kind(group, kind).named(name, json!({"spec": spec}));
        test.request("POST", &format!("/apis/{group}/{plural}"), e2e::api::JSON, &object).unwrap();
    };
    create("validatingadmissionpolicies", "ValidatingAdmissionPolicy", spec);
    create(
        "validatingadmissionpolicybindings",
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": name, "validationActions": ["Deny"]}),
    );
}
