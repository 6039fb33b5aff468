//! Runs recorded usage through the recommender's, the webhook's and the updater's own code.
//!
//! One replica with one container. Each sample is followed by a pass of each daemon, and whatever
//! they decide is in force when the next sample comes.

mod score;
#[cfg(test)]
mod tests;

pub use score::{Scores, Totals};

use crate::{
    Name,
    amount::{Bytes, Millicores, Resource, ResourceSet, Resources},
    constraints::Constraints,
    estimate::{Shares, Subject},
    estimator::{Estimator, Setting, choose},
    features::Features,
    history::{History, PodKey, Sample},
    pod::{Container, Marks, Phase, Placement, Pod, Requirements},
    policy::Policy,
    recommendation::Recommendation,
    sizing::{Purpose, Sizer, Sizing, SizingSettings},
    time::elapsed,
    tuning::{RecommenderSettings, Tuning},
    update::{self, Action, ClusterFacts, Ledger, MemoryUse, Situation, UpdateSettings},
};
use jiff::Timestamp;
use std::{collections::HashMap, sync::Arc, time::Duration};

pub const CONTAINER: &str = "app";

/// What a container wanted at one time. CPU keeps its fractions of a millicore, which matter to a score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: Timestamp,
    pub cores: Option<f64>,
    pub bytes: Option<f64>,
}

impl Point {
    pub fn get(&self, resource: Resource) -> Option<f64> {
        // Through nanocores, as the metrics API does, or 0.007 cores would round up to 8m.
        if resource == Resource::Cpu {
            self.cores.map(|cores| (cores * 1e9).round() / 1e6)
        } else {
            self.bytes
        }
    }
}

/// What the container had when a sample was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// Empty until there is a recommendation.
    pub resources: Requirements,
    /// It got them by an eviction or a restart, after the sample before.
    pub disrupted: bool,
}

#[derive(Clone, Debug)]
pub struct Replay<'a> {
    pub recommender: &'a RecommenderSettings,
    pub updater: &'a UpdateSettings,
    pub sizing: &'a SizingSettings,
    /// The estimator is chosen from its mode and annotations, as in a full install.
    pub policy: Policy,
    /// The pod template's limits as a multiple of its requests. Usage is then clipped at the limit.
    pub limit_ratio: Option<u32>,
    /// The container's `resizePolicy: RestartContainer`.
    pub restarts_for: ResourceSet,
    /// A sample holds until the next, but no longer than this.
    pub max_gap: Duration,
}

impl Replay<'_> {
    /// One step for each point. The points must be in order of time.
    pub fn run(&self, points: &[Point]) -> Vec<Step> {
        let policy = Policy { min_replicas: Some(1), ..self.policy.clone() };
        let setting = Setting { flag: None, features: Features::FULL, serves_resize: true, restarts: false };
        let is_adaptive = choose(&policy, setting).estimator == Estimator::Adaptive;
        let tuning = Tuning::new(self.recommender, &policy, CONTAINER);
        let (mut history, key) = (History::default(), PodKey::new(CONTAINER));
        let mut world = World::new(self, &policy);

        let mut steps = Vec::with_capacity(points.len());
        for (point, holds) in points.iter().zip(spans(points, self.max_gap)) {
            steps.push(world.step);
            world.step.disrupted = false;
            // The recommender would have seen it once a minute.
            let count = ((holds.as_secs() + 30) / 60).clamp(1, u32::MAX.into()) as u32;
            let sample = Sample { count, ..world.measure(point) };
            if history.add(key, sample, &tuning) {
                let subject = Subject { history: &history, tuning, shares: Shares::ALONE, now: point.at };
                world.recommendation.containers.clear();
                world.recommendation.containers.extend(if is_adaptive {
                    subject.adaptive()
                } else {
                    subject.classic()
                });
                world.act(&sample);
            }
        }
        steps
    }
}

/// How long each point holds. The last holds as long as the one before it.
fn spans(points: &[Point], max_gap: Duration) -> impl Iterator<Item = Duration> {
    let gap = move |pair: &[Point]| elapsed(pair[0].at, pair[1].at).min(max_gap);
    let last = points.last_chunk::<2>().map_or(max_gap, |pair| gap(pair));
    points.windows(2).map(gap).chain([last])
}

