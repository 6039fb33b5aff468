//! Our recommender and webhook under `--peers=any`, beside upstream's updater, which evicts any pod
//! outside the bounds.

use super::{workloads::*, *};

/// Runs the mix until it has settled, and returns the evictions before 20 more passes make none.
fn settles(gates: &str, prepare: impl FnOnce(&Test) -> Vpa) -> usize {
    let test = Test::new();
    test.create(eager(prepare(&test)));
    test.usage("web", LARGE[0], LARGE[1]);
    let gates = format!("--feature-gates={gates}");
    let _webhook = test.webhook().swapped_in().flag(&gates).start();
    let _recommender = test.recommender().swapped_in().start();
    test.first_target("web", APP);
    assert!(test.vpa("web").has_condition("LowConfidence"));
    let updater = test.updater().upstream().flags(&format!("{gates} --updater-interval=500ms")).start();

    let originals: Vec<_> = test.pods("web").iter().map(|pod| pod.name().to_owned()).collect();
    updater.wait_passes(20);
    let evicted = test.evictions();
    updater.wait_passes(20);
    assert_eq!(test.evictions(), evicted);
    assert!(
        evicted.len() <= originals.len() && evicted.iter().all(|pod| originals.contains(pod)),
        "{evicted:?}"
    );
    evicted.len()
}

fn deploys(workload: Workload) -> impl FnOnce(&Test) -> Vpa {
    |test| {
        test.deploy(workload);
        vpa("web")
    }
}

#[test]
#[ignore = "needs upstream's binaries in $UPSTREAM_BIN"]
fn low_confidence_causes_no_repeated_eviction() {
    assert_eq!(settles("", |test| deploys(web(2).requests("100m", "4Gi"))(test).max_allowed("", "1Gi")), 2);
}

#[test]
#[ignore = "needs upstream's binaries in $UPSTREAM_BIN"]
fn a_tight_quota_causes_no_repeated_eviction() {
    // Room for both replicas, but not for the surge that our full install would insist on.
    let evictions = settles("", |test| {
        test.create(quota(json!({"requests.cpu": "1200m"})));
        deploys(web(2))(test)
    });
    assert_eq!(evictions, 2);
}

#[test]
#[ignore = "needs upstream's binaries in $UPSTREAM_BIN"]
fn a_startup_boost_causes_no_repeated_eviction() {
    for gates in ["CPUStartupBoost=true", ""] {
        assert_eq!(
            settles(gates, |test| deploys(web(2))(test).max_allowed("600m", "").startup_boost(3, 1)),
            2
        );
    }
}

#[test]
#[ignore = "needs upstream's binaries in $UPSTREAM_BIN"]
fn sidecars_budgets_and_hpas_cause_no_repeated_eviction() {
    assert_eq!(settles("", deploys(with_sidecar())), 2);
    assert_eq!(settles("", deploys(with_pod_budget())), 2);
    let with_hpa = |test: &Test| {
        test.create(hpa("web", "cpu"));
        deploys(web(2).limits(SMALL[0], SMALL[1]))(test)
    };
    assert_eq!(settles("", with_hpa), 2);
}

#[test]
#[ignore = "needs upstream's binaries in $UPSTREAM_BIN"]
fn operators_rollouts_and_cron_jobs_are_not_evicted_repeatedly() {
    settles("", operator_owned);
    settles("", |test| operator_owned(test).target(STATEFUL_SET, "web"));
    settles("", rollout);
    settles("", |test| {
        test.create(cron_job("web").pod_label("app", "web").requests(SMALL[0], SMALL[1]));
        test.run_cron_job("web", 1);
        vpa("web").target(CRON_JOB, "web").min_replicas(1)
    });
}
