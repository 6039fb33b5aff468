//! One container name of one VPA, across its pods.

use super::{Assessment, Survey, workload};
use crate::text::{Tone, title};
use serde::Serialize;
use vpa_cluster::watch::Key;
use vpa_model::{
    Name,
    amount::{Resource, Resources, Units},
    pod::Container,
    policy::UpdateMode,
    time::{DAY, elapsed, human},
    update::{Action, Decision, Hold, notices},
};

/// The state of a container whose pods could not be listed.
pub const UNKNOWN: &str = "Unknown";

/// Use at this share of a limit is a risk, in percent.
const NEAR_LIMIT: i128 = 90;
/// So is a target this far above the request, in percent.
const FAR_ABOVE: i128 = 125;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: Name,
    pub vpa: Name,
    pub workload: String,
    pub container: Name,
    pub mode: &'static str,
    pub pods: usize,
    /// Request, limit and use are means over the pods that have one.
    pub request: Resources,
    pub limit: Resources,
    pub usage: Resources,
    pub target: Resources,
    pub lower_bound: Resources,
    pub upper_bound: Resources,
    /// Target less request, summed over the pods.
    pub difference: Resources,
    #[serde(flatten)]
    pub state: State,
    pub risks: Vec<String>,
    /// False if another VPA's row stands for the same pods.
    #[serde(skip)]
    pub in_totals: bool,
    /// The requests of all pods together.
    #[serde(skip)]
    pub requested: Resources,
}

#[derive(Clone, Debug, Serialize)]
pub struct State {
    #[serde(rename = "state")]
    pub reason: &'static str,
    pub message: String,
    #[serde(skip)]
    pub tone: Tone,
}

/// One pod's container, and what it uses.
type Instance<'a> = (&'a Container, Resources);

impl Row {
    pub(super) fn new(survey: &Survey, assessment: &Assessment, container: Name) -> Self {
        let vpa = &assessment.vpa;
        let instances = assessment.pods.iter().filter_map(|pod| {
            let metrics = survey.usage.get(&Key::new(&vpa.namespace, &pod.name));
            let used = metrics.and_then(|all| all.current(survey.now).find(|(name, _)| **name == container));
            Some((pod.container(&container)?, used.map(|(_, used)| used).unwrap_or_default()))
        });
        let instances: Vec<Instance> = instances.collect();
        let published = vpa.recommendation.container(&container).cloned().unwrap_or_default();
        let requests = || instances.iter().map(|(container, _)| container.current().requests);
        let requested = requests().fold(Resources::NONE, |sum, each| sum + each);
        let difference = Resources::from_fn(|resource| {
            let target = published.target.get(resource).filter(|_| !instances.is_empty())?;
            Some(target.saturating_mul(instances.len() as Units).saturating_sub(requested.or_zero(resource)))
        });
        Self {
            namespace: vpa.namespace.clone(),
            vpa: vpa.name.clone(),
            workload: workload(vpa),
            mode: vpa.policy.mode.name(),
            pods: instances.len(),
            request: mean(requests()),
            limit: mean(instances.iter().map(|(container, _)| container.current().limits)),
            usage: mean(instances.iter().map(|(_, used)| *used)),
            target: published.target,
            lower_bound: published.lower_bound,
            upper_bound: published.upper_bound,
            difference,
            state: state(assessment, &container),
            risks: risks(survey, &instances, published.target),
            in_totals: true,
            requested,
            container,
        }
    }
}

fn mean(values: impl Iterator<Item = Resources> + Clone) -> Resources {
    Resources::from_fn(|resource| {
        let known = values.clone().filter_map(|each| each.get(resource));
        let sum: i128 = known.clone().map(i128::from).sum();
        sum.checked_div(known.count() as i128)?.try_into().ok()
    })
}

