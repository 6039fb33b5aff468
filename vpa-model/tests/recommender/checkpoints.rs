use crate::{App, usage};
use proptest::prelude::*;
use serde_json::{Value, json};
use vpa_model::{
    amount::{Bytes, GIB, Millicores, Resource, Resources},
    checkpoint::{CheckpointStatus, Saved, unknown_version},
    histogram::Histogram,
    layout::Layout,
    time::DAY,
};

fn status(value: Value) -> CheckpointStatus {
    serde_json::from_value(value).expect("a status")
}

fn with_cpu(version: &str, weights: Value, total: f64) -> CheckpointStatus {
    let histogram = json!({ "referenceTimestamp": "2026-03-05T00:00:00Z", "bucketWeights": weights, "totalWeight": total });
    status(json!({ "version": version, "cpuHistogram": histogram, "totalSamplesCount": 100 }))
}

fn histogram(app: &App, resource: Resource) -> Histogram {
    app.history.histogram(resource, &app.tuning()).into_owned()
}

/// Small CPU, a closed and an open memory peak, and an OOM kill.
fn eventful() -> App {
    let mut app = App::new();
    app.settings.pod_recommendation_min_cpu_millicores = 1.0;
    app.run(1440, 2, usage(2, 300));
    app.run(30, 2, usage(150, 500));
    app.kill(GIB, Some(2 * GIB));
    app
}

/// This file must never change: every later version has to read it.
#[test]
fn the_stored_sample_of_annotation_version_1_is_read() {
    let stored: Value = serde_json::from_str(include_str!("checkpoint-annotation-v1.json")).unwrap();
    let annotation = stored["metadata"]["annotations"]["vpa-rs/history"].as_str();
    let mut app = App { history: Default::default(), ..eventful() };
    assert_eq!(app.load(&status(stored["status"].clone()), annotation), [""; 0]);

    assert_eq!(app.published().target, Resources::new(Millicores(3), Bytes(1_481_763_716)));
    assert_eq!(app.history.samples(), 2940);
    assert!(!app.sample("pod-1", usage(150, 500)), "the last sample is known");
    assert!(!app.kill(GIB, None), "the last kill is known");
    let peaks = histogram(&app, Resource::Memory);
    assert_eq!(
        [0.33, 0.34].map(|p| peaks.percentile(p).map(f64::round)),
        [Some(330659541.0), Some(546691264.0)]
    );
}

#[test]
fn an_open_peak_survives_restarts_and_counts_once() {
    let mut app = App::new();
    app.run(5, 1, usage(500, 2000));
    let before = histogram(&app, Resource::Memory);
    for _ in 0..3 {
        app.restart();
        app.run(5, 1, usage(500, 100));
    }
    assert_eq!(histogram(&app, Resource::Memory), before);
}

#[test]
fn plain_v3_keeps_its_percentiles() {
    let mut app = App::new();
    app.load(&with_cpu("v3", json!({ "0": 10000, "3": 10000 }), 1e30), None);
    let cpu = histogram(&app, Resource::Cpu);
    assert_eq!([0.5, 0.9].map(|p| cpu.percentile(p)), [0, 3].map(|b| Some(Layout::CPU_V3.end(b))));
}

#[test]
fn upstream_is_handed_the_open_peak_and_the_oom_kill_as_peaks() {
    let mut app = App::new();
    app.run(5, 1, usage(500, 600));
    app.load(&app.save().status, None);
    assert_eq!(app.memory(), 764_046_746);

    app.wait(1);
    app.kill(GIB, None);
    app.load(&app.save().status, None);
    assert_eq!(app.memory(), 1_555_165_137);
    assert!(!app.kill(GIB, None), "a kill from before a plain checkpoint was its writer's to count");
}

