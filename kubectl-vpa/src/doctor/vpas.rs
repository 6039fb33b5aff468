//! Mistakes in the VPAs themselves, and in the workloads that they size.

use super::{Finding, Level, error, ok, skipped, warning};
use crate::{
    survey::{Assessment, Survey},
    text::count,
};
use std::time::Duration;
use vpa_api::Vpa;
use vpa_model::{
    amount::Resource,
    overrides::IGNORE_HPA,
    policy::ControlledValues,
    time::{elapsed, human},
};
use vpa_service::Component;

/// A new VPA gets this long for its first recommendation.
const FIRST_RECOMMENDATION: Duration = Duration::from_secs(300);
/// A limit of more than this many times its request is extreme.
const EXTREME_RATIO: i64 = 10;
/// The least likeness of a name that is offered as the one meant.
const ALIKE: f64 = 0.6;

type Examine = fn(&Survey, &Assessment) -> Vec<Finding>;

pub fn check(survey: &Survey) -> Vec<(&'static str, Vec<Finding>)> {
    if survey.cluster.served().vpas.is_none() {
        return Vec::new();
    }
    let all = survey.assess_all();
    let checks: [(_, Examine); 5] = [
        ("Targets and specs", obstacles),
        ("Container policies", container_names),
        ("Recommendations", recommendation),
        ("HPA conflicts", hpa_conflicts),
        ("Limit ratios", limit_ratios),
    ];
    let examine = |(name, examine): (_, Examine)| {
        let findings = all.iter().flat_map(|assessment| {
            let Vpa { namespace, name, .. } = &*assessment.vpa;
            let named = move |finding: Finding| Finding {
                message: format!("{namespace}/{name}: {}", finding.message),
                ..finding
            };
            examine(survey, assessment).into_iter().map(named)
        });
        let mut findings: Vec<_> = findings.collect();
        findings.sort_by_key(|finding| finding.level != Level::Error);
        (name, findings)
    };
    let found = checks.map(examine);
    let clean =
        if found.iter().all(|(_, findings)| findings.is_empty()) { ", and found nothing wrong" } else { "" };
    let mut summary = vec![ok(format!("Checked {} in {}{clean}.", count(all.len(), "VPA"), survey.extent()))];
    summary.extend(survey.skipped().into_iter().map(skipped));
    [("VPAs", summary)].into_iter().chain(found).collect()
}

/// The updater's own notices, which end with their fix.
fn obstacles(survey: &Survey, assessment: &Assessment) -> Vec<Finding> {
    let finding = |obstacle: &vpa_model::update::Notice| {
        let message = obstacle.message.as_str();
        let (cause, fix) = match message.rsplit_once(". ") {
            Some((cause, fix)) if !matches!(obstacle.reason, "InvalidSpec" | "FieldNeedsFeatureGate") => {
                (format!("{cause}."), fix)
            }
            _ => (message.to_owned(), "Change the VPA as that says."),
        };
        match obstacle.reason {
            "TargetNotFound" => {
                let meant = meant(survey, &assessment.vpa).map(|meant| format!("Did you mean {meant}? "));
                error(cause, meant.unwrap_or_default() + fix)
            }
            "InvalidSpec" | "OverlappingVpa" => error(cause, fix),
            _ => warning(cause, fix),
        }
    };
    assessment.obstacles.iter().map(finding).collect()
}

fn meant(survey: &Survey, vpa: &Vpa) -> Option<String> {
    let (target, state) = (vpa.target.as_ref().ok()?, survey.cluster.read());
    let likeness = state.owners(&vpa.namespace).filter_map(|owner| {
        let likeness = match owner.kind == target.kind {
            true => strsim::normalized_damerau_levenshtein(&owner.name, &target.name),
            false => (owner.name == target.name).then_some(1.0)?,
        };
        Some(((likeness * 1000.0) as u32, owner)).filter(|_| likeness >= ALIKE)
    });
    likeness.max().map(|(_, owner)| owner.to_string())
}

