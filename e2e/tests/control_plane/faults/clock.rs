//! The daemons' wall clock jumps, and the rest of the cluster's does not.

use e2e::{prelude::*, tools::repository};

use super::Settled;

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
    let settled = Settled::new(test, |launch| {
        launch
            .env("LD_PRELOAD", library.to_str().unwrap())
            .env("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap())
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .flags_of(Component::Recommender, "--checkpoints-gc-interval=1s")
            .leader_elect(30)
    });

    set_clock(offset);
    let renewed =
        || settled.test.get(LEASE, "vpa-updater").text("/spec/renewTime").parse::<Timestamp>().unwrap();
    eventually("the clock has jumped", || renewed().duration_since(Timestamp::now()).unsigned_abs() > DAY);
    // Long enough for a checkpoint to be written.
    settled.daemons.recommender.wait_passes(20);
    settled.assert_unharmed();

    set_clock("+0");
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
