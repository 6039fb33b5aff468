//! `make demo`: the three daemons right-size a Deployment on a local control plane.

use e2e::prelude::*;
use vpa_model::amount::Resources;

const NAME: &str = "hamster";
const REQUESTS: [&str; 2] = ["100m", "50Mi"];
const USAGE: [&str; 2] = ["480m", "300Mi"];

fn main() {
    let stay = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--stay") => true,
        Some(_) => {
            eprintln!("usage: demo [--stay]");
            std::process::exit(2);
        }
    };

    heading(
        "Starting etcd, kube-apiserver and kube-controller-manager, with a simulated node and metrics API",
    );
    let demo = Test::in_namespace(Plane::dedicated().start(), "default");
    heading("Starting the recommender, the updater and the admission controller, with a pass every second");
    let _daemons = [
        demo.webhook().start(),
        demo.recommender().flag("--recommender-interval=1s").start(),
        demo.updater().flag("--updater-interval=1s").start(),
    ];

    heading("A Deployment that asks for far less than it uses");
    demo.deploy(
        deployment(NAME).replicas(2).containers([container(NAME).requests(REQUESTS[0], REQUESTS[1])]),
    );
    demo.usage(NAME, USAGE[0], USAGE[1]);
    show_pods(&demo);

    heading("Its VerticalPodAutoscaler, in mode Recreate");
    demo.create(vpa(NAME).mode("Recreate"));
    demo.first_target(NAME, NAME);
    println!("  Recommended: {}", human(&demo.vpa(NAME).recommendation(NAME)["target"]));

    heading("The updater evicts one pod at a time, and the admission controller sizes each replacement");
    eventually("both pods have been replaced", || {
        let is_replaced = |pod: &&Value| pod.has_condition("Ready") && pod.requests(NAME) != REQUESTS;
        demo.pods(NAME).iter().filter(is_replaced).count() == 2
    });
    for event in demo.events(VPA, NAME).iter().filter(|event| event["reason"] == "EvictedPod") {
        println!("  {}", event.text("/message"));
    }

    heading("The same Deployment afterwards");
    show_pods(&demo);

    eventually("a checkpoint has been written", || !demo.list(CHECKPOINT).is_empty());
    for words in [&["status"][..], &["explain", NAME]] {
        heading(&format!("kubectl vpa {}", words.join(" ")));
        let mut plugin = demo.plugin();
        plugin.envs(std::env::vars_os().filter(|(name, _)| name == "TERM" || name == "NO_COLOR"));
        assert!(plugin.args(words).status().is_ok_and(|status| status.success()), "the plugin failed");
    }

    if stay {
        heading("Still running; Ctrl-C stops everything. In another terminal:");
        println!("  export KUBECONFIG={}", demo.plane.kubeconfig().display());
        println!("  {} describe vpa {NAME}", demo.kubectl().get_program().display());
        println!("The daemons' logs are in {}", demo.folder.display());
        loop {
            std::thread::park();
        }
    }
}

fn heading(text: &str) {
    println!("\n==> {text}");
}

/// Usage is read back through the API server, as the recommender reads it.
fn show_pods(demo: &Test) {
    println!("  {:<26} {:<28} USES", "POD", "REQUESTS");
    for pod in demo.pods(NAME) {
        let path = format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods/{}", pod.namespace(), pod.name());
        let sample = eventually_some("the pod has a sample", || demo.fetch(&path).ok());
        let requests = human(pod.container(NAME).at("/resources/requests"));
        println!("  {:<26} {requests:<28} {}", pod.name(), human(sample.at("/containers/0/usage")));
    }
}

fn human(resources: &Value) -> String {
    let resources: Resources = serde_json::from_value(resources.clone()).expect("a resource list");
    resources.to_string()
}
