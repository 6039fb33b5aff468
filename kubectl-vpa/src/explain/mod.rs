//! `kubectl vpa explain`: how one VPA's numbers came about, and what happens next to each pod.

mod derivation;
mod pods;
mod render;

use crate::{
    connection::{ClusterFlags, Selection},
    output::{self, Format},
    survey::{Survey, histories::Checkpoints, workload},
};
use anyhow::{Result, ensure};
use derivation::ContainerStory;
use pods::PodStory;
use serde::Serialize;
use std::sync::Arc;
use vpa_api::Vpa;
use vpa_model::Name;
use vpa_service::Component;

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// A VPA, or a workload such as web or deployment/web
    name: String,

    /// Print for a program
    #[arg(short, long, value_enum)]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    namespace: Name,
    name: Name,
    workload: String,
    mode: &'static str,
    containers: Vec<ContainerStory>,
    pods: Vec<PodStory>,
    /// What holds the whole VPA, and the recommender's conditions.
    notes: Vec<Note>,
    /// Where the daemons' settings came from.
    settings: Vec<String>,
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct Note {
    reason: Name,
    message: String,
}

pub async fn run(flags: &Flags) -> Result<()> {
    let (survey, checkpoints) =
        Survey::with_checkpoints(flags.cluster.connect().await?, &Selection::default()).await?;
    let vpas = find(&survey.vpas, &flags.name);
    ensure!(
        !vpas.is_empty(),
        "no VPA in {} is named {} or targets it; kubectl vpa status -A lists them",
        survey.extent(),
        flags.name
    );
    survey.skipped().iter().for_each(|part| output::warn(part));
    let items: Vec<_> = vpas.into_iter().map(|vpa| explain(&survey, &checkpoints, vpa)).collect();
    match flags.output {
        Some(format) => format.print(&serde_json::json!({ "items": items })),
        None => output::print(&items.iter().map(render::render).collect::<Vec<_>>().join("\n\n")),
    }
}

/// The VPA of that name, else all that target the workload.
fn find<'a>(vpas: &'a [Arc<Vpa>], wanted: &str) -> Vec<&'a Arc<Vpa>> {
    let (kind, name) = wanted.split_once('/').unwrap_or(("", wanted));
    // As kubectl prints it: `deployment.apps/web`.
    let kind = kind.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let kind = match kind.as_str() {
        "vpa" => "verticalpodautoscaler",
        "deploy" => "deployment",
        "sts" => "statefulset",
        "ds" => "daemonset",
        "rs" => "replicaset",
        "rc" => "replicationcontroller",
        "cj" => "cronjob",
        kind => kind,
    };
    let is_kind = |full: &str| {
        let full = full.split('.').next().unwrap_or_default().to_ascii_lowercase();
        kind.is_empty() || kind == full || kind == full + "s"
    };
    let named = vpas.iter().find(|vpa| vpa.name == name && is_kind("VerticalPodAutoscaler"));
    let targets =
        |vpa: &&Arc<Vpa>| vpa.target.as_ref().is_ok_and(|to| to.name == name && is_kind(to.kind.name()));
    named.map_or_else(|| vpas.iter().filter(targets).collect(), |vpa| vec![vpa])
}

fn explain(survey: &Survey, checkpoints: &Checkpoints, vpa: &Arc<Vpa>) -> Explanation {
    let assessment = survey.assess(vpa);
    let obstacles = assessment.obstacles.iter();
    let obstacles =
        obstacles.map(|notice| Note { reason: notice.reason.into(), message: notice.message.clone() });
    let conditions = vpa.conditions.iter().filter(|condition| {
        // This one is news when it is false, the others when they are true.
        condition.status != (condition.kind == "RecommendationProvided") && !condition.message.is_empty()
    });
    let conditions = conditions.map(|said| Note { reason: said.kind.clone(), message: said.message.clone() });
    let provenance = |component| survey.install.provenance(component, vpa);
    Explanation {
        namespace: vpa.namespace.clone(),
        name: vpa.name.clone(),
        workload: workload(vpa),
        mode: vpa.policy.mode.name(),
        containers: derivation::containers(survey, &assessment, &checkpoints.of(survey, vpa)),
        pods: pods::stories(&assessment),
        notes: obstacles.chain(conditions).collect(),
        settings: [Component::Recommender, Component::Updater].map(provenance).into(),
        skipped: survey.skipped(),
    }
}
