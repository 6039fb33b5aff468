//! Beside upstream's binaries: the same numbers, and a move either way that disturbs nothing.

use super::*;
use e2e::tools::repository;
use fastrand::Rng;

const VPAS: usize = 300;
const WORKLOADS: usize = 6;

/// Any shape that upstream might have written before `end`.
fn generated_status(random: &mut Rng, end: Timestamp) -> Value {
    let mut histogram = |buckets: std::ops::Range<u32>, recent_weight: f64| {
        let (lowest, days_old) = (random.u32(buckets), random.u32(1..90));
        let weights: serde_json::Map<_, _> = (0..random.u32(1..25))
            .map(|_| ((lowest + random.u32(..30)).min(175).to_string(), json!(random.u32(1..=10_000))))
            .collect();
        let midnight = Timestamp::from_second(end.as_second() / 86_400 * 86_400).unwrap();
        let total = recent_weight * (0.1 + random.f64()) * f64::from(days_old).exp2();
        json!({"referenceTimestamp": midnight - DAY * days_old, "bucketWeights": weights, "totalWeight": total})
    };
    let (cpu, memory) = (histogram(0..60, 20.0), histogram(0..80, 40.0));
    let (cpu, memory) =
        if random.u8(..20) == 0 { (with(cpu, "/bucketWeights/175", 9000), memory) } else { (cpu, memory) };
    json!({
        "version": "v3", "lastUpdateTime": end, "lastSampleStart": end, "cpuHistogram": cpu, "memoryHistogram": memory,
        "firstSampleStart": end - MINUTE * random.u32(..30_000), "totalSamplesCount": random.u32(1..60_000),
    })
}

/// For each VPA: lower bound, target and upper bound, each as millicores and bytes.
fn numbers(test: &Test, recommender: &Daemon) -> Vec<Value> {
    recommender.wait_passes(1);
    let of = |vpa: &Value| {
        let bounds =
            ["/lowerBound", "/target", "/upperBound"].map(|bound| vpa.recommendation(APP).amounts(bound));
        json!(bounds.map(|[cpu, memory]| [millicores(&cpu), bytes(&memory)]))
    };
    // Ours leaves a bound that has moved by less than 5% unwritten.
    test.list(VPA).iter().for_each(|vpa| test.set_status(vpa.name(), json!({"recommendation": null})));
    eventually_some("every VPA is served", || {
        let vpas = test.list(VPA);
        vpas.iter().all(|vpa| !vpa.recommendation(APP).is_null()).then(|| vpas.iter().map(of).collect())
    })
}

/// With `REGENERATE` set, a few of upstream's answers are kept for the model's own tests.
#[test]
#[ignore = "needs upstream's binaries in UPSTREAM_BIN"]
fn the_same_checkpoints_and_samples_give_upstreams_numbers() {
    let (mut random, start) = (Rng::with_seed(2), ago(DAY * 3));
    let statuses: Vec<_> = (0..VPAS).map(|_| generated_status(&mut random, start - MINUTE)).collect();
    let tests = [Test::new(), Test::new()];
    for test in &tests {
        (0..WORKLOADS).for_each(|index| {
            drop(test.deploy(deployment(&format!("w{index}")).replicas(1 + index as u32 % 3)))
        });
        for (index, status) in statuses.iter().enumerate() {
            let name = format!("vpa-{index:03}");
            test.create(with(stored(&name, APP), "/status", status.clone()));
            test.create(vpa(&name).target(DEPLOYMENT, &format!("w{}", index % WORKLOADS)));
        }
    }
    let flags =
        "--kube-api-qps=1000 --kube-api-burst=1000 --checkpoints-timeout=1ms --recommender-interval=1s";
    let recommenders = [tests[0].recommender().upstream(), tests[1].recommender().swapped_in()]
        .map(|r| r.flags(flags).start());
    let compare = || {
        let [theirs, ours] = [0, 1].map(|side| numbers(&tests[side], &recommenders[side]));
        let differing: Vec<_> = (0..VPAS)
            .filter(|i| ours[*i] != theirs[*i])
            .map(|i| format!("{i}: {} {}", ours[i], theirs[i]))
            .collect();
        assert_eq!(differing, [""; 0]);
        theirs
    };
    let before = compare();

    let mut fed = vec![Vec::new(); WORKLOADS];
    for at in (0..10).map(|step| start + MINUTE * 421 * step) {
        let usage: Vec<_> =
            (0..WORKLOADS).map(|_| (random.i64(111..6000), random.i64(1 << 20..1 << 33))).collect();
        for test in &tests {
            // Whole answers at once, so that no pass sees the new time with the old usage.
            let item = |pod: &Value| {
                let (cpu, memory) = usage[pod.name()[1..2].parse::<usize>().unwrap()];
                let containers =
                    json!([{"name": APP, "usage": resources(&format!("{cpu}m"), &memory.to_string())}]);
                json!({"metadata": {"name": pod.name(), "namespace": pod.namespace()}, "timestamp": at, "window": "15s", "containers": containers})
            };
            test.metrics_api().verbatim(test.list(POD).iter().map(item).collect());
        }
        tests.iter().for_each(|test| test.metrics_api().wait_fetches(1));
        fed.iter_mut().zip(usage).for_each(|(fed, (cpu, memory))| fed.push(json!([at, cpu, memory])));
    }
    let after = compare();
    let moved = before.iter().zip(&after).filter(|(before, after)| before[1] != after[1]).count();
    println!("{VPAS} VPAs agree before and after the samples, which moved {moved} targets");
    assert!(moved > VPAS / 4);

    if std::env::var_os("REGENERATE").is_some() {
        let case = |i: usize| json!({"status": statuses[i], "before": before[i], "replicas": 1 + i % 3, "samples": fed[i % WORKLOADS], "after": after[i]});
        let lines: String = (0..12).map(|i| format!("{}\n", case(i))).collect();
        std::fs::write(repository("vpa-model/tests/recommender/upstream-1.7.1.jsonl"), lines).unwrap();
    }
}

