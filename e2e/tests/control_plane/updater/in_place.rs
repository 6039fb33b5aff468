//! Resizes, and when they fall back to eviction.

use super::*;

fn or_recreate() -> Vpa {
    vpa("web").mode("InPlaceOrRecreate")
}

fn guaranteed(replicas: u32) -> Workload {
    deployment("web").replicas(replicas).requests("100m", "1Gi").limits("100m", "1Gi")
}

fn limits(test: &Test) -> Vec<[String; 2]> {
    test.pods("web").iter().map(|pod| pod.limits(APP)).collect()
}

#[test]
fn a_single_replica_is_resized_without_a_restart_in_both_modes() {
    for mode in ["InPlace", "InPlaceOrRecreate"] {
        let test = scene(web(1).limits("200m", "200Mi"), vpa("web").mode(mode), LARGE);
        let before = test.pod_uids("web");
        let _daemons = start(&test);
        becomes(&test, 1, LARGE);
        explains(
            &test,
            "ResizedPod",
            &["in place", "cpu 100m -> 500m", "memory limit 200Mi -> 600Mi", "lower bound"],
        );
        let pod = &test.pods("web")[0];
        assert_eq!((test.pod_uids("web"), pod.restarts(APP)), (before, 0));
        assert_eq!(pod.annotation("vpaInPlaceUpdated"), Some("true"));
        assert!(test.events(POD, pod.name()).iter().any(|event| event["reason"] == "InPlaceResizedByVPA"));
    }
}

#[test]
fn the_original_ratio_survives_capping_and_repeated_resizes() {
    let test = scene(web(1).requests("10m", "100Mi").limits("800m", ""), or_recreate(), ["500m", "100Mi"]);
    let _daemons = start(&test);
    eventually_eq("the limit is capped", || limits(&test), [["5", ""]]);
    recommend(&test, ["5m", "100Mi"]);
    eventually_eq("the ratio is 80 again", || limits(&test), [["400m", ""]]);
}

#[test]
fn resizes_that_restart_keep_min_replicas_and_the_budget() {
    let restarting = || container(APP).requests(SMALL[0], SMALL[1]).restarts_on_resize_of("cpu");
    let test = scene(web(1).containers([restarting()]), vpa("web").mode("InPlace"), ["500m", "100Mi"]);
    test.node().resizes("web", Resizes::InProgress);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "TooFewReplicas", &[]);
    assert_eq!(test.resizes(), [""; 0]);

    let test = scene(web(4).containers([restarting()]), vpa("web").mode("InPlace"), ["500m", "100Mi"]);
    test.node().resizes("web", Resizes::InProgress);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "EvictionToleranceSpent", &["2 of 4"]);
    assert_eq!(test.resizes().len(), 2);
}

#[test]
fn a_qos_change_is_predicted_and_evicts_only_where_the_mode_allows() {
    let test = scene(deployment("web").replicas(2), vpa("web").mode("InPlace"), LARGE);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "CannotResize", &["from BestEffort to Burstable"]);
    test.patch(VPA, "web", json!({"spec": {"updatePolicy": {"updateMode": "InPlaceOrRecreate"}}}));
    becomes(&test, 2, LARGE);
    assert!(updater.requests().iter().all(|request| request.resource != "pods/resize"));
}

#[test]
fn a_resize_never_brings_a_default_limit_to_a_running_container() {
    let test = scene(web(1), vpa("web").mode("InPlace"), ["500m", "100Mi"]);
    test.create(limit_range(json!({"type": "Container", "default": {"memory": "128Mi"}})));
    let path = format!("{}/resize?dryRun=All", test.path(POD, test.pods("web")[0].name()));
    let after_a_resize =
        || test.request("PATCH", &path, e2e::api::MERGE_PATCH, &json!({})).unwrap().limits(APP);
    eventually_eq("the API server would add the limit", after_a_resize, ["", "128Mi"]);

    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "CannotResize", &["default memory limit"]);
    assert_eq!(test.resizes(), [""; 0]);
}

