//! The time that each of the other interfaces takes.

use std::{fs, process::Command, time::Instant};

use e2e::{
    fleet::{self, CONTAINERS, Collection, Shape},
    plane::Record,
    prelude::*,
    process::{Port, Process},
    prometheus::{self, Prometheus, Series},
    tools,
    wait::within,
};
use vpa_model::{amount::Resource, layout::to_value};

use crate::{
    install::{Site, System},
    meter::{PATIENCE, cpu_seconds, peak_mib},
    table::{figure, head, row},
};

const MOST_RESIZES: usize = 1000;
/// The share of the VPAs that Prometheus has data for: loading it takes far longer than reading it.
const BACKFILLED_ONE_IN: usize = 100;
const SCRAPE_INTERVAL: Duration = Duration::from_secs(150);

pub fn run(vpas: usize) {
    let mut site = Site::start(Shape::of(vpas));
    head(format_args!("Other interfaces at {vpas} VPAs"), "Work | Time (s) | CPU (s) | Peak memory (MiB)");
    load_checkpoints(&site);
    consult_plugin(&site);
    run_commands(&site);
    backfill(&site);
    resize(&mut site);
}

fn report(work: &str, seconds: f64, daemon: &Daemon) {
    row(work, [seconds, cpu_seconds(&daemon.process), peak_mib(&daemon.process)].map(figure));
}

fn report_time(work: &str, seconds: f64) {
    row(work, [figure(seconds), String::new(), String::new()]);
}

/// Returns the seconds from the daemon's start to the end of its first pass.
fn first_pass(launch: Launch) -> (Daemon, f64) {
    let (daemon, started) = (launch.spawn(), Instant::now());
    within(PATIENCE, "a pass has ended", || (daemon.passes() > 0).then_some(()).ok_or_else(String::new));
    (daemon, started.elapsed().as_secs_f64())
}

fn step_seconds(daemon: &Daemon, component: Component, step: &str) -> f64 {
    daemon
        .metrics()
        .sum(&format!("vpa_{}_execution_latency_seconds_sum", component.name()), &[("step", step)])
}

/// Without its gauges, so that asking whether a pass has ended costs little.
fn recommender(site: &Site) -> Launch<'_> {
    site.launch(System::Ours, Component::Recommender, HOUR).flag("--recommendation-gauges=false")
}

fn load_checkpoints(site: &Site) {
    let (daemon, seconds) = first_pass(recommender(site));
    report("Recommender, from its start to the end of its first pass", seconds, &daemon);
    let loading = step_seconds(&daemon, Component::Recommender, "LoadVPAs");
    report_time(
        &format!("Of that, loading {} checkpoints", site.fleet.shape.vpas * CONTAINERS.len()),
        loading,
    );
}

/// The first recommender writes the plug-in's targets, so that the second times the calls and not the writes.
fn consult_plugin(site: &Site) {
    let port = Port::reserve();
    let mut example = Command::new(tools::binary("example-plugin"));
    let _example =
        Process::spawn(example.args(["--address", &port.address()]), &site.test.folder.join("plugin.log"));
    let flags = format!("--estimator=example --estimator-plugin=example=http://{}", port.address());
    drop(first_pass(recommender(site).flags(&flags)));
    let (daemon, _) = first_pass(recommender(site).flags(&flags));
    assert_eq!(daemon.metrics().sum("vpa_recommender_plugin_failures_total", &[]), 0.0);
    let seconds = step_seconds(&daemon, Component::Recommender, "UpdateVPAs");
    report_time("A pass's recommendations from the example gRPC plug-in", seconds);
    drop(daemon);
    site.fleet.store(&site.test.plane, &[Collection::Vpas]);
}

