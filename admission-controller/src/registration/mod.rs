//! The MutatingWebhookConfiguration: written once at start if we register, and its `caBundle` kept.
//!
//! It is patched, never deleted and created, so there is no moment without it and other people's
//! edits stay. One that is deleted later stays deleted: that is how an uninstall begins.

mod flags;

use anyhow::Context;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};
use tracing::{info, warn};
use vpa_model::workload::Scope;
use vpa_service::{Service, clock};

use crate::object::{Object, retry_lost_race};
use crate::tls;
use flags::Address;
pub use flags::RegistrationFlags;

const WEBHOOK: &str = "vpa.k8s.io";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// The annotation that tells the rule of our flags from those that others have added.
const OUR_RULE: &str = "vpa-rs/namespace-rule";

pub struct Registration {
    object: Object<MutatingWebhookConfiguration>,
    flags: RegistrationFlags,
    address: Address,
    namespace: String,
    scope: Scope,
    pending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundle {
    AsFound,
    Written,
}

impl Registration {
    /// `None` if the configuration is wholly someone else's business.
    pub fn new(
        flags: RegistrationFlags,
        makes_certificates: bool,
        service: &Service,
        namespace: &str,
    ) -> anyhow::Result<Option<Self>> {
        flags.idle().for_each(|(flag, reason)| warn!("Ignoring {flag}: {reason}"));
        if !(flags.register_webhook || flags.webhook_config_name.is_some() || makes_certificates) {
            return Ok(None);
        }
        let name = flags.webhook_config_name.clone().unwrap_or_else(|| "vpa-webhook-config".into());
        Ok(Some(Self {
            object: Object::new(service.client(), None, name),
            address: flags.address(namespace)?,
            namespace: namespace.to_owned(),
            scope: service.scope(),
            pending: flags.register_webhook,
            flags,
        }))
    }

    pub fn host(&self) -> &str {
        &self.address.host
    }

    /// Whether we are yet to register.
    pub fn is_pending(&self) -> bool {
        self.pending
    }

    /// Registers if that is pending, and sees to it that the `caBundle` has these CAs.
    pub async fn keep(&mut self, authorities: &[CertificateDer<'static>]) -> anyhow::Result<Bundle> {
        let bundle = retry_lost_race(async || self.try_keep(authorities).await).await?;
        if std::mem::take(&mut self.pending) {
            info!("Registered as MutatingWebhookConfiguration {}", self.object.name);
        } else if bundle == Bundle::Written {
            info!("Added our CA to the caBundle of MutatingWebhookConfiguration {}", self.object.name);
        }
        Ok(bundle)
    }

    async fn try_keep(&self, authorities: &[CertificateDer<'static>]) -> anyhow::Result<Bundle> {
        let found = self.object.find().await?;
        let mut webhooks = found.iter().flat_map(|found| found.webhooks.iter().flatten());
        let ours = webhooks.find(|webhook| webhook.name == WEBHOOK);
        let present = ours.and_then(|ours| ours.client_config.ca_bundle.as_ref());
        let bundle = tls::including(authorities, present.map_or(&[], |pem| &pem.0), clock::now());

        let mut wanted = if self.pending {
            self.configuration(ours, found.as_ref().and_then(|found| found.annotations().get(OUR_RULE)))
        } else {
            ours.with_context(|| {
                format!("no MutatingWebhookConfiguration {} has {WEBHOOK}", self.object.name)
            })?;
            if bundle.is_none() {
                return Ok(Bundle::AsFound);
            }
            json!({"webhooks": [{"name": WEBHOOK}]})
        };
        if let Some(bundle) = bundle {
            wanted["webhooks"][0]["clientConfig"]["caBundle"] = json!(ByteString(bundle));
        }
        match &found {
            Some(found) => {
                wanted["metadata"]["resourceVersion"] = json!(found.metadata.resource_version);
                self.object.merge(wanted).await?
            }
            None => self.object.create(&wanted).await?,
        };
        Ok(Bundle::Written)
    }

    /// The fields that our flags decide. In a patch, the null removes the other kind of address.
    fn configuration(&self, present: Option<&MutatingWebhook>, our_rule: Option<&String>) -> Value {
        let flags = &self.flags;
        let service = json!({"name": flags.webhook_service, "namespace": self.namespace});
        let namespaces = match &self.scope {
            Scope::All => None,
            Scope::Only(name) => Some(json!({"key": NAMESPACE_NAME, "operator": "In", "values": [name]})),
            Scope::Except(names) => {
                Some(json!({"key": NAMESPACE_NAME, "operator": "NotIn", "values": names}))
            }
        };
        let mut namespace_rules =
            expressions(present.and_then(|present| present.namespace_selector.as_ref()));
        match our_rule.and_then(|rule| serde_json::from_str::<Value>(rule).ok()) {
            Some(ours) => namespace_rules.retain(|rule| *rule != ours),
            // Upstream makes the object anew at each start, so such a rule in its one is from its flags.
            None => namespace_rules.retain(|rule| rule["key"] != NAMESPACE_NAME),
        }
        let annotations = json!({OUR_RULE: json!(namespaces).to_string()});
        namespace_rules.extend(namespaces);

        // Were our own pods refused while we are down, we could never come back.
        let not_us = json!({"key": "app", "operator": "NotIn", "values": ["vpa-admission-controller"]});
        let mut object_rules = expressions(present.and_then(|present| present.object_selector.as_ref()));
        object_rules.retain(|rule| *rule != not_us);
        object_rules.extend(flags.webhook_failure_policy_fail.then_some(not_us));

        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self.object.name, "labels": flags.webhook_labels, "annotations": annotations},
            "webhooks": [{
                "name": WEBHOOK,
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "reinvocationPolicy": "IfNeeded",
                "failurePolicy": if flags.webhook_failure_policy_fail { "Fail" } else { "Ignore" },
                "timeoutSeconds": flags.webhook_timeout_seconds,
                "clientConfig": {"url": self.address.url, "service": self.address.url.is_none().then_some(service)},
                "namespaceSelector": {"matchExpressions": namespace_rules},
                "objectSelector": {"matchExpressions": object_rules},
                "rules": [
                    {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]},
                    {
                        "operations": ["CREATE", "UPDATE"],
                        "apiGroups": ["autoscaling.k8s.io"],
                        "apiVersions": ["*"],
                        "resources": ["verticalpodautoscalers"],
                    },
                ],
            }],
        })
    }
}

/// A patch replaces this list whole, so it must repeat what others, such as AKS, have put in it.
fn expressions(selector: Option<&LabelSelector>) -> Vec<Value> {
    let rules = selector.and_then(|selector| selector.match_expressions.as_ref());
    rules.into_iter().flatten().map(|rule| json!(rule)).collect()
}
