//! Requests on the benchmark's cluster, whose lists take more than one page.

use std::collections::BTreeMap;

use e2e::{
    fleet::{Fleet, Shape},
    prelude::*,
};

/// Its requests for objects, apart from watches, by verb and resource.
fn requests(daemon: &Daemon) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for request in daemon.requests().iter().filter(|r| !r.resource.is_empty() && r.verb != "watch") {
        *counts.entry(format!("{} {}", request.verb, request.resource)).or_default() += 1;
    }
    counts
}

#[test]
fn an_updater_lists_a_cluster_at_rest_once_by_pages_and_asks_for_nothing_else() {
    let (plane, fleet) = Fleet::start_on(Plane::dedicated(), Shape::of(100));
    assert_eq!(fleet.shape.pods(), 402);
    let test = plane.test();
    let updater = test.updater().all_namespaces().without_heartbeat().start();
    updater.wait_passes(3);
    assert_eq!(updater.metrics().sum("vpa_updater_controlled_pods_total", &[]), 300.0);

    let mut made = requests(&updater);
    assert_eq!((made.remove("list pods"), made.remove("list replicasets")), (Some(2), Some(2)));
    made.retain(|request, count| !(request.starts_with("list ") && *count == 1));
    assert_eq!(made, BTreeMap::new());
}
