//! Start-up, the two probes and shutdown.

use e2e::prelude::*;

use crate::right_sizing::{SIZED, hungry};

#[test]
fn a_daemon_that_cannot_fill_its_caches_is_live_but_not_ready_and_still_stops_cleanly() {
    let test = Test::new();
    for launch in [test.recommender(), test.updater(), test.webhook()] {
        let daemon = launch.withdraw("verticalpodautoscalers", "*").spawn();
        daemon.wait_log("cannot list verticalpodautoscalers: permission is missing");
        assert_eq!(daemon.get("/health-check"), (200, "OK".into()));
        let (code, problem) = daemon.get("/ready");
        assert!(code == 503 && problem.contains("caches"), "{code} {problem}");
        assert_eq!(daemon.get("/debug/pprof/").0, 404);
        assert_eq!(daemon.terminate().code(), Some(0));
    }
}

#[test]
fn an_address_in_use_is_named() {
    let test = Test::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--address={}", taken.local_addr().unwrap());
    let updater = test.updater().flag(&flag).spawn();
    assert_eq!(updater.wait_exit().code(), Some(1));
    updater.wait_log(&format!("cannot listen on {flag}"));
}

#[test]
fn a_leader_saves_its_history_on_sigterm_before_it_lets_go_of_the_lease() {
    let test = Test::new();
    hungry(&test, deployment("web"));
    test.create(vpa("web").mode("Off"));
    let recommender = test.recommender().leader_elect(60).start();
    assert_eq!(test.first_target("web", APP), SIZED);
    recommender.wait_passes(2);
    assert_eq!(recommender.terminate().code(), Some(0));

    let samples = test.get(CHECKPOINT, "web-app")["status"]["totalSamplesCount"].as_u64().unwrap();
    assert!(samples >= 6, "two pods were sampled in three passes or more, yet {samples} samples were saved");
    assert_eq!(test.get(LEASE, "vpa-recommender-lease")["spec"]["holderIdentity"], "");
    let last = recommender.requests().into_iter().rfind(ApiRequest::is_write).unwrap();
    assert_eq!((last.verb.as_str(), last.resource.as_str()), ("update", "leases"));
}

#[test]
fn sigterm_ends_a_daemon_whose_api_server_hangs() {
    let test = Test::new();
    let daemons = test.start_each(|launch| launch.breakable());
    for daemon in daemons.each() {
        daemon.link().fail(Outage::Hanging);
        daemon.process.signal(e2e::process::Signal::SIGTERM);
    }
    assert_eq!(daemons.each().map(|daemon| daemon.wait_exit().code()), [Some(0); 3]);
}