/// Upstream's webhook listens on every interface, so run this in a network namespace.
#[test]
#[ignore = "needs upstream's binaries in UPSTREAM_BIN"]
fn moving_to_ours_and_back_and_again_evicts_nothing_and_keeps_history() {
    let test = Test::new();
    // With five days of history and with none, above 110m and below it.
    let workloads = [("old", "2", Some("49")), ("tiny", "33m", Some("3")), ("young", "500m", None)];
    for (name, cpu, bucket) in workloads {
        test.deploy(deployment(name).replicas(2).requests("10m", "50Mi"));
        test.create(vpa(name).mode("Recreate"));
        test.usage(name, cpu, "1228Mi");
        if let Some(bucket) = bucket {
            test.create(with(
                stored(name, APP),
                "/status/cpuHistogram/bucketWeights",
                json!({bucket: 10000}),
            ));
        }
    }
    let (mut settled, mut history) = (None, Vec::<Value>::new());
    for is_upstream in [true, false, true, false] {
        let launch = |launch: Launch| if is_upstream { launch.upstream().start() } else { launch.start() };
        let webhook = launch(test.webhook());
        let recommender = launch(test.recommender());
        // Any pod that is 10% off is due, however young.
        let updater =
            launch(test.updater().flag("--in-recommendation-bounds-eviction-lifetime-threshold=0s"));
        eventually("every pod has its target", || {
            workloads.iter().all(|(name, ..)| {
                test.requests(name, APP) == [test.vpa(name).target(APP), test.vpa(name).target(APP)]
            })
        });
        recommender.wait_passes(8);
        updater.wait_passes(8);
        let state =
            (test.evictions(), workloads.map(|(name, ..)| (test.pod_uids(name), test.vpa(name).target(APP))));
        assert!(state.0.len() >= 6, "upstream has replaced every pod once");
        assert_eq!(&state, settled.get_or_insert(state.clone()), "upstream: {is_upstream}");

        drop((updater, webhook));
        recommender.terminate();
        let now = test.list(CHECKPOINT);
        assert_eq!(now.len(), 3);
        for (old, new) in history.iter().zip(&now) {
            assert_eq!(new["status"]["firstSampleStart"], old["status"]["firstSampleStart"]);
            assert!(samples(new) > samples(old));
            assert!(weight_today(new, "cpuHistogram") > weight_today(old, "cpuHistogram"));
            assert!(weight_today(new, "memoryHistogram") >= weight_today(old, "memoryHistogram") * 0.999);
        }
        history = now;
        let complaints: Vec<_> = recommender
            .log_lines("heckpoint")
            .into_iter()
            .filter(|line| line.starts_with(['E', 'W']) || line.contains("WARN") || line.contains("ERROR"))
            .collect();
        assert_eq!(complaints, [""; 0]);
    }
}

#[test]
#[ignore = "needs upstream's binaries in UPSTREAM_BIN"]
fn our_low_confidence_holds_nothing_back_once_upstreams_recommender_has_taken_over() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let is_held = || {
        let vpa = serde_json::from_value(test.vpa("web")).unwrap();
        let vpa = vpa_api::Vpa::decode(vpa, &vpa_model::features::Features::FULL);
        vpa.recommendation.container(APP).map(|app| app.low_confidence.memory)
    };
    let ours = test.recommender().start();
    eventually_eq("history is short", is_held, Some(true));
    ours.terminate();
    let _theirs = test.recommender().upstream().start();
    eventually_eq("the hold has ended", is_held, Some(false));
    assert!(test.vpa("web").has_condition("LowConfidence"));
}

fn weight_today(checkpoint: &Value, histogram: &str) -> f64 {
    let histogram = &checkpoint["status"][histogram];
    let reference: Timestamp = histogram.text("/referenceTimestamp").parse().unwrap_or_default();
    let days_ahead =
        (reference.as_second() - Timestamp::now().as_second() / 86_400 * 86_400) as f64 / 86_400.0;
    histogram["totalWeight"].as_f64().unwrap_or(0.0) * days_ahead.exp2()
}
