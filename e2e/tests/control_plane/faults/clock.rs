//! The daemons' wall clock jumps, and the rest of the cluster's does not.

use e2e::{Daemons, prelude::*, tools::repository};

use super::Settled;
use crate::{
    recommender::{
        checkpoint_names,
        oom_kills::{RAISED, with_one_gib},
        stored,
    },
    right_sizing::assert_right_sizes,
};

fn assert_survives(offset: &str) {
    let library = repository(".tools/libfaketime/bin/libfaketimeMT.so.1");
    assert!(library.exists(), "run make test-clock");
    let test = Test::new();
    let file = test.folder.join("clock");
    let set_clock = |offset: &str| {
        std::fs::write(file.with_extension("new"), offset).unwrap();
        std::fs::rename(file.with_extension("new"), &file).unwrap();
    };
    set_clock("+0");
    let mut settled = Settled::new(test, |launch| {
        launch
            .env("LD_PRELOAD", library.to_str().unwrap())
            .env("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap())
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .flags_of(Component::Recommender, "--checkpoints-gc-interval=1s")
            .leader_elect(30)
    });

    let Settled { test, daemons } = &settled;

    // All that ends at a time of day: an OOM floor, and the histories of a departed container and a deleted VPA.
    test.create(stored("gone", APP));
    test.create(stored("killed", "departed"));
    test.deploy(with_one_gib(deployment("killed")));
    test.create(vpa("killed").mode("Off"));
    test.node().pods("killed", Pods::OomLooping);
    eventually_eq("the kill sets a floor", || test.vpa("killed").target(APP), ["", RAISED]);

    set_clock(offset);
    // Long enough for a checkpoint to be written.
    daemons.recommender.wait_passes(20);
    settled.assert_unharmed();
    assert_eq!(checkpoint_names(test), ["gone-app", "killed-app", "killed-departed", "web-app"]);
    assert_eq!(test.vpa("killed").target(APP), ["", RAISED]);
    assert_right_sizes(test, "meanwhile");
    for daemon in daemons.each() {
        daemon.wait_log("clock has jumped");
    }

    // A new process has no earlier time to go by, so it must leave the checkpoints alone.
    assert_eq!(settled.daemons.recommender.terminate().code(), Some(0));
    let saved = settled.test.list(CHECKPOINT);
    settled.daemons.recommender.respawn();
    let Settled { test, daemons: Daemons { recommender, .. } } = &settled;
    eventually("it waits", || recommender.log_lines("until one of them is corrected").len() >= 5);
    assert!(recommender.is_live());
    let (status, problem) = recommender.get("/ready");
    assert_eq!((status, problem.trim()), (503, "the clock is over an hour from the API server's"));
    assert_eq!(test.list(CHECKPOINT), saved);

    set_clock("+0");
    recommender.wait_passes(2);
    assert_eq!(test.vpa("killed").target(APP), ["", RAISED]);
    settled.assert_recovers();
}

#[test]
#[ignore = "needs libfaketime: make test-clock"]
fn a_month_ahead_and_back() {
    assert_survives("+30d");
}

#[test]
#[ignore = "needs libfaketime: make test-clock"]
fn a_month_behind_and_back() {
    assert_survives("-30d");
}
