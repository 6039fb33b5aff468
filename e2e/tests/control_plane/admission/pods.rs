//! What a new pod is given.

use e2e::prelude::*;

use super::{admit, govern, govern_web, pod_of, size};

#[test]
fn a_deployments_pods_get_the_target_and_say_so() {
    let test = Test::new();
    test.create(vpa("web"));
    test.recommend("web", [recommendation(APP, "500m", "300Mi"), recommendation("gone", "1", "1Gi")]);
    let webhook = test.webhook().swapped_in().start();
    test.deploy(deployment("web").requests("100m", "100Mi").limits("150m", "").container(container("log")));

    let pod = &test.pods("web")[0];
    assert_eq!(size(pod, APP), [["500m", "300Mi"], ["750m", ""]]);
    assert_eq!(pod.container("log")["resources"], json!({}));
    assert_eq!(pod.annotation("vpaObservedContainers"), Some("app, log"));
    assert_eq!(
        pod.annotation("vpaUpdates"),
        Some("Pod resources updated by web: container 0: cpu request, memory request, cpu limit")
    );
    let metrics = webhook.metrics();
    assert_eq!(metrics.sum("vpa_admission_controller_admission_pods_total", &[("applied", "true")]), 1.0);
    let applied = [("status", "applied"), ("resource", "Pod")];
    assert_eq!(metrics.sum("vpa_admission_controller_admission_latency_seconds_count", &applied), 1.0);
    assert_eq!(webhook.log_lines("pod of"), [""; 0]);
}

#[test]
fn the_oldest_vpa_that_is_not_off_governs() {
    let test = Test::new();
    let web = govern(&test, vpa("web").mode("Off"), [recommendation(APP, "1", "1Gi")]);
    for (name, cpu) in [("x", "200m"), ("y", "300m")] {
        test.create(vpa(name).target(Kind("apps/v1", "deployment"), "web").mode("Initial"));
        test.recommend(name, [recommendation(APP, cpu, "")]);
    }
    let idle = govern(&test, vpa("idle").mode("Off"), [recommendation(APP, "1", "1Gi")]);
    let new = govern(&test, vpa("new"), []);
    let _webhook = test.webhook().start();

    assert_eq!(admit(&test, pod_of(&web)).requests(APP), ["200m", ""]);
    assert_eq!(admit(&test, pod_of(&idle))["metadata"].get("annotations"), None);
    assert_eq!(
        admit(&test, pod_of(&new))["metadata"]["annotations"],
        json!({"vpaObservedContainers": "app"})
    );
}

#[test]
fn a_stale_status_is_held_to_the_policy() {
    let test = Test::new();
    let policies = vpa("web")
        .policy(APP, json!({"controlledResources": ["memory"], "maxAllowed": {"memory": "200Mi"}}))
        .policy("off", json!({"mode": "Off"}))
        .min_allowed("700m", "");
    let web =
        govern(&test, policies, [APP, "off", "other"].map(|name| recommendation(name, "500m", "300Mi")));
    let _webhook = test.webhook().swapped_in().start();

    let pod = admit(&test, pod_of(&web).container(container("off")).container(container("other")));
    assert_eq!(pod.requests(APP), ["", "200Mi"]);
    assert_eq!(pod.requests("off"), ["", ""]);
    assert_eq!(pod.requests("other"), ["700m", "300Mi"]);
}

#[test]
fn limits_have_a_ceiling_and_the_original_is_recorded() {
    let test = Test::new();
    let target = [recommendation(APP, "763m", "3Gi")];
    let web = govern(&test, vpa("web"), target.clone());
    let capped = govern(&test, vpa("capped").annotation("vpa-rs/max-memory-limit", "5Gi"), target);
    let _webhook = test.webhook().start();
    let extreme = |owner| admit(&test, pod_of(owner).requests("1m", "50Mi").limits("800m", "4096Mi"));

    let pod = extreme(&web);
    assert_eq!(size(&pod, APP), [["763m", "3Gi"], ["7630m", "30Gi"]]);
    let recorded: Value = serde_json::from_str(pod.annotation("vpa-rs/resources").unwrap()).unwrap();
    let original = json!({"requests": resources("1m", "50Mi"), "limits": resources("800m", "4Gi")});
    assert_eq!(recorded[APP]["original"], original);
    assert_eq!(extreme(&capped).limits(APP), ["7630m", "5Gi"]);
}

#[test]
fn a_guaranteed_pod_stays_guaranteed() {
    let test = Test::new();
    let web = govern(&test, vpa("web").startup_boost(3, 0), [recommendation(APP, "333m", "123456789")]);
    let _webhook = test.webhook().start();

    let pod = admit(&test, pod_of(&web).limits("100m", "0.1Gi"));
    assert_eq!(size(&pod, APP), [["999m", "123456789"], ["999m", "123456789"]]);
    assert_eq!(pod["status"]["qosClass"], "Guaranteed");
}

