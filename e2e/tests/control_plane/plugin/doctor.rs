//! `doctor`: each fault is made, named and repaired in turn, on one cluster.

use super::*;
use e2e::{daemon::rule, shell::Shell, tls::Identity};
use insta::assert_snapshot;

const UPSTREAM: &str = "registry.k8s.io/autoscaling/vpa-recommender:1.7.1";
const NO_STATUS: &str = "VPAs are served as v1, without /status, but \
    registry.k8s.io/autoscaling/vpa-recommender:1.7.1 writes only through it, so no recommendation is stored.";

/// The message and the fix of each error.
fn errors(test: &Test) -> Vec<[String; 2]> {
    let Ran { code, out, err } = run(test, "doctor -o json");
    let report: Value = serde_json::from_str(&out).unwrap_or_else(|_| panic!("{err}"));
    let findings = report.items("/checks").iter().flat_map(|check| check.items("/findings"));
    let errors = findings.filter(|finding| finding["level"] == "error");
    let errors: Vec<_> =
        errors.map(|error| ["/message", "/fix"].map(|key| error.text(key).to_owned())).collect();
    assert_eq!(code, if errors.is_empty() { 0 } else { 3 });
    errors
}

#[track_caller]
fn finds(test: &Test, expected: &[&str]) {
    let messages = || errors(test).into_iter().map(|[message, _]| message).collect::<Vec<_>>();
    eventually_eq("doctor finds these errors", messages, expected);
}

fn ours(component: &str, account: &str, flags: &str) -> Workload {
    let image = format!("localhost/vpa-rs/vpa-{component}:0.1.0");
    daemon_pod(component, &image, account, &format!("--peers=vpa-rs {flags}"))
}

#[test]
fn each_fault_of_an_install_is_named() {
    let plane = Plane::dedicated().crds(Crds::Current).without_metrics_api().start();
    let test = Test::in_namespace(plane.clone(), "shop");
    let daemons = test.start_all();
    test.deploy(ours(
        "recommender",
        &daemons.recommender.account.name,
        "--leader-elect --leader-elect-resource-namespace=shop",
    ));
    test.deploy(ours("updater", &daemons.updater.account.name, ""));
    test.deploy(ours("admission-controller", &daemons.webhook.account.name, "--tls-secret=certs"));
    test.deploy(deployment("web"));
    test.create(vpa("web").mode("Initial"));

    finds(&test, &["The cluster does not serve metrics.k8s.io/v1beta1, so the recommender sees no usage."]);
    plane.metrics_api.register(&plane.api, "localhost");
    finds(&test, &[]);
    assert_snapshot!("doctor_healthy", out(&test, "doctor"));

    let reader = test.account(vec![rule("*", "*", "get list")]);
    let Ran { code, out: seen, .. } = run_as(&test, &reader.kubeconfig, "doctor");
    assert_eq!(code, 0);
    assert_snapshot!("doctor_read_only", seen);

    daemons.updater.account.withdraw("pods/eviction", "create");
    finds(&test, &["The updater's account shop/updater-2 may not create pods/eviction."]);
    Shell::new(&plane.kubeconfig()).run(&errors(&test)[0][1]);
    finds(&test, &[]);

    wrong_ca_bundle(&test, daemons.webhook.webhook.as_ref().map(|webhook| &webhook.identity).unwrap());

    test.node().pods("vpa-updater", Pods::CrashLooping);
    eventually("the crash is named", || {
        errors(&test)
            .iter()
            .any(|[message, fix]| message.contains("0 of 1 pod Ready") && fix.contains("logs"))
    });
    test.delete(POD, "vpa-updater");
    drop(daemons);
    test.delete(WEBHOOK_CONFIG, "shop");
    finds(&test, &["No MutatingWebhookConfiguration covers VPAs, so new pods are not sized."]);
    test.delete(VPA, "web");

    test.delete(POD, "vpa-admission-controller");
    plane.install_crds(&Crds::NoStatus);
    finds(&test, &[]);
    let account = test.get(POD, "vpa-recommender").text("/spec/serviceAccountName").to_owned();
    test.delete(POD, "vpa-recommender");
    eventually("our recommender is gone", || test.find(POD, "vpa-recommender").is_none());
    test.deploy(daemon_pod("recommender", UPSTREAM, &account, ""));
    finds(&test, &[NO_STATUS]);
    test.delete(POD, "vpa-recommender");

    plane.install_crds(&Crds::NoCheckpoints);
    finds(&test, &["The checkpoint CRD is missing, so all history is lost at each restart."]);
    plane.install_crds(&Crds::Absent);
    finds(&test, &["The VerticalPodAutoscaler CRD is not installed."]);
    let advice = "error: the cluster does not serve VerticalPodAutoscalers; run kubectl vpa doctor\n";
    assert_eq!(run(&test, "status").err, advice);
}

