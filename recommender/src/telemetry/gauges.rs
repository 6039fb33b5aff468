//! Each VPA's target and bounds, written from the cache at each scrape, so none outlives its VPA.

use crate::flags::Flags;
use std::fmt::Write;
use vpa_api::Vpa;
use vpa_cluster::Cluster;
use vpa_model::{amount::Resource, layout::to_value};
use vpa_service::Metrics;

const GAUGES: [(Resource, &str); 2] =
    [(Resource::Cpu, "vpa_recommendation_cpu_cores"), (Resource::Memory, "vpa_recommendation_memory_bytes")];

pub fn export_recommendations(metrics: &Metrics, cluster: Cluster, flags: Flags) {
    metrics.append_text(move || {
        let vpas: Vec<_> = cluster.read().vpas().filter(|vpa| flags.serves(vpa)).cloned().collect();
        GAUGES.into_iter().flat_map(move |(resource, metric)| {
            let head = format!(
                "# HELP {metric} The target and bounds in each VPA's status.\n# TYPE {metric} gauge\n"
            );
            [head].into_iter().chain(vpas.clone().into_iter().map(move |vpa| series(metric, resource, &vpa)))
        })
    });
}

fn series(metric: &str, resource: Resource, vpa: &Vpa) -> String {
    let mut text = String::new();
    for container in &vpa.recommendation.containers {
        // The API server checks the other two names, but a status may hold any text.
        let name = container.name.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels =
            format!(r#"vpa_namespace="{}",vpa_name="{}",container="{name}""#, vpa.namespace, vpa.name);
        let bounds = [
            ("lower", container.lower_bound),
            ("target", container.target),
            ("upper", container.upper_bound),
        ];
        for (bound, units) in bounds.into_iter().filter_map(|(bound, all)| Some((bound, all.get(resource)?)))
        {
            let _ = writeln!(text, r#"{metric}{{{labels},bound="{bound}"}} {}"#, to_value(resource, units));
        }
    }
    text
}
