//! Leader election: never two writers.

use e2e::prelude::*;

use crate::right_sizing::{SIZED, hungry};

const LEASE_NAME: &str = "vpa-recommender-lease";
/// So long that nothing in a test can be explained by its expiry.
const LONG: u64 = 3600;
const SHORT: u64 = 8;

fn is_leading(daemon: &Daemon) -> bool {
    daemon.metrics().sum("leader_election_master_status", &[]) == 1.0
}

fn watch_new_workload(test: &Test, name: &str) {
    hungry(test, deployment(name));
    test.create(vpa(name).mode("Off"));
}

#[test]
fn a_standby_is_ready_writes_nothing_and_takes_over_as_soon_as_the_leader_stops() {
    let test = Test::new();
    let [leader, standby] = [(); 2].map(|()| test.recommender().swapped_in().leader_elect(LONG).start());
    watch_new_workload(&test, "a");
    assert_eq!(test.first_target("a", APP), SIZED);
    assert_eq!((is_leading(&leader), is_leading(&standby), standby.is_live()), (true, false, true));
    assert!(standby.requests().iter().all(|request| request.verb == "get" && request.resource == "leases"));

    assert_eq!(leader.terminate().code(), Some(0));
    watch_new_workload(&test, "b");
    assert_eq!(test.first_target("b", APP), SIZED);
    assert_eq!(test.get(LEASE, LEASE_NAME)["spec"]["leaseTransitions"], 1);
}

#[test]
fn a_killed_leader_is_replaced_and_its_history_is_kept() {
    let test = Test::new();
    let [leader, standby] = [(); 2].map(|()| test.recommender().leader_elect(SHORT).start());
    watch_new_workload(&test, "web");
    eventually("history is saved", || test.find(CHECKPOINT, "web-app").is_some());
    leader.kill();

    test.usage("web", "500m", "10Mi");
    standby.wait_log("Leading");
    standby.wait_passes(3);
    assert_eq!(test.vpa("web").target(APP), SIZED);
}

/// The leader's client is throttled, so that it is paused with writes decided on and waiting for their turn.
fn assert_a_paused_leader_writes_no_more(
    test: &Test,
    launch: impl for<'a> Fn(&'a Test) -> Launch<'a>,
    give_work: impl Fn(&str),
) {
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        hungry(test, deployment(name));
    }
    let leader = launch(test).leader_elect(SHORT).flags("--kube-api-qps=4 --kube-api-burst=1").start();
    let standby = launch(test).leader_elect(SHORT).start();
    names.into_iter().for_each(give_work);
    eventually("the leader has begun to write", || !leader.writes().is_empty());
    leader.pause();

    let takeover =
        eventually_some("the standby writes", || standby.writes().first().map(|write| write.received));
    leader.resume();
    assert_eq!(leader.wait_exit().code(), Some(1));
    leader.wait_log("lost Lease");
    let late: Vec<_> = leader.writes().into_iter().filter(|write| write.received >= takeover).collect();
    assert_eq!(late, []);
}

#[test]
fn a_recommender_paused_past_its_lease_writes_no_more() {
    let test = Test::new();
    assert_a_paused_leader_writes_no_more(&test, Test::recommender, |name| {
        drop(test.create(vpa(name).mode("Off")))
    });
}

#[test]
fn an_updater_paused_past_its_lease_evicts_no_more() {
    let test = Test::new();
    let _webhook = test.webhook().start();
    assert_a_paused_leader_writes_no_more(&test, Test::updater, |name| {
        test.create(vpa(name).mode("Recreate"));
        test.recommend(name, [recommendation(APP, SIZED[0], SIZED[1])]);
    });
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_resumes_if_nobody_took_over() {
    let test = Test::new();
    let leader = test.recommender().leader_elect(SHORT).start();
    leader.account.withdraw("leases", "update");
    eventually("it knows that it no longer leads", || !is_leading(&leader));
    assert_eq!(leader.get("/ready"), (503, "cannot take or renew the leader's Lease".into()));
    assert!(leader.is_live());

    watch_new_workload(&test, "web");
    let refusals = || leader.metrics().sum("rest_client_requests_total", &[("code", "403")]);
    let before = refusals();
    eventually("several passes would have been due", || refusals() > before + 4.0);
    assert_eq!(leader.writes(), []);

    leader.account.restore();
    assert_eq!(test.first_target("web", APP), SIZED);
}

#[test]
fn a_lease_that_is_being_renewed_is_respected_whatever_time_its_holder_writes() {
    let test = Test::new();
    let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": LONG, "renewTime": "2001-01-01T00:00:00.000000Z"});
    test.create(LEASE.named(LEASE_NAME, json!({"spec": spec})));
    let standby = test.recommender().leader_elect(SHORT).start();
    let wait_for_attempts = || {
        let before = standby.requests().len();
        eventually("the standby has looked again", || standby.requests().len() > before + 3);
    };
    wait_for_attempts();
    // Its holder would go on writing, and create it again.
    test.delete(LEASE, LEASE_NAME);
    wait_for_attempts();
    assert!(!standby.requests().iter().any(ApiRequest::is_write));
}