#[test]
fn the_annotation_is_ignored_once_upstream_has_written_but_a_reset_stays_done() {
    let mut app = eventful();
    app.history.notes.reset = Some("once".into());
    let Saved { mut status, annotation } = app.save();
    status.last_update_time = Some("2026-03-07T00:00:00Z".into());
    assert_eq!(app.load(&status, Some(&annotation)), [""; 0]);
    assert_eq!((app.cpu(), app.history.oom_floor(&app.tuning(), app.now)), (11, None));
    assert_eq!(app.history.notes.reset.as_deref(), Some("once"));
}

#[test]
fn later_versions_are_recognised_as_anothers() {
    let unknown = |version, annotation| unknown_version(Some(version), annotation);
    assert_eq!(unknown("v9", None).as_deref(), Some("version \"v9\""));
    assert_eq!(unknown("v3", Some(r#"{"version":2}"#)).as_deref(), Some("annotation version 2"));
    assert_eq!([unknown("v3", Some("{")), unknown("v4", None), unknown("", None)], [None, None, None]);
}

#[test]
fn damage_is_reported_and_the_rest_is_kept() {
    let weights = json!({ "25": 10000, "176": 5, "-1": 5, "x": 5, "30": "heavy", "31": -4 });
    let mut app = App::new();
    let damage = app.load(&with_cpu("v3", weights, -1.0), Some("{"));
    assert_eq!(
        damage,
        [
            "annotation vpa-rs/history is unreadable: EOF while parsing an object at line 1 column 1",
            "cpuHistogram has 5 unreadable bucket(s), such as \"-1\"",
            "cpuHistogram.totalWeight is missing or out of range",
        ]
    );
    assert_eq!((app.cpu(), app.history.samples()), (587, 100));
}

#[test]
fn a_reference_in_the_far_future_does_not_freeze_the_history() {
    let mut stored = with_cpu("v3", json!({ "25": 10000 }), 10.0);
    stored.cpu_histogram.as_mut().unwrap().reference_timestamp = Some("9000-01-01T00:00:00Z".into());
    let mut app = App::new();
    assert_eq!(app.load(&stored, None), ["cpuHistogram.referenceTimestamp is missing or out of range"]);
    app.run(600, 1, usage(2000, 300));
    assert_eq!(app.cpu(), 2406);
}

#[test]
fn the_annotation_of_a_huge_daemon_set_fits_and_loses_no_peak() {
    let mut app = App::new();
    app.run(1, 6000, usage(500, 200_000));
    assert!(app.save().annotation.len() < 128 * 1024);
    let before = histogram(&app, Resource::Memory).total();
    app.restart();
    assert!((histogram(&app, Resource::Memory).total() / before - 1.0).abs() < 1e-9);
}

fn lives() -> impl Strategy<Value = App> {
    let step = (1..600u32, 0..4u8, prop_oneof![0..120i64, 0..9000i64], 0..9000i64, 0..30u8);
    prop::collection::vec(step, 1..100).prop_map(|steps| {
        let mut app = App::new();
        for (minutes, pod, cpu, memory, luck) in steps {
            app.wait(minutes);
            app.sample(&format!("pod-{pod}"), usage(cpu, memory));
            if luck == 0 {
                app.kill(memory << 20, None);
            }
        }
        app
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let times = prop::sample::select(&["0001-01-01T00:00:00Z", "9999-12-30T00:00:00Z", "v4", ""][..]);
    let extremes = prop::sample::select(&[i64::MIN, -1, 0, i64::MAX][..]);
    prop_oneof![
        extremes.prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        times.prop_map(Value::from)
    ]
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

proptest! {
    #[test]
    fn uniting_a_history_with_its_own_checkpoint_counts_nothing_twice(before in lives()) {
        let (mut after, mut reloaded) = (before.clone(), before.clone());
        reloaded.restart();
        after.history.unite(reloaded.history, &before.tuning());
        prop_assert_eq!(after.history.samples(), before.history.samples());
        for resource in Resource::ALL {
            let growth = histogram(&after, resource).total() / histogram(&before, resource).total();
            prop_assert!((0.999_999..1.01).contains(&growth), "{resource}: {growth}");
        }
    }

    /// Weights are stored to one part in 10,000, so a percentile may move by what that is worth.
    #[test]
    fn a_round_trip_keeps_the_history(before in lives(), fraction in 0.05..0.95) {
        let mut after = before.clone();
        after.restart();
        for resource in Resource::ALL {
            let (old, new) = (histogram(&before, resource), histogram(&after, resource));
            let range = old.percentile(fraction - 0.005)..=old.percentile(fraction + 0.005);
            prop_assert!(range.contains(&new.percentile(fraction)));
            prop_assert!((new.total() / old.total() - 1.0).abs() < 1e-9);
        }
        let facts = |app: &App| {
            (app.history.samples(), app.history.length(), app.history.oom_floor(&app.tuning(), app.now))
        };
        prop_assert_eq!(facts(&after), facts(&before));
    }

    #[test]
    fn refined_cpu_is_saved_as_exactly_v3(millicores in prop::collection::vec(0..300i64, 1..100)) {
        let (mut app, mut v3) = (App::new(), Histogram::new(&Layout::CPU_V3));
        for cpu in millicores {
            app.run(1, 1, usage(cpu, 1));
            v3.add(cpu as f64 / 1000.0, 0.1, app.now, DAY);
        }
        let heaviest = v3.buckets().map(|(_, weight)| weight).fold(0.0, f64::max);
        let expected = v3.buckets().filter(|(_, weight)| *weight > 0.0).map(|(bucket, weight)| {
            (bucket.to_string().into(), json!((weight / heaviest * 10_000.0).round() as u32))
        });
        let saved = app.save().status.cpu_histogram.unwrap();
        prop_assert_eq!(saved.bucket_weights, expected.collect());
        prop_assert_eq!(saved.total_weight, Some(v3.total()));
    }

    #[test]
    fn v4_keeps_its_weight_and_moves_no_percentile_by_more_than_a_bucket(
        weights in prop::collection::btree_map(0..222usize, 1..10_000u32, 1..40),
        fraction in 0.0..1.0,
    ) {
        let mut app = App::new();
        prop_assert!(app.load(&with_cpu("v4", json!(weights), 123.0), None).is_empty());
        let cpu = histogram(&app, Resource::Cpu);
        prop_assert!((cpu.buckets().map(|(_, weight)| weight).sum::<f64>() - 123.0).abs() < 1e-9);

        let (threshold, mut sum) = (fraction * f64::from(weights.values().sum::<u32>()), 0);
        let reached = weights.iter().find(|(_, weight)| {
            sum += *weight;
            f64::from(sum) >= threshold
        });
        let (before, now) = (Layout::CPU_V4.end(*reached.unwrap().0), cpu.percentile(fraction).unwrap());
        let bucket_start = Layout::CPU.start(Layout::CPU.bucket(now * (1.0 - 1e-9)));
        prop_assert!((bucket_start..=now * (1.0 + 1e-9)).contains(&before));
    }

    #[test]
    fn no_damage_stops_a_recommendation_or_the_next_checkpoint(
        mut app in lives(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any_json()), 1..4),
    ) {
        let saved = app.save();
        let mut both = json!([saved.status, serde_json::from_str::<Value>(&saved.annotation).unwrap()]);
        for (place, value) in edits {
            **place.get_mut(&mut leaves(&mut both)) = value;
        }
        let status = serde_json::from_value(both[0].take()).unwrap_or(saved.status);
        app.load(&status, Some(&both[1].to_string()));
        app.kill(GIB, None);
        app.wait(1);
        for pod in ["pod-0", "pod-1", "new"] {
            app.sample(pod, usage(500, 300));
        }
        app.restart();
        prop_assert!(app.cpu() >= 25 && app.memory() >= 250 << 20);
    }
}
