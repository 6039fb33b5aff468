//! From usage to the target, step by step, by the recommender's own code.

use crate::{
    survey::{Assessment, Survey, distribution::Distribution, histories::Saved, row::Row},
    text::count,
};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use vpa_model::{
    Name,
    amount::{Resource, Units},
    classic,
    estimate::{Shares, Step, Subject},
    estimator::{Estimator, Setting, choose},
    recommendation::ContainerRecommendation,
    time::{elapsed, human},
    tuning::Tuning,
};
use vpa_service::Component;

pub const BINS: usize = 60;
/// An upper bound of more than this many times the target is not worth printing.
const WIDE_OPEN: Units = 100;

#[derive(Serialize)]
pub struct ContainerStory {
    #[serde(flatten)]
    pub row: Row,
    pub estimator: String,
    /// Its length and age, or why there is none.
    pub history: String,
    pub derivations: Vec<Derivation>,
}

#[derive(Serialize)]
pub struct Derivation {
    pub resource: Resource,
    /// Of CPU samples or of memory peaks.
    pub histogram: Option<Distribution>,
    pub steps: Vec<Line>,
    pub notes: Vec<String>,
}

/// The value after a step, and the step.
pub struct Line(pub Resource, pub Units, pub String);

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"value": self.0.exact(self.1), "step": self.2}).serialize(serializer)
    }
}

pub fn containers(
    survey: &Survey,
    assessment: &Assessment,
    saved: &BTreeMap<Name, Saved>,
) -> Vec<ContainerStory> {
    let vpa = &assessment.vpa;
    let settings = survey.install.in_force(Component::Recommender, Some(vpa)).settings;
    let tuning = |container| Tuning::new(&settings.recommender, &vpa.policy, container);
    let rows = || assessment.rows.iter().filter(|row| !row.container.is_empty());
    let mut shares = Shares::default();
    for row in rows() {
        if let Some(saved) = saved.get(&row.container) {
            shares.count(&saved.history, &tuning(&row.container));
        }
    }
    let setting = Setting {
        flag: settings.estimator.as_ref(),
        features: settings.features(),
        serves_resize: survey.cluster.apis().serves_resize(),
        restarts: assessment.pods.iter().any(|pod| pod.restarts_on_resize()),
    };
    let chosen = choose(&vpa.policy, setting).estimator;

    let story = |row| {
        let row: &Row = row;
        let published = vpa.recommendation.container(&row.container);
        // The status knows better than flags that may have been assumed.
        let estimator = match (published, &chosen) {
            (Some(published), _) if published.adaptive.is_some() => Estimator::Adaptive,
            (Some(_), Estimator::Adaptive) => Estimator::Classic,
            _ => chosen.clone(),
        };
        let saved = saved.get(&row.container);
        let subject = saved.map(|saved| Subject {
            history: &saved.history,
            tuning: tuning(&row.container),
            shares,
            now: survey.now,
        });
        let resources =
            Resource::ALL.into_iter().filter(|r| vpa.policy.container(&row.container).controls(*r));
        ContainerStory {
            derivations: resources.map(|r| derive(r, row, published, subject.as_ref(), &estimator)).collect(),
            history: describe(survey, saved, &settings.storage),
            estimator: estimator.to_string(),
            row: row.clone(),
        }
    };
    rows().map(story).collect()
}

fn describe(survey: &Survey, saved: Option<&Saved>, storage: &str) -> String {
    let is_unread = survey.failures.iter().any(|error| error.resource == vpa_api::served::CHECKPOINTS);
    let Some(Saved { history, at, damage }) = saved else {
        let why = match survey.cluster.served().checkpoints {
            None => "the checkpoint CRD is not installed",
            Some(_) if is_unread => "checkpoints could not be listed",
            Some(_) if storage != "checkpoint" => "the recommender's --storage writes no checkpoints",
            Some(_) => "no checkpoint has been written yet",
        };
        return format!("no history to show: {why}");
    };
    let damage = if damage.is_empty() { String::new() } else { format!("; damaged: {}", damage.join("; ")) };
    let (length, age) = (human(history.length()), human(elapsed(*at, survey.now)));
    format!("{length} of history in {}, saved {age} ago{damage}", count(history.samples() as usize, "sample"))
}

