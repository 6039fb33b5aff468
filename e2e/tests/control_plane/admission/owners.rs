//! Finding a new pod's VPA through its owners.

use e2e::prelude::*;

use super::{FAILURES, admit, govern_web, is_sized, pod_of};

const GROUP: &str = "admission.example.com";
const ROLLOUT: Kind = Kind("admission.example.com/v1", "Rollout");
const DATABASE: Kind = Kind("admission.example.com/v1", "Database");
const SHARD: Kind = Kind("admission.example.com/v1", "Shard");

fn govern_target(test: &Test, name: &str, kind: Kind) {
    test.create(vpa(name).target(kind, name));
    test.recommend(name, [recommendation(APP, "500m", "300Mi")]);
}

/// Requests for single objects. Watches, discovery and the heartbeat go on regardless of pods.
fn lookups(webhook: &Daemon) -> Vec<String> {
    let gets = webhook.requests().into_iter().filter(|request| request.verb == "get");
    gets.map(|request| request.resource)
        .filter(|resource| !["", "leases"].contains(&resource.as_str()))
        .collect()
}

#[test]
fn pods_of_every_built_in_kind_are_sized_and_labels_do_not_count() {
    let test = Test::new();
    let workloads = [
        stateful_set("db"),
        daemon_set("agent"),
        replica_set("set"),
        replication_controller("old"),
        job("once"),
    ];
    let workloads = workloads.map(Value::from);
    workloads.iter().for_each(|workload| govern_target(&test, workload.name(), Kind::of(workload)));
    govern_target(&test, "nightly", CRON_JOB);
    let _webhook = test.webhook().swapped_in().start();

    test.create(cron_job("nightly").in_pod("/metadata/labels", json!({})));
    let run = test.run_cron_job("nightly", 1);
    for workload in workloads.map(|workload| test.deploy(workload)).iter().chain([&run]) {
        assert_eq!(test.pods(workload.name())[0].requests(APP), ["500m", "300Mi"], "{}", workload.name());
    }
    let stranger = test.create(deployment("stranger").replicas(0));
    assert_eq!(admit(&test, pod_of(&stranger).pod_label("app", "db")).requests(APP), ["", ""]);
}

#[test]
fn a_rollouts_pods_are_sized_with_no_call_to_the_api_server() {
    let test = Test::new();
    test.define_kind(ROLLOUT, true);
    let rollout = test.create(replicated(ROLLOUT, "web"));
    let replicas = test.create(replica_set("web-1").replicas(0).owned_by(&rollout));
    govern_target(&test, "web", ROLLOUT);
    let webhook = test.webhook().swapped_in().start();

    let known = lookups(&webhook);
    assert!(known.contains(&"rollouts/scale".to_owned()), "{known:?}");
    assert!((0..20).all(|_| is_sized(&test, &replicas)));
    assert_eq!(lookups(&webhook), known);
}

#[test]
fn a_vpa_may_target_any_ancestor_and_a_failed_lookup_is_not_remembered() {
    let test = Test::new();
    test.define_kind(DATABASE, false);
    test.define_kind(SHARD, true);
    let database = test.create(DATABASE.named("db", json!({})));
    govern_target(&test, "db", DATABASE);
    let _webhook = test.webhook().grant(GROUP, "shards", "get").start();

    let shard = Value::from(replicated(SHARD, "db-0").owned_by(&database).set("/metadata/uid", "not-yet"));
    assert!(!is_sized(&test, &shard));
    let shard = test.create(shard);
    assert!(is_sized(&test, &shard));
    test.deploy(stateful_set("db-0").owned_by(&shard));
    assert_eq!(test.requests("db-0", APP), [["500m", "300Mi"]]);
}

#[test]
fn a_replica_set_that_the_cache_lacks_is_fetched_and_a_miss_is_counted() {
    let test = Plane::dedicated().without_controllers().without_metrics_api().start().test();
    let web = govern_web(&test);
    let webhook = test.webhook().start();
    // The restart ends the watch, and from then on the cache learns of no ReplicaSet.
    webhook.account.withdraw("replicasets", "list watch");
    test.plane.restart_api_server();
    eventually("pods are sized", || is_sized(&test, &web));

    let new = replica_set("web-new").replicas(0).owned_by(&web);
    assert!(!is_sized(&test, &new.clone().set("/metadata/uid", "not-yet").into()));
    webhook.wait_log("was admitted as it is: its owner ReplicaSet/web-new could not be looked up");
    assert_eq!(webhook.metrics().sum(FAILURES, &[("cause", "pod")]), 1.0);

    assert!(is_sized(&test, &test.create(new)));
    eventually_eq("each pod has cost one GET", || lookups(&webhook), ["replicasets"; 2]);
}
