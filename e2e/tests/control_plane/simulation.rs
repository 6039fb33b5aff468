//! The simulated parts of the test cluster do what the other tests take for granted.

use e2e::{api::MERGE_PATCH, daemon::rule, prelude::*};

fn resize(test: &Test, pod: &Value, cpu: &str) {
    let mut containers = pod["spec"]["containers"].clone();
    containers[0]["resources"]["requests"]["cpu"] = cpu.into();
    let path = test.path(POD, &format!("{}/resize", pod.name()));
    test.request("PATCH", &path, MERGE_PATCH, &json!({"spec": {"containers": containers}})).unwrap();
}

#[test]
fn every_kind_of_workload_gets_ready_pods_and_loses_them() {
    let test = Test::new();
    for workload in
        [deployment("a"), stateful_set("b"), replica_set("c"), replication_controller("d"), job("e")]
    {
        test.deploy(workload.replicas(2));
    }
    test.deploy(daemon_set("f"));
    test.deploy(cron_job("g"));
    test.run_cron_job("g", 1);
    assert_eq!(test.list(POD).len(), 14);

    test.delete(DEPLOYMENT, "a");
    eventually_eq("the Deployment's pods are gone", || test.list(POD).len(), 12);
    test.node().pods("e", Pods::Succeeded);
    eventually("the Job completes", || test.get(JOB, "e").has_condition("Complete"));
}

#[test]
fn a_resize_waits_as_scripted_and_then_applies() {
    let test = Test::new();
    test.deploy(pod("web").requests("100m", "100Mi"));
    test.node().resizes("web", Resizes::Deferred);
    resize(&test, &test.get(POD, "web"), "200m");
    eventually("the resize is deferred", || {
        test.get(POD, "web").condition("PodResizePending")["reason"] == "Deferred"
    });
    assert_eq!(test.get(POD, "web").applied_requests(APP), ["100m", "100Mi"]);

    test.node().resizes("web", Resizes::Applied);
    let pod = test.get(POD, "web");
    assert_eq!(pod.applied_requests(APP), ["200m", "100Mi"]);
    assert!(!pod.has_condition("PodResizePending"));
    assert_eq!(pod.restarts(APP), 0);
}

#[test]
fn pods_crash_age_and_stay_pending_as_scripted() {
    let test = Test::new();
    test.deploy(pod("web").sidecar(container("proxy")));
    test.node().oom_kill("web", "proxy");
    test.node().age("web", DAY);
    test.node().pods("web", Pods::OomLooping);
    let web = test.get(POD, "web");
    assert_eq!((web.restarts("proxy"), web.restarts(APP), web.has_condition("Ready")), (1, 1, false));
    assert_eq!(web.container_status(APP).text("/lastState/terminated/reason"), "OOMKilled");
    assert!(web.text("/status/startTime").parse::<Timestamp>().unwrap() <= ago(DAY));

    test.create(pod("huge").requests("100", ""));
    eventually("it is unschedulable", || {
        test.get(POD, "huge").condition("PodScheduled")["reason"] == "Unschedulable"
    });
}

#[test]
fn usage_is_served_under_rbac_and_requests_are_recorded() {
    let test = Test::new();
    test.deploy(pod("web"));
    test.usage("web", "250m", "1Gi");
    let account = test.account(vec![rule("metrics.k8s.io", "pods", "list")]);
    let reader = Api::connect(&account.kubeconfig);
    let fetch =
        || reader.fetch(&format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods", test.namespace()));
    eventually_eq(
        "there is a sample",
        || fetch().unwrap().amounts("/items/0/containers/0/usage"),
        ["250m", "1Gi"],
    );

    test.metrics_api().fault(Fault::Status(500));
    assert_eq!(fetch().unwrap_err().code, 500);
    account.withdraw("pods", "list");
    assert_eq!(fetch().unwrap_err().code, 403);
    let codes = || test.api_requests().iter().rev().take(3).map(|request| request.code).collect::<Vec<_>>();
    eventually_eq("the audit log has them", codes, [403, 500, 200]);
}

#[test]
fn a_vpa_survives_each_change_of_the_crds_and_a_restart() {
    let test = Plane::dedicated().without_controllers().start().test();
    test.create(vpa("web"));
    for (crds, cpu) in [(Crds::NoStatus, "1"), (Crds::V1beta2, "2"), (Crds::Current, "3")] {
        test.plane.install_crds(&crds);
        test.recommend("web", [recommendation(APP, cpu, "1Gi")]);
        assert_eq!(test.vpa("web").target(APP), [cpu, "1Gi"]);
    }
    test.plane.restart_api_server();
    test.deploy(pod("web"));
    assert_eq!(test.vpa("web").target(APP), ["3", "1Gi"]);
}