fn derive(
    resource: Resource,
    row: &Row,
    published: Option<&ContainerRecommendation>,
    subject: Option<&Subject>,
    estimator: &Estimator,
) -> Derivation {
    let show = |units| resource.human(units);
    let target = row.target.get(resource);
    let histogram = subject.and_then(|subject| {
        let histogram = subject.history.histogram(resource, &subject.tuning);
        Distribution::of(&histogram, resource, &[row.request.get(resource), target], BINS)
    });
    let steps = match (subject, estimator) {
        (Some(subject), Estimator::Classic | Estimator::Adaptive) => steps(resource, subject, estimator),
        _ => Vec::new(),
    };

    let mut notes = Vec::new();
    if let Estimator::Plugin(name) = estimator {
        notes.push(format!("The target comes from the plug-in {name}, whose working is not known here."));
    }
    if let Some((Line(_, worked_out, _), target)) = steps.last().zip(target)
        && worked_out.abs_diff(target) > target.unsigned_abs() / 100
    {
        notes.push(format!(
            "The published target is {}: the recommender has seen usage since the checkpoint, or has other settings.",
            show(target)
        ));
    }
    if let Some(published) = published {
        if let Some((lower, upper)) =
            published.lower_bound.get(resource).zip(published.upper_bound.get(resource))
        {
            notes.push(if upper / WIDE_OPEN > target.unwrap_or(upper) {
                format!("Any request from {} up is inside the bounds: history is short.", show(lower))
            } else {
                format!("A request from {} to {} is inside the bounds.", show(lower), show(upper))
            });
        }
        if let Some(beside) = &published.adaptive {
            let values = [
                ("Where a change is not free, the classic target of", beside.classic_target, "applies."),
                ("No scaled limit goes below the long-term peak of", beside.peak, "with its margin."),
                ("A new pod starts with at least", beside.startup, "as recent start-ups needed."),
            ];
            let sentences = values.into_iter().filter_map(|(lead, amounts, end)| {
                Some(format!("{lead} {} {end}", show(amounts.get(resource)?)))
            });
            notes.extend(sentences);
        }
    }
    Derivation { resource, histogram, steps, notes }
}

fn steps(resource: Resource, subject: &Subject, estimator: &Estimator) -> Vec<Line> {
    let (tuning, is_cpu) = (&subject.tuning, resource == Resource::Cpu);
    let classic = classic::Working::of(resource, subject.history, tuning);
    let adaptive = subject.adaptive_working(resource).filter(|_| *estimator == Estimator::Adaptive);
    let mut lines = Vec::new();
    let mut add = |units, step: String| lines.push(Line(resource, units, step));
    let mut value = match (adaptive, classic) {
        (Some(own), classic) => {
            let level =
                if is_cpu { "the highest use in about the last hour" } else { "the recent level of use" };
            add(own.level, level.to_owned());
            let learnt = if is_cpu { "surprises" } else { "peaks and jumps" };
            let margin = percent(own.need as f64 / own.level.max(1) as f64 - 1.0, 0);
            add(own.need, format!("plus a margin of {margin}, learnt from its own {learnt}"));
            add(own.result.target, "with slack, so that the target moves seldom".to_owned());
            let floor = classic.map_or(0, |classic| subject.adaptive_floor(resource, &classic));
            if floor > own.result.target {
                let why = "raised to the classic estimate: history is short, or the VPA sets a percentile";
                add(floor, why.to_owned());
            }
            floor.max(own.result.target)
        }
        (None, Some(classic)) => {
            let [_, fraction, _] = tuning.percentiles(resource);
            let peaks = format!("each pod's peak in {}", human(tuning.peak_interval()));
            let (of, half_life) = (if is_cpu { "use" } else { &peaks }, human(tuning.half_life(resource)));
            let percentile = percent(fraction, 2).replace('%', "");
            add(
                classic.percentiles.target,
                format!("p{percentile} of {of}, with a half-life of {half_life}"),
            );
            add(classic.with_margin.target, format!("plus a margin of {}", percent(tuning.margin(), 2)));
            classic.with_margin.target
        }
        (None, None) if !is_cpu && subject.history.oom_floor(tuning, subject.now).is_some() => 0,
        (None, None) => return Vec::new(),
    };
    for step in subject.steps(resource) {
        if step.apply(value) != value {
            value = step.apply(value);
            add(value, name(step, resource, subject));
        }
    }
    lines
}

fn name(step: Step, resource: Resource, subject: &Subject) -> String {
    match step {
        Step::OomFloor(_) => {
            let floor = subject.history.oom_floor(&subject.tuning, subject.now);
            let left = floor.map(|floor| elapsed(subject.now, floor.until)).unwrap_or_default();
            format!("raised to the floor that an OOM kill has set, for {} more", human(left))
        }
        Step::PodMinimum(_) => {
            let flag = if resource == Resource::Cpu { "cpu-millicores" } else { "memory-mb" };
            format!("raised to its share of the pod minimum (--pod-recommendation-min-{flag})")
        }
        Step::RoundUp(step) => format!("rounded up to a multiple of {}", resource.exact(step)),
        Step::Humanize => "rounded by --humanize-memory".to_owned(),
        Step::WholeCores => "rounded up to whole cores".to_owned(),
        Step::MinAllowed(_) => "raised to minAllowed".to_owned(),
        Step::MaxAllowed(_) => "capped by maxAllowed".to_owned(),
        Step::GlobalMax(_) => format!("capped by --container-recommendation-max-allowed-{resource}"),
    }
}

fn percent(fraction: f64, decimals: i32) -> String {
    let scale = 10f64.powi(decimals);
    format!("{}%", (fraction * 100.0 * scale).round() / scale)
}
