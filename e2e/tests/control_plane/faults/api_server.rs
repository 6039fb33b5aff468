//! The API server restarts, refuses, hangs, or withdraws a permission.

use e2e::{prelude::*, process::Signal};

use super::Settled;
use crate::right_sizing::{SIZED, SMALL, hungry};

impl Settled {
    fn break_links(&self, outage: Outage) {
        self.daemons.each().iter().for_each(|daemon| daemon.link().fail(outage));
    }

    fn mend_links(&self) {
        self.daemons.each().iter().for_each(|daemon| daemon.link().mend());
    }
}

#[test]
fn a_restart_that_expires_the_watches_while_objects_are_deleted() {
    let settled = Settled::new(Plane::dedicated().start().test(), |launch| launch.breakable());
    let Settled { test, daemons } = &settled;
    hungry(test, deployment("freed"));
    test.create(disruption_budget("freed", 2));
    test.create(vpa("freed").mode("Recreate"));
    eventually("only the budget holds an eviction back", || {
        daemons.updater.writes().iter().any(|write| write.code == 429)
    });

    settled.break_links(Outage::Refusing(503));
    settled.wait_until_none_is_ready();
    test.delete(VPA, "freed");
    test.delete(PDB, "freed");
    test.plane.restart_api_server();
    let lists = |daemon: &Daemon| {
        let requests = daemon.requests().into_iter();
        requests
            .filter(|request| request.verb == "list" && request.resource == "verticalpodautoscalers")
            .count()
    };
    let before = daemons.each().map(lists);
    settled.mend_links();

    daemons.each().into_iter().for_each(Daemon::wait_ready);
    settled.assert_unharmed();
    assert!(
        daemons.each().map(lists).iter().zip(before).all(|(after, before)| *after > before),
        "no watch expired"
    );
    assert_eq!(test.evictions(), [""; 0]);
    assert_eq!(daemons.recommender.metrics().sum("vpa_recommender_vpa_objects_count", &[]), 1.0);
    let unsized_pod = pod("freed-new")
        .requests(SMALL[0], SMALL[1])
        .set("/metadata/ownerReferences", test.pods("freed")[0]["metadata"]["ownerReferences"].clone());
    assert_eq!(test.dry_run(unsized_pod).unwrap().requests(APP), SMALL);
    settled.assert_recovers();
}

#[test]
fn a_crash_and_then_a_freeze_outlasting_the_leaders_lease() {
    let settled = Settled::new(Plane::dedicated().start().test(), |launch| launch.leader_elect(6));
    let plane = &settled.test.plane;
    plane.stop_api_server();
    settled.wait_until_none_is_ready();
    plane.restart_api_server();
    settled.daemons.each().into_iter().for_each(Daemon::wait_ready);

    plane.with_api_server(|server| server.signal(Signal::SIGSTOP));
    settled.wait_until_none_is_ready();
    plane.with_api_server(|server| server.signal(Signal::SIGCONT));
    settled.assert_recovers();
}

#[test]
fn answers_of_429_and_500() {
    let settled = Settled::new(Test::new(), |launch| launch.breakable());
    for code in [429, 500] {
        let label = code.to_string();
        settled.break_links(Outage::Refusing(code));
        settled.wait_until_none_is_ready();
        for daemon in settled.daemons.each() {
            let label = [("code", label.as_str())];
            eventually("the refusals are counted", || {
                daemon.metrics().sum("rest_client_requests_total", &label) > 0.0
            });
        }
        settled.mend_links();
        settled.daemons.each().into_iter().for_each(Daemon::wait_ready);
    }
    settled.daemons.updater.wait_log("Watching pods again");
    settled.assert_recovers();
}

#[test]
fn a_hang_that_leaves_every_open_watch_dead() {
    let settled = Settled::new(Test::new(), |launch| launch.breakable());
    settled.break_links(Outage::Hanging);
    settled.wait_until_none_is_ready();
    settled.mend_links();
    settled.assert_recovers();
}

/// Too short for any deadline to pass, so the updater has no sign that its watches are dead.
#[test]
fn a_vpa_switched_off_behind_a_dead_watch_evicts_nothing() {
    let test = Test::new();
    let updater = test.updater().without_heartbeat().breakable().start();
    hungry(&test, deployment("web"));
    test.create(disruption_budget("web", 2));
    test.create(vpa("web").mode("Recreate"));
    test.recommend("web", [recommendation(APP, SIZED[0], SIZED[1])]);
    eventually("only the budget holds an eviction back", || {
        updater.writes().iter().any(|write| write.code == 429)
    });

    updater.link().fail(Outage::DeadWatches);
    test.patch(VPA, "web", json!({"spec": {"updatePolicy": {"updateMode": "Off"}}}));
    updater.wait_passes(1);
    test.delete(PDB, "web");
    updater.wait_passes(8);
    assert_eq!(test.evictions(), [""; 0]);
}

#[test]
fn each_write_permission_is_withdrawn_and_restored() {
    let settled = Settled::new(Test::new(), |launch| launch);
    let Settled { test, daemons } = &settled;
    hungry(test, deployment("other"));
    daemons.updater.account.withdraw("pods/eviction", "create");
    daemons.recommender.account.withdraw("verticalpodautoscalers/status", "patch");
    test.create(vpa("other").mode("Recreate"));
    daemons.recommender.wait_log("cannot patch verticalpodautoscalers/status: permission is missing");

    daemons.recommender.account.withdraw("verticalpodautoscalercheckpoints", "create patch");
    daemons.recommender.wait_log("verticalpodautoscalercheckpoints: permission is missing");
    assert_eq!(test.first_target("other", APP), SIZED);
    daemons.updater.wait_log("cannot create pods/eviction: permission is missing");
    settled.assert_unharmed();

    daemons.each().iter().for_each(|daemon| daemon.account.restore());
    eventually_eq("the held work is done", || test.requests("other", APP), [SIZED; 2]);
    settled.assert_recovers();
}

#[test]
fn the_permission_to_read_is_withdrawn_and_restored() {
    let settled = Settled::new(Test::new(), |launch| launch.breakable());
    // A watch is authorised only when it starts.
    settled.break_links(Outage::Refusing(503));
    settled.wait_until_none_is_ready();
    settled.daemons.each().iter().for_each(|daemon| daemon.account.withdraw("replicasets", "*"));
    settled.mend_links();
    for daemon in settled.daemons.each() {
        daemon.wait_log("replicasets: permission is missing");
        assert_eq!((daemon.is_live(), daemon.is_ready()), (true, false));
    }
    settled.daemons.each().iter().for_each(|daemon| daemon.account.restore());
    settled.assert_recovers();
}
