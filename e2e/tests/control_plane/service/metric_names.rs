//! Dashboards and alerts written for upstream go on working.

use e2e::prelude::*;

use crate::right_sizing::{assert_right_sizes, hungry, wait_until_sized};

/// Each line is a name, a type and label names.
const RECOMMENDER: &str = "
    vpa_recommender_vpa_objects_count gauge api has_recommendation matches_pods unsupported_config update_mode
    vpa_recommender_recommendation_latency_seconds histogram
    vpa_recommender_execution_latency_seconds histogram step
    vpa_recommender_aggregate_container_states_count gauge
    vpa_recommender_metric_server_responses counter client_name is_error
    vpa_quality_usage_recommendation_relative_diffs histogram is_oom resource update_mode
    vpa_quality_usage_sample_missing_recommendation_count counter is_oom resource update_mode
    vpa_quality_cpu_recommendation_over_usage_diffs_cores histogram recommendation_missing update_mode
    vpa_quality_cpu_recommendation_lower_equal_usage_diffs_cores histogram recommendation_missing update_mode
    vpa_quality_mem_recommendation_over_usage_diffs_bytes histogram is_oom recommendation_missing update_mode
    vpa_quality_mem_recommendation_lower_equal_usage_diffs_bytes histogram is_oom recommendation_missing update_mode
    vpa_quality_cpu_recommendations_cores histogram update_mode
    vpa_quality_mem_recommendations_bytes histogram is_oom update_mode
    vpa_quality_relative_recommendation_changes histogram resource update_mode vpa_size_log2
    vpa_resources_get_resources_count counter source";
const UPDATER: &str = "
    vpa_updater_controlled_pods_total gauge update_mode vpa_size_log2
    vpa_updater_evictable_pods_total gauge update_mode vpa_size_log2
    vpa_updater_vpas_with_evictable_pods_total gauge update_mode vpa_size_log2
    vpa_updater_vpas_with_evicted_pods_total gauge update_mode vpa_size_log2
    vpa_updater_evicted_pods_total counter update_mode vpa_name vpa_namespace vpa_size_log2
    vpa_updater_failed_eviction_attempts_total counter reason update_mode vpa_name vpa_namespace vpa_size_log2
    vpa_updater_in_place_updatable_pods_total gauge vpa_size_log2
    vpa_updater_vpas_with_in_place_updatable_pods_total gauge vpa_size_log2
    vpa_updater_vpas_with_in_place_updated_pods_total gauge vpa_size_log2
    vpa_updater_in_place_updated_pods_total counter vpa_name vpa_namespace vpa_size_log2
    vpa_updater_in_place_infeasible_skip_pods_total counter vpa_name vpa_namespace vpa_size_log2
    vpa_updater_failed_in_place_update_attempts_total counter reason vpa_name vpa_namespace vpa_size_log2
    vpa_updater_execution_latency_seconds histogram step";
const WEBHOOK: &str = "
    vpa_admission_controller_admission_pods_total counter applied
    vpa_admission_controller_admission_latency_seconds histogram resource status
    vpa_admission_controller_execution_latency_seconds histogram step";

/// A metric in the form of the lines above, from its first series.
fn describe(scrape: &Scrape, name: &str) -> Option<String> {
    let family = scrape.families().into_iter().find(|family| family.split(' ').next() == Some(name))?;
    let series = if family.ends_with("histogram") { format!("{name}_count") } else { name.to_owned() };
    let labels =
        scrape.0.lines().find_map(|line| line.strip_prefix(&series)?.strip_prefix('{')).unwrap_or_default();
    let names = labels.split(',').filter_map(|label| Some(label.split_once('=')?.0));
    Some([family].into_iter().chain(names).collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_exports(daemon: &Daemon, metrics: &str, steps: &str) {
    let missing = || {
        let scrape = daemon.metrics();
        let metrics = metrics.trim().lines().map(str::trim).chain(["process_resident_memory_bytes gauge"]);
        let metrics = metrics
            .filter(|line| describe(&scrape, line.split(' ').next().unwrap()).as_deref() != Some(line));
        let steps = steps.split(' ').filter(|step| !scrape.0.contains(&format!("_count{{step=\"{step}\"}}")));
        metrics.chain(steps).collect::<Vec<_>>()
    };
    eventually_eq("no metric or step is missing", missing, [""; 0]);
}

#[test]
fn each_daemon_exports_upstreams_metrics_with_their_types_and_labels() {
    let test = Test::new();
    let daemons = test.start_all();
    // Labelled series appear with their first event, so bring about one of each.
    assert_right_sizes(&test, "web");
    for (name, mode) in [("guarded", "Recreate"), ("resized", "InPlace"), ("stuck", "InPlace")] {
        hungry(&test, deployment(name));
        if name == "guarded" {
            test.create(disruption_budget(name, 2));
        }
        test.node().resizes("stuck", Resizes::Infeasible);
        test.create(vpa(name).mode(mode).annotation("vpa-rs/estimator", "classic"));
    }
    wait_until_sized(&test, "resized", 2);
    wait_until_sized(&test, "stuck", 2);
    test.node().oom_kill(test.pods("guarded")[0].name(), APP);
    daemons.updater.account.withdraw("pods/resize", "patch");
    test.usage("resized", "4", "4Gi");

    let steps =
        "LoadVPAs LoadPods LoadMetrics DeleteRemovedPods UpdateVPAs MaintainCheckpoints GarbageCollect total";
    assert_exports(&daemons.recommender, RECOMMENDER, steps);
    assert_exports(&daemons.updater, UPDATER, "ListVPAs ListPods FilterPods AdmissionInit EvictPods total");
    assert_exports(&daemons.webhook, WEBHOOK, "read_request admit build_response write_response total");
    assert_eq!(daemons.updater.metrics().sum("vpa_updater_evicted_pods_total", &[("vpa_name", "web")]), 2.0);
}
