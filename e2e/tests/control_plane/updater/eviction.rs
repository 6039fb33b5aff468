//! Who is evicted, in what order, and how many at once.

use super::*;

#[test]
fn pods_are_replaced_and_each_event_gives_the_change_and_its_cause() {
    let test = scene(web(2).limits("200m", ""), vpa("web").mode("Auto"), LARGE);
    let (_webhook, updater) = start(&test);
    becomes(&test, 2, LARGE);
    updater.wait_passes(3);

    let evicted = test.evictions();
    assert_eq!(evicted.len(), 2);
    let expected = format!(
        "Evicted {} (app: cpu 100m -> 500m, cpu limit 200m -> 1, memory 100Mi -> 300Mi) because the cpu request of \
         app was below the lower bound of 500m.",
        evicted[0]
    );
    let on_pod = test.events(POD, &evicted[0]);
    assert_eq!(on_pod.iter().find(|event| event["reason"] == "EvictedByVPA").unwrap()["message"], expected);
    assert!(test.events(VPA, "web").iter().any(|e| e["reason"] == "EvictedPod" && e["message"] == expected));

    let series = |name| updater.metrics().values(name, &[("vpa_name", "web"), ("update_mode", "Auto")]);
    assert_eq!(series("vpa_updater_evicted_pods_total").iter().sum::<f64>(), 2.0);
    test.delete(VPA, "web");
    eventually_eq("the VPA's series are gone", || series("vpa_updater_evicted_pods_total"), [0.0; 0]);
}

#[test]
fn off_and_initial_leave_running_pods_and_say_so() {
    for mode in ["Off", "Initial"] {
        let test = scene(web(2), vpa("web").mode(mode), LARGE);
        let (_webhook, updater) = start(&test);
        holds(&test, &updater, "UpdateModeLeavesPods", &[mode, "updateMode"]);
    }
}

#[test]
fn the_rest_wait_for_the_first_replacement_and_then_go_at_the_tolerance() {
    let test = scene(web(6), vpa("web"), LARGE);
    test.node().new_pods("web", Pods::Unready);
    let (_webhook, updater) = start(&test);
    let replacement = eventually_some("one pod is replaced", || {
        test.pods("web").into_iter().find(|pod| pod.requests(APP) == LARGE)
    });
    updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 1);
    explains(&test, "AwaitingReplacement", &["sized and Ready"]);

    test.node().pods(replacement.name(), Pods::Ready);
    explains(&test, "EvictionToleranceSpent", &["3 of 6", "--eviction-tolerance"]);
    updater.wait_passes(3);
    assert_eq!(test.evictions().len(), 1 + 3);
}

#[test]
fn the_pod_that_needs_more_goes_before_the_one_that_is_further_off() {
    let test = Test::new();
    test.deploy(stateful_set("web").replicas(2).requests("5", "100Mi"));
    let smaller =
        json!({"spec": {"containers": [{"name": APP, "resources": {"requests": {"cpu": "400m"}}}]}});
    let resized = test
        .kubectl()
        .args(["patch", "pod", "web-1", "--subresource=resize", "-p", &smaller.to_string()])
        .output();
    assert!(resized.unwrap().status.success());
    test.create(vpa("web").target(STATEFUL_SET, "web"));
    recommend(&test, ["500m", "100Mi"]);
    let _daemons = start(&test);
    eventually_eq("both are evicted", || test.evictions(), ["web-1", "web-0"]);
}

#[test]
fn an_unready_pod_spends_the_budget() {
    let test = scene(web(2), vpa("web"), LARGE);
    let _webhook = test.webhook().start();
    test.node().new_pods("web", Pods::Unready);
    test.delete(POD, test.pods("web")[0].name());
    eventually("a sized pod is unready", || {
        test.requests("web", APP).iter().any(|requests| *requests == LARGE)
    });
    let updater = test.updater().start();
    holds(&test, &updater, "EvictionToleranceSpent", &["1 of 2"]);
}

#[test]
fn crash_looping_pods_are_fixed_even_when_all_are_down() {
    let test = scene(web(3), vpa("web"), LARGE);
    test.node().pods("web", Pods::CrashLooping);
    test.node().new_pods("web", Pods::Ready);
    let _daemons = start(&test);
    becomes(&test, 3, LARGE);
}

#[test]
fn eviction_requirements_test_only_the_named_resources() {
    let higher_cpu = json!([{"resources": ["cpu"], "changeRequirement": "TargetHigherThanRequests"}]);
    let only_up = vpa("web").set("/spec/updatePolicy/evictionRequirements", higher_cpu);
    let test = scene(deployment("web").replicas(2).requests("900m", ""), only_up, LARGE);
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "EvictionRequirementsNotMet", &["evictionRequirements"]);
    recommend(&test, ["2", "300Mi"]);
    becomes(&test, 2, ["2", "300Mi"]);
}