fn container_names(_: &Survey, Assessment { vpa, pods, .. }: &Assessment) -> Vec<Finding> {
    let Some(pod) = pods.first() else { return Vec::new() };
    let is_known = |name: &str| name == "*" || pods.iter().any(|pod| pod.container(name).is_some());
    let names = pod.containers.iter().map(|container| container.name.as_str()).collect::<Vec<_>>().join(", ");
    let unknown = vpa.policy.containers.iter().filter(|policy| !is_known(&policy.name));
    let finding = |policy: &vpa_model::policy::ContainerPolicy| {
        let message = format!("The policy for container {} matches none, and has no effect.", policy.name);
        warning(message, format!("Set containerName to * or one of: {names}."))
    };
    unknown.map(finding).collect()
}

fn recommendation(survey: &Survey, Assessment { vpa, pods, rows, .. }: &Assessment) -> Vec<Finding> {
    let waited =
        elapsed(pods.iter().map(|pod| pod.created).min().unwrap_or(survey.now).max(vpa.created), survey.now);
    let wants_one = rows.iter().any(|row| !vpa.policy.container(&row.container).off);
    if !wants_one || !vpa.recommendation.containers.is_empty() || waited < FIRST_RECOMMENDATION {
        return Vec::new();
    }
    let install = &survey.install;
    let is_unserved = install.of(Component::Recommender).next().is_some()
        && install.in_force(Component::Recommender, Some(vpa)).daemon.is_none();
    let fix = match is_unserved {
        true => {
            "No running recommender serves it. Check spec.recommenders, and the recommender's namespace flags."
        }
        false => "Fix what is reported above, else read the recommender's log.",
    };
    vec![error(format!("It has no recommendation after {}.", human(waited)), fix)]
}

fn hpa_conflicts(survey: &Survey, Assessment { vpa, rows, constraints, .. }: &Assessment) -> Vec<Finding> {
    if !vpa.policy.changes_pods() || vpa.policy.overrides.ignore_hpa {
        return Vec::new();
    }
    let conflicts = constraints.hpa_metrics.iter().filter(|metric| {
        let mut scaled =
            rows.iter().filter(|row| metric.container.as_ref().is_none_or(|name| *name == row.container));
        scaled.any(|row| vpa.policy.container(&row.container).controls(metric.resource))
    });
    let holds =
        survey.install.in_force(Component::AdmissionController, Some(vpa)).settings.features().all_ours();
    let finding = |metric: &vpa_model::constraints::HpaMetric| {
        let (hpa, resource) = (&metric.hpa, metric.resource);
        let cause = format!("HorizontalPodAutoscaler {hpa} scales on {resource} utilisation");
        let fix = format!(
            "Take {resource} out of controlledResources, give the HPA an AverageValue target, or annotate the VPA \
             with {IGNORE_HPA}: \"true\"."
        );
        match holds {
            true => warning(format!("{cause}, so that request is left alone."), fix),
            false => error(format!("{cause}, and the two fight over it."), fix),
        }
    };
    conflicts.map(finding).collect()
}

fn limit_ratios(survey: &Survey, Assessment { vpa, pods, .. }: &Assessment) -> Vec<Finding> {
    let webhook = survey.install.in_force(Component::AdmissionController, Some(vpa));
    let ceiling = Some(webhook.settings.sizing.max_limit_request_ratio)
        .filter(|ratio| *ratio > 0 && webhook.daemon.is_none_or(|daemon| daemon.is_ours()));
    let containers =
        pods.iter().take(1).filter(|_| vpa.policy.changes_pods()).flat_map(|pod| &pod.containers);
    let each = containers.flat_map(|container| Resource::ALL.map(|resource| (container, resource)));
    let findings = each.filter_map(|(container, resource)| {
        let (policy, written) = (vpa.policy.container(&container.name), container.original());
        let is_scaled = container.role != vpa_model::pod::Role::Init
            && policy.controls(resource)
            && policy.controlled_values == ControlledValues::RequestsAndLimits;
        let (request, limit) = (written.requests.positive(resource)?, written.limits.get(resource)?);
        (is_scaled && limit > request.saturating_mul(EXTREME_RATIO)).then(|| {
            let outcome =
                ceiling.map_or("That ratio is kept however far the request grows".to_owned(), |ratio| {
                    format!("It is scaled with the request, but grows only while under {ratio} times that")
                });
            let (name, ratio) = (&container.name, limit / request);
            warning(
                format!("The {resource} limit of {name} is {ratio} times its request. {outcome}."),
                "Set controlledValues to RequestsOnly, or bring the template's request closer to its limit.",
            )
        })
    });
    findings.collect()
}
