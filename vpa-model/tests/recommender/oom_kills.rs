use crate::{App, usage};
use vpa_model::{
    amount::{Bytes, GIB, MIB},
    oom::Ceiling,
};

/// 1Gi, times 1.2 for the kill and 1.15 for the margin.
const RAISED: i64 = 1_481_763_716;

fn ceiling(app: &App) -> Option<Ceiling> {
    app.history.oom_floor(&app.tuning(), app.now)?.ceiling
}

/// Kills the container again and again, each time at the size last recommended.
fn leak(app: &mut App, limit: i64) {
    let mut request = limit;
    for _ in 0..30 {
        app.wait(1);
        app.kill(request, Some(request));
        request = app.memory();
    }
}

#[test]
fn one_kill_raises_target_and_lower_bound_whatever_the_replica_count() {
    for replicas in [1, 6, 200] {
        let mut app = App::new();
        app.run(5, replicas, usage(100, 300));
        app.kill(GIB, Some(GIB));
        assert_eq!((app.memory(), app.published().lower_bound.memory), (RAISED, Some(Bytes(RAISED))));
    }
}

#[test]
fn a_container_that_dies_before_its_first_sample_gets_memory_alone() {
    let mut app = App::new();
    app.kill(GIB, Some(GIB));
    assert_eq!((app.memory(), app.published().target.cpu), (RAISED, None));
}

#[test]
fn the_bump_starts_from_the_pods_peak_when_that_is_above_its_request() {
    let mut app = App::new();
    app.run(5, 1, usage(100, 1024));
    app.kill(100 * MIB, Some(GIB));
    assert_eq!(app.memory(), RAISED);
}

#[test]
fn only_a_kill_at_the_raised_size_raises_it_again() {
    let mut app = App::new();
    app.kill(GIB, Some(GIB));
    app.wait(1);
    app.kill(GIB + 200 * MIB, Some(GIB));
    assert_eq!(app.memory(), RAISED);
    app.wait(1);
    app.kill(RAISED, Some(GIB));
    assert_eq!(app.memory(), 2_044_833_927);
}

#[test]
fn a_kill_survives_a_restart_and_is_not_counted_again_once_the_pod_is_resized() {
    let mut app = App::new();
    app.run(5, 3, usage(100, 300));
    assert!(app.kill(GIB, Some(GIB)));
    app.restart();
    assert!(!app.kill(RAISED, Some(GIB)));
    assert_eq!(app.memory(), RAISED);
}

#[test]
fn the_floor_lapses_with_the_memory_window() {
    let mut app = App::new();
    app.run(1, 1, usage(100, 300));
    app.kill(GIB, Some(GIB));
    app.wait(8 * 24 * 60 - 1);
    assert_eq!(app.memory(), RAISED);
    app.wait(1);
    assert_eq!(app.memory(), 380_258_472);
}

#[test]
fn a_leak_stops_at_the_larger_of_4gi_and_four_times_the_original_limit() {
    for (limit, most) in [(256 * MIB, 4 * GIB), (3 * GIB, 12 * GIB)] {
        let mut app = App::new();
        leak(&mut app, limit);
        assert_eq!((app.memory(), ceiling(&app)), (most, Some(Ceiling::Default(Bytes(most)))));
    }
}

#[test]
fn a_leak_stops_at_max_allowed_even_past_the_default_ceiling() {
    let mut app = App::new();
    app.container_policy().max_allowed.memory = Some(Bytes(20 * GIB));
    leak(&mut app, GIB);
    assert_eq!((app.memory(), ceiling(&app)), (20 * GIB, Some(Ceiling::MaxAllowed(Bytes(20 * GIB)))));
    assert!(app.published().uncapped_target.memory < Some(Bytes(28 * GIB)));
}

#[test]
fn a_vpa_can_turn_the_bump_off() {
    let mut app = App::new();
    app.container_policy().oom_bump_up_ratio = Some(1.0);
    app.container_policy().oom_min_bump_up = Some(Bytes(0));
    app.kill(GIB, Some(GIB));
    assert_eq!(app.recommendation(), None);
}

#[test]
fn discarded_history_does_not_come_back_from_a_pods_last_state() {
    let mut app = App::new();
    app.kill(GIB, Some(GIB));
    app.history.discard("once".into(), app.now);
    app.restart();
    assert!(!app.kill(GIB, Some(GIB)));
    assert_eq!(app.recommendation(), None);
}

#[test]
fn another_writers_larger_kill_prevails_only_if_it_had_not_lapsed() {
    for (days, is_larger) in [(1, true), (9, false)] {
        let (mut ours, mut theirs) = (App::new(), App::new());
        theirs.kill(2 * GIB, None);
        ours.wait(days * 24 * 60);
        ours.kill(GIB, None);
        let until = ours.history.oom_floor(&ours.tuning(), ours.now).unwrap().until;
        ours.history.unite(theirs.history.clone(), &theirs.tuning());
        let floor = ours.history.oom_floor(&ours.tuning(), ours.now).unwrap();
        assert_eq!(
            (floor.memory.0 > RAISED, floor.memory.0 >= RAISED, floor.until),
            (is_larger, true, until)
        );
    }
}
