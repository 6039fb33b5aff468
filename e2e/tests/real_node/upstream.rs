//! Our images mixed with those of upstream 1.7.1. Each test starts from a cluster with no VPA.

use e2e::prelude::*;

use crate::{
    cluster::{Cluster, numbers, variable, wait_for},
    loads::*,
};

const MIB: i64 = 1 << 20;

fn quick_passes() -> Value {
    json!({
        "recommender": {"extraArgs": ["--recommender-interval=5s"]},
        "updater": {"extraArgs": ["--updater-interval=5s"]},
    })
}

/// The variable that has `vpa-up.sh` use upstream's image.
fn upstream_image(component: Component) -> String {
    let name = component.name();
    format!("{}_IMAGE=registry.k8s.io/autoscaling/vpa-{name}:1.7.1", name.to_uppercase().replace('-', "_"))
}

fn upstream_manifests() -> String {
    let folder = variable("UPSTREAM_MANIFESTS");
    let deployments = Component::ALL.map(|component| format!("{}-deployment", component.name()));
    let files = ["vpa-rbac".into(), "admission-controller-service".into()].into_iter().chain(deployments);
    files.map(|file| format!(" -f {folder}/{file}.yaml")).collect()
}

fn empty_cluster() -> Cluster {
    let cluster = Cluster::connect();
    cluster.shell.run("RECOMMENDER_NAME=rs deploy/vpa-down.sh; deploy/vpa-down.sh");
    for objects in [
        &upstream_manifests(),
        "mutatingwebhookconfiguration/vpa-webhook-config",
        "-n kube-system secret/vpa-tls-certs lease/vpa-admission-controller",
        "-f deploy/manifests/crds.yaml",
    ] {
        cluster.shell.run(&format!("kubectl delete --ignore-not-found --cascade=foreground {objects}"));
    }
    cluster
}

/// Applies upstream's manifests as they are, with certificates such as its script makes.
fn install_upstream(cluster: &Cluster, crds: &str) {
    let print = format!("{} deploy/vpa-up.sh --print", upstream_image(Component::AdmissionController));
    if let Some(secret) = cluster.shell.objects(&print).iter().find(|object| object.name() == "vpa-tls-certs")
    {
        cluster.within("kube-system").create(SECRET.named(secret.name(), json!({"data": secret["data"]})));
    }
    cluster.shell.run(&format!("kubectl apply -f {crds} {}", upstream_manifests()));
    Component::ALL.into_iter().for_each(|component| wait_for_rollout(cluster, component));
    eventually("the webhook has registered", || cluster.find(WEBHOOK_CONFIG, "vpa-webhook-config").is_some());
}

fn current_crds() -> String {
    variable("UPSTREAM_MANIFESTS") + "/vpa-v1-crd-gen.yaml"
}

fn wait_for_rollout(cluster: &Cluster, component: Component) {
    let name = format!("vpa-{}", component.name());
    cluster.shell.run(&format!("kubectl -n kube-system rollout status deployment/{name} --timeout=3m"));
    eventually("the old pods are gone", || {
        let pods = cluster.within("kube-system").list(POD);
        pods.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
    });
}

/// Needs all three components: 240Mi in use is measured, both pods are evicted, and their replacements patched.
fn assert_right_sizes(cluster: &Cluster, name: &str, vpa: Vpa) {
    cluster.deploy(deployment(name).replicas(2).containers([holding(240).requests("5m", "16Mi")]));
    let measured = |pods: &Vec<[i64; 2]>| pods.iter().all(|[_, memory]| *memory >= 240 * MIB);
    wait_for("both pods are measured", || cluster.usage(name), measured);

    cluster.create(vpa.mode("Recreate"));

    wait_for(
        "both pods ask for what they use",
        || cluster.requests(name, APP),
        |pods| {
            pods.len() == 2
                && pods.iter().all(|pod| (276 * MIB..400 * MIB).contains(&numbers(pod.clone())[1]))
        },
    );
    cluster.ready_pods(name, 2);
    assert!(cluster.vpa_event(name, "EvictedPod").contains(name));
    eventually("history is saved", || cluster.find(CHECKPOINT, &format!("{name}-{APP}")).is_some());
    cluster.assert_components_never_restarted();
}

