//! `explain`, on its own and against what the daemons then do.

use super::*;
use insta::assert_snapshot;

const OURS: &str = "localhost/vpa-rs/image:0.1.0";

fn last_steps(explanation: &Value) -> Vec<&str> {
    let derivations = explanation.items("/items/0/containers/0/derivations").iter();
    derivations.map(|each| each.items("/steps").last().map_or("", |step| step.text("/value"))).collect()
}

#[test]
fn the_working_and_each_pods_fate_are_shown_under_assumed_defaults() {
    let test = named("explain-shop");
    shop(&test);
    // A workload is not disrupted in its first two seconds.
    eventually("an eviction is due", || out(&test, "explain web").contains("To be evicted"));
    assert_eq!(last_steps(&json_of(&test, "explain web")), test.vpa("web").target(APP));
    assert_snapshot!("explain", timeless(&out(&test, "explain web")));
    assert_snapshot!("explain_capped", timeless(&out(&test, "explain sts/db")));
    let unnamed = |text: String, pod: &Value| text.replace(pod.name(), "POD");
    let cache = test.pods("cache").iter().fold(out(&test, "explain deployment.apps/cache"), unnamed);
    assert_snapshot!("explain_without_history", cache);
}

#[test]
fn the_running_daemons_flags_are_used() {
    let test = named("explain-flags");
    shop(&test);
    let margin = json!([{"name": "MARGIN", "value": "0.4"}]);
    let flags = "--v=4 --target_cpu_percentile 0.5 --recommendation-margin-fraction=$(MARGIN)";
    let upstream = "registry.k8s.io/autoscaling/vpa-recommender:1.7.1";
    test.deploy(
        daemon_pod("recommender", upstream, "default", flags).in_pod("/spec/containers/0/env", margin),
    );
    test.deploy(daemon_pod(
        "updater",
        OURS,
        "default",
        "--min-replicas=5 --use-admission-controller-status=false",
    ));

    let explanation = json_of(&test, "explain web");
    let step = |index| explanation.text(&format!("/items/0/containers/0/derivations/0/steps/{index}/step"));
    assert_eq!([step(0), step(1)], ["p50 of use, with a half-life of 24h", "plus a margin of 40%"]);
    assert_eq!(explanation.text("/items/0/pods/0/summary"), "Left alone (TooFewReplicas)");
    let settings = [
        "The recommender's flags are those of pod explain-flags/vpa-recommender. It is not vpa-rs, so it may \
         decide otherwise.",
        "The updater's flags are those of pod explain-flags/vpa-updater.",
    ];
    assert_eq!(explanation.items("/items/0/settings"), settings);
}

#[test]
fn the_adaptive_estimators_working_is_shown() {
    let test = named("explain-adaptive");
    test.deploy(stateful_set("web").requests("2", "2Gi"));
    test.node().age("web", HOUR);
    test.usage("web", "350m", "600Mi");
    test.create(vpa("web").target(STATEFUL_SET, "web").mode("InPlaceOrRecreate"));
    let adaptive = save_history(&test, "web", APP, [300, 600]);
    let mut uncapped = json!(adaptive.uncapped_target);
    for (key, resource, units) in adaptive.adaptive.unwrap().entries() {
        uncapped[key] = resource.exact(units).into();
    }
    let published = (recommendation(APP, "", "").set("/uncappedTarget", uncapped))
        .set("/target", json!(adaptive.target))
        .set("/lowerBound", json!(adaptive.lower_bound))
        .set("/upperBound", json!(adaptive.upper_bound));
    test.recommend("web", [published]);
    assert_eq!(last_steps(&json_of(&test, "explain web")), test.vpa("web").target(APP));
    assert_snapshot!("explain_adaptive", timeless(&out(&test, "explain web")));
}

#[test]
fn the_working_ends_at_what_the_recommender_publishes_after_an_oom_kill() {
    let test = Test::new();
    test.deploy(stateful_set("web").requests("1", "1Gi"));
    test.usage("web", "300m", "300Mi");
    test.create(vpa("web").target(STATEFUL_SET, "web").mode("Off"));
    let _recommender = test.recommender().start();
    test.first_target("web", APP);
    test.node().oom_kill("web-0", APP);
    eventually("the kill has raised the target", || bytes(&test.vpa("web").target(APP)[1]) > 1 << 30);
    let explanation = eventually_some("the last steps are the target", || {
        let (explanation, [cpu, memory]) = (json_of(&test, "explain web"), test.vpa("web").target(APP));
        let steps = last_steps(&explanation);
        ((millicores(steps[0]), bytes(steps[1])) == (millicores(&cpu), bytes(&memory)))
            .then_some(explanation.clone())
    });
    let step = explanation.text("/items/0/containers/0/derivations/1/steps/2/step");
    assert!(step.starts_with("raised to the floor that an OOM kill has set"), "{step}");
}

#[test]
fn the_named_pod_is_the_first_tried_and_a_refusing_budget_is_shown() {
    let test = Test::new();
    test.deploy(deployment("web").replicas(3).requests("100m", "100Mi"));
    test.create(disruption_budget("web", 3));
    test.create(vpa("web").mode("Recreate"));
    test.recommend("web", [recommendation(APP, "500m", "300Mi")]);
    let first_to_go = |summary: &str| {
        let explanation = json_of(&test, "explain web");
        explanation.item("/items/0/pods", "summary", summary)["name"].as_str().map(String::from)
    };
    let named = eventually_some("a pod is named", || first_to_go("To be evicted at the updater's next pass"));

    let _updater = test.updater().without_heartbeat().start();
    eventually_some("the budget is shown", || first_to_go("To be evicted once its disruption budget allows"));
    assert_eq!(json_of(&test, "status").text("/items/0/state"), "BlockedByDisruptionBudget");
    let tried = || test.api_requests().into_iter().find(|request| request.resource == "pods/eviction");
    assert_eq!(eventually_some("an eviction was tried", tried).name, named);
}
