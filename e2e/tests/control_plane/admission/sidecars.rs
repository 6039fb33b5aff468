//! Native sidecars, and those that another webhook injects.

use base64::prelude::*;
use e2e::prelude::*;
use e2e::runtime::{LOOPBACK, Server, json_response};
use e2e::tls::Identity;
use http_body_util::BodyExt;

use super::{admit, govern, pod_of, size};

#[test]
fn a_native_sidecar_is_sized_by_its_policy_and_only_in_a_full_install() {
    let test = Test::new();
    let policy = vpa("web").policy("proxy", json!({"maxAllowed": {"memory": "64Mi"}}));
    let web =
        govern(&test, policy, [APP, "proxy", "setup"].map(|name| recommendation(name, "500m", "300Mi")));
    let template =
        pod_of(&web).init_container(container("setup")).sidecar(container("proxy").requests("10m", ""));
    let requests = || {
        let pod = admit(&test, template.clone());
        ["setup", "proxy", APP].map(|name| pod.requests(name))
    };

    let full_install = test.webhook().start();
    assert_eq!(requests(), [["", ""], ["500m", "64Mi"], ["500m", "300Mi"]]);
    drop(full_install);
    let _swapped = test.webhook().swapped_in().start();
    assert_eq!(requests(), [["", ""], ["10m", ""], ["500m", "300Mi"]]);
}

#[test]
fn an_injected_sidecar_is_sized_and_boosted_once_whichever_webhook_runs_first() {
    // The API server calls configurations in the order of their names, and ours is named after the test.
    let [before, after] = ["0", "zz"].map(|prefix| {
        let test = Test::new();
        let targets = [recommendation(APP, "500m", "300Mi"), recommendation("proxy", "50m", "64Mi")];
        let web = govern(&test, vpa("web").startup_boost(2, 0), targets);
        let webhook = test.webhook().start();
        let _injector = Injector::start(&test, prefix);

        let reviews = webhook.passes();
        let pod = admit(&test, pod_of(&web).requests("100m", "100Mi").limits("300m", ""));
        assert_eq!(webhook.passes() - reviews, if prefix == "zz" { 2 } else { 1 });
        assert_eq!(size(&pod, APP), [["1", "300Mi"], ["3", ""]]);
        assert_eq!(size(&pod, "proxy"), [["100m", "64Mi"], ["200m", ""]]);
        pod["metadata"]["annotations"].clone()
    });
    assert_eq!(before, after);
    assert_eq!(before["vpaObservedContainers"], "proxy, app");
}

/// A webhook that puts a container in front of the others, as a service mesh does.
struct Injector<'a> {
    test: &'a Test,
    name: String,
    _server: Server,
}

impl<'a> Injector<'a> {
    fn start(test: &'a Test, prefix: &str) -> Self {
        let identity = Identity::generate();
        let server = Server::start(LOOPBACK, Some(&identity), |request| async {
            let body = request.into_body().collect().await.unwrap().to_bytes();
            let mut review: Value = serde_json::from_slice(&body).unwrap();
            let proxy = Value::from(container("proxy").requests("10m", "10Mi").limits("20m", ""));
            let patch = json!([{"op": "add", "path": "/spec/containers/0", "value": proxy}]).to_string();
            review["response"] = json!({
                "uid": review["request"]["uid"], "allowed": true,
                "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch),
            });
            json_response(200, &review)
        });
        let name = format!("{prefix}-{}", test.namespace());
        let hook = json!({
            "name": "injector.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": format!("https://{}", server.address), "caBundle": identity.ca_bundle()},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace()}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        });
        test.create(WEBHOOK_CONFIG.named(&name, json!({"webhooks": [hook]})));
        eventually("the injector is called", || !admit(test, pod("probe")).container("proxy").is_null());
        Self { test, name, _server: server }
    }
}

impl Drop for Injector<'_> {
    fn drop(&mut self) {
        self.test.try_delete(WEBHOOK_CONFIG, &self.name).ok();
    }
}
