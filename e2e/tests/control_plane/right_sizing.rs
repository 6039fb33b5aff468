//! All three daemons together: usage goes in, a recommendation appears, pods get new requests.
//!
//! `make test-crds` runs this module on other CRDs, so it keeps to the fields that every release has.

use e2e::prelude::*;

pub const SMALL: [&str; 2] = ["100m", "50Mi"];
pub const USAGE: [&str; 2] = ["500m", "300Mi"];
/// The ends of the buckets that hold [`USAGE`], plus 15%.
pub const SIZED: [&str; 2] = ["587m", "380258472"];

/// Two replicas that ask for [`SMALL`] and use [`USAGE`].
pub fn hungry(test: &Test, workload: Workload) -> Value {
    let workload = workload.requests(SMALL[0], SMALL[1]);
    let kind = Value::from(workload.clone())["kind"].clone();
    let workload = test.deploy(if kind == "DaemonSet" { workload } else { workload.replicas(2) });
    test.usage(workload.name(), USAGE[0], USAGE[1]);
    workload
}

#[track_caller]
pub fn wait_until_sized(test: &Test, workload: &str, replicas: usize) {
    eventually_eq(
        &format!("{workload} is right-sized"),
        || test.requests(workload, APP),
        vec![SIZED; replicas],
    );
    test.ready_pods(workload, replicas);
}

/// A new Deployment goes through the whole cycle, with each pod evicted once.
#[track_caller]
pub fn assert_right_sizes(test: &Test, name: &str) {
    hungry(test, deployment(name));
    let before: Vec<_> = test.pods(name).iter().map(|pod| pod.name().to_owned()).collect();
    test.create(vpa(name).mode("Recreate"));
    wait_until_sized(test, name, 2);
    let mut evicted = test.evictions();
    evicted.retain(|pod| pod.starts_with(&format!("{name}-")));
    evicted.sort();
    assert_eq!(evicted, before);
}

#[track_caller]
fn assert_nothing_was_forbidden(test: &Test) {
    let forbidden: Vec<_> = test.api_requests().into_iter().filter(|request| request.code == 403).collect();
    assert_eq!(forbidden, []);
}

#[test]
fn a_deployment_is_right_sized_and_then_left_alone() {
    let test = Test::new();
    let daemons = test.start_all();
    assert_right_sizes(&test, "web");

    let vpa = test.vpa("web");
    assert_eq!(vpa.target(APP), SIZED);
    assert!(vpa.has_condition("RecommendationProvided"));
    assert_eq!(test.get(CHECKPOINT, "web-app")["status"]["version"], "v3");
    let annotation = "Pod resources updated by web: container 0: cpu request, memory request";
    assert_eq!(test.pods("web")[0].annotation("vpaUpdates"), Some(annotation));

    daemons.updater.wait_passes(10);
    assert_eq!(test.evictions().len(), 2);
    assert_nothing_was_forbidden(&test);
}

#[test]
fn swapped_in_images_work_under_upstreams_roles() {
    let test = Test::new();
    let crd = test.get(CRD, "verticalpodautoscalers.autoscaling.k8s.io");
    let has_status = crd.item("/spec/versions", "name", "v1")["subresources"]["status"].is_object();
    // Upstream's releases without the subresource grant the main resource in its place.
    let written = if has_status { "verticalpodautoscalers/status" } else { "verticalpodautoscalers" };
    let _daemons = [
        test.recommender().swapped_in().grant("autoscaling.k8s.io", written, "patch").start(),
        test.updater().swapped_in().start(),
        test.webhook().swapped_in().start(),
    ];
    assert_right_sizes(&test, "web");
}