/// For a webhook at a URL, then for one behind a Service, whose certificate is in a Secret.
fn wrong_ca_bundle(test: &Test, identity: &Identity) {
    const SILENT: &str = "It did not answer a dry run in shop, so new pods are not sized.";
    const WRONG: &str = "The caBundle of shop is wrong: it did not sign the webhook's certificate.";
    const NO_SERVICE: &str = "Its Service shop/vpa-webhook is missing or has no Ready endpoint.";
    let good = test.get(WEBHOOK_CONFIG, "shop").at("/webhooks/0/clientConfig").clone();
    let configure = |config: Value| {
        test.edit(WEBHOOK_CONFIG, "shop", |object| object["webhooks"][0]["clientConfig"] = config.clone());
    };
    let other_ca = Identity::generate().ca_bundle();
    configure(json!({"url": good["url"], "caBundle": other_ca}));
    finds(test, &[SILENT, WRONG]);

    test.create(SECRET.named("certs", json!({"stringData": {"tls.crt": identity.certificate.pem()}})));
    configure(json!({"service": {"namespace": "shop", "name": "vpa-webhook"}, "caBundle": other_ca}));
    finds(test, &[SILENT, NO_SERVICE, WRONG]);
    configure(good);
    finds(test, &[]);
}

#[test]
fn each_mistake_in_a_vpa_is_named_with_its_fix() {
    let test = named("doctor-vpas");
    test.deploy(deployment("checkout").requests("10m", "64Mi").limits("2", "128Mi"));
    test.create(hpa("checkout", "cpu"));
    test.create(vpa("checkout").policy("ap", json!({"mode": "Off"})));
    test.create(
        vpa("second").target(DEPLOYMENT, "checkout").requests_only().annotation("vpa-rs/ignore-hpa", "true"),
    );
    test.create(vpa("typo").target(DEPLOYMENT, "chekcout"));
    // The checks before these depend on the webhooks of other tests.
    let Ran { code, out, .. } = run(&test, "doctor");
    assert_eq!(code, 3);
    assert_snapshot!("doctor_vpas", out[out.find("\nVPAs\n").unwrap()..out.rfind("\n\n").unwrap()]);
}

#[test]
#[ignore = "needs upstream's binaries in UPSTREAM_BIN"]
fn beside_upstream_a_crd_without_status_is_named_as_the_cause() {
    let test = Plane::dedicated().crds(Crds::NoStatus).start().test();
    test.deploy(deployment("web"));
    test.usage("web", "500m", "300Mi");
    test.create(vpa("web").mode("Off"));
    let recommender = test.recommender().upstream().start();
    test.deploy(daemon_pod("recommender", UPSTREAM, &recommender.account.name, ""));
    eventually("its write has failed", || {
        recommender.writes().iter().any(|write| write.resource.ends_with("/status") && write.code == 404)
    });
    finds(&test, &[NO_STATUS]);

    test.plane.install_crds(&Crds::Current);
    let target = test.first_target("web", APP);
    finds(&test, &[]);
    assert_eq!(json_of(&test, "status").text("/items/0/target/cpu"), target[0]);
    eventually("upstream's checkpoint explains its target", || {
        json_of(&test, "explain web").text("/items/0/containers/0/derivations/0/steps/1/value") == target[0]
    });
}
