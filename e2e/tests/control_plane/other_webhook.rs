//! Someone else's mutating webhook.

use base64::prelude::*;
use e2e::prelude::*;
use e2e::runtime::{LOOPBACK, Server, json_response};
use e2e::tls::Identity;
use http_body_util::BodyExt;

pub struct OtherWebhook<'a> {
    test: &'a Test,
    name: String,
    _server: Server,
}

impl<'a> OtherWebhook<'a> {
    /// Adds `value` at `path` in each new pod. The API server calls configurations in the order of their names.
    pub fn adding(test: &'a Test, prefix: &str, reinvocation: &str, path: &str, value: Value) -> Self {
        let identity = Identity::generate();
        let patch = BASE64_STANDARD.encode(json!([{"op": "add", "path": path, "value": value}]).to_string());
        let server = Server::start(LOOPBACK, Some(&identity), move |request| {
            let patch = patch.clone();
            async move {
                let body = request.into_body().collect().await.unwrap().to_bytes();
                let mut review: Value = serde_json::from_slice(&body).unwrap();
                review["response"] = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
                json_response(200, &review)
            }
        });
        let name = format!("{prefix}-{}", test.namespace());
        let hook = json!({
            "name": "other.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30, "reinvocationPolicy": reinvocation,
            "clientConfig": {"url": format!("https://{}", server.address), "caBundle": identity.ca_bundle()},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace()}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        });
        test.create(WEBHOOK_CONFIG.named(&name, json!({"webhooks": [hook]})));
        eventually("the other webhook is called", || {
            let probe = test.dry_run(pod("probe")).unwrap();
            value
                .as_object()
                .unwrap()
                .iter()
                .filter(|(_, added)| added.is_string())
                .all(|(key, added)| probe.at(path)[key] == *added)
        });
        Self { test, name, _server: server }
    }
}

impl Drop for OtherWebhook<'_> {
    fn drop(&mut self) {
        self.test.try_delete(WEBHOOK_CONFIG, &self.name).ok();
    }
}