/// A cluster with room for anything, where every action takes effect at once.
struct World<'a> {
    replay: &'a Replay<'a>,
    policy: &'a Policy,
    constraints: Constraints,
    recommendation: Recommendation,
    memory_use: MemoryUse,
    pod: Option<Arc<Pod>>,
    step: Step,
}

impl<'a> World<'a> {
    fn new(replay: &'a Replay, policy: &'a Policy) -> Self {
        let (constraints, recommendation, memory_use, step) = Default::default();
        Self { replay, policy, constraints, recommendation, memory_use, pod: None, step }
    }

    fn measure(&self, point: &Point) -> Sample {
        let usage = Resources::from_fn(|resource| {
            let limit = self.step.resources.limits.get(resource).unwrap_or(i64::MAX);
            Some((point.get(resource)?.ceil() as i64).min(limit))
        });
        // The usage is recorded, so it shows no start-up after a replayed eviction.
        let sample = |pod: &Pod| {
            Some(Sample { starting: false, ..Sample::of(pod, pod.containers.first()?, point.at, usage) })
        };
        self.pod.as_deref().and_then(sample).unwrap_or(Sample::new(point.at, usage))
    }

    fn sizer(&self) -> Sizer<'_> {
        let Self { policy, recommendation, constraints, .. } = self;
        Sizer { policy, recommendation, constraints, settings: self.replay.sizing, features: Features::FULL }
    }

    fn act(&mut self, sample: &Sample) {
        let Some(pod) = &self.pod else { return self.create_pod(sample.at) };
        if let Some(used) = sample.usage.memory.filter(|_| self.replay.limit_ratio.is_some()) {
            self.memory_use.insert((pod.name.clone(), CONTAINER.into()), used);
        }
        let decision = update::plan(&Situation {
            sizer: self.sizer(),
            settings: self.replay.updater,
            pods: std::slice::from_ref(pod),
            replicas: &HashMap::new(),
            active_since: pod.created,
            cluster: &ClusterFacts::default(),
            memory_use: &self.memory_use,
            ledger: &Ledger::default(),
            may_begin_disruption: true,
            now: sample.at,
        });
        match decision.into_iter().next().map(|decision| decision.action) {
            Some(Action::Resize(resize)) => {
                self.run_pod(Pod::clone(pod), &resize.sizing);
                self.step.disrupted = resize.restarts;
            }
            Some(Action::Evict(_)) => {
                self.create_pod(sample.at);
                self.step.disrupted = true;
            }
            _ => {}
        }
    }

    fn create_pod(&mut self, now: Timestamp) {
        let each = |units: i64| Resources::new(Millicores(units), Bytes(units));
        let limits = self.replay.limit_ratio.map_or(Resources::NONE, |ratio| each(ratio.into()));
        let template = Requirements { requests: each(1), limits };
        let container = Container {
            name: CONTAINER.into(),
            spec: template,
            original: Some(Box::new(template)),
            restarts_for: self.replay.restarts_for,
            ..Default::default()
        };
        let pod = Pod {
            name: Name::new_static("replay"),
            created: now,
            started: Some(now),
            ready_since: Some(now),
            phase: Phase::Running,
            placement: Placement::Scheduled,
            containers: [container].into(),
            marks: Marks { patched: true, ..Default::default() },
            ..Default::default()
        };
        let sizing = self.sizer().size(&pod, Purpose::Admit);
        self.run_pod(pod, &sizing);
    }

    fn run_pod(&mut self, mut pod: Pod, sizing: &Sizing) {
        for (container, resources) in pod.containers.iter_mut().zip(sizing.resources()) {
            container.spec = resources;
            // The template's values only carry its ratio. They are no request, and clip nothing.
            for resource in Resource::ALL {
                let is_sized = self
                    .recommendation
                    .container(CONTAINER)
                    .is_some_and(|c| c.target.get(resource).is_some());
                self.step
                    .resources
                    .copy_from(&if is_sized { resources } else { Requirements::default() }, resource);
            }
        }
        self.pod = Some(Arc::new(pod));
    }
}
