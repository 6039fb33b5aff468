//! Whether the API server reaches the admission controller.
//!
//! Its failure policy is `Ignore`, so a broken webhook makes no error anywhere. But a webhook that works, ours or
//! upstream's, gives a VPA its default mode, and a dry run shows whether that happened.

use super::{Finding, Level, certificate, error, ok, unread, warning};
use crate::survey::{Survey, api::Collection};
use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, ServiceReference},
    core::v1::Namespace,
};
use kube::{
    ResourceExt,
    core::{
        Selector, SelectorExt,
        params::{ListParams, PostParams},
    },
};
use serde_json::{Value, json};
use vpa_api::{
    request::{ApiError, Call, send},
    served::{Endpoint, VPAS},
};

pub async fn check(survey: &Survey) -> Vec<Finding> {
    let Some(vpas) = survey.cluster.served().vpas else { return Vec::new() };
    let namespace = &survey.connection.namespace;
    let (answered, hooks) = tokio::join!(dry_run(survey, vpas), hooks(survey));
    let works = matches!(answered, Ok(true));
    let mut findings = match hooks {
        Err(failure) => vec![unread("the webhook's configuration and certificate", &failure)],
        Ok(hooks) if hooks.is_empty() && !works => return vec![unregistered(survey)],
        Ok(hooks) => {
            let mut findings = Vec::new();
            for (configuration, hook) in &hooks {
                if !works && leaves_out(survey, hook).await {
                    findings.push(warning(
                        format!("The namespaceSelector of {configuration} leaves out {namespace}, so no pod there is sized."),
                        "Change the selector, or test another namespace with -n.",
                    ));
                    continue;
                }
                if let Some(service) = hook.client_config.service.as_ref().filter(|_| !works) {
                    findings.extend(endpoints(survey, service).await);
                }
                findings.push(certificate::check(survey, configuration, hook, works).await);
            }
            findings
        }
    };
    let has_cause = findings.iter().any(|finding| finding.level == Level::Error);
    let fix = match has_cause {
        true => "Fix the cause below.",
        false => {
            "Let the control plane reach the webhook's port (firewall, NetworkPolicy), and read the admission \
                  controller's log."
        }
    };
    let verdict = match answered {
        Ok(true) => ok(format!("It answered a dry run in {namespace}.")),
        Ok(false) => {
            error(format!("It did not answer a dry run in {namespace}, so new pods are not sized."), fix)
        }
        Err(failure) if failure.to_string().contains("failed calling webhook") => {
            error(format!("A dry run in {namespace} failed: {}.", failure.failure), fix)
        }
        Err(failure) => unread(&format!("whether it answers a dry run in {namespace}"), &failure),
    };
    findings.insert(0, verdict);
    findings
}

fn unregistered(survey: &Survey) -> Finding {
    if !survey.vpas.iter().any(|vpa| vpa.policy.changes_pods()) {
        return ok("None is registered, and no VPA here needs one.");
    }
    error(
        "No MutatingWebhookConfiguration covers VPAs, so new pods are not sized.",
        "Install the admission controller. If it runs, its log says why it has not registered.",
    )
}

/// Stores nothing.
async fn dry_run(survey: &Survey, vpas: Endpoint) -> Result<bool, ApiError> {
    let probe = json!({
        "apiVersion": vpas.api_version(), "kind": "VerticalPodAutoscaler",
        "metadata": {"generateName": "kubectl-vpa-doctor-"},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "kubectl-vpa-doctor"}},
    });
    let params = PostParams { dry_run: true, ..Default::default() };
    let request =
        vpas.collection(Some(&survey.connection.namespace)).create(&params, probe.to_string().into());
    let admitted: Value =
        send(&survey.connection.client, Call { verb: "create", resource: VPAS }, request).await?;
    Ok(admitted["spec"]["updatePolicy"]["updateMode"].is_string())
}

/// Each with the name of its configuration.
async fn hooks(survey: &Survey) -> Result<Vec<(String, MutatingWebhook)>, ApiError> {
    let configurations: Vec<MutatingWebhookConfiguration> =
        Collection("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations")
            .list(&survey.connection.client, None, ListParams::default())
            .await?;
    let covers_vpas = |hook: &MutatingWebhook| {
        hook.rules.iter().flatten().flat_map(|rule| rule.resources.iter().flatten()).any(|name| name == VPAS)
    };
    let named = configurations.into_iter().flat_map(|configuration| {
        let name = configuration.name_any();
        configuration.webhooks.into_iter().flatten().filter(covers_vpas).map(move |hook| (name.clone(), hook))
    });
    Ok(named.collect())
}

async fn leaves_out(survey: &Survey, hook: &MutatingWebhook) -> bool {
    let connection = &survey.connection;
    let namespace =
        Collection("v1", "namespaces").get::<Namespace>(&connection.client, None, &connection.namespace);
    let selector = hook.namespace_selector.clone().and_then(|selector| Selector::try_from(selector).ok());
    selector
        .zip(namespace.await.ok())
        .is_some_and(|(selector, namespace)| !selector.matches(namespace.labels()))
}

async fn endpoints(survey: &Survey, service: &ServiceReference) -> Option<Finding> {
    let ServiceReference { namespace, name, .. } = service;
    let namespace = vpa_service::parse_namespace(namespace).ok()?;
    let params = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
    let slices = Collection("discovery.k8s.io/v1", "endpointslices");
    let slices: Vec<Value> = match slices.list(&survey.connection.client, Some(&namespace), params).await {
        Ok(slices) => slices,
        Err(failure) => return Some(unread("the webhook's Service", &failure)),
    };
    let mut endpoints = slices.iter().filter_map(|slice| slice["endpoints"].as_array()).flatten();
    (!endpoints.any(|endpoint| endpoint["conditions"]["ready"] != false)).then(|| {
        error(
            format!("Its Service {namespace}/{name} is missing or has no Ready endpoint."),
            "Create the Service, and make its selector match the admission controller's Ready pods.",
        )
    })
}
