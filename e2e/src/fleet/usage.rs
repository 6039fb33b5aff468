//! What the fleet's containers use, now and in their five days of history.

use std::{f64::consts::TAU, sync::LazyLock, time::Duration};

use jiff::Timestamp;
use vpa_model::{
    amount::{Bytes, MIB, Millicores, Resources},
    checkpoint::{self, Saved},
    classic,
    estimate::{Shares, Subject},
    history::{History, PodKey, Sample},
    policy::Policy,
    recommendation::ContainerRecommendation,
    time::{DAY, HOUR},
    tuning::{RecommenderSettings, Tuning},
};

pub const CONTAINERS: [&str; 2] = ["app", "proxy"];
const HOURS: u32 = 5 * 24;
pub const LENGTH: Duration = HOUR.saturating_mul(HOURS);

static DEFAULTS: LazyLock<(RecommenderSettings, Policy)> = LazyLock::new(Default::default);

/// Each workload has a size of its own. CPU falls to a third of it once a day, and both resources move by up to
/// 10% either way from one sample to the next.
pub fn at(workload: usize, container: usize, pod: usize, time: Timestamp) -> Resources {
    let (workload, second) = (workload as u64, time.as_second() as u64);
    let [cpu, memory] = [[50.0, 100.0], [5.0, 30.0]][container];
    let size = |salt| (4.0 - 2.0 * container as f64) * random([workload, container as u64, salt]);
    let noise =
        |salt: u64| 0.9 + 0.2 * random([workload, second, salt * 1000 + (container + 2 * pod) as u64]);
    let cycle = (2.0 + (TAU * (second as f64 / DAY.as_secs_f64() + random([workload, 0, 2]))).sin()) / 3.0;
    Resources::new(
        Millicores((cpu * size(0).exp2() * cycle * noise(0)).ceil() as i64),
        Bytes((memory * size(1).exp2() * noise(1) * 256.0) as i64 * (MIB / 256)),
    )
}

/// From 0 to 1, and the same for the same seeds.
fn random(seeds: [u64; 3]) -> f64 {
    seeds
        .into_iter()
        .fold(fastrand::Rng::with_seed(0), |mut rng, seed| fastrand::Rng::with_seed(rng.u64(..) ^ seed))
        .f64()
}

/// One container's history, from a sample an hour that stands for sixty.
pub struct Past {
    history: History,
    tuning: Tuning<'static>,
    now: Timestamp,
}

impl Past {
    pub fn new(workload: usize, container: usize, pods: &[String], now: Timestamp) -> Self {
        let (settings, policy) = &*DEFAULTS;
        let (mut history, tuning) =
            (History::default(), Tuning::new(settings, policy, CONTAINERS[container]));
        let keys: Vec<_> = pods.iter().map(|pod| PodKey::new(pod)).collect();
        // Workloads began at different times of day, so their memory intervals do not all end at once.
        for time in (0..=HOURS + workload as u32 % 24).rev().map(|hours| now - HOUR * hours) {
            for (pod, key) in keys.iter().enumerate() {
                let sample = Sample { count: 60, ..Sample::new(time, at(workload, container, pod, time)) };
                history.add(*key, sample, &tuning);
            }
        }
        Self { history, tuning, now }
    }

    pub fn recommendation(&self) -> ContainerRecommendation {
        let shares = Shares { regular: CONTAINERS.len(), sidecars: 0 };
        let subject = Subject { history: &self.history, tuning: self.tuning, shares, now: self.now };
        subject.recommend(classic::estimate(&self.history, &self.tuning)).unwrap()
    }

    pub fn checkpoint(&self) -> Saved {
        checkpoint::save(&self.history, &self.tuning, self.now)
    }
}
