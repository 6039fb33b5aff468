//! `metrics.k8s.io` fails, or answers nonsense.

use e2e::prelude::*;

use super::Settled;
use crate::right_sizing::{USAGE, hungry};

fn settled() -> Settled {
    Settled::new(Test::new(), |launch| launch)
}

#[test]
fn it_is_down() {
    let settled = settled();
    let Settled { test, daemons } = &settled;
    test.metrics_api().fault(Fault::Status(503));
    hungry(test, deployment("unseen"));
    test.create(vpa("unseen").mode("Recreate"));
    settled.assert_unharmed();
    assert_eq!(test.vpa("unseen").target(APP), ["", ""]);
    assert!(
        daemons.recommender.metrics().sum("vpa_recommender_metric_server_responses", &[("is_error", "true")])
            >= 4.0
    );

    test.metrics_api().fault(Fault::None);
    settled.assert_recovers();
}

#[test]
fn it_is_slower_than_a_pass_and_then_never_answers() {
    let settled = settled();
    let metrics_api = settled.test.metrics_api();
    metrics_api.fault(Fault::Slow(Duration::from_millis(1500)));
    settled.assert_unharmed();

    metrics_api.fault(Fault::Slow(HOUR));
    metrics_api.wait_fetches(1);
    metrics_api.fault(Fault::None);
    eventually("the recommender gives up on that request", || {
        assert!(settled.daemons.recommender.is_live());
        settled
            .daemons
            .recommender
            .metrics()
            .sum("vpa_recommender_metric_server_responses", &[("is_error", "true")])
            > 0.0
    });
    settled.assert_recovers();
}

#[test]
fn it_leaves_out_pods_and_resources_and_garbles_others() {
    let settled = settled();
    let (test, metrics_api) = (&settled.test, settled.test.metrics_api());
    let pods = test.pods("web");
    metrics_api.omit(pods[0].name());
    metrics_api.usage(pods[1].name(), "", "10Mi");
    let metadata = json!({"name": pods[0].name(), "namespace": test.namespace()});
    metrics_api.verbatim(vec![
        json!({"metadata": metadata, "timestamp": "yesterday", "containers": [{"name": APP, "usage": resources("9", "9Gi")}]}),
        json!({"metadata": metadata, "timestamp": Timestamp::now(), "containers": [{"name": APP, "usage": resources("lots", "")}]}),
        json!({"metadata": metadata, "containers": null}),
        json!(42),
    ]);
    metrics_api.wait_fetches(20);
    settled.assert_recovers();
}

/// Gives the workload many times more bad samples than it has had good ones, and then none.
fn feed(settled: &Settled, clock: Clock, cpu: &str, memory: &str) {
    let metrics_api = settled.test.metrics_api();
    metrics_api.omit("web");
    metrics_api.clock(clock);
    metrics_api.usage("web", cpu, memory);
    metrics_api.wait_fetches(30);
    settled.assert_unharmed();
    metrics_api.omit("web");
    metrics_api.clock(Clock::Now);
}

/// History that a sample from the future had reached would ignore the present until then.
fn assert_recovers_and_samples_count_again(settled: Settled) {
    let saved = || {
        settled.test.get(CHECKPOINT, "web-app").text("/status/lastSampleStart").parse::<Timestamp>().unwrap()
    };
    let now = Timestamp::now();
    settled.test.usage("web", USAGE[0], "10Mi");
    eventually("a new sample is saved", || (now..Timestamp::now()).contains(&saved()));
    settled.assert_recovers();
}

#[test]
fn it_repeats_a_stale_sample() {
    let settled = settled();
    feed(&settled, Clock::Frozen(ago(HOUR)), "9", "9Gi");
    assert_recovers_and_samples_count_again(settled);
}

#[test]
fn it_gives_zeros_and_negatives() {
    let settled = settled();
    feed(&settled, Clock::Now, "-9", "-9Gi");
    feed(&settled, Clock::Now, "0", "0");
    assert_recovers_and_samples_count_again(settled);
}

#[test]
fn it_gives_times_in_the_future() {
    let settled = settled();
    feed(&settled, Clock::Frozen(Timestamp::now() + 365 * DAY), "1m", "10Mi");
    assert_recovers_and_samples_count_again(settled);
}
