//! Native sidecars, and those that another webhook injects.

use e2e::prelude::*;

use crate::other_webhook::OtherWebhook;

use super::{admit, govern, pod_of, size};

#[test]
fn a_native_sidecar_is_sized_by_its_policy_and_only_in_a_full_install() {
    let test = Test::new();
    let policy = vpa("web").policy("proxy", json!({"maxAllowed": {"memory": "64Mi"}}));
    let web =
        govern(&test, policy, [APP, "proxy", "setup"].map(|name| recommendation(name, "500m", "300Mi")));
    let template =
        pod_of(&web).init_container(container("setup")).sidecar(container("proxy").requests("10m", ""));
    let requests = || {
        let pod = admit(&test, template.clone());
        ["setup", "proxy", APP].map(|name| pod.requests(name))
    };

    let full_install = test.webhook().start();
    assert_eq!(requests(), [["", ""], ["500m", "64Mi"], ["500m", "300Mi"]]);
    drop(full_install);
    let _swapped = test.webhook().swapped_in().start();
    assert_eq!(requests(), [["", ""], ["10m", ""], ["500m", "300Mi"]]);
}

#[test]
fn an_injected_sidecar_is_sized_and_boosted_once_whichever_webhook_runs_first() {
    // The API server calls configurations in the order of their names, and ours is named after the test.
    let [before, after] = ["0", "zz"].map(|prefix| {
        let test = Test::new();
        let targets = [recommendation(APP, "500m", "300Mi"), recommendation("proxy", "50m", "64Mi")];
        let web = govern(&test, vpa("web").startup_boost(2, 0), targets);
        let webhook = test.webhook().start();
        // In front of the others, as a service mesh puts it.
        let proxy = Value::from(container("proxy").requests("10m", "10Mi").limits("20m", ""));
        let _injector = OtherWebhook::adding(&test, prefix, "Never", "/spec/containers/0", proxy);

        let reviews = webhook.passes();
        let pod = admit(&test, pod_of(&web).requests("100m", "100Mi").limits("300m", ""));
        assert_eq!(webhook.passes() - reviews, if prefix == "zz" { 2 } else { 1 });
        assert_eq!(size(&pod, APP), [["1", "300Mi"], ["3", ""]]);
        assert_eq!(size(&pod, "proxy"), [["100m", "64Mi"], ["200m", ""]]);
        pod["metadata"]["annotations"].clone()
    });
    assert_eq!(before, after);
    assert_eq!(before["vpaObservedContainers"], "proxy, app");
}
