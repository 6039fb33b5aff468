//! Our daemons and then upstream's, on the same cluster.

use std::{collections::HashSet, time::Instant};

use e2e::{
    fleet::{Collection, Shape},
    prelude::*,
    runtime::block_on,
};
use futures::{AsyncBufReadExt, StreamExt};

use crate::{
    install::{Site, System},
    meter::{PATIENCE, cpu_seconds, peak_mib, wait_quiet},
    reviews,
    table::{figure, head, progress, row},
};

const DEFAULT_INTERVAL: Duration = MINUTE;

/// A label, the ratio to upstream that we aim at for 5,000 VPAs, and the value.
type Measure = (&'static str, f64, f64);

pub fn run(vpas: usize, recommender_flags: &str) {
    let mut site = Site::start(Shape { recommended: false, ..Shape::of(vpas) });
    let ours = measure(&site, System::Ours);
    let title = format!("{vpas} VPAs, {} pods", site.fleet.shape.pods());
    if std::env::var_os("UPSTREAM_BIN").is_none_or(|folder| folder.is_empty()) {
        head(title, "Measure | vpa-rs");
        return ours.into_iter().for_each(|(label, _, value)| row(label, [figure(value)]));
    }
    site.fleet.shape.annotated = false;
    site.fleet.store(&site.test.plane, &[Collection::Vpas, Collection::Checkpoints]);
    let theirs = measure(&site, System::Upstream { recommender_flags });
    head(title, "Measure | vpa-rs | Upstream | Ratio | Target at 5,000");
    for ((label, target, ours), (.., theirs)) in ours.into_iter().zip(theirs) {
        row(label, [figure(ours), figure(theirs), format!("1/{:.1}", theirs / ours), format!("1/{target}")]);
    }
}

fn measure(site: &Site, system: System) -> Vec<Measure> {
    let name = if matches!(system, System::Ours) { "vpa-rs" } else { "upstream" };
    // As short as leaves upstream time for a pass.
    let interval = Duration::from_secs(site.fleet.shape.vpas as u64 / 60)
        .clamp(Duration::from_secs(5), DEFAULT_INTERVAL);
    progress(format_args!("{name}: starting"));
    let webhook = site.start_daemon(system, Component::AdmissionController, interval);
    let updater = site.start_daemon(system, Component::Updater, interval);
    site.turnstile.reset();
    let (mut recommender, first_recommendations) = until_all_recommended(site, system);
    let start_up_peak = peak_mib(&recommender.process);
    if interval != DEFAULT_INTERVAL {
        recommender.kill();
        site.turnstile.reset();
        recommender = site.launch(system, Component::Recommender, interval).spawn();
    }

    progress(format_args!("{name}: passes"));
    let daemons = [recommender, updater, webhook];
    let steady = site.steady(&daemons);
    let [recommender, updater, webhook] = daemons;
    drop((recommender, updater));

    progress(format_args!("{name}: reviews"));
    wait_quiet(|| site.api_server_cpu() + cpu_seconds(&webhook.process));
    let [single, parallel] = [1, 32].map(|connections| reviews::send(&site.fleet, &webhook, connections));
    vec![
        ("Recommender, peak memory (MiB)", 10.0, steady.peak_mib[0].max(start_up_peak)),
        ("Updater, peak memory (MiB)", 10.0, steady.peak_mib[1]),
        ("Admission, peak memory (MiB)", 10.0, peak_mib(&webhook.process)),
        ("Recommender, CPU per pass (s)", 10.0, steady.recommender_cpu),
        ("API writes per pass", 10.0, steady.writes),
        ("Updater, CPU per pass (s)", 5.0, steady.updater_cpu),
        ("Admission, CPU per review (ms)", 3.0, (single.cpu_millis + parallel.cpu_millis) / 2.0),
        ("Admission, p99 at 1 connection (ms)", 2.0, single.p99_millis),
        ("Admission, p99 at 32 connections (ms)", 2.0, parallel.p99_millis),
        ("Start until every VPA is recommended (s)", 2.0, first_recommendations),
        ("API server, CPU per pass (s)", 3.0, steady.api_server_cpu),
    ]
}

/// Starts the recommender, and gives the seconds until a watch has shown a recommendation on every VPA.
fn until_all_recommended(site: &Site, system: System) -> (Daemon, f64) {
    let (api, path) = (&site.test, site.test.within("").path(VPA, ""));
    let list = api.fetch(&format!("{path}?limit=1")).unwrap();
    let version = list.text("/metadata/resourceVersion");
    let watch = http::Request::get(format!("{path}?watch=true&resourceVersion={version}"));
    let mut lines =
        Box::pin(block_on(api.client().request_stream(watch.body(Vec::new()).unwrap())).unwrap().lines());

    let recommender = site.launch(system, Component::Recommender, DEFAULT_INTERVAL).spawn();
    let (started, mut recommended) = (Instant::now(), HashSet::new());
    while recommended.len() < site.fleet.shape.vpas {
        recommender.process.assert_running();
        assert!(started.elapsed() < PATIENCE, "only {} VPAs are recommended", recommended.len());
        let Ok(line) = block_on(async { tokio::time::timeout(MINUTE, lines.next()).await }) else { continue };
        let event: Value = serde_json::from_str(&line.expect("the watch has ended").unwrap()).unwrap();
        if event.items("/object/status/recommendation/containerRecommendations").len() == 2 {
            recommended.insert(event["object"].uid().to_owned());
        }
    }
    (recommender, started.elapsed().as_secs_f64())
}
