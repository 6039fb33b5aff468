//! Usage in; recommendation, conditions and gauges out.

use super::*;

fn conditions(vpa: &Value) -> Vec<String> {
    let all = vpa.items("/status/conditions").iter();
    all.map(|condition| format!("{}={}", condition.text("/type"), condition.text("/status"))).collect()
}

#[test]
fn the_first_pass_turns_usage_into_a_recommendation_and_a_checkpoint() {
    let test = Test::new();
    steady(&test, deployment("web").replicas(2));
    let _recommender = test.recommender().flag("--recommender-interval=1h").start();
    wait_target(&test, "web", STEADY);

    let vpa = test.vpa("web");
    assert_eq!(vpa.recommendation(APP).amounts("/lowerBound"), ["25m", "250Mi"]);
    assert_eq!(vpa.recommendation(APP).amounts("/upperBound"), ["100G", "97656250000Ki"]);
    assert_eq!(conditions(&vpa), ["LowConfidence=True", "RecommendationProvided=True"]);
    assert_eq!(vpa["status"]["observedGeneration"], 1);
    assert_eq!(samples(&wait_saved(&test, "web-app")), 2);
}

#[test]
fn no_samples_means_no_recommendation() {
    let test = Test::new();
    test.deploy(deployment("web"));
    test.create(vpa("web"));
    let _recommender = test.recommender().start();
    assert_contains(&wait_condition(&test, "web", "RecommendationProvided", "False"), "kubectl top pods");
    assert_eq!(test.vpa("web")["status"]["recommendation"], json!({}));
    assert_eq!(checkpoint_names(&test), [""; 0]);
}

#[test]
fn confidence_comes_for_cpu_after_an_hour_and_for_memory_after_a_day() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let start = ago(DAY * 2);
    let sample_at = |offset| test.metrics_api().clock(Clock::Frozen(start + offset));
    let doubts = || test.vpa("web").condition("LowConfidence").text("/message").to_owned();
    sample_at(Duration::ZERO);
    let _recommender = test.recommender().start();
    eventually("both are in doubt", || doubts().contains(": cpu of app, memory of app."));
    sample_at(HOUR);
    eventually("only memory is in doubt", || doubts().contains(": memory of app."));
    sample_at(DAY);
    eventually_eq("neither is", || conditions(&test.vpa("web")), ["RecommendationProvided=True"]);
}

#[test]
fn a_bad_vpa_says_why_and_disturbs_no_other() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.create(vpa("huge").target(DEPLOYMENT, "web").min_allowed("9e99", ""));
    test.create(vpa("lost"));
    let _recommender = test.recommender().start();

    assert_contains(&wait_condition(&test, "huge", "ConfigUnsupported", "True"), "minAllowed");
    assert_contains(
        &wait_condition(&test, "lost", "ConfigUnsupported", "True"),
        "Deployment/lost does not exist",
    );
    assert_eq!(test.vpa("lost").condition("RecommendationProvided")["reason"], "NoPodsMatched");
    assert!(test.vpa("lost").has_condition("NoPodsMatched"));
    wait_target(&test, "web", STEADY);
}

#[test]
fn a_global_maximum_below_min_allowed_wins_and_is_reported() {
    let test = Test::new();
    test.deploy(deployment("web"));
    test.create(vpa("web").min_allowed("800m", ""));
    test.usage("web", "500m", "300Mi");
    let _recommender = test.recommender().flag("--container-recommendation-max-allowed-cpu=200m").start();
    wait_target(&test, "web", ["200m", STEADY[1]]);
    assert_eq!(test.vpa("web").recommendation(APP).amounts("/uncappedTarget"), STEADY);
    assert_contains(&wait_condition(&test, "web", "ConfigConflict", "True"), "minAllowed cpu of app is 800m");
}

