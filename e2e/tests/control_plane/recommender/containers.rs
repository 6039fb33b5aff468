//! Which containers feed a history, and which appear in the status.

use super::*;

fn with_sidecar_and_init() -> Workload {
    deployment("web")
        .container(container("cache"))
        .sidecar(container("proxy"))
        .init_container(container("setup"))
}

#[test]
fn workloads_with_overlapping_labels_do_not_feed_each_other() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let labels = json!({"app": "web", "role": "db"});
    let same_labels = stateful_set("db").set("/spec/selector/matchLabels", labels.clone());
    test.deploy(same_labels.in_pod("/metadata/labels", labels));
    test.create(vpa("db").target(STATEFUL_SET, "db"));
    test.usage("db", "2", "1228Mi");
    let _recommender = test.recommender().start();
    wait_target(&test, "db", STORED);
    wait_target(&test, "web", STEADY);
}

#[test]
fn a_cron_job_without_labels_learns_across_runs() {
    let test = Test::new();
    test.create(cron_job("report").in_pod("/metadata/labels", json!({})));
    test.create(vpa("report").target(CRON_JOB, "report"));
    test.usage("report", "2", "1228Mi");
    let recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    let first = test.run_cron_job("report", 1);
    wait_target(&test, "report", STORED);

    test.node().pods(first.name(), Pods::Succeeded);
    let pod = test.pods(first.name()).remove(0);
    test.delete(JOB, first.name());
    let _ = test.try_delete(POD, pod.name());
    wait_condition(&test, "report", "NoPodsMatched", "True");
    assert_eq!(test.vpa("report").target(APP), STORED);

    test.usage("report", "500m", "300Mi");
    test.run_cron_job("report", 2);
    let peaks = || {
        test.get(CHECKPOINT, "report-app")["status"]["memoryHistogram"]["bucketWeights"]
            .as_object()
            .unwrap()
            .len()
    };
    eventually_eq("each run has left a peak", peaks, 2);
    recommender.wait_passes(1);
    assert_eq!(test.vpa("report").target(APP)[1], STORED[1]);
}

#[test]
fn a_native_sidecar_is_sized_without_diluting_the_others_minimum() {
    let test = Test::new();
    steady(&test, with_sidecar_and_init());
    test.usage("web", "1m", "1Mi");
    let _recommender = test.recommender().start();
    eventually_eq(
        "all but the init container are sized",
        || containers(&test.vpa("web")),
        ["app", "cache", "proxy"],
    );
    assert_eq!(test.vpa("web").target(APP), ["12m", "125Mi"]);
    assert_eq!(test.vpa("web").target("proxy"), ["8m", "87381333"]);
}

#[test]
fn beside_upstream_a_native_sidecar_is_left_out_even_with_a_checkpoint() {
    let test = Test::new();
    steady(&test, with_sidecar_and_init());
    test.create(stored("web", "proxy"));
    let _recommender = test.recommender().swapped_in().start();
    wait_target(&test, "web", STEADY);
    assert_eq!(containers(&test.vpa("web")), ["app", "cache"]);
}

#[test]
fn a_container_that_has_left_goes_from_the_status_at_once_and_its_checkpoint_after_the_window() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.usage("web", "1m", "1Mi");
    test.create(stored("web", "recent"));
    let long_gone = with(stored("web", "ancient"), "/status/firstSampleStart", json!(ago(DAY * 20)));
    test.create(with(long_gone, "/status/lastSampleStart", json!(ago(DAY * 9))));
    let _recommender = test.recommender().start();

    wait_target(&test, "web", ["25m", "250Mi"]);
    assert_eq!(containers(&test.vpa("web")), [APP]);
    eventually_eq(
        "only the old checkpoint is deleted",
        || checkpoint_names(&test),
        ["web-app", "web-recent"],
    );
}

#[test]
fn with_no_pods_an_injected_container_and_an_old_history_both_stay() {
    let test = Test::new();
    steady(&test, deployment("web").replicas(0));
    let idle = with(stored("web", APP), "/status/firstSampleStart", json!(ago(DAY * 40)));
    test.create(with(idle, "/status/lastSampleStart", json!(ago(DAY * 30))));
    test.create(stored("web", "injected"));
    let _recommender = test.recommender().start();
    wait_target(&test, "web", STORED);
    assert_eq!(containers(&test.vpa("web")), [APP, "injected"]);
}