#[test]
fn every_long_running_kind_is_right_sized() {
    let test = Test::new();
    let _daemons = test.start_all();
    let kinds = [
        (stateful_set("a"), 2),
        (replica_set("b"), 2),
        (replication_controller("c"), 2),
        (daemon_set("d"), 3),
    ];
    let workloads = kinds.map(|(workload, replicas)| (hungry(&test, workload), replicas));
    for (workload, _) in &workloads {
        test.create(vpa(workload.name()).target(Kind::of(workload), workload.name()).mode("Recreate"));
    }
    for (workload, replicas) in &workloads {
        wait_until_sized(&test, workload.name(), *replicas);
    }
    assert_eq!(test.evictions().len(), 9);
    assert_nothing_was_forbidden(&test);
}

#[test]
fn jobs_and_cron_jobs_are_sized_at_their_next_pod() {
    let test = Test::new();
    let daemons = test.start_all();
    hungry(&test, job("once"));
    hungry(&test, cron_job("nightly"));
    test.run_cron_job("nightly", 1);
    for (kind, name) in [(JOB, "once"), (CRON_JOB, "nightly")] {
        test.create(vpa(name).target(kind, name).mode("Recreate"));
        assert_eq!(test.first_target(name, APP), SIZED);
    }
    daemons.updater.wait_passes(5);
    assert_eq!(test.evictions(), [""; 0]);

    test.patch(JOB, "once", json!({"spec": {"parallelism": 3}}));
    assert_eq!(test.ready_pods("once", 3).iter().filter(|pod| pod.requests(APP) == SIZED).count(), 1);
    test.run_cron_job("nightly", 2);
    assert_eq!(test.requests("nightly-2", APP), [SIZED; 2]);
}

#[test]
fn a_custom_kind_with_a_scale_is_right_sized() {
    const FLEET: Kind = Kind("right-sizing.example.com/v1", "Fleet");
    let test = Test::new();
    test.define_kind(FLEET, true);
    let _daemons = test.start_all();
    let fields = json!({"spec": {"replicas": 2}, "status": {"replicas": 2, "selector": "app=web"}});
    let fleet = test.create(FLEET.named("web", fields));
    hungry(&test, replica_set("web").owned_by(&fleet));
    test.create(vpa("web").target(FLEET, "web").mode("Recreate"));
    wait_until_sized(&test, "web", 2);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn a_kind_in_lower_case_means_the_same_to_all_three() {
    let test = Test::new();
    let _daemons = test.start_all();
    hungry(&test, deployment("web"));
    test.create(vpa("web").target(Kind("apps/v1", "deployment"), "web").mode("Recreate"));
    wait_until_sized(&test, "web", 2);
    assert_eq!(test.evictions().len(), 2);
}

#[test]
fn a_damaged_checkpoint_and_an_absurd_vpa_disturb_nothing_else() {
    let test = Test::new();
    // Stored before the webhook is up, which would refuse it.
    hungry(&test, deployment("absurd"));
    test.create(vpa("absurd").mode("Recreate").min_allowed("9e99", "9e99"));
    let histogram = json!({"totalWeight": -5, "bucketWeights": {"999": 1, "x": "y"}});
    let status = json!({"version": "v3", "cpuHistogram": histogram, "memoryHistogram": histogram});
    let spec = json!({"vpaObjectName": "damaged", "containerName": APP});
    test.create(CHECKPOINT.named("damaged-app", json!({"spec": spec, "status": status})));
    let daemons = test.start_all();

    assert_right_sizes(&test, "damaged");
    assert_right_sizes(&test, "healthy");

    assert!(daemons.recommender.wait_log("damaged-app").contains("WARN"));
    let problem = test.vpa("absurd").condition("ConfigUnsupported").clone();
    assert!(problem.text("/message").contains("minAllowed"), "{problem}");
    assert_eq!(test.requests("absurd", APP), [SMALL; 2]);
    let refusal = test.try_create(vpa("another").mode("Recreate").min_allowed("9e99", "")).unwrap_err();
    assert!(refusal.message.contains("minAllowed[cpu]"), "{}", refusal.message);
}
