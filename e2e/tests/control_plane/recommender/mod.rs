//! The recommender on its own.

mod status;

use e2e::prelude::*;

/// What `500m` and `300Mi` of steady use come to.
const STEADY: [&str; 2] = ["587m", "380258472"];

/// A Deployment and its VPA, using `500m` and `300Mi`.
fn steady(test: &Test, workload: Workload) -> Value {
    let workload = test.deploy(workload);
    test.create(vpa(workload.name()).target(Kind::of(&workload), workload.name()));
    test.usage(workload.name(), "500m", "300Mi");
    workload
}

#[track_caller]
fn wait_target(test: &Test, vpa: &str, expected: [&str; 2]) {
    eventually_eq(&format!("VPA {vpa} has its target"), || test.vpa(vpa).target(APP), expected);
}
