use crate::{
    amount::{GIB, MIB, Resource, Resources},
    checkpoint,
    estimate::{Shares, Subject},
    fixtures::{at, container, list, pod},
    history::{History, PodKey, Sample},
    policy::Policy,
    recommendation::{Companions, ContainerRecommendation},
    tuning::{RecommenderSettings, Tuning},
};
use std::ops::Range;

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

/// One container's history. Times are minutes.
#[derive(Clone, Default)]
struct Watched {
    settings: RecommenderSettings,
    policy: Policy,
    history: History,
}

impl Watched {
    fn add(&mut self, pod: &str, sample: Sample) {
        self.history.add(PodKey::new(pod), sample, &Tuning::new(&self.settings, &self.policy, "app"));
    }

    fn watch(&mut self, minutes: Range<i64>, usage: impl Fn(i64) -> Resources) -> &mut Self {
        for minute in minutes.step_by(5) {
            self.add("web-0", Sample::new(at(minute * 60), usage(minute)));
        }
        self
    }

    fn subject(&self) -> Subject<'_> {
        let tuning = Tuning::new(&self.settings, &self.policy, "app");
        Subject {
            history: &self.history,
            tuning,
            shares: Shares::ALONE,
            now: self.history.last_seen().unwrap(),
        }
    }

    fn published(&self) -> ContainerRecommendation {
        self.subject().adaptive().unwrap()
    }

    fn cpu(&self) -> i64 {
        self.published().target.or_zero(Resource::Cpu)
    }

    fn memory_mib(&self) -> i64 {
        self.published().target.or_zero(Resource::Memory) / MIB
    }

    fn reloaded(&self, edit: impl Fn(String) -> Option<String>) -> Self {
        let Subject { tuning, now, .. } = self.subject();
        let saved = checkpoint::save(&self.history, &tuning, now);
        let history =
            checkpoint::load(&saved.status, edit(saved.annotation).as_deref(), &tuning, now).history;
        Self { history, ..self.clone() }
    }
}

fn steady(_: i64) -> Resources {
    list("1", "1Gi")
}

/// 8Gi in place of 1Gi for half an hour in each period.
fn peak_every(period: i64) -> impl Fn(i64) -> Resources {
    move |minute| list("1", if (600..630).contains(&(minute % period)) { "8Gi" } else { "1Gi" })
}

#[test]
fn a_steady_workload_earns_a_small_margin_and_a_restless_one_a_larger() {
    let (mut calm, mut restless) = (Watched::default(), Watched::default());
    calm.watch(0..3 * DAY, steady);
    restless.watch(0..3 * DAY, |minute| if minute % 90 == 0 { steady(0) } else { list("800m", "800Mi") });
    let margins = |watched: &Watched| {
        Resource::ALL.map(|resource| {
            let working = watched.subject().adaptive_working(resource).unwrap();
            let (used, kept) =
                if resource == Resource::Cpu { (working.level, working.need) } else { (GIB, working.peak) };
            (kept - used) * 100 / used
        })
    };
    assert_eq!((margins(&calm), margins(&restless)), ([1, 5], [5, 16]));
}

#[test]
fn one_high_sample_raises_both_targets_above_it() {
    let mut watched = Watched::default();
    watched.watch(0..2 * DAY, steady).add("web-1", Sample::new(at(2 * DAY * 60 - 280), list("3", "2Gi")));
    assert!(watched.cpu() > 3000 && watched.memory_mib() > 2048, "{:?}", watched.published());
}

#[test]
fn the_target_stands_still_while_usage_moves_by_a_tenth() {
    let noisy = |minute: i64| list(&format!("{}m", 900 + minute * 37 % 101), "1Gi");
    let mut watched = Watched::default();
    let before = watched.watch(0..2 * DAY, noisy).cpu();
    for minute in (2 * DAY..3 * DAY).step_by(5) {
        assert_eq!(watched.watch(minute..minute + 1, noisy).cpu(), before);
    }
}

#[test]
fn memory_is_there_before_a_daily_or_weekly_peak_comes_again() {
    for (period, times) in [(DAY, 1), (DAY, 20), (7 * DAY, 1), (7 * DAY, 3)] {
        let before_peak = Watched::default().watch(0..times * period + 600, peak_every(period)).memory_mib();
        assert!(before_peak > 8192, "{before_peak}Mi after {times} periods of {period} minutes");
    }
}

#[test]
fn memory_that_one_spike_took_is_given_back() {
    let mut watched = Watched::default();
    assert!(watched.watch(0..DAY, peak_every(100 * DAY)).memory_mib() > 8192);
    assert!(watched.watch(DAY..6 * DAY, steady).memory_mib() < 4096);
    assert!(watched.watch(6 * DAY..17 * DAY, steady).memory_mib() < 1150);
}

#[test]
fn a_monthly_job_is_remembered() {
    let mut watched = Watched::default();
    watched.watch(0..HOUR, |minute| list("1", if minute < 30 { "1Gi" } else { "4Gi" }));
    assert!(watched.watch(29 * DAY..29 * DAY + 1, steady).memory_mib() > 4096);
}

