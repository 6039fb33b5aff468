//! What the API server serves: the CRDs, metrics and resizes.

use super::{Finding, error, ok, unread, warning};
use crate::{
    survey::{Survey, api::Collection},
    text::count,
};
use serde_json::Value;
use vpa_api::served::{Endpoint, GROUP, resources};
use vpa_cluster::usage;
use vpa_model::update::ResizeSupport;
use vpa_service::Component;

const INSTALL_CRDS: &str = "Apply deploy/manifests/crds.yaml of vpa-rs.";
/// From this release on, upstream's recommender writes through `/status`; before it, never.
const UPSTREAM_USES_STATUS: (u32, u32) = (1, 0);

pub async fn crds(survey: &Survey) -> Vec<Finding> {
    let served = survey.cluster.served();
    let Some(vpas) = served.vpas else {
        return vec![error("The VerticalPodAutoscaler CRD is not installed.", INSTALL_CRDS)];
    };
    let mut findings = vec![status(survey, vpas)];
    if vpas.version != "v1" {
        let message = format!("VPAs are served only as {}, which drops the newer fields.", vpas.version);
        findings.push(warning(message, INSTALL_CRDS));
    }
    findings.extend(modes(survey, vpas).await);
    let storage = &survey.install.in_force(Component::Recommender, None).settings.storage;
    findings.push(match served.checkpoints {
        Some(_) => ok("Checkpoints are served."),
        None if storage != "checkpoint" => ok("Checkpoints are not served, and the recommender needs none."),
        None => error("The checkpoint CRD is missing, so all history is lost at each restart.", INSTALL_CRDS),
    });
    findings
}

fn status(survey: &Survey, vpas: Endpoint) -> Finding {
    let with = if vpas.has_status { "with" } else { "without" };
    let shape = format!("VPAs are served as {}, {with} /status", vpas.version);
    let recommenders = || survey.install.of(Component::Recommender);
    let mismatched = recommenders().filter(|daemon| !daemon.is_ours()).find(|daemon| {
        daemon.version().is_some_and(|version| (version >= UPSTREAM_USES_STATUS) != vpas.has_status)
    });
    let fix =
        "Run the vpa-rs recommender, which works with either shape, or install the CRDs of your release.";
    match mismatched {
        Some(daemon) => {
            let how = if vpas.has_status { "never writes" } else { "writes only" };
            error(
                format!("{shape}, but {} {how} through it, so no recommendation is stored.", daemon.image),
                fix,
            )
        }
        None if vpas.has_status
            || recommenders().any(|daemon| daemon.is_ours() || daemon.version().is_some()) =>
        {
            ok(format!("{shape}."))
        }
        None => warning(format!("{shape}. Upstream's recommender 1.0 and later cannot write to that."), fix),
    }
}

/// Vendors' CRDs may refuse the in-place modes.
async fn modes(survey: &Survey, vpas: Endpoint) -> Option<Finding> {
    const MODES: &str =
        "/schema/openAPIV3Schema/properties/spec/properties/updatePolicy/properties/updateMode/enum";
    let definitions = Collection("apiextensions.k8s.io/v1", "customresourcedefinitions");
    let name = format!("{}.{GROUP}", vpas.plural);
    let crd: Value = match definitions.get(&survey.connection.client, None, &name).await {
        Ok(crd) => crd,
        Err(failure) => return Some(unread("the CRD's update modes", &failure)),
    };
    let version =
        crd["spec"]["versions"].as_array()?.iter().find(|version| version["name"] == vpas.version)?;
    let allowed = version.pointer(MODES)?.as_array()?.iter().any(|mode| mode == "InPlaceOrRecreate");
    (!allowed).then(|| warning("The CRD refuses updateMode InPlaceOrRecreate.", INSTALL_CRDS))
}

pub async fn metrics(survey: &Survey) -> Vec<Finding> {
    let external = survey.install.in_force(Component::Recommender, None).settings.use_external_metrics;
    let (api, provider) = match external {
        true => ("external.metrics.k8s.io/v1beta1", "a metrics adapter"),
        false => (usage::API_VERSION, "metrics-server"),
    };
    let broken = |cause: String| {
        let service = api.rsplit('/').collect::<Vec<_>>().join(".");
        let fix =
            format!("Repair {provider}; this says what it lacks: kubectl describe apiservice {service}");
        error(format!("{api} is registered but fails, so the recommender sees no usage: {cause}."), fix)
    };
    let listing = survey.failures.iter().find(|failure| failure.resource == usage::RESOURCE && !external);
    vec![match (resources(&survey.connection.client, api).await, listing) {
        (Ok(served), _) if served.is_empty() => error(
            format!("The cluster does not serve {api}, so the recommender sees no usage."),
            format!("Install {provider}."),
        ),
        (Err(failure), _) if failure.is_not_permitted() => unread(api, &failure),
        (Err(failure), _) => broken(failure.failure.to_string()),
        (Ok(_), Some(failure)) if failure.is_not_permitted() => unread("its samples", failure),
        (Ok(_), Some(failure)) => broken(failure.failure.to_string()),
        (Ok(_), None) => ok(format!("{api} answers.")),
    }]
}

pub fn resize(survey: &Survey) -> Vec<Finding> {
    let in_place = survey.vpas.iter().filter(|vpa| vpa.policy.mode.resizes()).count();
    vec![match survey.cluster.apis().resize {
        ResizeSupport::Full => ok("The cluster serves pods/resize."),
        ResizeSupport::CannotLowerMemoryLimit => {
            ok("The cluster serves pods/resize. Lowering a memory limit in place needs Kubernetes 1.34.")
        }
        ResizeSupport::None if in_place == 0 => {
            ok("The cluster does not serve pods/resize, and no VPA needs it.")
        }
        ResizeSupport::None => warning(
            format!(
                "The cluster does not serve pods/resize, which {} would use. InPlaceOrRecreate evicts instead, \
                 and InPlace changes no running pod.",
                count(in_place, "VPA")
            ),
            "Upgrade to Kubernetes 1.33 or later.",
        ),
    }]
}
