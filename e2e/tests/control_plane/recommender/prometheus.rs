//! History from a real Prometheus.

use super::*;
use e2e::prometheus::*;
use vpa_model::{
    amount::{Bytes, MIB, Millicores, Resource, Resources},
    classic,
    history::{History, PodKey, Sample},
    layout::{Layout, to_value},
    policy::Policy,
    tuning::{RecommenderSettings, Tuning},
};

/// What `STORED` is the target of.
const HEAVY: (f64, f64) = (2.0, 1228.0 * MIB as f64);
const HUGE: (f64, f64) = (60.0, 9e10);

fn cadvisor(namespace: &str, pod: &str, container: &str) -> String {
    format!(
        r#"job="kubelet",metrics_path="/metrics/cadvisor",namespace="{namespace}",pod="{pod}",container="{container}""#
    )
}

/// A pod with its usage and its chain of owners: itself, the one between, and the workload.
fn add_pod(
    series: &mut Series,
    namespace: &str,
    [pod, between, workload]: [&str; 3],
    kind: &str,
    usage: &Usage,
) {
    let owned = |label, name, kind, owner| {
        format!(
            r#"job="kube-state-metrics",namespace="{namespace}",{label}="{name}",owner_kind="{kind}",owner_name="{owner}""#
        )
    };
    let (metric, label, middle) = match kind {
        "CronJob" => ("kube_job_owner", "job_name", "Job"),
        _ => ("kube_replicaset_owner", "replicaset", "ReplicaSet"),
    };
    series.usage(&cadvisor(namespace, pod, APP), usage);
    series.fact("kube_pod_owner", &owned("pod", pod, middle, between), usage);
    series.fact(metric, &format!("{},instance=\"{pod}\"", owned(label, between, kind, workload)), usage);
}

/// Eight days of two replicas over four rollouts, with a daily cycle and brief memory spikes. Returns the
/// history of a recommender that had sampled them each minute, and then the pod of [`steady`] once.
fn add_eight_days(series: &mut Series, namespace: &str, tuning: &Tuning) -> History {
    let (mut random, mut history) = (fastrand::Rng::with_seed(8), History::default());
    for (rollout, replica) in (0..4u32).flat_map(|rollout| [(rollout, 0), (rollout, 1)]) {
        let usage = scraped(DAY * (8 - 2 * rollout), DAY * (6 - 2 * rollout), |second| {
            let cycle = (second as f64 / 86_400.0 * std::f64::consts::TAU).sin();
            let cores = (1.0 + 0.1 * f64::from(rollout) + 0.6 * cycle) * (0.97 + 0.06 * random.f64());
            let spike = if second / 60 % 500 == 0 { 900.0 } else { 0.0 };
            (cores, (600.0 + 50.0 * f64::from(rollout) + spike) * MIB as f64)
        });
        let (set, pod) = (format!("web-old{rollout}"), format!("web-old{rollout}-{replica}"));
        add_pod(series, namespace, [&pod, &set, "web"], "Deployment", &usage);
        for (second, cores, bytes) in usage.into_iter().step_by(2) {
            let used = Resources::new(Millicores((cores * 1000.0) as i64), Bytes(bytes as i64));
            history.add(
                PodKey::new(&pod),
                Sample::new(Timestamp::from_second(second).unwrap(), used),
                tuning,
            );
        }
    }
    let live = Resources::new(Millicores(500), Bytes(300 * MIB));
    history.add(PodKey::new("web-today"), Sample::new(Timestamp::now(), live), tuning);
    history
}

/// Series that must not count toward `web`.
fn add_decoys(series: &mut Series, namespace: &str) {
    let huge = scraped(HOUR * 12, HOUR, |_| HUGE);
    add_pod(series, namespace, ["web-api-1-a", "web-api-1", "web-api"], "Deployment", &huge);
    add_pod(series, "elsewhere", ["web-old3-0", "web-old3", "web"], "Deployment", &huge);
    series.usage(&cadvisor(namespace, "web-old3-0", ""), &huge);
    let broken = scraped(HOUR * 3, HOUR * 2, |_| (f64::NAN, f64::NAN));
    add_pod(series, namespace, ["web-old3-broken", "web-old3", "web"], "Deployment", &broken);
}