#[test]
fn a_cluster_without_pods_resize_is_never_asked() {
    let plane = Plane::dedicated().api_server_flag("--feature-gates=InPlacePodVerticalScaling=false").start();
    let test = plane.test();
    set_up(&test, web(2), vpa("web").mode("InPlace"), LARGE);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "CannotResize", &["does not serve pods/resize"]);
    test.patch(VPA, "web", json!({"spec": {"updatePolicy": {"updateMode": "InPlaceOrRecreate"}}}));
    becomes(&test, 2, LARGE);
    assert!(updater.requests().iter().all(|request| request.resource != "pods/resize"));
}

#[test]
fn a_definite_refusal_falls_back_to_eviction() {
    let test = scene(web(2), or_recreate(), LARGE);
    let _webhook = test.webhook().start();
    let _updater = test.updater().withdraw("pods/resize", "patch").start();
    becomes(&test, 2, LARGE);
    explains(&test, "EvictedPod", &["It was not resized", "cannot patch pods/resize"]);
}

#[test]
fn a_transient_error_is_retried_and_evicts_nothing() {
    let test = scene(web(2), or_recreate(), LARGE);
    let name = format!("{}-down", test.namespace());
    let hook = json!({
        "name": "down.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": test.namespace(), "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/resize"]}],
    });
    test.create(WEBHOOK_CONFIG.named(&name, json!({"webhooks": [hook]})));
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "ResizeFailed", &["tried again"]);
    test.delete(WEBHOOK_CONFIG, &name);
    becomes(&test, 2, LARGE);
    assert_eq!(test.evictions(), [""; 0]);
}

#[test]
fn a_deferred_resize_evicts_only_after_its_own_timeout() {
    let test = scene(web(2), or_recreate(), LARGE);
    // The age of the pods, and of any earlier resize, must not count.
    test.node().age("web", HOUR);
    test.node().resizes("web", Resizes::Deferred);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "ResizeDeferred", &["--resize-deferred-timeout"]);
    test.node().age("web", 6 * MINUTE);
    eventually_eq("both are evicted", || test.evictions().len(), 2);
    explains(&test, "EvictedPod", &["Deferred"]);
}

#[test]
fn in_place_never_evicts_and_asks_again_when_the_target_falls() {
    let test = scene(web(2), vpa("web").mode("InPlace"), ["100", "100Mi"]);
    let (_webhook, updater) = start(&test);
    explains(&test, "ResizeInfeasible", &["Infeasible"]);
    test.node().age("web", 2 * HOUR);
    holds(&test, &updater, "ResizeInfeasible", &[]);
    assert_eq!(test.resizes().len(), 2);
    recommend(&test, LARGE);
    let applied = || test.pods("web").iter().map(|pod| pod.applied_requests(APP)).collect::<Vec<_>>();
    eventually_eq("the smaller resize is applied", applied, [LARGE; 2]);
}

#[test]
fn a_pending_pod_is_not_resized() {
    let test = Test::new();
    test.node().new_pods("web", Pods::Unschedulable);
    test.create(web(1));
    eventually("the pod exists", || test.pods("web").len() == 1);
    test.create(vpa("web").mode("InPlace"));
    recommend(&test, LARGE);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "PodStarting", &[]);
    assert_eq!(test.resizes(), [""; 0]);
}

#[test]
fn a_memory_limit_is_never_lowered_near_use_nor_on_more_replicas_than_the_tolerance() {
    let test = scene(guaranteed(4), or_recreate(), ["100m", "400Mi"]);
    test.node().resizes("web", Resizes::InProgress);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "MemoryLimitKept", &["use is unknown"]);
    test.usage("web", "50m", "390Mi");
    updater.wait_passes(4);
    assert_eq!(test.resizes(), [""; 0]);

    test.usage("web", "50m", "200Mi");
    eventually("resizes begin", || !test.resizes().is_empty());
    updater.wait_passes(6);
    assert_eq!((test.resizes().len(), test.evictions().len()), (2, 0));
}