#[test]
fn neither_the_sample_interval_nor_the_number_of_replicas_matters() {
    let usage = |minute: i64| {
        list(&format!("{}m", 500 + minute / 5 * 97 % 400), &format!("{}Mi", 900 + minute / 5 * 13 % 300))
    };
    let (mut coarse, mut fine) = (Watched::default(), Watched::default());
    coarse.watch(0..2 * DAY, usage);
    for minute in 0..2 * DAY - 2 {
        for (pod, lag) in [("web-0", 0), ("web-1", 10), ("web-2", 20)] {
            fine.add(pod, Sample::new(at(minute * 60 + lag), usage(minute + 2)));
        }
    }
    assert_eq!(fine.published().target, coarse.published().target);
}

#[test]
fn cpu_at_its_limit_is_taken_to_want_half_as_much_again() {
    let web = pod([container("app", "1/1", "1Gi")]);
    let mut watched = Watched::default();
    watched.watch(0..2 * HOUR, |_| list("500m", "1Gi"));
    watched.add("web-0", Sample::of(&web, &web.containers[0], at(2 * HOUR * 60), steady(0)));
    assert_eq!(watched.subject().adaptive_working(Resource::Cpu).unwrap().level, 1500);
}

#[test]
fn the_last_two_start_ups_are_remembered_however_old() {
    let mut watched = Watched::default();
    let mut start = |day: i64, cpu: &str| {
        let web =
            crate::pod::Pod { started: Some(at(day * DAY * 60)), ..pod([container("app", "1", "1Gi")]) };
        for (seconds, usage) in [(60, list(cpu, "")), (600, list("8", ""))] {
            watched.add("web-0", Sample::of(&web, &web.containers[0], at(day * DAY * 60 + seconds), usage));
        }
        watched.published().adaptive.unwrap().startup
    };
    assert_eq!(
        [start(0, "4"), start(90, "2"), start(91, "1")],
        ["4400m", "4400m", "2200m"].map(|cpu| list(cpu, ""))
    );
}

#[test]
fn a_vpa_can_set_the_least_margin_and_a_percentile_to_stay_above() {
    let idle_at_last = |minute| if minute < DAY { steady(0) } else { list("100m", "1Gi") };
    let target = |margin, percentile| {
        let mut watched = Watched::default();
        watched.policy.overrides.margin_fraction = margin;
        watched.policy.overrides.target_cpu_percentile = percentile;
        watched.watch(0..DAY + 3 * HOUR, idle_at_last).cpu()
    };
    assert_eq!([target(None, None), target(Some(0.5), None), target(None, Some(0.5))], [107, 155, 1016]);
}

#[test]
fn a_checkpoint_restores_the_state_exactly_and_stays_small() {
    let mut watched = Watched::default();
    watched.watch(0..20 * DAY, peak_every(7 * DAY));
    assert_eq!(watched.reloaded(Some).history.adaptive(), watched.history.adaptive());
    assert!(serde_json::to_string(&watched.history.adaptive()).unwrap().len() < 800);
}

#[test]
fn a_stored_state_that_we_cannot_have_written_is_dropped() {
    let mut watched = Watched::default();
    watched.watch(0..DAY, steady);
    for (sound, damaged) in [(r#""surprise":"#, r#""surprise":-"#), (r#""slot":287"#, r#""slot":4000000000"#)]
    {
        let reloaded = watched.reloaded(|annotation| Some(annotation.replace(sound, damaged)));
        assert_eq!((reloaded.history.adaptive(), reloaded.history.samples()), (None, 288));
    }
}

#[test]
fn after_a_move_from_upstream_classic_is_the_floor_until_a_day_has_been_watched() {
    let mut watched = Watched::default().watch(0..8 * DAY, peak_every(DAY)).reloaded(|_| None);
    assert_eq!(watched.published(), watched.subject().classic().unwrap());
    assert!(watched.watch(8 * DAY..8 * DAY + 600, steady).memory_mib() > 8192);
}

#[test]
fn backfilled_days_count_as_if_they_had_been_watched() {
    let (mut earlier, mut live) = (Watched::default(), Watched::default());
    earlier.watch(0..7 * DAY + 500, peak_every(7 * DAY));
    live.watch(7 * DAY + 500..7 * DAY + 510, steady);
    live.history.prepend(earlier.history, &Tuning::new(&earlier.settings, &earlier.policy, "app"));
    let direct = Watched::default().watch(0..7 * DAY + 510, peak_every(7 * DAY)).memory_mib();
    assert!(
        direct > 8192 && (live.memory_mib() - direct).abs() < direct / 10,
        "{} {direct}",
        live.memory_mib()
    );
}

#[test]
fn companions_survive_their_trip_through_uncapped_target() {
    let companions = Watched::default().watch(0..DAY, steady).published().adaptive.unwrap();
    let entries = companions.entries();
    assert_eq!(entries[0].0, "vpa-rs/classic-target-cpu");
    let read = Companions::read(|key, _| entries.iter().find(|entry| entry.0 == key).map(|entry| entry.2));
    assert_eq!((read, Companions::read(|_, _| None)), (Some(companions), None));
}
