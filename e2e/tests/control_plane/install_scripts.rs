//! `vpa-up.sh` and `vpa-down.sh`. The simulated node runs no image, so these check objects; the real node does the rest.

use std::sync::Arc;

use e2e::{prelude::*, shell::Shell};

const UP: &str = "deploy/vpa-up.sh --no-build";
const DOWN: &str = "deploy/vpa-down.sh";
const VPA_CRD: &str = "verticalpodautoscalers.autoscaling.k8s.io";

fn cluster(crds: Crds) -> (Arc<Plane>, Api, Shell) {
    let plane = Plane::dedicated().crds(crds).without_metrics_api().without_audit().start();
    let (system, shell) = (plane.api.within("kube-system"), Shell::new(&plane.kubeconfig()));
    (plane, system, shell)
}

/// Each Deployment's `--peers`, or `-` for none, in order of name.
fn peers(api: &Api) -> Vec<String> {
    let of = |deployment: &Value| {
        let first = deployment.text("/spec/template/spec/containers/0/args/0");
        first.strip_prefix("--peers=").unwrap_or("-").to_owned()
    };
    api.list(DEPLOYMENT).iter().map(of).collect()
}

#[test]
fn install_is_repeatable_keeps_peers_true_and_is_removed_without_the_data() {
    let (plane, _, shell) = cluster(Crds::Absent);
    let api = plane.api.within("autoscaling");
    let [up, down] = [UP, DOWN].map(|script| format!("NAMESPACE=autoscaling {script}"));

    assert_eq!(shell.objects(&format!("{up} --print"))[0]["kind"], "Namespace");
    assert_eq!(shell.inventory(), [""; 0]);
    assert!(shell.run(&format!("{up} 2>&1")).contains("in namespace autoscaling of context e2e"));
    assert_eq!(peers(&api), ["vpa-rs"; 3]);
    let installed = shell.inventory();
    shell.run(&format!("{up}; {up} updater"));
    assert_eq!(shell.inventory(), installed);

    for wrong_namespace in [UP, DOWN] {
        assert!(shell.fails(wrong_namespace).contains("runs in namespace autoscaling"));
    }
    assert!(shell.fails(&format!("{down} --purge updater")).contains("would be left without its CRDs"));
    assert_eq!(shell.inventory(), installed);

    shell.run(&format!("ADMISSION_CONTROLLER_IMAGE=example.com/theirs:1 {up} admission-controller"));
    assert_eq!(peers(&api), ["-", "any", "any"]);
    let bundle =
        || api.get(WEBHOOK_CONFIG, "vpa-webhook-config").at("/webhooks/0/clientConfig/caBundle").clone();
    assert_eq!(bundle(), api.get(SECRET, "vpa-tls-certs")["data"]["caCert.pem"]);
    shell.run(&format!("{up} admission-controller"));
    assert_eq!((peers(&api), bundle()), (vec!["vpa-rs".to_owned(); 3], Value::Null));

    api.create(vpa("web"));
    let removed = shell.run(&format!("{down} admission-controller"));
    assert!(removed.starts_with("mutatingwebhookconfiguration"), "{removed}");
    assert_eq!(peers(&api), ["any"; 2]);
    shell.run(&down);
    assert!(shell.inventory().iter().all(|row| row.starts_with("CustomResourceDefinition/")));
    assert!(api.find(VPA, "web").is_some());
    shell.run(&format!("{down} --purge"));
    assert_eq!(shell.inventory(), [""; 0]);
}

