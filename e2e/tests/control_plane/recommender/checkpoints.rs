//! Checkpoints are read with care, and a crash loses little.

use super::{oom_kills::*, *};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn two_millicores_are_told_three_and_still_are_after_a_restart() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.usage("web", "2m", "900Mi");
    let mut recommender = test.recommender().flag("--pod-recommendation-min-cpu-millicores=1").start();
    let before = test.first_target("web", APP);
    assert_eq!(before[0], "3m");
    wait_saved(&test, "web-app");

    recommender.kill();
    test.metrics_api().omit("web");
    test.set_status("web", json!({"recommendation": null}));
    recommender.restart();
    assert_eq!(test.first_target("web", APP), before);
}

#[test]
fn sigterm_saves_every_sample() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let recommender = test.recommender().flag("--checkpoints-every-passes=1000000000").start();
    recommender.wait_passes(4);
    assert_eq!(samples(&wait_saved(&test, "web-app")), 1);
    assert!(recommender.terminate().success());
    assert_eq!(samples(&test.get(CHECKPOINT, "web-app")), test.metrics_api().fetches());
}

#[test]
fn a_rolling_restart_keeps_what_the_old_recommender_saves_after_the_new_one_has_loaded() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let start = || test.recommender().flag("--checkpoints-every-passes=1000000000").start();
    let old = start();
    wait_saved(&test, "web-app");
    test.usage("web", "500m", "1228Mi");
    wait_target(&test, "web", [STEADY[0], STORED[1]]);
    test.usage("web", "500m", "300Mi");

    let mut new = start();
    new.wait_passes(2);
    assert!(old.terminate().success() && new.terminate().success());
    test.set_status("web", json!({"recommendation": null}));
    new.restart();
    assert_eq!(test.first_target("web", APP)[1], STORED[1]);
}

/// Samples are a second apart, and each restart is served the last few saved ones again. So the count in
/// the checkpoint must always equal the seconds that it spans.
#[test]
fn kill_9_at_fifty_random_moments_loses_little_and_counts_nothing_twice() {
    let test = Test::new();
    steady(&test, with_one_gib(deployment("web")));
    let (pod, metrics, start) = (test.pods("web").remove(0), test.metrics_api(), ago(HOUR * 6));
    metrics.clock(Clock::Stepping { from: start, step: SECOND });
    let mut recommender = test.recommender().flags("--recommender-interval=15ms --kube-api-qps=1000").start();
    wait_saved(&test, "web-app");
    let (mut random, mut resumed, mut fetches_then) = (fastrand::Rng::with_seed(5), 0, 0);
    let mut last_kill = Value::Null;

    for round in 0..50 {
        if round % 5 == 0 {
            test.node().oom_kill(pod.name(), APP);
            last_kill =
                test.get(POD, pod.name()).container_status(APP)["lastState"]["terminated"]["finishedAt"]
                    .clone();
            eventually("the kill is saved", || {
                annotation(&test.get(CHECKPOINT, "web-app"))["oom"]["lastKill"] == last_kill
            });
            // From here on only the checkpoint knows of it.
            test.node()
                .edit_status(pod.name(), |status| status["containerStatuses"][0]["lastState"] = json!({}));
        }
        metrics.wait_fetches(random.u64(..25));
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        recommender.kill();

        let checkpoint = test.get(CHECKPOINT, "web-app");
        let last: Timestamp = checkpoint.text("/status/lastSampleStart").parse().unwrap();
        let spanned = last.duration_since(start).as_secs().unsigned_abs() + 1;
        let served = resumed + metrics.fetches() - fetches_then;
        assert_eq!(samples(&checkpoint), spanned, "round {round}");
        assert!(served <= spanned + 15, "round {round}: {served} samples were served and {spanned} saved");
        let kept = annotation(&checkpoint);
        assert_eq!((kept.items("/pods").len(), &kept["closedPeaks"]), (1, &json!({})), "round {round}");
        assert_eq!(
            (kept["oom"]["wanted"].to_string(), &kept["oom"]["lastKill"]),
            (RAISED.into(), &last_kill)
        );

        resumed = spanned.saturating_sub(3);
        metrics.clock(Clock::Stepping { from: start + SECOND * resumed as u32, step: SECOND });
        fetches_then = metrics.fetches();
        recommender.restart();
    }
    assert!(resumed > 100, "only {resumed} samples were ever saved");
    wait_target(&test, "web", [STEADY[0], RAISED]);
}

