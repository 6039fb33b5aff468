//! Serves the kubelets' figures as `metrics.k8s.io`, on a real node that cannot pull metrics-server.

use std::{collections::BTreeMap, net::SocketAddr, path::Path, thread::sleep};

use e2e::{metrics_api::MetricsApi, prelude::*};

/// The kubelet itself measures every 10 to 20 seconds.
const INTERVAL: Duration = Duration::from_secs(3);

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kubeconfig, ip] = arguments.as_slice() else { panic!("usage: kubelet-metrics KUBECONFIG IP") };
    let api = Api::connect(Path::new(kubeconfig));
    let server =
        MetricsApi::start(SocketAddr::new(ip.parse().expect("an IP address"), 0), Default::default());
    server.register(&api, ip);

    let mut namespaces = BTreeMap::<String, Vec<Value>>::new();
    loop {
        for node in api.try_get(NODE, "").unwrap_or_default().items("/items") {
            let path = api.path(NODE, node.name()) + "/proxy/stats/summary?only_cpu_and_memory=true";
            for pod in api.fetch(&path).unwrap_or_default().items("/pods").iter().filter_map(pod_metrics) {
                namespaces.entry(pod.namespace().into()).or_default().push(pod);
            }
        }
        for (namespace, pods) in &mut namespaces {
            server.within(namespace).verbatim(std::mem::take(pods));
        }
        sleep(INTERVAL);
    }
}

/// Like metrics-server, leaves out a pod until each of its containers has both figures.
fn pod_metrics(stats: &Value) -> Option<Value> {
    let usage = |container: &Value| {
        let positive = |pointer| container.at(pointer).as_u64().filter(|amount| *amount > 0);
        let (cpu, memory) =
            (container["cpu"]["usageNanoCores"].as_u64()?, positive("/memory/workingSetBytes")?);
        Some(json!({"name": container["name"], "usage": resources(&format!("{cpu}n"), &memory.to_string())}))
    };
    let containers = stats.items("/containers");
    Some(json!({
        "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics",
        "metadata": {"name": stats["podRef"]["name"], "namespace": stats["podRef"]["namespace"]},
        "timestamp": containers.iter().map(|container| container.text("/cpu/time")).min()?,
        "window": "15s",
        "containers": containers.iter().map(usage).collect::<Option<Value>>()?,
    }))
}
