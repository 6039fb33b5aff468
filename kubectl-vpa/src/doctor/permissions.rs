//! Whether each daemon's service account may do its work. The API server's authoriser is asked.

use super::{Finding, error, ok, unread, warning};
use crate::survey::{
    Survey,
    install::{Daemon, Settings},
};
use futures::future::try_join_all;
use kube::core::params::PostParams;
use serde_json::{Value, json};
use vpa_api::{
    request::{ApiError, Call, send},
    served::{CHECKPOINTS, GROUP, VPAS, collection},
};
use vpa_service::Component;

const READ: &[&str] = &["list", "watch"];
const LEASES: &str = "coordination.k8s.io";

#[derive(Clone, Default)]
struct Need {
    verbs: &'static [&'static str],
    group: &'static str,
    /// Such as `pods` or `pods/resize`.
    resource: &'static str,
    namespace: Option<String>,
    name: Option<String>,
    /// What is lost without it, if the daemon goes on.
    optional: Option<&'static str>,
}

pub async fn check(survey: &Survey) -> Vec<Finding> {
    let mut findings = Vec::new();
    for daemon in &survey.install.daemons {
        let Ok(settings) = &daemon.settings else { continue };
        match of_daemon(survey, daemon, settings).await {
            Ok(found) => findings.extend(found),
            Err(failure) => return vec![unread("the components' permissions", &failure)],
        }
    }
    findings
}

async fn of_daemon(survey: &Survey, daemon: &Daemon, settings: &Settings) -> Result<Vec<Finding>, ApiError> {
    let spec = daemon.pods.first().and_then(|pod| pod.spec.as_ref());
    let account = spec.and_then(|spec| spec.service_account_name.as_deref()).unwrap_or("default");
    let (component, home) = (daemon.component.name(), &daemon.namespace);
    let needs = needs(survey, daemon, settings);
    let denied = try_join_all(needs.iter().map(|need| denied(survey, home, account, need))).await?;

    let lacking = needs.iter().zip(denied).filter(|(_, verbs)| !verbs.is_empty());
    let finding = |(need, verbs): (&Need, Vec<&str>)| {
        let (resource, subresource) = need.resource.split_once('/').unwrap_or((need.resource, ""));
        let qualified = [resource, need.group].join(".").trim_end_matches('.').to_owned();
        let qualified = [&qualified, subresource].join("/").trim_end_matches('/').to_owned();
        let place = need.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        let lack = format!(
            "The {component}'s account {home}/{account} may not {} {qualified}{place}",
            verbs.join(" or ")
        );
        let role = format!("{account}-{}", need.resource.replace('/', "-"));
        let (kubectl, kind) = match &need.namespace {
            Some(namespace) => (format!("kubectl -n {namespace} create"), "role"),
            None => ("kubectl create".to_owned(), "clusterrole"),
        };
        // The name comes from a pod's arguments, and must not become more of the command.
        let is_plain = |name: &&String| name.bytes().all(|b| b.is_ascii_alphanumeric() || b".-".contains(&b));
        let only = need.name.as_ref().filter(is_plain).map(|name| format!(" --resource-name={name}"));
        let fix = format!(
            "{kubectl} {kind} {role} --verb={} --resource={qualified}{} && \
             {kubectl} {kind}binding {role} --{kind}={role} --serviceaccount={home}:{account}",
            verbs.join(","),
            only.unwrap_or_default()
        );
        match need.optional {
            Some(loss) => warning(format!("{lack}, so {loss}."), fix),
            None => error(format!("{lack}."), fix),
        }
    };
    let mut findings: Vec<_> = lacking.map(finding).collect();
    if findings.is_empty() {
        findings.push(ok(format!("The {component}'s account {home}/{account} may do its work.")));
    }
    Ok(findings)
}