fn run_commands(site: &Site) {
    let time = |label: &str, command: &mut Command| {
        let started = Instant::now();
        let output = command.current_dir(&site.test.folder).output().unwrap();
        // `doctor` exits with 3, since no daemon is installed.
        assert!(matches!(output.status.code(), Some(0 | 3)), "{}", String::from_utf8_lossy(&output.stderr));
        report_time(label, started.elapsed().as_secs_f64());
    };
    let plugin = || Command::new(tools::binary("kubectl-vpa"));
    let explain = format!("explain {} -n {}", fleet::name(0), site.fleet.namespace(0));
    for words in ["status -A", &explain, "doctor -A", "report -A --file=report.html"] {
        let mut command = plugin();
        command.args(words.split(' ')).arg("--kubeconfig").arg(site.test.plane.kubeconfig());
        time(&format!("`kubectl vpa {words}`"), &mut command);
    }

    let files: Vec<_> = (0..site.fleet.shape.vpas.div_ceil(BACKFILLED_ONE_IN))
        .map(|workload| {
            let line = |(second, cores, bytes)| format!("{second},{cores},{bytes}\n");
            let lines: String = past(workload, 0, 0, DAY * 30, MINUTE).into_iter().map(line).collect();
            let path = site.test.folder.join(format!("{workload}.csv"));
            fs::write(&path, format!("timestamp,cpu_cores,memory_bytes\n{lines}")).unwrap();
            path
        })
        .collect();
    time(
        &format!("`kubectl vpa replay`: {} × 30 days of minutes", files.len()),
        plugin().arg("replay").args(&files),
    );
}

fn past(
    workload: usize,
    container: usize,
    pod: usize,
    length: Duration,
    step: Duration,
) -> prometheus::Usage {
    let seconds = (ago(length).as_second()..Timestamp::now().as_second()).step_by(step.as_secs() as usize);
    let point = |second| {
        let usage = fleet::usage_at(workload, container, pod, Timestamp::from_second(second).unwrap());
        let [cores, bytes] = Resource::ALL.map(|resource| to_value(resource, usage.or_zero(resource)));
        (second, cores, bytes)
    };
    seconds.map(point).collect()
}

/// A recommender of another name is given these VPAs, which have lost their checkpoints.
fn backfill(site: &Site) {
    let (fleet, mut series) = (&site.fleet, Series::default());
    let workloads = fleet.shape.vpas.div_ceil(BACKFILLED_ONE_IN);
    for workload in 0..workloads {
        let (namespace, name) = (fleet.namespace(workload), fleet::name(workload));
        site.test
            .plane
            .store(fleet.records(Collection::Checkpoints, workload).into_iter().map(Record::deleted));
        site.test.within(&namespace).patch(
            VPA,
            &name,
            json!({"spec": {"recommenders": [{"name": "backfill"}]}}),
        );
        for (pod, pod_name) in fleet.shape.pod_names(workload).iter().enumerate() {
            for (container, container_name) in CONTAINERS.iter().enumerate() {
                let labels =
                    format!(r#"namespace="{namespace}",pod="{pod_name}",container="{container_name}""#);
                series.usage(&labels, &past(workload, container, pod, DAY * 8, SCRAPE_INTERVAL));
            }
        }
    }
    let prometheus = Prometheus::start(&site.test, series);
    let daemon = recommender(site).flag("--recommender-name=backfill").flag(prometheus.flag()).start();
    let started = Instant::now();
    within(PATIENCE, "every VPA is backfilled", || {
        (daemon.log_lines("Read past usage").len() == workloads).then_some(()).ok_or_else(|| daemon.log())
    });
    report_time(
        &format!("Backfill from Prometheus: {workloads} × 8 days of one VPA"),
        started.elapsed().as_secs_f64(),
    );
}

fn resize(site: &mut Site) {
    let workloads = site.fleet.shape.vpas.min(MOST_RESIZES.div_ceil(site.fleet.shape.replicas));
    site.fleet.shape = Shape { mode: "InPlaceOrRecreate", requested: 10, ..site.fleet.shape };
    for collection in [Collection::Pods, Collection::Vpas] {
        site.test
            .plane
            .store_and_wait((0..workloads).flat_map(|workload| site.fleet.records(collection, workload)));
    }
    let (daemon, _) = first_pass(site.launch(System::Ours, Component::Updater, HOUR).without_heartbeat());
    let resized = daemon.metrics().sum("vpa_updater_in_place_updated_pods_total", &[]);
    let seconds = step_seconds(&daemon, Component::Updater, "total");
    report(&format!("An updater pass that resizes {resized} pods"), seconds, &daemon);
}