fn risks(survey: &Survey, instances: &[Instance], target: Resources) -> Vec<String> {
    let kills = instances.iter().filter_map(|(container, _)| container.last_oom.as_ref());
    let since_kill = kills.map(|kill| elapsed(kill.finished, survey.now)).min().filter(|since| *since < DAY);
    let mut risks = Vec::from_iter(since_kill.map(|since| format!("OOM-killed {} ago", human(since))));
    let percent = |part: Units, whole: Units| i128::from(part) * 100 / i128::from(whole.max(1));
    for resource in [Resource::Memory, Resource::Cpu] {
        let name = title(resource);
        let of_limit = instances.iter().filter_map(|(container, used)| {
            Some(percent(used.get(resource)?, container.current().limits.positive(resource)?))
        });
        let near = of_limit.max().filter(|share| *share >= NEAR_LIMIT);
        risks.extend(near.map(|share| format!("{name} use is {share}% of the limit")));
        let least =
            instances.iter().map(|(container, _)| container.current().requests.or_zero(resource)).min();
        risks.extend(least.zip(target.get(resource)).and_then(|(request, target)| match request {
            0 => Some(format!("{name} has no request")),
            _ if percent(target, request) < FAR_ABOVE => None,
            _ => Some(format!("{name} request is {}% of the target", percent(request, target))),
        }));
    }
    risks
}

/// The most pressing thing that there is to say.
fn state(assessment: &Assessment, container: &Name) -> State {
    let Assessment { vpa, .. } = assessment;
    let state = |reason, tone, message: &str| State { reason, tone, message: message.to_owned() };
    let published = vpa.recommendation.container(container);
    if let Some(obstacle) = assessment.obstacles.first() {
        return state(obstacle.reason, Tone::Warning, &obstacle.message);
    } else if vpa.policy.container(container).off {
        return state("ContainerOff", Tone::Neutral, "Its container policy has mode Off.");
    } else if published.is_none() {
        let said =
            vpa.condition("RecommendationProvided").filter(|said| !said.status && !said.message.is_empty());
        let message = said.map_or("No recommender has given it a target.", |said| &said.message);
        return state("NoRecommendation", Tone::Warning, message);
    } else if assessment.is_blind {
        return state(UNKNOWN, Tone::Neutral, "Its pods could not be listed.");
    } else if assessment.pods.is_empty() {
        return state("NoPods", Tone::Neutral, "The workload has no running pod.");
    } else if vpa.policy.mode == UpdateMode::Off {
        return state("RecommendOnly", Tone::Neutral, "updateMode Off changes no pod.");
    }

    let own: Vec<_> =
        assessment.decisions.iter().filter_map(|decision| narrowed(decision, container)).collect();
    let any = |matches: fn(&Action) -> bool| own.iter().any(|decision| matches(&decision.action));
    if any(|action| matches!(action, Action::Evict(_))) {
        return state("EvictionDue", Tone::Active, "The updater evicts a pod at its next pass.");
    } else if any(|action| matches!(action, Action::Resize(_))) {
        return state("ResizeDue", Tone::Active, "The updater resizes a pod at its next pass.");
    } else if any(|action| matches!(action, Action::Hold(Hold::Mode(_)))) {
        return state(
            "AwaitsNewPods",
            Tone::Neutral,
            "updateMode Initial sizes pods only as they are created.",
        );
    }
    match notices(&own).into_iter().min_by_key(|notice| !notice.warning) {
        Some(notice) => {
            state(notice.reason, if notice.warning { Tone::Warning } else { Tone::Neutral }, &notice.message)
        }
        None => state("UpToDate", Tone::Good, "Every pod has what it should."),
    }
}

/// A pod's decision, without what concerns only its other containers.
fn narrowed(decision: &Decision, name: &Name) -> Option<Decision> {
    let mut sized = decision.pod.containers.iter().zip(decision.sizing.resources());
    let (container, wanted) = sized.find(|(container, _)| container.name == *name)?;
    let mut decision = decision.clone();
    decision.sizing.caps.retain(|cap| cap.container == *name);
    decision
        .warning
        .take_if(|hold| matches!(hold, Hold::OomAtFixedLimit { container, .. } if container != name));
    if *container.current() == wanted {
        decision.action = Action::None;
    }
    Some(decision)
}