#[test]
fn without_leave_to_read_metrics_the_limit_stays_and_the_request_falls() {
    let test = scene(guaranteed(1).requests("50m", "1Gi"), or_recreate(), ["50m", "400Mi"]);
    test.usage("web", "50m", "200Mi");
    let _webhook = test.webhook().start();
    let updater = test.updater().swapped_in().start();
    becomes(&test, 1, ["50m", "400Mi"]);
    assert_eq!(limits(&test), [["100m", "1Gi"]]);
    assert_eq!(updater.log_lines("Memory limits are not lowered in place").len(), 1);
}

#[test]
fn kubernetes_1_33_keeps_the_memory_limit_resizes_the_rest_and_evicts_nothing() {
    let test = Plane::dedicated().kubernetes("1.33").start().test();
    set_up(&test, guaranteed(2), or_recreate(), ["500m", "400Mi"]);
    test.usage("web", "50m", "200Mi");
    let (_webhook, updater) = start(&test);
    becomes(&test, 2, ["500m", "1Gi"]);
    holds(&test, &updater, "MemoryLimitKept", &["Kubernetes 1.33"]);
    assert!(updater.writes().iter().all(|write| write.succeeded()));
}

#[test]
fn an_oom_kill_is_answered_between_passes_once_and_a_second_one_recreates() {
    let test = scene(guaranteed(2), or_recreate(), ["100m", "1Gi"]);
    let _webhook = test.webhook().start();
    let updater = test.updater().flag("--updater-interval=1h").start();
    eventually_eq("the first pass is over", || updater.passes(), 1);
    let victim = test.pods("web")[0].name().to_owned();
    let inside_bounds =
        |memory| test.recommend("web", [recommendation(APP, "100m", memory).lower("1m", "1Mi")]);

    test.node().oom_kill(&victim, APP);
    inside_bounds("1200Mi");
    eventually("the kill is marked as handled", || {
        test.get(POD, &victim).annotation("vpa-rs/oom-handled").is_some()
    });
    explains(&test, "ResizedPod", &["1Gi -> 1.17Gi", "app was OOM-killed"]);

    inside_bounds("1300Mi");
    let handled: Timestamp =
        test.get(POD, &victim).annotation("vpa-rs/oom-handled").unwrap().parse().unwrap();
    eventually("creation and kill are seconds old", || ago(Duration::from_secs(3)) > handled);
    assert_eq!(test.resizes(), [victim.as_str()]);
    test.node().edit_status(&victim, |status| {
        let kill = &mut status["containerStatuses"][0]["lastState"]["terminated"];
        (kill["startedAt"], kill["finishedAt"]) = (json!(handled), json!(ago(Duration::ZERO)));
    });
    explains(&test, "EvictedPod", &["OOM kills went on after a resize"]);
    assert_eq!((test.evictions(), updater.passes()), (vec![victim], 1));
}

#[test]
fn evict_after_oom_seconds_sets_which_kills_are_quick() {
    let impatient = or_recreate().set("/spec/updatePolicy/evictAfterOOMSeconds", 30);
    let test = scene(guaranteed(1), impatient, ["100m", "1Gi"]);
    test.node().oom_kill(test.pods("web")[0].name(), APP);
    test.recommend("web", [recommendation(APP, "100m", "1200Mi").lower("1m", "1Mi")]);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "WithinBounds", &[]);
    assert_eq!(test.resizes(), [""; 0]);
    test.patch(VPA, "web", json!({"spec": {"updatePolicy": {"evictAfterOOMSeconds": 120}}}));
    becomes(&test, 1, ["100m", "1200Mi"]);
}

#[test]
fn beside_unknown_peers_in_place_needs_its_gate() {
    let test = scene(web(1), vpa("web").mode("InPlace"), LARGE);
    let updater = test.updater().swapped_in().without_heartbeat().start();
    holds(&test, &updater, "FeatureGateOff", &["--feature-gates=InPlace=true"]);
    assert_eq!(test.resizes(), [""; 0]);
}
