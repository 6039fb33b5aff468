//! What one namespace holds or sends has no effect on another.

use e2e::prelude::*;

use super::https::{Https, pod_request};
use super::{govern_web, pod_of};
use crate::right_sizing::{hungry, wait_until_sized};

/// A control plane of its own, since the daemons serve every namespace.
#[test]
fn namesakes_in_two_namespaces_share_no_history_policy_or_limit() {
    let plane = Plane::dedicated().start();
    let [quiet, greedy] = ["quiet", "greedy"].map(|name| Test::in_namespace(plane.clone(), name));
    let _daemons = quiet.start_each(|launch| launch.all_namespaces());
    quiet.edit(WEBHOOK_CONFIG, "quiet", |all| put(all, "/webhooks/0/namespaceSelector", json!({})));
    let is_called = || greedy.dry_run(vpa("probe")).unwrap()["spec"].get("updatePolicy").is_some();
    eventually("the webhook serves both", is_called);
    greedy.create(limit_range(json!({"type": "Container", "max": {"cpu": "1"}})));
    greedy.deploy(deployment("web").replicas(2).requests("100m", "100Mi").limits("100m", ""));
    greedy.usage("web", "8", "4Gi");
    greedy.create(
        vpa("web")
            .min_allowed("6", "")
            .annotation("vpa-rs/margin-fraction", "1")
            .annotation("vpa-rs/max-cpu-limit", "99"),
    );
    let cpu = |test: &Test| test.requests("web", APP).into_iter().map(|[cpu, _]| cpu).collect::<Vec<_>>();
    eventually_eq("its own LimitRange holds", || cpu(&greedy), ["1"; 2]);
    assert!(greedy.pods("web").iter().all(|pod| pod.limits(APP)[0] == "1"));

    hungry(&quiet, deployment("web"));
    quiet.create(vpa("web"));
    wait_until_sized(&quiet, "web", 2);
    let histogram = |test: &Test| {
        let saved = eventually_some("history is saved", || test.find(CHECKPOINT, "web-app"));
        saved["status"]["cpuHistogram"]["bucketWeights"].clone()
    };
    assert_eq!([histogram(&quiet), histogram(&greedy)], [json!({"25": 10000}), json!({"76": 10000})]);
}

#[test]
fn a_flood_of_pods_with_missing_owners_leaves_no_queue_of_lookups() {
    let test = Test::new();
    govern_web(&test);
    let webhook = test.webhook().unregistered().flags("--kube-api-qps=3 --kube-api-burst=10").start();
    let send = |name: &str| {
        let owner = Value::from(replica_set(name).set("/metadata/uid", "none"));
        Https::to(&webhook).review(pod_request(test.namespace(), pod_of(&owner)));
    };
    std::thread::scope(|scope| {
        (0..60).for_each(|index| _ = scope.spawn(move || send(&format!("flood-{index}"))))
    });
    let asked = || webhook.requests().into_iter().filter(|request| request.resource == "replicasets");
    // The rate limit serves its queue in no order, so it takes several to be sure that it has drained.
    for later in (0..6).map(|index| format!("later-{index}")) {
        eventually("a later owner is looked up", || {
            send(&later);
            asked().any(|request| request.name == later)
        });
    }
    let flood = asked().filter(|request| request.name.starts_with("flood-")).count();
    assert!((8..50).contains(&flood), "{flood} of 60 were asked for");
}

#[test]
fn a_target_whose_name_is_no_name_is_missing_and_forges_no_log_line() {
    let test = Test::new();
    test.create(vpa("web").target(VPA, "a/\nforged"));
    let recommender = test.recommender().flag("--v=6").start();
    eventually("the target is reported", || {
        test.vpa("web").condition("ConfigUnsupported").text("/message").contains("does not exist")
    });
    assert!(!recommender.log().contains("\nforged"));
}
