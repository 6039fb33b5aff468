//! Self-registration under upstream's permissions, and the heartbeat.

use e2e::prelude::*;

use super::https::{Https, ca_bundle, first_ca, pod_request};
use super::{govern_web, is_sized, pod_of};

const HEARTBEAT: &str = "vpa-admission-controller";

fn registering(test: &Test) -> Launch<'_> {
    let flags = format!("--register-webhook --webhook-config-name={}", test.namespace());
    test.webhook().swapped_in().unregistered().flags(&flags)
}

fn hook(test: &Test) -> Value {
    test.get(WEBHOOK_CONFIG, test.namespace())["webhooks"][0].take()
}

#[test]
fn the_webhook_registers_itself_for_its_namespace() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = registering(&test).flags("--register-by-url --webhook-labels=team:sre").start();
    eventually("pods are sized", || is_sized(&test, &web));

    assert_eq!(test.get(WEBHOOK_CONFIG, test.namespace())["metadata"]["labels"], json!({"team": "sre"}));
    assert_eq!(ca_bundle(&test), first_ca(&webhook));
    let mut hook = hook(&test);
    hook["clientConfig"]["caBundle"].take();
    let only_here =
        json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [test.namespace()]});
    let expected = json!({
        "name": "vpa.k8s.io", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "failurePolicy": "Ignore", "matchPolicy": "Equivalent", "reinvocationPolicy": "IfNeeded",
        "clientConfig": {"url": webhook.webhook.as_ref().unwrap().url(), "caBundle": null},
        "namespaceSelector": {"matchExpressions": [only_here]}, "objectSelector": {},
        "rules": [
            {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "scope": "*"},
            {"operations": ["CREATE", "UPDATE"], "apiGroups": ["autoscaling.k8s.io"], "apiVersions": ["*"],
             "resources": ["verticalpodautoscalers"], "scope": "*"},
        ],
    });
    assert_eq!(hook, expected);
}

#[test]
fn replicas_that_race_update_the_configuration_in_place_and_keep_edits() {
    let test = Test::new();
    let first = registering(&test).flag("--register-by-url").start();
    first.wait_log("Registered as");
    let not_system =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]});
    let edited = test.edit(WEBHOOK_CONFIG, test.namespace(), |configuration| {
        put(configuration, "/metadata/annotations/note", "mine".into());
        put(configuration, "/webhooks/0/namespaceSelector/matchExpressions/-", not_system.clone());
    });

    // With no $NAMESPACE, as here, both the Service and the Lease are taken to be in kube-system.
    let lease = format!("--status-lease-name={}", test.namespace());
    let replicas = [(); 2].map(|()| registering(&test).env("NAMESPACE", "").flag(&lease).spawn());
    replicas.iter().for_each(|replica| drop(replica.wait_log("Registered as")));

    let configuration = test.get(WEBHOOK_CONFIG, test.namespace());
    assert_eq!((configuration.uid(), configuration.annotation("note")), (edited.uid(), Some("mine")));
    let hook = hook(&test);
    let rules = hook.items("/namespaceSelector/matchExpressions");
    assert_eq!((&rules[0], rules.len()), (&not_system, 2));
    assert_eq!(
        hook["clientConfig"]["service"],
        json!({"name": "vpa-webhook", "namespace": "kube-system", "port": 443})
    );
    assert_eq!(hook["clientConfig"].get("url"), None);
    assert!(replicas.iter().chain([&first]).all(|replica| ca_bundle(&test).contains(&first_ca(replica))));
    eventually("the Lease exists", || test.within("kube-system").find(LEASE, test.namespace()).is_some());
}

#[test]
fn failing_closed_spares_other_namespaces_and_the_webhooks_own_pods() {
    let (test, elsewhere) = (Test::new(), Test::new());
    let webhook = registering(&test).flags("--register-by-url --webhook-failure-policy-fail").start();
    webhook.wait_log("Registered as");
    drop(webhook);

    eventually("pods are refused", || test.dry_run(pod("web")).is_err());
    assert!(test.dry_run(pod("vpa-admission-controller")).is_ok());
    assert!(elsewhere.dry_run(pod("web")).is_ok());
}

#[test]
fn an_ignored_namespace_is_checked_for_each_request() {
    let test = Test::new();
    let web = govern_web(&test);
    let ignoring = format!("--ignored-vpa-object-namespaces={}", test.namespace());
    let webhook = test.webhook().unregistered().all_namespaces().flag(ignoring).start();

    let resource = json!({"group": "autoscaling.k8s.io", "resource": "verticalpodautoscalers"});
    let mut invalid_vpa = pod_request(test.namespace(), vpa("web").min_replicas(0));
    invalid_vpa["resource"] = resource;
    for request in [pod_request(test.namespace(), pod_of(&web)), invalid_vpa] {
        assert_eq!(Https::to(&webhook).review(request), json!({"uid": "u-1", "allowed": true}));
    }
}

#[test]
fn the_heartbeat_is_renewed_only_while_pods_can_be_sized() {
    let test = Test::new();
    let flags = format!("--status-lease-update-interval=200ms --webhook-config-name={}", test.namespace());
    let permitted = |launch: Launch<'_>| launch.swapped_in().flags(&flags).spawn();

    let blind = permitted(test.webhook().withdraw("verticalpodautoscalers", "list"));
    blind.wait_log("cannot list verticalpodautoscalers");
    assert!(blind.is_live() && !blind.is_ready());
    test.delete(WEBHOOK_CONFIG, test.namespace());
    let uncalled = permitted(test.webhook().unregistered());
    uncalled.wait_log("no MutatingWebhookConfiguration");
    uncalled.wait_ready();
    assert_eq!(test.find(LEASE, HEARTBEAT), None);
    drop((blind, uncalled));

    let _serving = permitted(test.webhook());
    let first = eventually_some("the Lease is created", || test.find(LEASE, HEARTBEAT))["spec"].take();
    assert!(first["renewTime"].is_string() && !first.text("/holderIdentity").is_empty(), "{first}");
    eventually("it is renewed", || test.get(LEASE, HEARTBEAT)["spec"]["renewTime"] != first["renewTime"]);
}
