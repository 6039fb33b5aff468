//! The admission controller.
//!
//! Most tests create their objects first and start the webhook last, so that its first lists hold them all.

mod certificates;
mod damaged_reviews;
mod holds;
mod https;
mod limit_ranges;
mod owners;
mod pods;
mod protocol;
mod random_pods;
mod registration;
mod sidecars;
mod tenants;
mod vpas;

use e2e::prelude::*;

const FAILURES: &str = "vpa_admission_controller_failures_total";

/// A number from the environment.
fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// An idle Deployment, its VPA, and a recommendation. Returns the Deployment.
fn govern(test: &Api, vpa: Vpa, containers: impl IntoIterator<Item = Recommendation>) -> Value {
    let vpa = test.create(vpa);
    test.recommend(vpa.name(), containers);
    test.create(deployment(vpa.name()).replicas(0))
}

/// The VPA `web`, which recommends 500m and 300Mi for [`APP`].
fn govern_web(test: &Api) -> Value {
    govern(test, vpa("web"), [recommendation(APP, "500m", "300Mi")])
}

fn pod_of(owner: &Value) -> Workload {
    pod("new").owned_by(owner)
}

/// The pod as the API server would store it.
#[track_caller]
fn admit(test: &Api, pod: Workload) -> Value {
    match test.dry_run(pod) {
        Ok(pod) => pod,
        Err(refusal) => panic!("the pod was refused: {}", refusal.message),
    }
}

fn is_sized(test: &Api, web: &Value) -> bool {
    test.dry_run(pod_of(web)).is_ok_and(|pod| pod.requests(APP) == ["500m", "300Mi"])
}

/// Requests, then limits.
fn size(pod: &Value, container: &str) -> [[String; 2]; 2] {
    [pod.requests(container), pod.limits(container)]
}
