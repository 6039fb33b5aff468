//! The Helm chart, rendered and on real API servers.

use std::sync::Arc;

use e2e::{prelude::*, shell::Shell, tools};

const INSTALL: &str = "helm upgrade --install vpa deploy/chart --namespace vpa --create-namespace";
const PSP: Kind = Kind("policy/v1beta1", "PodSecurityPolicy");

fn render(options: &str) -> Vec<Value> {
    Shell::without_cluster().objects(&format!("helm template vpa deploy/chart {options}"))
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

fn cluster(release: &str, crds: Crds) -> (Arc<Plane>, Api, Shell) {
    let plane =
        Plane::dedicated().kubernetes(release).crds(crds).without_metrics_api().without_audit().start();
    let (api, shell) = (plane.api.within("vpa"), Shell::new(&plane.kubeconfig()));
    (plane, api, shell)
}

fn assert_installed(api: &Api) {
    Component::ALL.iter().for_each(|component| drop(api.ready_pods(&format!("vpa-{}", component.name()), 2)));
    assert_eq!(api.list(PDB).len(), 3);
    eventually("VPAs are served", || api.dry_run(vpa("web").mode("InPlace").startup_boost(2, 10)).is_ok());
}

#[test]
fn installs_under_the_restricted_standard_and_upgrades_without_touching_certificates() {
    let (_plane, api, shell) = cluster(tools::KUBERNETES, Crds::Absent);
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    api.create(NAMESPACE.named("vpa", json!({"metadata": {"labels": restricted}})));
    shell.run(&format!("{INSTALL} --set rbac.pspEnabled=true"));
    assert_installed(&api);

    api.patch(SECRET, "vpa-webhook-certs", json!({"data": {"tls.crt": "Y2VydA=="}}));
    api.edit(WEBHOOK_CONFIG, "vpa-webhook-config", |config| {
        config["webhooks"][0]["clientConfig"]["caBundle"] = "Y2E=".into();
    });
    shell.run(&format!("{INSTALL} --set admissionController.mutatingWebhookConfiguration.timeoutSeconds=7"));
    let webhook = api.get(WEBHOOK_CONFIG, "vpa-webhook-config")["webhooks"][0].take();
    assert_eq!((&webhook["timeoutSeconds"], webhook.text("/clientConfig/caBundle")), (&json!(7), "Y2E="));
    assert_eq!(api.get(SECRET, "vpa-webhook-certs").text("/data/tls.crt"), "Y2VydA==");

    api.create(vpa("web"));
    shell.run(&format!("helm uninstall vpa --namespace vpa; {INSTALL}; helm uninstall vpa --namespace vpa"));
    assert!(api.find(VPA, "web").is_some());
}

#[test]
fn install_leaves_a_vendors_crds_as_they_are() {
    let (_plane, api, shell) = cluster(tools::KUBERNETES, Crds::NoStatus);
    let before = api.list(CRD);
    shell.run(&format!("{INSTALL}; {INSTALL}"));
    assert_eq!(api.list(CRD), before);
}

#[test]
#[ignore = "needs older API servers: make e2e-chart"]
fn installs_on_older_releases() {
    for (release, policies) in [("1.21", 1), ("1.24", 1), ("1.25", 0)] {
        let (_plane, api, shell) = cluster(release, Crds::Absent);
        shell.run(&format!("{INSTALL} --set rbac.pspEnabled=true"));
        assert_installed(&api);
        assert_eq!(api.find(PSP, "vpa").iter().count(), policies, "{release}");
    }
}

#[test]
#[ignore = "needs older API servers: make e2e-chart"]
fn release_with_a_pod_security_policy_upgrades_after_the_kind_is_removed() {
    let options = Plane::dedicated().kubernetes("1.24").crds(Crds::Absent).without_metrics_api();
    let plane = options.start();
    let (api, shell) = (plane.api.within("vpa"), Shell::new(&plane.kubeconfig()));
    let install = format!("{INSTALL} --set rbac.pspEnabled=true");
    shell.run(&install);
    assert!(api.find(PSP, "vpa").is_some());
    assert!(!shell.run("helm get manifest vpa --namespace vpa").contains("policy/v1beta1"));

    plane.restart_api_server_from(&tools::kubernetes("1.25"));
    assert_eq!(api.fetch("/apis/policy/v1beta1").unwrap_err().code, 404);

    shell.run(&format!("{install} --set updater.replicas=3"));
    assert_eq!(api.get(DEPLOYMENT, "vpa-updater")["spec"]["replicas"], 3);
    shell.run("helm uninstall vpa --namespace vpa");
}

#[test]
fn a_vendors_version_string_is_accepted() {
    let objects = render("--kube-version v1.29.4-eks-036c24b");
    let versions: Vec<_> =
        of_kind(&objects, "PodDisruptionBudget").iter().map(|budget| Kind::of(budget).0).collect();
    assert_eq!(versions, ["policy/v1"; 3]);
}

#[test]
fn peers_is_vpa_rs_only_when_all_three_are_ours() {
    for (options, expected) in [
        ("", &["--peers=vpa-rs"; 3][..]),
        ("--set updater.enabled=false", &["--peers=any"; 2]),
        ("--set recommender.name=rs", &["--peers=any"; 3]),
        ("--set updater.image.repository=registry.k8s.io/autoscaling/vpa-updater:1.7.1", &["--peers=any"; 2]),
    ] {
        let objects = render(options);
        let arguments =
            objects.iter().flat_map(|object| object.items("/spec/template/spec/containers/0/args"));
        let peers: Vec<_> =
            arguments.map(|flag| flag.text("")).filter(|flag| flag.starts_with("--peers")).collect();
        assert_eq!(peers, expected, "{options}");
    }
}

#[test]
fn webhook_leaves_the_kubelets_port_on_the_host_network() {
    for (options, port) in [("", 10250), ("--set admissionController.hostNetwork=true", 8000)] {
        let objects = render(&format!("--show-only templates/admission-controller.yaml {options}"));
        let https = of_kind(&objects, "Deployment")[0].item(
            "/spec/template/spec/containers/0/ports",
            "name",
            "https",
        );
        assert_eq!(https["containerPort"], port);
    }
}

#[test]
fn webhook_that_fails_closed_never_blocks_its_own_pods() {
    let objects = render("--set admissionController.mutatingWebhookConfiguration.failurePolicy=Fail");
    let selector = of_kind(&objects, WEBHOOK_CONFIG.1)[0].at("/webhooks/0/objectSelector/matchExpressions");
    assert_eq!(
        *selector,
        json!([{"key": "app", "operator": "NotIn", "values": ["vpa-admission-controller"]}])
    );
}

#[test]
fn cert_manager_issues_the_mounted_secret_and_injects_the_bundle() {
    let objects = render("--namespace vpa --set admissionController.certManager.enabled=true");
    let certificate =
        objects.iter().find(|object| object["kind"] == "Certificate" && object.name() == "vpa-webhook");
    let spec = &certificate.unwrap()["spec"];
    assert_eq!(spec["dnsNames"], json!(["vpa-webhook.vpa.svc"]));
    let mounted = of_kind(&objects, "Deployment")[0].at("/spec/template/spec/volumes/0/secret/secretName");
    assert_eq!(*mounted, spec["secretName"]);
    let injected = of_kind(&objects, WEBHOOK_CONFIG.1)[0].annotation("cert-manager.io/inject-ca-from");
    assert_eq!((injected, of_kind(&objects, "Secret").len()), (Some("vpa/vpa-webhook"), 0));
}

#[test]
fn alert_rules_pass_promtool() {
    let objects = render("--set metrics.prometheusRule.enabled=true,metrics.serviceMonitor.enabled=true");
    assert_eq!(of_kind(&objects, "ServiceMonitor").len(), 3);
    let rules = of_kind(&objects, "PrometheusRule");
    let groups: Vec<_> = rules.iter().flat_map(|rule| rule.items("/spec/groups")).collect();
    let shell = Shell::without_cluster();
    let file = shell.file("rules.json", json!({"groups": groups}));
    assert!(shell.run(&format!("promtool check rules {file}")).contains("SUCCESS: 9 rules found"));
}

#[test]
fn unsafe_or_misspelt_values_are_refused_with_the_cause() {
    const WEBHOOK: &str = "--set admissionController";
    for (options, cause) in [
        ("--set updater.replica=3".to_owned(), "replica"),
        ("--kube-version v1.20.15".into(), ">=1.21.0-0"),
        ("--set updater.leaderElection.enabled=false".into(), "need leaderElection"),
        ("--set peers=vpa-rs,updater.implementation=upstream,updater.image.tag=v1".into(), "in a loop"),
        (format!("{WEBHOOK}.hostNetwork=true {WEBHOOK}.port=10250"), "the kubelet's"),
        (format!("{WEBHOOK}.implementation=upstream"), "makes no certificates"),
        (format!("{WEBHOOK}.tls.secretName=mine {WEBHOOK}.tls.lifetime=1h"), "applies only without"),
    ] {
        let errors = Shell::without_cluster().fails(&format!("helm template vpa deploy/chart {options}"));
        assert!(errors.contains(cause), "{options}: {errors}");
    }
}