#[test]
fn a_damaged_checkpoint_is_reported_and_what_is_readable_is_kept() {
    let test = Test::new();
    steady(&test, deployment("web"));
    steady(&test, deployment("other"));
    let damaged = with(stored("web", APP), "/status/cpuHistogram/bucketWeights/999", "heavy");
    test.create(with(damaged, "/metadata/annotations", json!({HISTORY: "{", "owner": "ops"})));
    let recommender = test.recommender().flag("--checkpoints-every-passes=1").start();

    let report = recommender.wait_log("web-app is damaged");
    assert_contains(&report, "cpuHistogram has 1 unreadable bucket(s), such as \"999\"");
    wait_target(&test, "web", STORED);
    wait_target(&test, "other", STEADY);
    let repaired = eventually_some("it is repaired", || {
        Some(test.get(CHECKPOINT, "web-app")).filter(|c| samples(c) > 7200)
    });
    assert_eq!(repaired.annotation("owner"), Some("ops"));
    assert_eq!(recommender.metrics().sum("vpa_recommender_bad_checkpoints_total", &[]), 1.0);
}

#[test]
fn a_checkpoint_of_an_unknown_version_is_never_overwritten() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let foreign = test.create(with(stored("web", APP), "/status/version", "v9"));
    let mut recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    recommender.wait_log("web-app has the unknown version \"v9\"");
    wait_target(&test, "web", STEADY);
    eventually("history is saved beside it", || test.list(CHECKPOINT).len() == 2);
    recommender.restart();
    recommender.wait_passes(2);
    assert_eq!((test.get(CHECKPOINT, "web-app"), test.list(CHECKPOINT).len()), (foreign, 2));
}

#[test]
fn nor_is_one_that_takes_on_an_unknown_version_while_we_run() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let _recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    wait_saved(&test, "web-app");
    let foreign = test.patch(CHECKPOINT, "web-app", json!({"status": {"version": "v9"}}));
    eventually("history is saved beside it", || test.list(CHECKPOINT).len() == 2);
    assert_eq!(test.get(CHECKPOINT, "web-app"), foreign);
}

#[test]
fn v4_is_imported_and_written_back_as_v3() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let patched = with(stored("web", APP), "/status/version", "v4");
    test.create(with(patched, "/status/cpuHistogram/bucketWeights", json!({"94": 10000})));
    let _recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    wait_target(&test, "web", STORED);
    let status = &wait_saved(&test, "web-app")["status"];
    assert_eq!(
        (status.text("/version"), &status["cpuHistogram"]["bucketWeights"]["49"]),
        ("v3", &json!(10000))
    );
}

#[test]
fn a_checkpoint_without_a_status_is_filled_in_and_a_deleted_one_is_made_again() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.create(with(stored("web", APP), "/status", Value::Null));
    let _recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    let before = samples(&wait_saved(&test, "web-app"));
    test.delete(CHECKPOINT, "web-app");
    assert!(samples(&wait_saved(&test, "web-app")) > before);
}

#[test]
fn names_that_collide_or_run_too_long_get_their_own_checkpoints() {
    let test = Test::new();
    let long = "x".repeat(253);
    test.deploy(deployment("web").containers([container("c"), container("b-c")]));
    test.usage("web", "500m", "300Mi");
    for name in ["a", "a-b", &long] {
        test.create(vpa(name).target(DEPLOYMENT, "web"));
    }
    let mut recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    let owners = || {
        let all = test.list(CHECKPOINT);
        let mut owners: Vec<_> = all
            .iter()
            .map(|c| format!("{:.3}/{}", c.text("/spec/vpaObjectName"), c.text("/spec/containerName")))
            .collect();
        owners.sort();
        owners
    };
    let expected = ["a-b/b-c", "a-b/c", "a/b-c", "a/c", "xxx/b-c", "xxx/c"];
    eventually_eq("each has one", owners, expected);
    recommender.restart();
    recommender.wait_passes(2);
    assert_eq!(owners(), expected);
    assert!(["a-c", "a-b-c", "a-b-b-c"].iter().all(|upstreams| test.find(CHECKPOINT, upstreams).is_some()));
}

#[test]
fn while_checkpoints_cannot_be_read_none_is_written_and_no_target_falls() {
    let test = Test::new();
    let mut recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    recommender.kill();
    steady(&test, deployment("web"));
    let before = test.create(stored("web", APP));
    test.recommend("web", [recommendation(APP, STORED[0], STORED[1])]);
    recommender.account.withdraw(CHECKPOINTS, "list");
    recommender.restart();
    recommender.wait_log(&format!("cannot list {CHECKPOINTS}: permission is missing"));
    recommender.wait_passes(3);
    assert_eq!(
        (test.get(CHECKPOINT, "web-app"), test.vpa("web").target(APP)),
        (before, STORED.map(String::from))
    );

    recommender.account.restore();
    eventually("old and new samples are joined", || samples(&test.get(CHECKPOINT, "web-app")) > 7203);
    assert_eq!(test.vpa("web").target(APP), STORED);
}
