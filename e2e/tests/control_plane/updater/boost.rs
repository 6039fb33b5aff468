//! The end of a CPU startup boost.

use super::*;

const BOOST: &str = "vpaCpuStartupBoost/app";

/// One pod, created under the VPA and not yet Ready.
fn boosted(workload: Workload, vpa: Vpa, target: [&str; 2]) -> (Test, Daemon) {
    let test = Test::new();
    test.create(vpa);
    recommend(&test, target);
    let webhook = test.webhook().start();
    test.node().new_pods("web", Pods::Unready);
    test.create(workload);
    eventually("the pod is boosted", || test.pods("web").iter().any(|pod| pod.annotation(BOOST).is_some()));
    (test, webhook)
}

fn ends_at(test: &Test, requests: [&str; 2]) {
    test.node().pods("web", Pods::Ready);
    becomes(test, 1, requests);
    eventually("the annotation is gone", || test.pods("web")[0].annotation(BOOST).is_none());
    assert_eq!((test.resizes().len(), test.evictions().len()), (1, 0));
}

#[test]
fn a_boost_ends_at_the_recommendation_without_waiting_for_a_pass() {
    let (test, _webhook) = boosted(web(1).limits("200m", ""), vpa("web").startup_boost(3, 2), LARGE);
    let updater = test.updater().flag("--updater-interval=1h").start();
    eventually_eq("the first pass is over", || updater.passes(), 1);
    assert_eq!(test.requests("web", APP), [["1500m", "300Mi"]]);
    ends_at(&test, LARGE);
    assert_eq!((test.pods("web")[0].limits(APP), updater.passes()), (["1".into(), String::new()], 1));
}

#[test]
fn with_a_memory_only_policy_cpu_returns_to_its_original() {
    let memory_only = vpa("web").startup_boost(3, 0).policy("*", json!({"controlledResources": ["memory"]}));
    let (test, _webhook) = boosted(web(1), memory_only, ["", "300Mi"]);
    let _updater = test.updater().start();
    ends_at(&test, ["100m", "300Mi"]);
}

#[test]
fn a_boost_ends_after_it_is_removed_from_a_vpa_that_is_off() {
    let (test, _webhook) = boosted(web(1), vpa("web").mode("Off").startup_boost(3, 3600), LARGE);
    test.patch(VPA, "web", json!({"spec": {"startupBoost": null}}));
    let _updater = test.updater().flag("--updater-interval=1h").start();
    ends_at(&test, SMALL);
}

#[test]
fn in_initial_mode_only_the_boosted_container_is_touched() {
    let boost = json!({"startupBoost": {"cpu": {"type": "Quantity", "quantity": "1"}}});
    let workload = web(1).container(container("proxy").requests("10m", ""));
    let (test, _webhook) = boosted(workload, vpa("web").mode("Initial").policy(APP, boost), LARGE);
    test.recommend("web", [recommendation(APP, LARGE[0], LARGE[1]), recommendation("proxy", "80m", "")]);
    let _updater = test.updater().start();
    ends_at(&test, LARGE);
    assert_eq!(test.requests("web", "proxy"), [["10m", ""]]);
}

#[test]
fn a_boosted_pod_does_not_lift_min_replicas_for_its_sibling() {
    let test = scene(web(1), vpa("web").min_replicas(3).startup_boost(3, 3600), LARGE);
    let (_webhook, updater) = start(&test);
    test.patch(DEPLOYMENT, "web", json!({"spec": {"replicas": 2}}));
    assert!(test.ready_pods("web", 2).iter().any(|pod| pod.annotation(BOOST).is_some()));
    updater.wait_passes(12);
    holds(&test, &updater, "TooFewReplicas", &["minReplicas is 3"]);
}
