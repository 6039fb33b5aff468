//! What `kubectl describe vpa` says when pods are left alone.

use super::*;

/// The reason is in `kubectl describe vpa` once, stays unwritten while it lasts, and is a metric label.
#[track_caller]
fn described(test: &Test, updater: &Daemon, reason: &str, words: &[&str]) {
    explains(test, reason, words);
    let event_writes = || updater.writes().iter().filter(|write| write.resource == "events").count();
    updater.wait_passes(2);
    let before = event_writes();
    updater.wait_passes(4);
    assert_eq!(event_writes(), before);

    let output = test.kubectl().args(["describe", "vpa", "web"]).output().unwrap().stdout;
    let output = String::from_utf8(output).unwrap();
    let lines: Vec<_> = output.lines().filter(|line| line.contains(&format!(" {reason} "))).collect();
    assert!(lines.len() == 1 && words.iter().all(|word| lines[0].contains(word)), "{output}");
    eventually("the reason is a label", || {
        updater.metrics().sum("vpa_updater_held_pods", &[("vpa_name", "web"), ("reason", reason)]) >= 1.0
    });
    assert_eq!(test.evictions(), [""; 0]);
}

#[test]
fn one_replica_in_recreate_mode_names_min_replicas_until_that_is_set() {
    let test = scene(web(1), vpa("web").mode("Recreate"), LARGE);
    let (_webhook, mut updater) = start(&test);
    let words = ["1 replica is running and minReplicas is 2", "spec.updatePolicy.minReplicas"];
    described(&test, &updater, "TooFewReplicas", &words);
    updater.restart();
    described(&test, &updater, "TooFewReplicas", &words);

    test.patch(VPA, "web", json!({"spec": {"updatePolicy": {"minReplicas": 1}}}));
    becomes(&test, 1, LARGE);
    explains(&test, "TooFewReplicas", &["No longer applies"]);
}

#[test]
fn a_young_pod_inside_the_bounds() {
    let test = scene(web(2).requests("763m", "100Mi"), vpa("web"), ["763m", "100Mi"]);
    test.recommend("web", [recommendation(APP, "813m", "100Mi").lower("500m", "50Mi")]);
    let (_webhook, updater) = start(&test);
    let words = ["cpu 763m -> 813m", "inside the bounds", "younger than 12h", "lifetime-threshold"];
    described(&test, &updater, "WithinBounds", &words);
}

#[test]
fn max_allowed_holding_back_a_larger_need() {
    let test = scene(web(2).requests("100m", "3Gi"), vpa("web").max_allowed("", "3Gi"), ["100m", "3Gi"]);
    test.recommend("web", [recommendation(APP, "100m", "3Gi").uncapped("100m", "12Gi")]);
    let (_webhook, updater) = start(&test);
    described(&test, &updater, "CappedByMaxAllowed", &["is 3Gi, not 12Gi", "maxAllowed"]);
}

#[test]
fn oom_kills_under_requests_only() {
    let at_limit = web(2).requests("100m", "200Mi").limits("", "200Mi");
    let test = scene(at_limit, vpa("web").requests_only(), ["100m", "400Mi"]);
    test.node().oom_kill(test.pods("web")[0].name(), APP);
    let (_webhook, updater) = start(&test);
    described(&test, &updater, "OomAtFixedLimit", &["OOM-killed at its limit of 200Mi", "RequestsAndLimits"]);
}

#[test]
fn a_disruption_budgets_refusal() {
    let test = scene(web(2), vpa("web"), LARGE);
    test.create(disruption_budget("web", 2));
    eventually_eq(
        "the budget is counted",
        || test.get(PDB, "web")["status"]["currentHealthy"].clone(),
        json!(2),
    );
    let (_webhook, updater) = start(&test);
    described(
        &test,
        &updater,
        "BlockedByDisruptionBudget",
        &["PodDisruptionBudget", "budget web needs 2 healthy pods"],
    );
    test.delete(PDB, "web");
    becomes(&test, 2, LARGE);
}

#[test]
fn a_stale_webhook_heartbeat() {
    let test = scene(web(2), vpa("web"), LARGE);
    drop(test.webhook().start());
    let updater = test.updater().flag("--admission-controller-status-lease-timeout=1ms").start();
    described(&test, &updater, "WebhookHeartbeatStale", &["heartbeat", "--use-admission-controller-status"]);
}

#[test]
fn a_missing_target() {
    let test = scene(web(2), vpa("web").target(DEPLOYMENT, "wbe"), LARGE);
    let (_webhook, updater) = start(&test);
    described(&test, &updater, "TargetNotFound", &["Deployment/wbe does not exist", "spec.targetRef"]);
}

#[test]
fn two_vpas_on_one_workload_have_one_winner_everywhere() {
    let test = Test::new();
    test.create(vpa("older").target(DEPLOYMENT, "web").mode("Initial"));
    test.recommend("older", [recommendation(APP, SMALL[0], SMALL[1])]);
    set_up(&test, web(2), vpa("web").mode("Recreate"), LARGE);
    let (_webhook, updater) = start(&test);
    described(&test, &updater, "OverlappingVpa", &["VPA older", "updateMode to Off"]);
}

#[test]
fn a_limit_ceiling_names_requests_only() {
    let extreme = web(1).requests("1m", "50Mi").limits("800m", "4096Mi");
    let test = scene(extreme, vpa("web").mode("InPlaceOrRecreate"), ["763m", "3Gi"]);
    let (_webhook, updater) = start(&test);
    becomes(&test, 1, ["763m", "3Gi"]);
    assert_eq!(test.pods("web")[0].limits(APP), ["7630m", "30Gi"]);
    described(&test, &updater, "LimitCapped", &["7630m, not 610400m", "RequestsOnly"]);
}
