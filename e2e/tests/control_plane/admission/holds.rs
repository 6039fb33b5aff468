//! What a full install holds back, and a swapped image must not: upstream's updater would evict for it.

use e2e::prelude::*;

use super::{admit, govern, govern_web, pod_of};

#[track_caller]
fn assert_held_only_in_a_full_install(test: &Test, web: &Value, original: [&str; 2], held: [&str; 2]) {
    let requests = || admit(test, pod_of(web).requests(original[0], original[1])).requests(APP);
    let full_install = test.webhook().start();
    assert_eq!(requests(), held);
    drop(full_install);
    let _swapped = test.webhook().flag("--peers=any").start();
    assert_eq!(requests(), ["500m", "300Mi"]);
}

#[test]
fn short_history_raises_a_request_but_does_not_lower_it() {
    let test = Test::new();
    let web = govern_web(&test);
    test.set_status("web", json!({"conditions": [{"type": "LowConfidence", "status": "True"}]}));
    assert_held_only_in_a_full_install(&test, &web, ["100m", "1Gi"], ["500m", "1Gi"]);
}

#[test]
fn a_request_that_an_hpa_scales_on_is_left_alone() {
    let test = Test::new();
    let web = govern_web(&test);
    test.create(hpa("web", "cpu"));
    assert_held_only_in_a_full_install(&test, &web, ["100m", "100Mi"], ["100m", "300Mi"]);
}

#[test]
fn an_absolute_hpa_or_the_annotation_is_no_conflict() {
    let test = Test::new();
    let target = [recommendation(APP, "500m", "300Mi")];
    let absolute = govern(&test, vpa("absolute"), target.clone());
    let mut by_value = hpa("absolute", "cpu");
    put(
        &mut by_value,
        "/spec/metrics/0/resource/target",
        json!({"type": "AverageValue", "averageValue": "1"}),
    );
    test.create(by_value);
    let insistent = govern(&test, vpa("insistent").annotation("vpa-rs/ignore-hpa", "true"), target);
    test.create(hpa("insistent", "cpu"));
    let _webhook = test.webhook().start();

    for owner in [absolute, insistent] {
        assert_eq!(admit(&test, pod_of(&owner).requests("100m", "100Mi")).requests(APP), ["500m", "300Mi"]);
    }
}

#[test]
fn a_workload_is_raised_only_if_all_replicas_and_surge_fit_the_quota() {
    let test = Test::new();
    // Four replicas fit at 500m, but a rollout's fifth would not.
    test.create(quota(json!({"requests.cpu": "2200m", "requests.memory": "2Gi"})));
    eventually("the quota is counted", || test.get(QUOTA, "quota")["status"]["used"].is_object());
    test.create(vpa("web"));
    test.recommend("web", [recommendation(APP, "500m", "300Mi")]);
    let web = test.create(deployment("web").replicas(4).requests("100m", "100Mi").set("/spec/paused", true));
    let _webhook = test.webhook().start();

    test.patch(DEPLOYMENT, "web", json!({"spec": {"paused": false}}));
    test.ready_pods("web", 4);
    assert_eq!(test.requests("web", APP), [["100m", "300Mi"]; 4]);

    test.patch(QUOTA, "quota", json!({"spec": {"hard": {"requests.cpu": "2500m"}}}));
    let next = || admit(&test, pod_of(&web).requests("100m", "100Mi")).requests(APP);
    eventually_eq("a new pod is raised", next, ["500m", "300Mi"]);
}
