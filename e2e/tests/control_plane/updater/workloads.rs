//! The workloads that real clusters run, through all three components.

use super::*;

pub const DATABASE: Kind = Kind("operators.example.com/v1", "Database");
pub const POD_SET: Kind = Kind("operators.example.com/v1", "PodSet");
pub const CANARY: Kind = Kind("rollouts.example.com/v1", "Canary");

/// What the recommender makes of 500m and 300Mi.
const FROM_USAGE: [&str; 2] = ["587m", "380258472"];

/// Pins the bounds to the target, so that minutes of history are enough to act on.
pub fn eager(vpa: Vpa) -> Vpa {
    vpa.min_allowed(FROM_USAGE[0], FROM_USAGE[1])
}

/// A Database that owns a StatefulSet.
pub fn operator_owned(test: &Test) -> Vpa {
    test.define_kind(DATABASE, false);
    let database = test.create(DATABASE.named("db", json!({})));
    test.deploy(stateful_set("web").replicas(2).requests(SMALL[0], SMALL[1]).owned_by(&database));
    vpa("web").target(DATABASE, "db")
}

/// A Rollout's shape: `/scale` with an empty selector, and ReplicaSets of its own.
pub fn rollout(test: &Test) -> Vpa {
    test.define_kind(CANARY, true);
    let canary =
        test.create(CANARY.named("web", json!({"spec": {"replicas": 2}, "status": {"replicas": 2}})));
    test.deploy(replica_set("web").replicas(2).requests(SMALL[0], SMALL[1]).owned_by(&canary));
    vpa("web").target(CANARY, "web")
}

pub fn with_sidecar() -> Workload {
    let setup = container("setup").requests("10m", "10Mi");
    web(2).init_container(setup).sidecar(container("proxy").requests("10m", "10Mi"))
}

pub fn with_pod_budget() -> Workload {
    web(2).in_pod("/spec/resources", json!({"requests": resources("300m", "1Gi")}))
}

fn is_sized_from_usage(prepare: impl FnOnce(&Test) -> Vpa) {
    let test = Test::new();
    test.create(eager(prepare(&test)));
    test.usage("web", LARGE[0], LARGE[1]);
    let daemons = test.start_all();
    becomes(&test, 2, FROM_USAGE);
    daemons.updater.wait_passes(4);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn an_operators_resource_without_scale_is_a_target() {
    is_sized_from_usage(operator_owned);
}

#[test]
fn a_stateful_set_below_an_operators_resource_is_a_target() {
    is_sized_from_usage(|test| operator_owned(test).target(STATEFUL_SET, "web"));
}

#[test]
fn a_rollout_with_an_empty_selector_is_a_target() {
    is_sized_from_usage(rollout);
}

#[test]
fn pods_of_a_custom_controller_have_a_real_budget_and_chains_pass_through_it() {
    let test = Test::new();
    test.define_kind(DATABASE, false);
    test.define_kind(POD_SET, false);
    let database = test.create(DATABASE.named("db", json!({})));
    let owners = json!({"metadata": {"ownerReferences": [controller_reference(&database)]}});
    let set = test.create(POD_SET.named("web", owners));
    let create =
        |index| test.create(pod(&format!("web-{index}")).requests(SMALL[0], SMALL[1]).owned_by(&set));
    (0..6).for_each(|index| drop(create(index)));
    test.ready_pods("web", 6);
    test.create(vpa("web").target(DATABASE, "db"));
    recommend(&test, LARGE);
    let grant = |launch: Launch| launch.grant("operators.example.com", "podsets", "get").start();
    let (_webhook, updater) = (grant(test.webhook()), grant(test.updater()));

    eventually_eq("one pod goes first", || test.pods("web").len(), 5);
    updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 1);
    assert_eq!(create(6).requests(APP), LARGE);
    explains(&test, "EvictionToleranceSpent", &["3 of 6"]);
    updater.wait_passes(4);
    assert_eq!(test.evictions().len(), 1 + 3);
}

#[test]
fn a_custom_owner_that_appears_late_is_found() {
    let test = Test::new();
    test.define_kind(CANARY, true);
    test.create(vpa("web").target(CANARY, "web"));
    recommend(&test, LARGE);
    let _daemons = start(&test);
    explains(&test, "TargetNotFound", &["canary.rollouts.example.com/web"]);
    rollout(&test);
    becomes(&test, 2, LARGE);
    explains(&test, "TargetNotFound", &["No longer applies"]);
}