#[test]
fn a_vendors_objects_are_left_alone_and_failure_is_loud() {
    let (plane, system, shell) = cluster(Crds::NoStatus);
    let checkpoints = "verticalpodautoscalercheckpoints.autoscaling.k8s.io";
    shell.run(&format!("kubectl delete crd {checkpoints}"));
    let managed = json!({"addonmanager.kubernetes.io/mode": "Reconcile"});
    system.create(deployment("vpa-recommender").set("/metadata/labels", managed));
    let vendors = shell.inventory();

    assert!(shell.fails(UP).contains("set RECOMMENDER_NAME"));
    assert!(shell.fails("RECOMMENDER_NAME=rs deploy/vpa-up.sh").contains("set REGISTRY"));
    assert_eq!(shell.inventory(), vendors);

    shell.run(&format!("RECOMMENDER_NAME=rs FEATURE_GATES=InPlace=true,PerVPAConfig=true {UP} recommender"));
    let ours = system.get(DEPLOYMENT, "vpa-recommender-rs");
    let arguments = ours.items("/spec/template/spec/containers/0/args");
    for expected in [
        "--peers=any",
        "--feature-gates=InPlace=true,PerVPAConfig=true",
        "--recommender-name=rs",
        "--leader-elect-resource-name=vpa-recommender-rs",
    ] {
        assert!(arguments.contains(&expected.into()), "{expected} is not in {arguments:?}");
    }
    let as_ours = "--as system:serviceaccount:kube-system:vpa-recommender-rs";
    shell.run(&format!("kubectl auth can-i patch {VPA_CRD} -A {as_ours}"));
    assert!(system.find(CRD, checkpoints).is_some());

    shell.run(&format!("RECOMMENDER_NAME=rs {DOWN} --purge; {DOWN} --purge"));
    assert_eq!(shell.inventory(), vendors);

    plane.nodes.within("kube-system").new_pods("vpa-updater", Pods::CrashLooping);
    assert!(shell.fails(&format!("TIMEOUT=2s {UP} updater")).contains("vpa-updater was not ready within 2s"));
}

#[test]
fn webhook_configuration_replaced_during_the_rollout_is_put_back() {
    let (plane, system, shell) = cluster(Crds::Current);
    let (node, name) = (plane.nodes.within("kube-system"), "vpa-admission-controller");
    let config = || system.find(WEBHOOK_CONFIG, "vpa-webhook-config");
    node.new_pods(name, Pods::Unready);

    std::thread::scope(|scope| {
        scope.spawn(|| shell.run(&format!("{UP} admission-controller")));
        let mut theirs = eventually_some("ours is applied", config)["webhooks"].take();
        theirs[0]["reinvocationPolicy"] = "Never".into();
        system.delete(WEBHOOK_CONFIG, "vpa-webhook-config");
        system.create(WEBHOOK_CONFIG.named("vpa-webhook-config", json!({"webhooks": theirs})));
        node.pods(name, Pods::Ready);
    });

    assert_eq!(config().unwrap().text("/webhooks/0/reinvocationPolicy"), "IfNeeded");
    shell.run(DOWN);
    assert_eq!(config(), None);
}

#[test]
fn mistakes_are_named_before_any_cluster_is_needed() {
    let shell = Shell::without_cluster();
    for (line, message) in [
        ("deploy/vpa-up.sh recomender", "'recomender' is no option or component"),
        ("deploy/vpa-down.sh --force", "'--force' is no option or component"),
        ("RECOMMENDER_NAME=My_Own deploy/vpa-up.sh", "must be lower-case"),
        ("RECOMMENDER_NAME=rs deploy/vpa-down.sh updater", "goes with the recommender alone"),
        ("UPDATER_IMAGE=example.com/untagged deploy/vpa-up.sh --print", "needs image.tag"),
        ("deploy/vpa-up.sh", "no current context"),
    ] {
        let errors = shell.fails(line);
        assert!(errors.contains(message), "{line}: {errors}");
    }
}

#[test]
fn registry_and_tag_name_the_images() {
    let line = "REGISTRY=example.com:5000/team TAG=1.10 deploy/vpa-up.sh --print updater";
    let objects = Shell::without_cluster().objects(line);
    let images: Vec<_> = objects
        .iter()
        .filter_map(|object| object.at("/spec/template/spec/containers/0/image").as_str())
        .collect();
    assert_eq!(images, ["example.com:5000/team/vpa-updater:1.10"]);
}
