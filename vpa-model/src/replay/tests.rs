use super::*;
use crate::{
    fixtures::at,
    policy::UpdateMode::{self, InPlaceOrRecreate, Recreate},
    time::{DAY, MINUTE},
};
use Estimator::{Adaptive, Classic};
use proptest::{prelude::*, test_runner::RngSeed};
use std::sync::LazyLock;

const GB: f64 = 1e9;

static SETTINGS: LazyLock<(RecommenderSettings, UpdateSettings, SizingSettings)> = LazyLock::new(|| {
    let no_minimums = RecommenderSettings {
        pod_recommendation_min_cpu_millicores: 0.0,
        pod_recommendation_min_memory_mb: 0.0,
        ..Default::default()
    };
    (no_minimums, Default::default(), Default::default())
});

fn replay(estimator: Estimator, mode: UpdateMode) -> Replay<'static> {
    let (recommender, updater, sizing) = &*SETTINGS;
    let mut policy = Policy { mode, ..Default::default() };
    policy.overrides.estimator = Some(estimator);
    let restarts_for = ResourceSet::default();
    Replay { recommender, updater, sizing, policy, limit_ratio: None, restarts_for, max_gap: MINUTE * 15 }
}

fn both() -> [Replay<'static>; 2] {
    [replay(Classic, Recreate), replay(Adaptive, InPlaceOrRecreate)]
}

fn trace(minutes: i64, step: usize, mut usage: impl FnMut(i64) -> (f64, f64)) -> Vec<Point> {
    let point = |minute| {
        let (cores, bytes) = usage(minute);
        Point { at: at(minute * 60), cores: Some(cores), bytes: Some(bytes) }
    };
    (0..minutes).step_by(step).map(point).collect()
}

/// A daily wave with noise, an hour's burst each night, and memory that grows.
fn busy_week() -> Vec<Point> {
    trace(7 * 1440, 5, |minute| {
        let wave = 1.0 + 0.6 * (minute as f64 / 1440.0 * std::f64::consts::TAU).sin();
        let noise = 1.0 + (minute * 7919 % 101) as f64 / 1000.0;
        let burst = if (1200..1260).contains(&(minute % 1440)) { 2.5 } else { 0.0 };
        (wave * noise + burst, GB * (1.0 + minute as f64 / 10_000.0 + burst / 2.0))
    })
}

fn scores(replay: &Replay, points: &[Point]) -> Scores {
    replay.score(points, &replay.run(points), DAY * 2).scores()
}

fn cpu(step: &Step) -> i64 {
    step.resources.requests.or_zero(Resource::Cpu)
}

#[test]
fn scores_follow_their_definitions_and_a_sample_holds_up_to_the_gap() {
    let point = |minute: i64, cores, bytes| Point { at: at(minute * 60), cores, bytes };
    let step = |cpu, memory| Step {
        resources: Requirements {
            requests: Resources::new(Millicores(cpu), Bytes(memory)),
            ..Default::default()
        },
        disrupted: false,
    };
    let (points, steps): (Vec<_>, Vec<_>) = [
        (point(0, Some(9.0), Some(900.0)), step(2000, 200)),
        (point(5, Some(1.0), Some(100.0)), step(2000, 200)),
        (point(10, Some(3.0), Some(300.0)), step(2000, 200)),
        (point(1440, None, Some(200.0)), step(2000, 400)),
    ]
    .into_iter()
    .unzip();
    let scores = replay(Classic, Recreate).score(&points, &steps, MINUTE * 5).scores();
    // The three scored samples hold for 5, 15 and 15 minutes.
    assert_eq!((scores.cpu_waste, scores.cpu_shortfall), (Some(5.0 / 50.0), Some(15.0 / 50.0)));
    assert_eq!((scores.memory_waste, scores.memory_short_days), (Some(3500.0 / 8000.0), Some(0.5)));
    assert_eq!(scores.resizes_per_day, Some(1.0 / (35.0 / 1440.0)));
}

#[test]
fn cpu_is_back_near_idle_two_hours_after_a_ten_minute_burst() {
    for (step, idle, burst) in [(1, 0.05, 4.0), (5, 0.05, 4.0), (1, 0.01, 0.5), (5, 1.0, 1.3), (1, 0.2, 0.4)]
    {
        for start in [90, 2 * 1440] {
            let usage = |minute| (if (start..start + 10).contains(&minute) { burst } else { idle }, GB);
            let steps = replay(Adaptive, InPlaceOrRecreate).run(&trace(start + 131, step, usage));
            let request = |minute: i64| cpu(&steps[minute as usize / step]);
            assert!(request(start + step as i64) as f64 > burst * 1000.0);
            let (before, after) = (request(start), request(start + 130));
            assert!(after * 4 <= before * 5, "{before}m before a burst to {burst}, {after}m after");
        }
    }
}

