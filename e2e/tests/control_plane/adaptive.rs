//! The `adaptive` estimator through all three daemons.

use e2e::prelude::*;

fn in_place() -> Vpa {
    vpa("web").mode("InPlaceOrRecreate")
}

fn cpu(test: &Test) -> (i64, i64) {
    let pod = &test.pods("web")[0];
    (millicores(&pod.requests(APP)[0]), millicores(&pod.limits(APP)[0]))
}

fn companion(test: &Test, vpa: &str, key: &str) -> String {
    test.vpa(vpa).recommendation(APP)["uncappedTarget"][format!("vpa-rs/{key}")]
        .as_str()
        .unwrap_or_default()
        .into()
}

/// Has the recommender take one sample of this CPU use, `minutes` ago. It must know the VPA already.
fn sample(test: &Test, minutes: u32, cpu: &str) {
    test.metrics_api().omit("web");
    test.metrics_api().clock(Clock::Frozen(ago(minutes * MINUTE)));
    test.usage("web", cpu, "300Mi");
    test.metrics_api().wait_fetches(2);
}

fn create_and_wait_until_known(test: &Test) {
    test.create(in_place());
    eventually("the VPA has a status", || !test.vpa("web").condition("RecommendationProvided").is_null());
}

#[test]
fn a_request_follows_a_burst_up_and_down_in_place_and_the_limit_stays_ready_for_the_next() {
    let test = Test::new();
    test.deploy(deployment("web").replicas(1).requests("1", "300Mi").limits("4", ""));
    test.node().age("web", 7 * DAY);
    let before = test.pod_uids("web");
    test.usage("web", "100m", "300Mi");
    test.metrics_api().clock(Clock::Stepping { from: ago(6 * DAY), step: 5 * MINUTE });
    let _daemons = test.start_all();
    test.create(in_place());

    eventually("the request falls to idle", || cpu(&test).0 < 125);
    test.usage("web", "350m", "300Mi");
    eventually("the request covers the burst", || cpu(&test).0 > 350);
    test.usage("web", "30m", "300Mi");
    eventually("the request is given back", || cpu(&test).0 < 40);

    assert!(cpu(&test).1 >= 385, "the limit is {}m", cpu(&test).1);
    assert_eq!(companion(&test, "web", "peak-cpu"), "385m");
    assert_eq!(
        (test.pod_uids("web"), test.pods("web")[0].restarts(APP), test.evictions().len()),
        (before, 0, 0)
    );
}

#[test]
fn a_new_pod_gets_the_start_up_peak_and_gives_it_back_once_started() {
    let test = Test::new();
    test.deploy(deployment("web").replicas(1).requests("10m", "300Mi").limits("4", ""));
    // The pod started three hours ago and was busy then. Since then it has been idle.
    let started = ago(3 * HOUR);
    test.node().age("web", 3 * HOUR);
    test.usage("web", "2", "300Mi");
    test.metrics_api().clock(Clock::Frozen(started));
    let _daemons = test.start_all();
    test.create(in_place());
    eventually_eq("the start-up is noted", || companion(&test, "web", "startup-cpu"), "2200m");
    test.usage("web", "50m", "300Mi");
    test.metrics_api().clock(Clock::Stepping { from: started + 10 * MINUTE, step: 5 * MINUTE });
    eventually("the request falls to idle", || millicores(&test.vpa("web").target(APP)[0]) < 65);

    test.delete(POD, test.pods("web")[0].name());
    let new = &test.ready_pods("web", 1)[0];
    assert_eq!(new.requests(APP)[0], "2200m");
    assert!(test.vpa_event("web", "SizedForStartUp").contains("It shrinks after 5m"));
    assert_eq!(cpu(&test).0, 2200);
    test.node().age("web", 6 * MINUTE);
    eventually("the started pod shrinks", || cpu(&test).0 < 65);
    assert_eq!(test.pod_uids("web"), [new.uid()]);
}

#[test]
fn a_resize_that_the_node_refuses_does_not_become_an_eviction() {
    let test = Test::new();
    test.metrics_api().omit("web");
    test.deploy(deployment("web").replicas(2).requests("115m", "400Mi"));
    test.node().age("web", 4 * HOUR);
    test.node().resizes("web", Resizes::Infeasible);
    let daemons = test.start_all();
    create_and_wait_until_known(&test);
    (1..=12).rev().for_each(|step| sample(&test, step * 10, "100m"));

    // A lone sample: enough for adaptive, and nothing to a 90th percentile.
    sample(&test, 0, "2");
    eventually("the target covers the burst", || millicores(&test.vpa("web").target(APP)[0]) > 2000);
    assert!(test.vpa_event("web", "NotWorthEviction").contains("vpa-rs/estimator: classic"));
    daemons.updater.wait_passes(5);
    assert_eq!(test.evictions(), [""; 0]);
}

#[test]
fn the_mode_the_flag_and_the_annotation_choose_the_estimator() {
    let test = Test::new();
    let cases = [
        ("in-place", vpa("in-place").mode("InPlaceOrRecreate"), [true, false]),
        ("recreate", vpa("recreate").mode("Recreate"), [false, false]),
        (
            "opted-out",
            vpa("opted-out").mode("InPlace").annotation("vpa-rs/estimator", "classic"),
            [false, false],
        ),
        ("preview", vpa("preview").mode("Off").annotation("vpa-rs/estimator", "adaptive"), [true, true]),
        (
            "evicting",
            vpa("evicting").mode("Recreate").annotation("vpa-rs/estimator", "adaptive"),
            [false, false],
        ),
    ];
    for (name, vpa, _) in &cases {
        test.deploy(deployment(name).replicas(1));
        test.usage(name, "500m", "300Mi");
        test.create(vpa.clone());
    }
    for (index, flags) in [(0, ""), (1, "--estimator=classic"), (0, ""), (1, "--peers=any")] {
        let _recommender = test.recommender().flags(flags).start();
        for (name, _, is_adaptive) in &cases {
            test.first_target(name, APP);
            let has_companions = || !companion(&test, name, "classic-target-cpu").is_empty();
            eventually_eq(&format!("{name} is adaptive under {flags:?}"), has_companions, is_adaptive[index]);
        }
    }
    let evicting = test.vpa("evicting");
    assert_eq!(evicting.condition("EstimatorUnavailable")["reason"], "ResizeNotFree");
    assert!(evicting.condition("EstimatorUnavailable").text("/message").contains("Use InPlaceOrRecreate"));
}

#[test]
fn a_restart_keeps_the_state_and_a_switch_finds_the_classic_history() {
    let test = Test::new();
    test.metrics_api().omit("web");
    test.deploy(deployment("web").replicas(1));
    let mut recommender = test.recommender().start();
    create_and_wait_until_known(&test);
    for (minutes, cpu) in [(180, "1"), (120, "1"), (30, "100m")] {
        sample(&test, minutes, cpu);
    }
    eventually("the target falls to idle", || millicores(&test.vpa("web").target(APP)[0]) < 125);

    let before = test.vpa("web")["status"].clone();
    recommender.terminate();
    recommender.restart();
    recommender.wait_passes(3);
    assert_eq!(test.vpa("web")["status"], before);

    test.edit(VPA, "web", |vpa| vpa["metadata"]["annotations"] = json!({"vpa-rs/estimator": "classic"}));
    eventually_eq("classic remembers the busy hour", || test.vpa("web").target(APP)[0].clone(), "1168m");
}
