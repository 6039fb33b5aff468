//! Tests that change the install or fill the node, and so run one at a time.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use e2e::prelude::*;

use crate::{
    cluster::{Cluster, wait_for},
    loads::*,
};

fn with_quick_updater() -> Cluster {
    let cluster = Cluster::connect();
    let flags = ["--updater-interval=2s", "--resize-deferred-timeout=15s"];
    cluster.vpa_up("", "", json!({"updater": {"extraArgs": flags}}));
    cluster
}

/// The node's allocatable CPU plus `millicores`.
fn node_cpu_plus(cluster: &Cluster, extra: i64) -> String {
    format!("{}m", millicores(cluster.list(NODE)[0].text("/status/allocatable/cpu")) + extra)
}

fn wait_until_pending(cluster: &Cluster, pod: &Value, reason: &str) {
    let pending = || cluster.get(POD, pod.name()).condition("PodResizePending").text("/reason").to_owned();
    eventually_eq("the kubelet holds the resize", pending, reason);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn infeasible_resize_is_explained_and_replaced_once_the_target_falls() {
    let cluster = with_quick_updater();
    cluster.deploy(small("web"));
    let pod = cluster.pod("web");
    cluster.create(scripted_vpa("web", "InPlace"));

    cluster.recommend("web", [recommendation(APP, &node_cpu_plus(&cluster, 500), "32Mi")]);
    wait_until_pending(&cluster, &pod, "Infeasible");
    assert!(cluster.vpa_event("web", "ResizeInfeasible").contains("maxAllowed"));
    assert_eq!(cluster.cgroup_limits(&pod, APP), [100, 64]);

    cluster.recommend("web", [recommendation(APP, "200m", "32Mi")]);
    cluster.wait_until_resized(&pod, APP, ["200m", "32Mi"]);
    assert_eq!(cluster.cgroup_limits(&pod, APP), [400, 64]);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn infeasible_resize_evicts_one_pod_and_no_more_where_the_mode_allows() {
    let cluster = with_quick_updater();
    cluster.deploy(small("web").replicas(2));
    let before = cluster.pod_uids("web");
    cluster.create(scripted_vpa("web", "InPlaceOrRecreate"));

    cluster.recommend("web", [recommendation(APP, &node_cpu_plus(&cluster, 500), "32Mi")]);
    assert!(cluster.vpa_event("web", "EvictedPod").contains("Infeasible"));
    let goal = cluster.passes(Component::Updater) + 5;
    wait_for("five more passes", || cluster.passes(Component::Updater), |passes| *passes >= goal);
    let survivor = cluster.ready_pods("web", 1).remove(0);
    assert!(before.iter().any(|uid| uid == survivor.uid()));

    cluster.recommend("web", [recommendation(APP, "200m", "32Mi")]);
    cluster.wait_until_resized(&survivor, APP, ["200m", "32Mi"]);
    eventually_eq(
        "the pod that cannot be scheduled is replaced",
        || cluster.requests("web", APP),
        [["200m", "32Mi"]; 2],
    );
    cluster.ready_pods("web", 2);
}

/// Leaves `web` a recommendation that fits the node only without `neighbour`.
fn crowd(cluster: &Cluster, mode: &str) -> (Value, String) {
    let pods = cluster.within("").list(POD);
    let live = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let containers = live.flat_map(|pod| pod.items("/spec/containers"));
    let taken: i64 = containers.map(|container| millicores(container.text("/resources/requests/cpu"))).sum();
    let wanted = node_cpu_plus(cluster, -taken - 105);

    cluster.deploy(deployment("neighbour").containers([running(APP, IDLE).requests("300m", "")]));
    cluster.deploy(small("web"));
    let pod = cluster.pod("web");
    cluster.create(scripted_vpa("web", mode).min_replicas(1));
    cluster.recommend("web", [recommendation(APP, &wanted, "32Mi")]);
    wait_until_pending(cluster, &pod, "Deferred");
    (pod, wanted)
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn deferred_resize_is_explained_and_goes_through_when_there_is_room() {
    let cluster = with_quick_updater();
    let (pod, wanted) = crowd(&cluster, "InPlace");
    assert!(cluster.vpa_event("web", "ResizeDeferred").contains("Make room"));
    assert_eq!(cluster.cgroup_limits(&pod, APP), [100, 64]);

    cluster.delete(DEPLOYMENT, "neighbour");
    cluster.wait_until_resized(&pod, APP, [&wanted, "32Mi"]);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn deferred_resize_ends_in_eviction_after_its_timeout_where_the_mode_allows() {
    let cluster = with_quick_updater();
    let (_, wanted) = crowd(&cluster, "InPlaceOrRecreate");

    assert!(cluster.vpa_event("web", "EvictedPod").contains("Deferred"));
    eventually_eq("the replacement is sized", || cluster.requests("web", APP), [[&wanted, "32Mi"]]);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn every_pod_is_patched_through_certificate_rotations_and_a_rolling_restart() {
    let cluster = Cluster::connect();
    cluster.vpa_up("", "", json!({"admissionController": {"tls": {"lifetime": "45s"}}}));
    cluster.create(small("web").replicas(0));
    cluster.create(scripted_vpa("web", "Initial"));
    cluster.recommend("web", [recommendation(APP, "70m", "48Mi")]);
    cluster.wait_until_webhook_gives("web", ["70m", "48Mi"]);

    let system = cluster.within("kube-system");
    let rotate = |times: usize| {
        let mut seen = BTreeSet::new();
        let distinct = || {
            seen.insert(system.get(SECRET, "vpa-webhook-certs").text("/data/tls.crt").to_owned());
            seen.len()
        };
        wait_for("the certificate is replaced", distinct, |count| *count > times);
    };
    let (done, pod) = (AtomicBool::new(false), cluster.parked_pod("web"));
    let create_pods = || {
        let mut requests = Vec::new();
        while !done.load(Ordering::Relaxed) {
            let created = cluster.create(pod.clone());
            requests.push(created.requests(APP));
            cluster.delete(POD, created.name());
        }
        requests
    };
    let replicas = system.pod_uids("vpa-admission-controller");
    let requests = thread::scope(|scope| {
        let creator = scope.spawn(create_pods);
        let upheaval = scope.spawn(|| {
            rotate(1);
            let deployment = "-n kube-system deployment/vpa-admission-controller";
            cluster
                .shell
                .run(&format!("kubectl rollout restart {deployment}; kubectl rollout status {deployment}"));
            rotate(1);
            eventually("the old replicas are gone", || {
                system.list(POD).iter().all(|pod| !replicas.iter().any(|uid| uid == pod.uid()))
            });
        });
        let outcome = upheaval.join();
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        creator.join().unwrap()
    });

    let missed = requests.iter().filter(|requests| **requests != ["70m", "48Mi"]).count();
    eprintln!("{} pods were created, {missed} of them unpatched", requests.len());
    assert!(requests.len() >= 100);
    assert_eq!(missed, 0);
}