#[test]
fn conditions_of_others_survive_and_ours_keep_their_time() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let then = ago(DAY);
    let foreign =
        json!({"type": "Audited", "status": "Unknown", "reason": "Later", "lastTransitionTime": then});
    let ours = json!({"type": "RecommendationProvided", "status": "True", "reason": "ShortHistory", "lastTransitionTime": then});
    test.set_status(
        "web",
        json!({"conditions": [ours, foreign, {"type": "ConfigDeprecated", "status": "True"}]}),
    );
    let _recommender = test.recommender().start();
    wait_target(&test, "web", STEADY);
    let vpa = test.vpa("web");
    assert_eq!(conditions(&vpa), ["Audited=Unknown", "LowConfidence=True", "RecommendationProvided=True"]);
    assert_eq!([vpa.condition("Audited"), vpa.condition("RecommendationProvided")], [&foreign, &ours]);
}

#[test]
fn gauges_follow_the_status_and_go_with_the_vpa() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let recommender = test.recommender().start();
    let without = test.recommender().flags("--recommendation-gauges=false --storage=checkpoint").start();
    let target = |daemon: &Daemon| {
        let labels = [("vpa_name", "web"), ("container", APP), ("bound", "target")];
        ["cpu_cores", "memory_bytes"]
            .map(|unit| daemon.metrics().values(&format!("vpa_recommendation_{unit}"), &labels))
    };
    eventually_eq("the target is exported", || target(&recommender), [[0.587], [380_258_472.0]]);
    without.wait_passes(1);
    assert_eq!(target(&without), [[0.0; 0]; 2]);
    test.delete(VPA, "web");
    eventually_eq("the series are gone", || target(&recommender), [[0.0; 0]; 2]);
}

#[test]
fn a_bad_item_of_usage_is_counted_and_spoils_no_other() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let pod = test.pods("web").remove(0);
    let item = |time: Value, cpu: Value| {
        let containers = json!([{"name": APP, "usage": {"cpu": cpu, "memory": "90Gi"}}]);
        json!({"metadata": {"name": pod.name(), "namespace": pod.namespace()}, "timestamp": time, "containers": containers})
    };
    test.metrics_api().verbatim(vec![
        item(json!(Timestamp::now() + DAY), json!("90")),
        item(json!(Timestamp::UNIX_EPOCH), json!("90")),
        item(json!(Timestamp::now() + MINUTE), json!("-90")),
        item(json!("yesterday"), json!([])),
    ]);
    let recommender = test.recommender().flag("--recommender-interval=1h").start();
    wait_target(&test, "web", STEADY);
    let skipped =
        |reason| recommender.metrics().sum("vpa_recommender_samples_skipped_total", &[("reason", reason)]);
    assert_eq!(["future", "stale", "unreadable"].map(skipped), [1.0, 1.0, 2.0]);
}

fn external<'a>(test: &'a Test, cpu: &str, memory: &str, granted: &str) -> Launch<'a> {
    let flags = format!("--external-metrics-cpu-metric={cpu} --external-metrics-memory-metric={memory}");
    let launch = test.recommender().flag("--use-external-metrics").flags(&flags);
    launch.grant("external.metrics.k8s.io", granted, "list")
}

#[test]
fn external_metrics_are_asked_for_each_pod() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let recommender = external(&test, "pod_cpu", "pod_memory", "*").start();
    wait_target(&test, "web", STEADY);
    let asked = eventually_some("it is audited", || {
        recommender.requests().into_iter().find(|r| r.resource == "pod_cpu")
    });
    assert_contains(&asked.uri, &format!("labelSelector=app%3Dweb%2Cpod%3D{}", test.pods("web")[0].name()));
}

#[test]
fn an_external_metric_that_fails_or_is_absent_costs_only_itself() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let failing = external(&test, "pod_cpu", "pod_memory", "pod_memory").start();
    wait_target(&test, "web", ["", STEADY[1]]);
    failing.wait_log("cannot list pod_cpu.external.metrics.k8s.io");
    drop(failing);
    test.list(CHECKPOINT).iter().for_each(|checkpoint| test.delete(CHECKPOINT, checkpoint.name()));

    let _absent = external(&test, "pod_cpu", "unheard_of", "*").start();
    wait_target(&test, "web", [STEADY[0], ""]);
}
