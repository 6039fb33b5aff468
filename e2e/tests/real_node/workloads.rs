//! Workloads under one full install with default flags. These tests run side by side.

use std::sync::Once;

use e2e::prelude::*;

use crate::{
    cluster::{Cluster, numbers, wait_for},
    loads::*,
};

const MIB: i64 = 1 << 20;
/// Keeps a busy loop from taking a core once its limit follows its request.
const CPU_CEILING: [&str; 2] = ["vpa-rs/max-cpu-limit", "200m"];

fn installed() -> Cluster {
    static INSTALL: Once = Once::new();
    let cluster = Cluster::connect();
    INSTALL.call_once(|| cluster.vpa_up("", "", json!({})));
    cluster
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn busy_loop_is_measured_and_recreated_with_new_requests() {
    let cluster = installed();
    let busy = running(APP, BUSY).requests("20m", "250Mi").limits("100m", "");
    cluster.deploy(deployment("busy").replicas(2).containers([busy]));
    let before = cluster.pod_uids("busy");
    wait_for(
        "both loops are measured",
        || cluster.usage("busy"),
        |pods| pods.iter().all(|[cpu, _]| *cpu >= 90),
    );

    cluster.create(vpa("busy").mode("Recreate").annotation(CPU_CEILING[0], CPU_CEILING[1]));

    let cpu_requests =
        || cluster.requests("busy", APP).into_iter().map(|pod| numbers(pod)[0]).collect::<Vec<_>>();
    wait_for("both pods ask for what they used", cpu_requests, |cpu| {
        cpu.len() == 2 && cpu.iter().all(|request| (100..=200).contains(request))
    });
    for pod in cluster.ready_pods("busy", 2) {
        assert!(!before.iter().any(|uid| uid == pod.uid()));
    }
    assert!(cluster.vpa_event("busy", "EvictedPod").contains("cpu"));
    cluster.assert_components_never_restarted();
}

/// A container that needs 300Mi starts with a limit of 200Mi. Returns its pod once it has been killed.
fn starve(cluster: &Cluster, mode: &str) -> Value {
    let hungry = holding(300).requests("25m", "200Mi").limits("", "200Mi");
    cluster.create(deployment("hungry").containers([hungry]));
    let killed = |pod: &Value| pod.container_status(APP).text("/lastState/terminated/reason") == "OOMKilled";
    let first = wait_for("the kernel kills the container", || cluster.pod("hungry"), killed);
    cluster.create(vpa("hungry").mode(mode).min_replicas(1));
    first
}

/// Returns the first pod and the one that stays up.
fn outgrow_limit(mode: &str) -> [Value; 2] {
    let cluster = installed();
    let first = starve(&cluster, mode);

    wait_for(
        "it holds all its memory",
        || cluster.usage("hungry"),
        |pods| matches!(pods[..], [[_, memory]] if memory >= 300 * MIB),
    );
    let survivor = cluster.ready_pods("hungry", 1).remove(0);
    assert!(numbers(survivor.limits(APP))[1] > 300 * MIB);
    let goal = cluster.passes(Component::Updater) + 1;
    wait_for("the updater looks again", || cluster.passes(Component::Updater), |passes| *passes >= goal);
    let later = cluster.pod("hungry");
    assert_eq!((later.uid(), later.restarts(APP)), (survivor.uid(), survivor.restarts(APP)));
    [first, survivor]
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn oom_kills_raise_memory_until_a_recreated_container_stays_up() {
    let [first, survivor] = outgrow_limit("Recreate");
    assert_ne!(survivor.uid(), first.uid());
    assert_eq!(survivor.restarts(APP), 0);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn oom_kills_raise_memory_in_place_or_by_recreating_until_the_container_stays_up() {
    let [_, survivor] = outgrow_limit("InPlaceOrRecreate");
    assert!(numbers(survivor.limits(APP))[1] < 1024 * MIB);
}

/// Whether the first resize helps depends on the kubelet, and on whether the container runs at that moment.
#[test]
#[ignore = "needs a real node: make e2e-node"]
fn oom_kills_that_a_resize_does_not_end_are_explained_and_do_not_ratchet_the_target() {
    let cluster = installed();
    let first = starve(&cluster, "InPlace");
    let explained = || cluster.events(VPA, "hungry").iter().any(|event| event["reason"] == "CannotResize");
    let stays_up = || cluster.usage("hungry")[0][1] >= 300 * MIB;
    wait_for("it stays up, or the VPA says why not", || stays_up() || explained(), |settled| *settled);

    let goal = cluster.passes(Component::Updater) + 1;
    wait_for("the updater looks again", || cluster.passes(Component::Updater), |passes| *passes >= goal);
    assert!(numbers(cluster.vpa("hungry").target(APP))[1] < 600 * MIB);
    assert_eq!(cluster.pod("hungry").uid(), first.uid());
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn single_replica_has_its_cgroup_raised_and_lowered_without_restart() {
    let cluster = installed();
    cluster.deploy(small("web"));
    let pod = cluster.pod("web");
    assert_eq!(cluster.cgroup_limits(&pod, APP), [100, 64]);
    cluster.create(scripted_vpa("web", "InPlaceOrRecreate"));

    for (requests, limits) in [(["120m", "96Mi"], [240, 192]), (["60m", "48Mi"], [120, 96])] {
        wait_for("its use is known", || cluster.usage("web"), |pods| pods[0][1] > 0);
        cluster.recommend("web", [recommendation(APP, requests[0], requests[1])]);
        cluster.wait_until_resized(&pod, APP, requests);
        assert_eq!(cluster.cgroup_limits(&pod, APP), limits);
    }
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn native_sidecar_is_recommended_for_and_resized_without_restart() {
    let cluster = installed();
    cluster.deploy(small("meshed").sidecar(small_container("proxy")));
    let pod = cluster.pod("meshed");
    let floor = json!({"minAllowed": resources("80m", "300Mi"), "maxAllowed": resources("80m", "300Mi")});

    cluster.create(
        vpa("meshed").mode("InPlaceOrRecreate").policy("proxy", floor).policy(APP, json!({"mode": "Off"})),
    );

    cluster.wait_until_resized(&pod, "proxy", ["80m", "300Mi"]);
    assert_eq!(cluster.cgroup_limits(&pod, "proxy"), [160, 600]);
    assert_eq!(cluster.cgroup_limits(&pod, APP), [100, 64]);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn startup_boost_lasts_until_the_pod_is_ready() {
    let cluster = installed();
    let probe = json!({"exec": {"command": ["test", "-e", "/dev/shm/ready"]}, "periodSeconds": 2});
    cluster.create(small("slow").replicas(0).in_pod("/spec/containers/0/readinessProbe", probe));
    cluster.create(scripted_vpa("slow", "InPlaceOrRecreate").startup_boost(3, 5));
    cluster.recommend("slow", [recommendation(APP, "60m", "32Mi")]);
    cluster.wait_until_webhook_gives("slow", ["180m", "32Mi"]);

    cluster.patch(DEPLOYMENT, "slow", json!({"spec": {"replicas": 1}}));
    let pod = wait_for("the pod runs", || cluster.pod("slow"), |pod| pod.text("/status/phase") == "Running");
    let goal = cluster.passes(Component::Updater) + 1;
    wait_for("the updater has looked", || cluster.passes(Component::Updater), |passes| *passes >= goal);
    assert_eq!(cluster.cgroup_limits(&pod, APP), [360, 64]);

    cluster.exec(&pod, APP, "touch /dev/shm/ready");
    cluster.wait_until_resized(&pod, APP, ["60m", "32Mi"]);
    assert_eq!(cluster.cgroup_limits(&pod, APP), [120, 64]);
}

#[test]
#[ignore = "needs a real node: make e2e-node"]
fn cpu_request_rises_within_three_passes_of_a_load_starting() {
    let cluster = installed();
    let script = format!("mkfifo /dev/shm/start; read -r _ </dev/shm/start; {BUSY}");
    cluster.deploy(
        deployment("bursty").containers([running(APP, &script).requests("25m", "250Mi").limits("200m", "")]),
    );
    let pod = cluster.pod("bursty");
    cluster.create(vpa("bursty").mode("InPlaceOrRecreate").annotation(CPU_CEILING[0], CPU_CEILING[1]));
    wait_for("idleness is learnt", || cluster.vpa("bursty").target(APP), |[cpu, _]| cpu == "25m");
    let idle_until = cluster.passes(Component::Recommender) + 1;
    wait_for(
        "it idles for another pass",
        || cluster.passes(Component::Recommender),
        |passes| *passes >= idle_until,
    );

    let passes = || [Component::Recommender, Component::Updater].map(|component| cluster.passes(component));
    let before = passes();
    cluster.exec(&pod, APP, "echo >/dev/shm/start");
    let request = || numbers(cluster.get(POD, pod.name()).applied_requests(APP))[0];
    let raised = wait_for("the request covers most of the load", request, |cpu| *cpu >= 150);

    let after = passes();
    let taken = [after[0] - before[0], after[1] - before[1]];
    eprintln!("25m became {raised}m after {taken:?} passes of the recommender and the updater");
    assert!(taken.iter().all(|passes| *passes <= 3), "{taken:?}");
    cluster.assert_undisturbed(&pod);
}