async fn denied(
    survey: &Survey,
    home: &str,
    account: &str,
    need: &Need,
) -> Result<Vec<&'static str>, ApiError> {
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((need.resource, ""));
    let mut denied = Vec::new();
    for verb in need.verbs {
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{home}:{account}"),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{home}")],
            "resourceAttributes": {
                "verb": verb, "group": need.group, "resource": resource, "subresource": subresource,
                "namespace": need.namespace, "name": need.name,
            },
        }});
        let call = Call { verb: "create", resource: "subjectaccessreviews" };
        let request = collection("authorization.k8s.io/v1", call.resource, None)
            .create(&PostParams::default(), review.to_string().into());
        let answer: Value = send(&survey.connection.client, call, request).await?;
        denied.extend((answer["status"]["allowed"] != true).then_some(*verb));
    }
    Ok(denied)
}

/// What both vpa-rs and upstream need, and for vpa-rs what it can do without.
fn needs(survey: &Survey, daemon: &Daemon, settings: &Settings) -> Vec<Need> {
    let namespace = settings.scope().namespace().map(String::from);
    let need = |verbs, group, resource| Need {
        verbs,
        group,
        resource,
        namespace: namespace.clone(),
        ..Need::default()
    };
    let lease = |verbs, namespace: &str, name: &str| Need {
        namespace: vpa_service::parse_namespace(namespace).ok().map(String::from),
        name: Some(name.to_owned()),
        ..need(verbs, LEASES, "leases")
    };
    let mut needs = vec![need(READ, GROUP, VPAS)];
    for (api_version, plural) in vpa_model::workload::Kind::BUILT_IN.iter().filter_map(vpa_cluster::endpoint)
    {
        needs.push(need(READ, api_version.split_once('/').map_or("", |(group, _)| group), plural));
    }
    let (apis, heartbeat) = (survey.cluster.apis(), settings.heartbeat.heartbeat(&daemon.namespace));
    match daemon.component {
        Component::Recommender => {
            // Upstream's own mismatch with the CRD is another check's finding.
            let has_status = apis.served.vpas.is_none_or(|vpas| vpas.has_status);
            let status = if has_status { "verticalpodautoscalers/status" } else { VPAS };
            needs.extend((has_status || daemon.is_ours()).then(|| need(&["patch"], GROUP, status)));
            needs.push(need(READ, "", "pods"));
            needs.extend((!settings.use_external_metrics).then(|| need(&["list"], "metrics.k8s.io", "pods")));
            let saves = settings.storage == "checkpoint";
            needs.extend(saves.then(|| need(&["list", "create", "patch", "delete"], GROUP, CHECKPOINTS)));
        }
        Component::Updater => {
            needs.extend([need(READ, "", "pods"), need(READ, "", "limitranges")]);
            needs.push(need(&["create"], "", "pods/eviction"));
            needs.extend(daemon.is_ours().then(|| need(&["get"], GROUP, VPAS)));
            needs.extend(apis.serves_resize().then(|| need(&["patch"], "", "pods/resize")));
            needs.extend(heartbeat.map(|beat| lease(&["get"], &beat.namespace, &beat.name)));
            let optional = [
                ("its reasons are not shown as events", need(&["create", "patch"], "", "events")),
                ("only the first-pod rule protects against a quota", need(READ, "", "resourcequotas")),
                ("HPA conflicts go unnoticed", need(READ, "autoscaling", "horizontalpodautoscalers")),
                (
                    "a size that no node can hold goes unnoticed",
                    Need { namespace: None, ..need(READ, "", "nodes") },
                ),
                ("a memory limit is never lowered in place", need(&["get"], "metrics.k8s.io", "pods")),
            ];
            let optional = optional.into_iter().filter(|_| daemon.is_ours());
            needs.extend(optional.map(|(loss, need)| Need { optional: Some(loss), ..need }));
        }
        Component::AdmissionController => {
            needs.push(need(READ, "", "limitranges"));
            // The updater's flags name the Lease that counts.
            let updater = survey.install.in_force(Component::Updater, None).settings;
            let beat = updater.heartbeat.heartbeat(&daemon.namespace);
            needs.extend(beat.map(|beat| lease(&["get", "update"], &beat.namespace, &beat.name)));
        }
    }
    if let Some(default) = daemon.component.default_lease().filter(|_| settings.leader_elect) {
        let name = settings.leader_elect_resource_name.as_deref().unwrap_or(default);
        needs.push(lease(&["get", "update"], &settings.leader_elect_resource_namespace, name));
    }
    needs
}