fn ours_works_under_upstreams_manifests(component: Component) {
    let cluster = empty_cluster();
    install_upstream(&cluster, &current_crds());
    let (name, version) = (component.name(), env!("CARGO_PKG_VERSION"));
    if component == Component::AdmissionController {
        // Ours must be able to register on its own.
        cluster.delete(WEBHOOK_CONFIG, "vpa-webhook-config");
    }
    cluster.shell.run(&format!(
        "kubectl -n kube-system set image deployment/vpa-{name} {name}=localhost/vpa-rs/vpa-{name}:{version}"
    ));
    wait_for_rollout(&cluster, component);
    assert_right_sizes(&cluster, "web", vpa("web"));
}

fn upstreams_works_under_our_manifests(component: Component) {
    let cluster = empty_cluster();
    cluster.vpa_up("", "", quick_passes());
    cluster.vpa_up(&upstream_image(component), component.name(), quick_passes());
    wait_for_rollout(&cluster, component);
    assert_right_sizes(&cluster, "web", vpa("web"));
    let logs = cluster.logs(-1);
    assert_eq!(logs.lines().find(|line| line.contains("forbidden")), None);
}

macro_rules! for_each_component {
    ($check:ident) => {
        mod $check {
            for_each_component!($check: recommender Recommender, updater Updater, webhook AdmissionController);
        }
    };
    ($check:ident: $($name:ident $component:ident),*) => {$(
        #[test]
        #[ignore = "needs upstream's images: make e2e-upstream"]
        fn $name() {
            super::$check(super::Component::$component);
        }
    )*};
}

for_each_component!(ours_works_under_upstreams_manifests);
for_each_component!(upstreams_works_under_our_manifests);

#[test]
#[ignore = "needs upstream's images: make e2e-upstream"]
fn named_recommender_comes_and_goes_beside_upstream_on_the_old_crd() {
    let cluster = empty_cluster();
    install_upstream(&cluster, &variable("UPSTREAM_OLD_CRDS"));
    let system = cluster.within("kube-system");
    eventually("upstream has a heartbeat", || system.find(LEASE, "vpa-admission-controller").is_some());
    cluster.deploy(small("theirs"));
    let theirs = cluster.create(vpa("theirs").mode("Off"));
    let (objects, pods) = (cluster.shell.inventory(), system.pod_uids("vpa"));

    cluster.vpa_up("RECOMMENDER_NAME=rs", "recommender", quick_passes());
    assert_right_sizes(&cluster, "ours", vpa("ours").recommender("rs"));
    assert_eq!(cluster.vpa("theirs"), theirs);
    let (added, kept): (Vec<_>, Vec<_>) =
        cluster.shell.inventory().into_iter().partition(|row| row.contains("/vpa-recommender-rs"));
    assert_eq!((added.len(), &kept), (8, &objects), "{added:#?}");

    cluster.shell.run("RECOMMENDER_NAME=rs deploy/vpa-down.sh");
    assert_eq!((cluster.shell.inventory(), system.pod_uids("vpa")), (objects, pods));
    assert!(cluster.find(CHECKPOINT, "ours-app").is_some());
}

#[test]
#[ignore = "needs upstream's images: make e2e-upstream"]
fn moving_from_upstream_and_back_keeps_history_and_pods() {
    let cluster = empty_cluster();
    install_upstream(&cluster, &current_crds());
    assert_right_sizes(&cluster, "web", vpa("web"));
    let pods = cluster.pod_uids("web");
    let history = || {
        let status = cluster.get(CHECKPOINT, "web-app")["status"].take();
        (status["firstSampleStart"].clone(), status["totalSamplesCount"].as_u64().unwrap())
    };
    let grows_from = |(start, count): (Value, u64)| {
        let grown = wait_for("history grows", history, |(_, now)| *now > count);
        assert_eq!(grown.0, start);
    };

    let upstreams = history();
    for component in Component::ALL {
        cluster.vpa_up("", component.name(), quick_passes());
    }
    grows_from(upstreams);
    assert_right_sizes(&cluster, "second", vpa("second"));

    cluster.shell.run("deploy/vpa-down.sh");
    let ours = history();
    install_upstream(&cluster, &current_crds());
    grows_from(ours);
    assert_right_sizes(&cluster, "third", vpa("third"));
    assert_eq!(cluster.pod_uids("web"), pods);
}
