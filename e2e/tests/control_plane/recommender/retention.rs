//! History belongs to the VPA and container name, and ends only on purpose.

use super::*;

/// Runs with a peak that only an unbroken history remembers.
fn after_a_peak(test: &Test, flags: &str) -> Daemon {
    steady(test, deployment("web"));
    test.usage("web", "500m", "100Mi");
    let recommender = test.recommender().flags("--checkpoints-every-passes=1000000000").flags(flags).start();
    wait_saved(test, "web-app");
    test.usage("web", "500m", "1228Mi");
    wait_target(test, "web", PEAKED);
    test.usage("web", "500m", "300Mi");
    recommender.wait_passes(1);
    recommender
}

const PEAKED: [&str; 2] = [STEADY[0], STORED[1]];

#[test]
fn history_survives_a_rollout_zero_replicas_a_missing_target_and_a_new_selector() {
    let test = Test::new();
    let recommender = after_a_peak(&test, "");
    let is_remembered = || {
        recommender.wait_passes(1);
        test.vpa("web").target(APP) == PEAKED
    };

    let old = test.pod_uids("web");
    test.patch(DEPLOYMENT, "web", json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}));
    eventually("the pod is replaced", || !test.pod_uids("web").contains(&old[0]));
    assert!(is_remembered());

    test.patch(DEPLOYMENT, "web", json!({"spec": {"replicas": 0}}));
    wait_condition(&test, "web", "NoPodsMatched", "True");
    assert!(is_remembered());

    test.delete(DEPLOYMENT, "web");
    wait_condition(&test, "web", "ConfigUnsupported", "True");
    assert!(is_remembered());

    let labels = json!({"app.kubernetes.io/name": "web"});
    test.deploy(
        deployment("web")
            .set("/spec/selector/matchLabels", labels.clone())
            .in_pod("/metadata/labels", labels),
    );
    eventually("the pod is matched", || !test.vpa("web").has_condition("NoPodsMatched"));
    assert!(is_remembered());
}

#[test]
fn history_follows_a_vpa_to_another_recommender_which_serves_only_its_own() {
    let test = Test::new();
    let default = after_a_peak(&test, "");
    let named =
        test.recommender().flags("--recommender-name=other --recommendation-margin-fraction=0").start();
    named.wait_passes(2);
    assert_eq!(named.writes(), []);

    named.pause();
    test.patch(VPA, "web", json!({"spec": {"recommenders": [{"name": "other"}]}}));
    eventually("the history is handed over", || samples(&test.get(CHECKPOINT, "web-app")) > 1);
    named.resume();
    wait_target(&test, "web", ["511m", "1352317511"]);
    eventually("it is let go", || {
        default.metrics().sum("vpa_recommender_aggregate_container_states_count", &[]) == 0.0
    });
}

#[test]
fn a_vpa_that_is_deleted_and_made_again_loses_nothing() {
    let test = Test::new();
    let recommender = after_a_peak(&test, "--checkpoints-gc-interval=1ms");
    test.delete(VPA, "web");
    eventually("it is let go", || {
        recommender.metrics().sum("vpa_recommender_aggregate_container_states_count", &[]) == 0.0
    });
    recommender.wait_passes(2);
    test.create(vpa("web"));
    assert_eq!(test.first_target("web", APP), PEAKED);
}

#[test]
fn a_checkpoint_outlives_its_vpa_by_a_day_counted_from_the_deletion() {
    let test = Test::new();
    for (name, hours) in [("old", 25), ("recent", 23), ("theirs", 99), ("idle", 99)] {
        test.create(with(stored(name, APP), "/status/lastUpdateTime", json!(ago(HOUR * hours))));
    }
    test.create(vpa("theirs").recommender("other"));
    test.create(vpa("idle"));
    let recommender = test
        .recommender()
        .flags("--checkpoints-gc-interval=1ms --checkpoints-every-passes=1000000000")
        .start();
    wait_target(&test, "idle", STORED);
    test.delete(VPA, "idle");
    wait_saved(&test, "idle-app");
    recommender.wait_passes(2);
    assert_eq!(checkpoint_names(&test), ["idle-app", "recent-app", "theirs-app"]);
}

#[test]
fn a_checkpoint_restored_just_after_its_vpa_is_taken_in() {
    let test = Test::new();
    test.deploy(deployment("web"));
    test.create(vpa("web"));
    let _recommender = test.recommender().start();
    wait_condition(&test, "web", "RecommendationProvided", "False");
    test.create(stored("web", APP));
    test.usage("web", "500m", "300Mi");
    assert!(samples(&wait_saved(&test, "web-app")) > 7200);
    wait_target(&test, "web", STORED);
}

#[test]
fn the_annotation_discards_history_once_for_each_value() {
    let test = Test::new();
    test.create(stored("web", APP));
    steady(&test, deployment("web"));
    let mut recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    wait_target(&test, "web", STORED);
    test.patch(VPA, "web", json!({"metadata": {"annotations": {"vpa-rs/reset-history": "leak-fixed"}}}));
    wait_target(&test, "web", STEADY);

    let began = || test.get(CHECKPOINT, "web-app")["status"]["firstSampleStart"].clone();
    eventually("the new history is saved", || (1..7200).contains(&samples(&test.get(CHECKPOINT, "web-app"))));
    let before = began();
    recommender.restart();
    recommender.wait_passes(2);
    assert_eq!((began(), recommender.log_lines("Discarding history").len()), (before, 1));
}
