//! Usage in, recommendation and checkpoint out, through the model alone.

mod checkpoints;
mod estimates;
mod oom_kills;
mod upstream;

use jiff::Timestamp;
use vpa_model::{
    amount::{Bytes, MIB, Millicores, Resource, Resources},
    checkpoint::{self, Saved},
    classic,
    estimate::{Shares, Subject},
    history::{History, PodKey, Sample},
    oom::Kill,
    policy::{ContainerPolicy, Policy},
    recommendation::ContainerRecommendation,
    time::{MINUTE, after},
    tuning::{RecommenderSettings, Tuning},
};

/// The container `app` of one VPA, with a clock.
#[derive(Clone, Debug)]
struct App {
    history: History,
    settings: RecommenderSettings,
    policy: Policy,
    shares: Shares,
    now: Timestamp,
}

impl App {
    fn new() -> Self {
        Self {
            history: History::default(),
            settings: RecommenderSettings::default(),
            policy: Policy { containers: vec![ContainerPolicy::DEFAULT], ..Policy::default() },
            shares: Shares::ALONE,
            now: "2026-03-05T09:00:00Z".parse().expect("a time"),
        }
    }

    fn tuning(&self) -> Tuning<'_> {
        Tuning::new(&self.settings, &self.policy, "app")
    }

    fn container_policy(&mut self) -> &mut ContainerPolicy {
        &mut self.policy.containers[0]
    }

    fn wait(&mut self, minutes: u32) {
        self.now = after(self.now, MINUTE * minutes);
    }

    fn sample(&mut self, pod: &str, usage: Resources) -> bool {
        let tuning = Tuning::new(&self.settings, &self.policy, "app");
        self.history.add(PodKey::new(pod), Sample::new(self.now, usage), &tuning)
    }

    /// One sample a minute from each of `replicas` pods.
    fn run(&mut self, minutes: u32, replicas: u32, usage: Resources) {
        for _ in 0..minutes {
            self.wait(1);
            (0..replicas).for_each(|pod| assert!(self.sample(&format!("pod-{pod}"), usage)));
        }
    }

    fn kill(&mut self, request: i64, original_limit: Option<i64>) -> bool {
        let kill = Kill { at: self.now, had: Bytes(request), original_limit: original_limit.map(Bytes) };
        let tuning = Tuning::new(&self.settings, &self.policy, "app");
        self.history.add_kill(PodKey::new("pod-0"), kill, &tuning, self.now)
    }

    fn subject(&self) -> Subject<'_> {
        Subject { history: &self.history, tuning: self.tuning(), shares: self.shares, now: self.now }
    }

    fn recommendation(&self) -> Option<ContainerRecommendation> {
        self.subject().recommend(classic::estimate(&self.history, &self.tuning()))
    }

    fn published(&self) -> ContainerRecommendation {
        self.recommendation().expect("a recommendation")
    }

    fn cpu(&self) -> i64 {
        self.published().target.or_zero(Resource::Cpu)
    }

    fn memory(&self) -> i64 {
        self.published().target.or_zero(Resource::Memory)
    }

    fn save(&self) -> Saved {
        checkpoint::save(&self.history, &self.tuning(), self.now)
    }

    /// Returns the damage.
    fn load(&mut self, status: &checkpoint::CheckpointStatus, annotation: Option<&str>) -> Vec<String> {
        let loaded = checkpoint::load(status, annotation, &self.tuning(), self.now);
        self.history = loaded.history;
        loaded.damage
    }

    fn restart(&mut self) {
        let Saved { status, annotation } = self.save();
        let status = serde_json::to_string(&status).and_then(|text| serde_json::from_str(&text));
        assert_eq!(self.load(&status.expect("JSON"), Some(&annotation)), [""; 0]);
    }
}

fn usage(millicores: i64, mebibytes: i64) -> Resources {
    Resources::new(Millicores(millicores), Bytes(mebibytes * MIB))
}