#[test]
fn an_old_pod_inside_the_bounds_is_updated() {
    let test = scene(web(2), vpa("web"), SMALL);
    test.recommend("web", [recommendation(APP, "150m", "100Mi").lower("50m", "50Mi")]);
    test.node().age("web", 13 * HOUR);
    let _daemons = start(&test);
    becomes(&test, 2, ["150m", "100Mi"]);
    explains(&test, "EvictedPod", &["50% from the target"]);
}

#[test]
fn the_rate_limit_holds_evictions_back_without_stopping_the_pass() {
    let test = scene(web(4), vpa("web"), LARGE);
    let _webhook = test.webhook().start();
    let updater = test.updater().flags("--eviction-rate-limit=0.001 --eviction-rate-burst=2").start();
    explains(&test, "RateLimited", &["--eviction-rate-limit"]);
    updater.wait_passes(3);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn at_most_twenty_workloads_are_disrupted_at_once() {
    let test = Test::new();
    let names: Vec<_> = (10..32).map(|index| format!("w{index}")).collect();
    for name in &names {
        test.create(deployment(name).requests(SMALL[0], SMALL[1]));
        test.create(vpa(name).min_replicas(1));
        test.recommend(name, [recommendation(APP, LARGE[0], LARGE[1])]);
    }
    for name in &names {
        test.ready_pods(name, 1);
        test.node().new_pods(name, Pods::Unready);
    }
    let (_webhook, updater) = start(&test);
    let waiting =
        || updater.metrics().sum("vpa_updater_held_pods", &[("reason", "TooManyWorkloadsDisrupted")]);
    eventually_eq("two workloads wait", || (test.evictions().len(), waiting()), (20, 2.0));
    updater.wait_passes(3);
    assert_eq!(test.evictions().len(), 20);

    names.iter().for_each(|name| test.node().pods(name, Pods::Ready));
    eventually_eq("the last two follow", || test.evictions().len(), 22);
}

#[test]
fn an_owner_reference_without_the_controller_field_is_passed_over() {
    let test = scene(web(2), vpa("web"), LARGE);
    let secret = test.create(SECRET.named("other-owner", json!({})));
    let reference = json!({"apiVersion": "v1", "kind": "Secret", "name": secret.name(), "uid": secret.uid()});
    for pod in test.pods("web") {
        test.edit(POD, pod.name(), |pod| {
            pod["metadata"]["ownerReferences"].as_array_mut().unwrap().insert(0, reference.clone());
        });
    }
    let _daemons = start(&test);
    becomes(&test, 2, LARGE);
}

#[test]
fn an_eviction_names_the_pods_uid_so_that_a_successor_is_spared() {
    let test = scene(web(2), vpa("web"), LARGE);
    deny(&test, "pods/eviction", "CREATE", "false", "'uid ' + object.deleteOptions.preconditions.uid");
    let _daemons = start(&test);
    let uids = test.pod_uids("web");
    eventually("the refusal echoes a pod's UID", || {
        let message = test.vpa_event("web", "EvictionFailed");
        uids.iter().any(|uid| message.contains(&format!("uid {uid}")))
    });
}

#[test]
fn a_steady_pass_makes_one_request_and_no_write() {
    let test = scene(web(2), vpa("web"), SMALL);
    let (_webhook, updater) = start(&test);
    updater.wait_passes(2);
    let (requests, passes) = (updater.requests().len(), updater.passes());
    updater.wait_passes(10);
    let made: Vec<_> =
        updater.requests().into_iter().skip(requests).filter(|r| !r.resource.is_empty()).collect();
    assert!(
        made.iter().all(|request| (request.verb.as_str(), request.resource.as_str()) == ("get", "leases"))
    );
    assert!(made.len() as u64 <= updater.passes() - passes + 2, "{} requests", made.len());
}

#[test]
fn a_burst_of_changes_to_a_killed_pod_does_not_queue_a_visit_for_each() {
    let test = scene(web(2), vpa("web"), LARGE);
    test.create(disruption_budget("web", 2));
    let _webhook = test.webhook().start();
    let updater = test.updater().flags("--kube-api-qps=20 --kube-api-burst=20").start();
    explains(&test, "BlockedByDisruptionBudget", &[]);
    let pod = test.pods("web").remove(0);
    test.node().oom_kill(pod.name(), APP);

    let attempts = || updater.requests().iter().filter(|request| request.resource == "pods/eviction").count();
    updater.pause();
    for minutes in 1..=100 {
        test.node().edit_status(pod.name(), |status| status["startTime"] = json!(ago(MINUTE * minutes)));
    }
    let before = attempts();
    updater.resume();
    updater.wait_passes(3);
    let made = attempts() - before;
    assert!((1..100).contains(&made), "{made} evictions were tried");
}
