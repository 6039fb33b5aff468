//! No eviction whose replacement would be the same, be refused, or never run.

use super::*;

/// A live webhook that the API server never calls.
fn unreachable_webhook(test: &Test) -> Daemon {
    test.webhook().unregistered().start()
}

#[test]
fn a_webhook_that_never_sees_the_namespace_costs_one_pod_in_100_passes_and_two_restarts() {
    let test = scene(web(4), vpa("web"), LARGE);
    let _webhook = unreachable_webhook(&test);
    let mut updater = test.updater().start();
    explains(&test, "ReplacementNotSized", &["without the new values", "--useless-eviction-backoff"]);
    updater.wait_passes(100);
    for _ in 0..2 {
        updater.restart();
        updater.wait_passes(12);
    }
    assert_eq!(test.evictions().len(), 1);
}

#[test]
fn values_that_another_webhook_overrides_cost_one_pod_across_a_restart() {
    let test = scene(web(3), vpa("web"), LARGE);
    let (path, value) = ("/spec/containers/0/resources/requests", resources("120m", "120Mi"));
    let _other = crate::other_webhook::OtherWebhook::adding(&test, "zz", "IfNeeded", path, value);
    let (_webhook, mut updater) = start(&test);
    explains(&test, "ReplacementNotSized", &["overridden by another"]);
    updater.restart();
    updater.wait_passes(16);
    assert_eq!(test.evictions().len(), 1);
    assert!(test.requests("web", APP).iter().any(|requests| *requests == ["120m", "120Mi"]));
}

#[test]
fn a_lone_replica_that_came_back_unsized_is_not_evicted_again_after_a_restart() {
    let test = scene(web(1), vpa("web").min_replicas(1), LARGE);
    let _webhook = unreachable_webhook(&test);
    let mut updater = test.updater().start();
    explains(&test, "ReplacementNotSized", &[]);
    updater.restart();
    updater.wait_passes(16);
    assert_eq!(test.evictions().len(), 1);
}

#[test]
fn evictions_resume_when_a_new_pod_shows_that_the_webhook_works() {
    let test = scene(web(3), vpa("web"), LARGE);
    let broken = unreachable_webhook(&test);
    let updater = test.updater().start();
    explains(&test, "ReplacementNotSized", &[]);
    drop(broken);
    let _webhook = test.webhook().start();
    // Creation times are whole seconds.
    updater.wait_passes(5);
    test.patch(DEPLOYMENT, "web", json!({"spec": {"replicas": 4}}));
    becomes(&test, 4, LARGE);
}

#[test]
fn a_quota_too_small_for_the_recommendation_loses_no_replica() {
    let test = scene(web(4), vpa("web"), ["500m", "100Mi"]);
    test.create(quota(json!({"requests.cpu": "1200m"})));
    eventually_eq(
        "the quota is counted",
        || test.get(QUOTA, "quota").text("/status/used/requests.cpu").to_owned(),
        "400m",
    );
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "ExceedsQuota", &["ResourceQuota quota is 1300m short for 5 pods"]);
    test.delete(POD, test.pods("web")[0].name());
    updater.wait_passes(20);
    test.ready_pods("web", 4);
    assert_eq!((test.evictions().len(), test.requests("web", APP)), (0, vec![SMALL.map(String::from); 4]));

    test.patch(QUOTA, "quota", json!({"spec": {"hard": {"requests.cpu": "4"}}}));
    becomes(&test, 4, ["500m", "100Mi"]);
}

#[test]
fn without_leave_to_read_quotas_only_the_first_pod_is_at_risk() {
    let test = scene(web(4), vpa("web"), ["2", "100Mi"]);
    test.create(quota(json!({"requests.cpu": "1200m"})));
    let _webhook = test.webhook().swapped_in().start();
    let updater = test.updater().swapped_in().start();
    eventually("one pod is evicted", || !test.evictions().is_empty());
    updater.wait_passes(20);
    assert_eq!(test.evictions().len(), 1);
    assert_eq!(updater.log_lines("No permission to list and watch resourcequotas").len(), 1);
}

