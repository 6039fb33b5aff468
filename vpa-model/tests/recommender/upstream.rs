//! Answers that upstream 1.7.1's recommender gave on a real control plane, first for generated
//! checkpoints and then after some samples. The end-to-end test of the same name records them.

use crate::App;
use jiff::Timestamp;
use serde::Deserialize;
use vpa_model::{
    amount::{Bytes, Millicores, Resource, Resources},
    checkpoint::CheckpointStatus,
};

/// Lower bound, target and upper bound, each as millicores and bytes.
type Numbers = [[i64; 2]; 3];

#[derive(Deserialize)]
struct Case {
    status: CheckpointStatus,
    before: Numbers,
    replicas: u32,
    samples: Vec<(Timestamp, Millicores, Bytes)>,
    after: Numbers,
}

fn numbers(app: &App) -> Numbers {
    let published = app.published();
    let bounds = [published.lower_bound, published.target, published.upper_bound];
    bounds.map(|bound| Resource::ALL.map(|resource| bound.or_zero(resource)))
}

#[test]
fn the_same_checkpoints_and_samples_give_upstreams_numbers() {
    let lines = include_str!("upstream-1.7.1.jsonl").lines();
    let cases: Vec<Case> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 12);
    for case in cases {
        let mut app = App { now: case.samples[0].0, ..App::new() };
        assert_eq!(app.load(&case.status, None), [""; 0]);
        assert_eq!(numbers(&app), case.before);
        for (at, cpu, memory) in case.samples {
            app.now = at;
            for pod in 0..case.replicas {
                app.sample(&pod.to_string(), Resources::new(cpu, memory));
            }
        }
        assert_eq!(numbers(&app), case.after);
    }
}