#[test]
fn eight_days_across_rollouts_give_what_sampling_them_would_have() {
    let test = Test::new();
    let (settings, policy) = (RecommenderSettings::default(), Policy::default());
    let (tuning, mut series) = (Tuning::new(&settings, &policy, APP), Series::default());
    let direct = classic::estimate(&add_eight_days(&mut series, test.namespace(), &tuning), &tuning);
    add_decoys(&mut series, test.namespace());
    let prometheus = Prometheus::start(&test, series);
    steady(&test, deployment("web"));

    // The second needs 11,520 points a series, which is more than one query may ask for.
    for flags in ["", "--history-resolution=1m"] {
        let recommender =
            test.recommender().flag(prometheus.flag()).flags(flags).flag("--recommender-interval=1h").start();
        eventually("the recommendation is confident", || {
            let vpa = test.vpa("web");
            vpa.has_condition("RecommendationProvided") && !vpa.has_condition("LowConfidence")
        });
        let vpa = test.vpa("web");
        assert_eq!(vpa.condition("FetchingHistory"), &Value::Null);
        for (resource, layout) in [(Resource::Cpu, Layout::CPU), (Resource::Memory, Layout::MEMORY)] {
            let expected = direct.get(resource).unwrap();
            for (field, expected) in
                [("lowerBound", expected.lower), ("target", expected.target), ("upperBound", expected.upper)]
            {
                let text = vpa.recommendation(APP).text(&format!("/{field}/{resource}"));
                let found = if resource == Resource::Cpu { millicores(text) } else { bytes(text) };
                let [ours, direct] = [found, expected].map(|units| layout.bucket(to_value(resource, units)));
                println!("{flags:?} {field} {resource}: {found}, and {expected} directly");
                assert!(
                    ours.abs_diff(direct) <= 1,
                    "{flags:?} {field} {resource}: {found} is not near {expected}"
                );
            }
        }
        assert!(recommender.metrics().sum("vpa_recommender_prometheus_series_skipped_total", &[]) >= 1.0);
        assert!(samples(&test.get(CHECKPOINT, "web-app")) > 23_000);
        drop(recommender);
        test.delete(CHECKPOINT, "web-app");
        test.set_status("web", json!({"recommendation": null, "conditions": null}));
    }
}

#[test]
fn only_vpas_without_history_are_backfilled_and_an_empty_result_names_its_queries() {
    let test = Test::new();
    let mut series = Series::default();
    let run = scraped(DAY * 3, DAY * 3 - HOUR, |_| HEAVY);
    add_pod(&mut series, test.namespace(), ["report-7-a", "report-7", "report"], "CronJob", &run);
    let huge = scraped(DAY * 7, DAY * 7 - HOUR, |_| HUGE);
    add_pod(&mut series, test.namespace(), ["known-1-a", "known-1", "known"], "Deployment", &huge);
    let prometheus = Prometheus::start(&test, series);
    test.create(cron_job("report").init_container(container("setup")));
    test.create(vpa("report").target(CRON_JOB, "report"));
    test.create(stored("known", APP));
    steady(&test, deployment("known"));
    steady(&test, deployment("fresh"));
    let mut recommender = test.recommender().flag(prometheus.flag()).start();

    wait_target(&test, "report", STORED);
    let message = wait_condition(&test, "fresh", "FetchingHistory", "False");
    assert_contains(&message, r#"kube_replicaset_owner{namespace=""#);
    assert_contains(&message, "max by (pod,container) (rate(container_cpu_usage_seconds_total{");
    wait_target(&test, "fresh", STEADY);
    wait_target(&test, "known", STORED);
    assert_eq!(recommender.log_lines("Read past usage").len(), 1);

    eventually("the outcome is saved", || annotation(&wait_saved(&test, "fresh-app"))["notes"] == json!({}));
    recommender.restart();
    recommender.wait_passes(2);
    assert_eq!(recommender.metrics().sum("vpa_recommender_prometheus_client_api_requests_count", &[]), 0.0);
}

#[test]
fn as_the_storage_it_reads_upstreams_labels_and_writes_no_checkpoint() {
    let test = Test::new();
    let (mut series, namespace) = (Series::default(), test.namespace());
    for (pod, app, usage) in [("past-a", "web", HEAVY), ("past-b", "db", HUGE)] {
        let usage = scraped(DAY * 2, Duration::ZERO, |_| usage);
        series.usage(
            &format!(r#"job="kubernetes-cadvisor",namespace="{namespace}",pod_name="{pod}",name="app""#),
            &usage,
        );
        let labels = format!(r#"kubernetes_namespace="{namespace}",kubernetes_pod_name="{pod}""#);
        series.fact(
            "up",
            &format!(r#"job="kubernetes-pods",{labels},pod_label_app_kubernetes_io_name="{app}""#),
            &usage,
        );
        series.fact("up", &format!(r#"job="kubernetes-pods",nameless="{pod}""#), &usage);
    }
    let prometheus = Prometheus::start(&test, series);
    let labels = json!({"app.kubernetes.io/name": "web"});
    steady(
        &test,
        deployment("web")
            .set("/spec/selector/matchLabels", labels.clone())
            .in_pod("/metadata/labels", labels),
    );

    // The default query gives a vector, and this one a matrix.
    for flags in ["", r#"--metric-for-pod-labels=up{job="kubernetes-pods"}[8d]"#] {
        let recommender =
            test.recommender().flag(prometheus.flag()).flag("--storage=prometheus").flags(flags).start();
        wait_target(&test, "web", STORED);
        assert_eq!(recommender.metrics().sum("vpa_recommender_prometheus_series_skipped_total", &[]), 2.0);
        assert!(recommender.terminate().success());
        assert!(recommender.requests().iter().all(|request| request.resource != CHECKPOINTS));
        test.set_status("web", json!({"recommendation": null}));
    }
}
