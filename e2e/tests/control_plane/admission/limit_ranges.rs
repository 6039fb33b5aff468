//! The API server accepts what the webhook makes of a pod. Each case makes upstream's fail or be refused.

use e2e::prelude::*;

use super::{admit, govern, pod_of, size};

#[test]
fn a_container_without_a_recommendation_is_subtracted_from_the_pod_maximum() {
    let test = Test::new();
    test.create(limit_range(json!({"type": "Pod", "max": resources("1", "")})));
    let web = govern(&test, vpa("web"), [recommendation(APP, "2", "").upper("100", "")]);
    let _webhook = test.webhook().start();

    let fixed = container("log").requests("100m", "").limits("200m", "");
    let pod = admit(&test, pod_of(&web).requests("100m", "").limits("200m", "").container(fixed));
    assert_eq!(size(&pod, APP), [["400m", ""], ["800m", ""]]);
    assert_eq!(size(&pod, "log"), [["100m", ""], ["200m", ""]]);
}

#[test]
fn memory_reaches_the_pod_minimum_to_the_byte() {
    let test = Test::new();
    test.create(limit_range(json!({"type": "Pod", "min": resources("", "1Gi")})));
    let names = [APP, "b", "c"];
    let web = govern(&test, vpa("web"), names.map(|name| recommendation(name, "", "100Mi")));
    let _webhook = test.webhook().start();

    let pod = admit(&test, pod_of(&web).containers(names.map(|name| container(name).requests("", "1Gi"))));
    assert_eq!(names.map(|name| pod.requests(name)[1].clone()), ["357913942"; 3]);
}

#[test]
fn a_limit_range_wins_over_bounds_and_boost() {
    let test = Test::new();
    test.create(limit_range(
        json!({"type": "Container", "min": resources("", "50Mi"), "max": resources("1", "1Gi")}),
    ));
    let target = [recommendation(APP, "400m", "100Mi")];
    let bounded = govern(&test, vpa("bounded").min_allowed("4", "").max_allowed("", "10Mi"), target.clone());
    let boosted = govern(&test, vpa("boosted").startup_boost(10, 0), target);
    let _webhook = test.webhook().start();
    let sized = |owner| admit(&test, pod_of(owner).requests("100m", "100Mi").limits("200m", "100Mi"));

    assert_eq!(size(&sized(&bounded), APP), [["500m", "50Mi"], ["1", "50Mi"]]);
    assert_eq!(size(&sized(&boosted), APP), [["500m", "100Mi"], ["1", "100Mi"]]);
}

#[test]
fn requests_only_is_capped_by_the_real_limit() {
    let test = Test::new();
    test.create(limit_range(json!({"type": "Container", "max": resources("1", "1Gi")})));
    let web = govern(&test, vpa("web").requests_only(), [recommendation(APP, "600m", "2Gi")]);
    let _webhook = test.webhook().start();

    let pod = admit(&test, pod_of(&web).requests("100m", "100Mi").limits("800m", "500Mi"));
    assert_eq!(size(&pod, APP), [["600m", "500Mi"], ["800m", "500Mi"]]);
}

#[test]
fn the_greatest_ratio_of_limit_to_request_is_kept() {
    let test = Test::new();
    test.create(limit_range(json!({"type": "Container", "maxLimitRequestRatio": resources("4", "")})));
    let web = govern(&test, vpa("web").requests_only(), [recommendation(APP, "10m", "")]);
    let _webhook = test.webhook().start();

    let pod = admit(&test, pod_of(&web).requests("500m", "").limits("1", ""));
    assert_eq!(size(&pod, APP), [["250m", ""], ["1", ""]]);
}