#[test]
fn adaptive_wastes_half_the_cpu_and_falls_short_less_with_no_disruption() {
    let [classic, adaptive] = both().map(|replay| scores(&replay, &busy_week()));
    assert!(adaptive.cpu_waste.unwrap() < classic.cpu_waste.unwrap() / 2.0, "{adaptive:?} {classic:?}");
    assert!(adaptive.cpu_shortfall < classic.cpu_shortfall);
    assert_eq!((adaptive.memory_short_days, adaptive.disruptions_per_day), (Some(0.0), Some(0.0)));
}

#[test]
fn with_usage_clipped_at_the_limit_adaptive_falls_short_no_more_than_classic() {
    for ratio in [1, 2] {
        let closed = both().map(|replay| Replay { limit_ratio: Some(ratio), ..replay });
        let [classic, adaptive] = closed.map(|replay| scores(&replay, &busy_week()));
        let shortfalls =
            |s: Scores| [s.cpu_shortfall, s.cpu_throttled, s.memory_short_days, s.memory_oom_days];
        assert!(classic.cpu_shortfall > Some(0.0));
        assert!(
            shortfalls(adaptive).iter().zip(shortfalls(classic)).all(|(a, c)| *a <= c),
            "{adaptive:?} {classic:?}"
        );
    }
}

#[test]
fn in_a_closed_loop_the_estimator_sees_no_more_than_the_limit() {
    let jump_to = |cores| trace(300, 5, move |minute| (if minute < 290 { 0.1 } else { cores }, GB));
    let closed = Replay { limit_ratio: Some(2), ..replay(Adaptive, InPlaceOrRecreate) };
    assert_eq!(closed.run(&jump_to(5.0)), closed.run(&jump_to(50.0)));
    let open = Replay { limit_ratio: None, ..closed };
    assert_ne!(open.run(&jump_to(5.0)), open.run(&jump_to(50.0)));
}

#[test]
fn an_idle_request_leaves_the_limit_high_enough_for_the_next_burst() {
    let points = trace(3 * 1440, 5, |minute| (if minute % 1440 < 30 { 2.0 } else { 0.05 }, GB));
    let steps = Replay { limit_ratio: Some(2), ..replay(Adaptive, InPlaceOrRecreate) }.run(&points);
    let before_burst = steps[2 * 288];
    assert!(cpu(&before_burst) < 60);
    assert_eq!(before_burst.resources.limits.cpu, Some(Millicores(2200)));
}

#[test]
fn memory_that_grows_steadily_never_meets_its_limit() {
    let leak = trace(3 * 1440, 1, |minute| (1.0, GB + (minute - 2 * 1440).max(0) as f64 * 0.02 * GB));
    let closed = Replay { limit_ratio: Some(1), ..replay(Adaptive, InPlaceOrRecreate) };
    assert_eq!(scores(&closed, &leak).memory_oom_days, Some(0.0));
}

#[test]
fn where_a_resize_is_not_free_the_pod_moves_as_under_classic() {
    let points = busy_week();
    assert_eq!(replay(Adaptive, Recreate).run(&points), replay(Classic, Recreate).run(&points));
    let restarting =
        |estimator, restarts_for| Replay { restarts_for, ..replay(estimator, InPlaceOrRecreate) };
    for restarts_for in [ResourceSet::BOTH, ResourceSet { cpu: false, memory: true }] {
        let [classic, adaptive] = [Classic, Adaptive].map(|e| scores(&restarting(e, restarts_for), &points));
        assert!(classic.disruptions_per_day > Some(0.0));
        assert!(adaptive.disruptions_per_day <= classic.disruptions_per_day, "{adaptive:?} {classic:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn changing_later_samples_never_changes_an_earlier_request(
        usage in prop::collection::vec((0.0..8.0, 0.0..8.0 * GB), 300),
        other in prop::collection::vec((0.0..64.0, 0.0..64.0 * GB), 300),
        from in 1..299usize,
        limit_ratio in prop::option::of(1..3u32),
    ) {
        let points = trace(3000, 10, |minute| usage[minute as usize / 10]);
        let changed = trace(3000, 10, |minute| {
            let index = minute as usize / 10;
            if index < from { usage[index] } else { other[index] }
        });
        for replay in both().map(|replay| Replay { limit_ratio, ..replay }) {
            let steps = replay.run(&points);
            // That includes the request for the first changed sample, which is set before it is seen.
            prop_assert_eq!(&steps[..=from], &replay.run(&changed)[..=from]);
            prop_assert_eq!(&steps[..=from], &replay.run(&points[..=from])[..]);
        }
    }
}