#[test]
fn everything_but_cpu_and_memory_is_untouched() {
    let test = Test::new();
    let web = govern(
        &test,
        vpa("web"),
        [APP, "claimant", "setup"].map(|name| recommendation(name, "500m", "300Mi")),
    );
    let _webhook = test.webhook().start();
    let others =
        json!({"example.com/gpu": "1", "hugepages-2Mi": "4Mi", "ephemeral-storage": "1Gi", "cpu": "1"});
    let template = pod("new")
        .pod_annotation("team", "a/b~c")
        .in_pod("/spec/containers/0/resources/limits", others)
        .in_pod("/spec/resourceClaims", json!([{"name": "device", "resourceClaimName": "device"}]))
        .container(container("claimant").set("/resources/claims", json!([{"name": "device"}])))
        .init_container(container("setup").requests("10m", "10Mi"));

    let mut expected = admit(&test, template.clone())["spec"].take();
    for (pointer, value) in [
        ("/containers/0/resources/requests/cpu", json!("500m")),
        ("/containers/0/resources/requests/memory", json!("300Mi")),
        ("/containers/0/resources/limits/cpu", json!("500m")),
        ("/containers/1/resources/requests", resources("500m", "300Mi")),
    ] {
        put(&mut expected, pointer, value);
    }
    let pod = admit(&test, template.owned_by(&web));
    assert_eq!(pod["spec"], expected);
    assert_eq!(pod.container("claimant")["resources"]["claims"], json!([{"name": "device"}]));
    assert_eq!(pod.annotation("team"), Some("a/b~c"));
}

#[test]
fn containers_stay_within_pod_level_resources() {
    let test = Test::new();
    let web =
        govern(&test, vpa("web"), [recommendation(APP, "3", "300Mi"), recommendation("log", "1", "100Mi")]);
    let _webhook = test.webhook().start();
    let budget = json!({"requests": resources("1", "1Gi"), "limits": resources("2", "1Gi")});

    let template = pod_of(&web).requests("100m", "100Mi").limits("400m", "800Mi").container(container("log"));
    let pod = admit(&test, template.in_pod("/spec/resources", budget.clone()));
    assert_eq!(size(&pod, APP), [["750m", "300Mi"], ["2", "1Gi"]]);
    assert_eq!(pod.requests("log"), ["250m", "100Mi"]);
    assert_eq!(pod["spec"]["resources"], budget);
}

#[test]
fn a_boost_is_capped_but_never_below_its_base() {
    let test = Test::new();
    let boosted = |name, cpu| govern(&test, vpa(name).startup_boost(3, 0), [recommendation(APP, cpu, "")]);
    let [small, medium, large] = [boosted("small", "200m"), boosted("medium", "500m"), boosted("large", "2")];
    let off = govern(&test, vpa("off").mode("Off").startup_boost(3, 0), [recommendation(APP, "2", "1Gi")]);
    let empty =
        govern(&test, vpa("empty").set("/spec/startupBoost", json!({})), [recommendation(APP, "200m", "")]);
    let _webhook = test.webhook().flag("--max-allowed-cpu-boost=1").start();
    let cpu = |owner| admit(&test, pod_of(owner).requests("100m", "")).requests(APP)[0].clone();

    assert_eq!([&small, &medium, &large, &off, &empty].map(cpu), ["600m", "1", "2", "300m", "200m"]);
    let pod = admit(&test, pod_of(&small).requests("100m", "").limits("200m", ""));
    assert_eq!(pod.limits(APP), ["1200m", ""]);
    assert_eq!(
        pod.annotation("vpaCpuStartupBoost/app"),
        Some(r#"{"requests":{"cpu":"100m"},"limits":{"cpu":"200m"}}"#)
    );
    let without_base = admit(&test, pod_of(&off));
    assert_eq!(without_base.container(APP)["resources"], json!({}));
    assert_eq!(without_base.annotation("vpaCpuStartupBoost/app"), None);
}

#[test]
fn a_stored_vpa_with_an_absurd_bound_changes_no_pod_and_disturbs_no_other() {
    let test = Test::new();
    let absurd = govern(&test, vpa("absurd").min_allowed("9e99", ""), [recommendation(APP, "500m", "300Mi")]);
    let web = govern_web(&test);
    let _webhook = test.webhook().start();

    assert_eq!(admit(&test, pod_of(&absurd).requests("100m", "")).requests(APP), ["100m", ""]);
    assert_eq!(admit(&test, pod_of(&web)).requests(APP), ["500m", "300Mi"]);
}