#[test]
fn a_replacement_that_a_limit_range_would_refuse_is_not_risked() {
    let test = scene(web(2), vpa("web"), LARGE);
    test.create(limit_range(json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}})));
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "ReplacementAtRisk", &["maxLimitRequestRatio for cpu"]);
}

#[test]
fn a_limit_ratio_bounds_a_lowered_request_and_the_replacement_is_admitted() {
    let test = scene(web(2).requests("1", "100Mi").limits("1", ""), vpa("web").requests_only(), SMALL);
    test.create(limit_range(json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "4"}})));
    let (_webhook, updater) = start(&test);
    becomes(&test, 2, ["250m", "100Mi"]);
    updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn a_pod_limit_range_treats_a_container_without_a_recommendation_as_fixed() {
    let proxy = container("proxy").requests("100m", "").limits("200m", "");
    let test = scene(web(2).limits("200m", "").container(proxy), vpa("web"), ["2", "100Mi"]);
    test.create(limit_range(json!({"type": "Pod", "max": {"cpu": "1"}})));
    let _daemons = start(&test);
    becomes(&test, 2, ["400m", "100Mi"]);
    assert_eq!(test.requests("web", "proxy"), [["100m", ""]; 2]);
}

#[test]
fn with_no_node_large_enough_one_pod_tries_and_is_replaced_when_the_target_falls() {
    let test = scene(web(3), vpa("web"), ["100", "100Mi"]);
    let (_webhook, updater) = start(&test);
    explains(&test, "EvictedPod", &["No present node can hold the new size"]);
    explains(&test, "NoNodeFits", &["one pod has already gone"]);
    updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 1);

    test.recommend("web", [recommendation(APP, "2", "100Mi").upper("200", "1Gi")]);
    becomes(&test, 3, ["2", "100Mi"]);
    assert!(updater.wait_log("could not be scheduled").contains("cpu 100 -> 2"));
}

#[test]
fn a_lone_replica_never_tries_a_size_that_no_node_holds() {
    let test = scene(web(1), vpa("web").min_replicas(1), ["100", "100Mi"]);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "NoNodeFits", &["lone replica", "maxAllowed"]);
}

#[test]
fn a_tiny_change_never_evicts_unless_the_flag_says_so() {
    let test = scene(web(2).requests("3m", "100Mi"), vpa("web"), ["6m", "110Mi"]);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "ChangeTooSmall", &["cpu 3m -> 6m", "cpu 10m, memory 16Mi", "--min-cpu-change"]);
    drop(updater);
    let _updater = test.updater().flag("--min-cpu-change=1m").start();
    becomes(&test, 2, ["6m", "110Mi"]);
}

#[test]
fn do_not_evict_annotations_stop_evictions_unless_the_flag_says_otherwise() {
    for (key, value) in
        [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")]
    {
        let test = scene(web(2).pod_annotation(key, value), vpa("web"), LARGE);
        let (_webhook, updater) = start(&test);
        holds(&test, &updater, "DoNotEvict", &[key]);
        drop(updater);
        let _updater = test.updater().flag("--respect-do-not-evict=false").start();
        becomes(&test, 2, LARGE);
    }
}

#[test]
fn short_history_raises_but_does_not_lower() {
    let test = Test::new();
    let daemons = test.start_all();
    test.deploy(web(2).requests("100m", "2Gi"));
    test.create(vpa("web").max_allowed("400m", "").min_allowed("400m", ""));
    test.usage("web", "500m", "100Mi");
    becomes(&test, 2, ["400m", "2Gi"]);
    assert!(test.vpa("web").has_condition("LowConfidence"));
    explains(&test, "LowConfidence", &["memory of container app is 2Gi, not 250Mi"]);
    daemons.updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 2);
}
