//! The conditions that say whether there is a recommendation, and what limits it.

use crate::{plugins, tracked::Tracked};
use jiff::Timestamp;
use vpa_api::Condition;
use vpa_model::{
    amount::Resource,
    estimate::Subject,
    estimator::{Choice, Estimator},
    oom::Ceiling,
    recommendation::{Recommendation, SHORT_HISTORY},
};

/// Status, reason and message.
pub type Finding = (bool, &'static str, String);

const NO_PODS: &str = "The target has no pod that has started.";
const NO_SAMPLES: &str = "No container that this VPA sizes has been measured yet. If this lasts, check that \
                          `kubectl top pods` works here, and read the recommender's log.";

/// Sorted by kind. Those of other controllers are kept, and each keeps its time until its status changes.
pub fn conditions(
    tracked: &Tracked,
    choice: &Choice,
    subjects: &[Subject],
    recommendation: &Recommendation,
    now: Timestamp,
) -> Vec<Condition> {
    let low_confidence = sentences(SHORT_HISTORY, recommendation.low_confidence_message());
    let provided = match (recommendation.containers.is_empty(), tracked.pods) {
        (false, _) if low_confidence.is_some() => (true, SHORT_HISTORY, String::new()),
        (false, _) => (true, "", String::new()),
        (true, 0) => (false, "NoPodsMatched", NO_PODS.into()),
        (true, _) => (false, "", NO_SAMPLES.into()),
    };
    let problems = tracked.vpa.problems.iter().map(|problem| format!("{problem}."));
    let ours = [
        ("ConfigConflict", sentences("MinAllowedAboveGlobalMax", subjects.iter().flat_map(conflicts))),
        ("ConfigDeprecated", None),
        ("ConfigUnsupported", sentences("", tracked.missing_target.iter().cloned().chain(problems))),
        ("EstimatorUnavailable", unavailable(tracked, choice)),
        ("FetchingHistory", tracked.backfill.finding(now)),
        ("LowConfidence", low_confidence),
        ("NoPodsMatched", (tracked.pods == 0).then(|| (true, "NoPodsMatched", NO_PODS.into()))),
        ("OOMCeilingReached", sentences("OOMKilled", subjects.iter().filter_map(oom_ceiling))),
        ("RecommendationProvided", Some(provided)),
    ];

    let others = tracked.vpa.conditions.iter().filter(|old| ours.iter().all(|(kind, _)| old.kind != *kind));
    let mut conditions: Vec<_> = others.cloned().collect();
    for (kind, finding) in ours {
        let Some((status, reason, message)) = finding else { continue };
        let unchanged = tracked.vpa.condition(kind).filter(|old| old.status == status);
        let since = unchanged.and_then(|old| old.since).or(Some(now));
        conditions.push(Condition {
            kind: kind.into(),
            status,
            unknown: false,
            reason: reason.into(),
            message,
            since,
        });
    }
    conditions.sort_by(|a, b| a.kind.cmp(&b.kind));
    conditions
}

fn unavailable(tracked: &Tracked, choice: &Choice) -> Option<Finding> {
    match &choice.estimator {
        Estimator::Plugin(name) => plugins::finding(tracked, name),
        _ => sentences("ResizeNotFree", choice.not_free.map(|why| why.to_string())),
    }
}

fn sentences(reason: &'static str, sentences: impl IntoIterator<Item = String>) -> Option<Finding> {
    let message = sentences.into_iter().collect::<Vec<_>>().join(" ");
    (!message.is_empty()).then_some((true, reason, message))
}

fn conflicts(Subject { tuning, .. }: &Subject) -> impl Iterator<Item = String> {
    Resource::ALL.into_iter().filter(|resource| tuning.policy.controls(*resource)).filter_map(|resource| {
        let (min, max) = (tuning.policy.min_allowed.get(resource)?, tuning.global_max(resource)?);
        (min > max).then(|| {
            format!(
                "minAllowed {resource} of {} is {}, but --container-recommendation-max-allowed-{resource} holds \
                 it to {}. Set maxAllowed, which replaces that flag.",
                tuning.container,
                resource.human(min),
                resource.human(max),
            )
        })
    })
}

fn oom_ceiling(Subject { history, tuning, now, .. }: &Subject) -> Option<String> {
    let floor = history.oom_floor(tuning, *now).filter(|_| tuning.policy.controls(Resource::Memory))?;
    let (most, bound) = match floor.ceiling? {
        Ceiling::MaxAllowed(most) => (most, "the most allowed"),
        Ceiling::Default(most) => (most, "the larger of 4Gi and four times its original limit"),
    };
    Some(format!(
        "Container {} ran out of memory, but OOM kills raise it no further than {}, {bound}. Look for a leak, \
         or set a higher maxAllowed.",
        tuning.container,
        Resource::Memory.human(most.0),
    ))
}
