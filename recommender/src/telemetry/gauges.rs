//! Each VPA's target and bounds, written from the cache at each scrape, so none outlives its VPA.

use crate::flags::Flags;
use std::fmt::Write;
use vpa_cluster::Cluster;
use vpa_model::{amount::Resource, layout::to_value};
use vpa_service::Metrics;

pub fn export_recommendations(metrics: &Metrics, cluster: Cluster, flags: Flags) {
    metrics.append_text(move |text| {
        let vpas: Vec<_> = cluster.read().vpas().filter(|vpa| flags.serves(vpa)).cloned().collect();
        for (resource, unit) in [(Resource::Cpu, "cores"), (Resource::Memory, "bytes")] {
            let metric = format!("vpa_recommendation_{resource}_{unit}");
            let _ = writeln!(
                text,
                "# HELP {metric} The target and bounds in each VPA's status.\n# TYPE {metric} gauge"
            );
            for (vpa, container) in
                vpas.iter().flat_map(|vpa| vpa.recommendation.containers.iter().map(move |c| (vpa, c)))
            {
                // The API server checks the other two names, but a status may hold any text.
                let name = container.name.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
                let labels = format!(
                    r#"vpa_namespace="{}",vpa_name="{}",container="{name}""#,
                    vpa.namespace, vpa.name
                );
                let bounds = [
                    ("lower", container.lower_bound),
                    ("target", container.target),
                    ("upper", container.upper_bound),
                ];
                for (bound, units) in
                    bounds.into_iter().filter_map(|(bound, all)| Some((bound, all.get(resource)?)))
                {
                    let _ = writeln!(
                        text,
                        r#"{metric}{{{labels},bound="{bound}"}} {}"#,
                        to_value(resource, units)
                    );
                }
            }
        }
    });
}