#[test]
fn a_running_job_is_not_evicted_and_the_next_run_is_sized() {
    let test = Test::new();
    test.create(cron_job("web").requests(SMALL[0], SMALL[1]));
    test.run_cron_job("web", 1);
    test.create(eager(vpa("web").target(CRON_JOB, "web").min_replicas(1)));
    test.usage("web", LARGE[0], LARGE[1]);
    let daemons = test.start_all();
    holds(&test, &daemons.updater, "JobPod", &["next run is sized"]);
    test.node().pods(test.pods("web")[0].name(), Pods::Succeeded);
    test.run_cron_job("web", 2);
    assert_eq!(test.requests("web-2", APP), [FROM_USAGE]);
}

#[test]
fn a_native_sidecar_alone_evicts_nothing_until_it_is_oom_killed() {
    let test = scene(with_sidecar(), vpa("web"), SMALL);
    let proxy = recommendation("proxy", "200m", "200Mi");
    test.recommend(
        "web",
        [recommendation(APP, SMALL[0], SMALL[1]), proxy, recommendation("setup", "1", "1Gi")],
    );
    let (_webhook, updater) = start(&test);
    holds(&test, &updater, "OnlySidecarsDiffer", &["proxy: cpu 10m -> 200m"]);

    let victim = test.pods("web")[0].name().to_owned();
    test.node().oom_kill(&victim, "proxy");
    eventually("its replacement is sized", || {
        test.requests("web", "proxy").iter().any(|r| *r == ["200m", "200Mi"])
    });
    updater.wait_passes(12);
    assert_eq!(test.evictions(), [victim]);
    assert_eq!(test.requests("web", "setup"), [["10m", "10Mi"]; 2]);
}

#[test]
fn a_native_sidecar_is_recommended_for_and_resized_within_its_policy() {
    let test = Test::new();
    let gpu = json!({"example.com/gpu": "1", "ephemeral-storage": "1Gi"});
    test.deploy(with_sidecar().in_pod("/spec/containers/0/resources/limits", gpu));
    let pinned = json!({"minAllowed": resources("40m", "64Mi"), "maxAllowed": resources("40m", "64Mi")});
    test.create(vpa("web").mode("InPlace").policy("proxy", pinned));
    test.usage("web", LARGE[0], LARGE[1]);
    let _daemons = test.start_all();
    eventually_eq("the sidecars are resized", || test.requests("web", "proxy"), [["40m", "64Mi"]; 2]);
    let pod = &test.pods("web")[0];
    assert_eq!(pod.requests("setup"), ["10m", "10Mi"]);
    assert_eq!(pod.container(APP)["resources"]["requests"]["example.com/gpu"], "1");
    assert_eq!(pod.container(APP)["resources"]["limits"]["ephemeral-storage"], "1Gi");
}

#[test]
fn pod_level_resources_bound_the_containers_and_the_pods_settle() {
    let test = Test::new();
    test.deploy(with_pod_budget());
    test.create(eager(vpa("web").mode("InPlaceOrRecreate")).max_allowed("", FROM_USAGE[1]));
    test.usage("web", LARGE[0], LARGE[1]);
    let daemons = test.start_all();
    becomes(&test, 2, ["300m", FROM_USAGE[1]]);
    explains(&test, "CappedByPodResources", &["is 300m", "spec.resources"]);
    daemons.updater.wait_passes(12);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn an_hpa_on_cpu_keeps_cpu_sizes_memory_and_can_be_overridden() {
    let test = Test::new();
    test.deploy(web(2));
    test.create(hpa("web", "cpu"));
    test.create(eager(vpa("web")));
    test.usage("web", LARGE[0], LARGE[1]);
    let daemons = test.start_all();
    becomes(&test, 2, [SMALL[0], FROM_USAGE[1]]);
    explains(&test, "HpaConflict", &["HorizontalPodAutoscaler web", "vpa-rs/ignore-hpa"]);
    daemons.updater.wait_passes(12);
    assert_eq!((test.evictions().len(), test.vpa("web").target(APP)), (2, FROM_USAGE.map(String::from)));

    test.patch(VPA, "web", json!({"metadata": {"annotations": {"vpa-rs/ignore-hpa": "true"}}}));
    becomes(&test, 2, FROM_USAGE);
}

#[test]
fn an_hpa_on_an_absolute_value_is_no_conflict() {
    is_sized_from_usage(|test| {
        test.deploy(web(2));
        let mut absolute = hpa("web", "cpu");
        absolute["spec"]["metrics"][0]["resource"]["target"] =
            json!({"type": "AverageValue", "averageValue": "1"});
        test.create(absolute);
        vpa("web")
    });
}
