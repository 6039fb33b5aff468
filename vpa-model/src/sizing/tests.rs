use super::*;
use crate::{
    amount::{Bytes, MIB},
    constraints::{Footprint, HpaMetric, Quota, Range, Ratio},
    fixtures::*,
    pod::{Extras, Qos, Role},
    policy::{Boost, BoostSize, ContainerPolicy, ControlledValues, UpdateMode},
};
use proptest::prelude::*;
use std::sync::Arc;

fn app(cpu: &str, memory: &str) -> Pod {
    pod([container("app", cpu, memory)])
}

fn wants(cpu: &str, memory: &str) -> Vpa {
    Vpa::recommending([target("app", cpu, memory)])
}

fn admitted(vpa: &Vpa, pod: &Pod) -> Vec<Requirements> {
    vpa.admit(pod).specs().collect()
}

fn reasons(vpa: &Vpa, pod: &Pod) -> Vec<&'static str> {
    vpa.sizer().size(pod, Purpose::Update).caps.iter().map(|cap| cap.kind.reason()).collect()
}

fn boost(factor: u32) -> Option<Boost> {
    Some(Boost { size: BoostSize::Factor(factor), duration: None })
}

#[test]
fn limits_keep_their_ratio() {
    let sized = admitted(&wants("250m", "200Mi"), &app("100m/150m", "100Mi"));
    assert_eq!(sized, [resources("250m/375m", "200Mi")]);
}

#[test]
fn an_extreme_ratio_is_capped_and_survives_the_cap() {
    let (vpa, original) = (wants("763m", "3Gi"), app("1m/800m", "50Mi/4096Mi"));
    let sized = vpa.admit(&original);
    assert_eq!(sized.containers[0].spec, resources("763m/7630m", "3Gi/30Gi"));
    assert_eq!(reasons(&vpa, &original), ["LimitCapped", "LimitCapped"]);
    assert_eq!(admitted(&wants("20m", "25Mi"), &sized), [resources("20m/800m", "25Mi/2Gi")]);
}

#[test]
fn the_annotation_is_an_absolute_ceiling() {
    let mut vpa = wants("", "600Mi");
    vpa.policy.overrides.max_limit.memory = Some(Bytes(1024 * MIB));
    assert_eq!(admitted(&vpa, &app("", "100Mi/400Mi")), [resources("", "600Mi/1Gi")]);
    vpa.recommendation.containers = vec![target("app", "", "2Gi")];
    assert_eq!(admitted(&vpa, &app("", "100Mi/400Mi")), [resources("", "1Gi/1Gi")]);
}

#[test]
fn a_held_request_that_was_scaled_to_fit_the_pod_is_not_scaled_again() {
    let mut vpa = Vpa::recommending([target("app", "20m", ""), target("log", "1500m", "")]);
    vpa.recommendation.mark_low_confidence("another recommender's wording");
    vpa.constraints.limit_ranges.pod.max = list("1", "");
    let sized = vpa.admit(&pod([container("app", "500m/500m", ""), container("log", "100m/100m", "")]));
    assert_eq!(Vec::from_iter(sized.specs()), [resources("250m/250m", ""), resources("750m/750m", "")]);
    assert_eq!(vpa.sizer().size(&sized, Purpose::Update).changes(&sized).count(), 0);
}

#[test]
fn a_ratio_holds_against_a_fixed_limit_with_a_fraction_of_a_byte() {
    let mut vpa = wants("", "1Mi");
    vpa.every_container().controlled_values = ControlledValues::RequestsOnly;
    vpa.constraints.limit_ranges.container.max_memory_ratio = Some(Ratio(2000));
    // 0.1Gi is 107374182.4 bytes.
    assert_eq!(admitted(&vpa, &app("", "100Mi/0.1Gi")), [resources("", "53687092/0.1Gi")]);
}

#[test]
fn a_limit_range_wins_over_the_policy() {
    let mut vpa = wants("100m", "");
    vpa.every_container().min_allowed = list("900m", "");
    vpa.constraints.limit_ranges.container.max = list("1", "");
    assert_eq!(admitted(&vpa, &app("100m/150m", "")), [resources("666m/999m", "")]);
}

#[test]
fn requests_only_is_capped_by_the_real_limit_and_ratio() {
    let mut vpa = wants("900m", "10Mi");
    vpa.every_container().controlled_values = ControlledValues::RequestsOnly;
    vpa.constraints.limit_ranges.container =
        Range { max: list("1", ""), max_memory_ratio: Some(Ratio(4000)), ..Default::default() };
    assert_eq!(admitted(&vpa, &app("100m/800m", "200Mi/400Mi")), [resources("800m/800m", "100Mi/400Mi")]);
}

#[test]
fn a_pod_limit_range_scales_only_the_containers_that_move() {
    let mut vpa = wants("2", "10Mi");
    vpa.constraints.limit_ranges.pod =
        Range { max: list("1", ""), min: list("", "100Mi"), ..Default::default() };
    let proxy = container("proxy", "100m/200m", "30Mi");
    let sized = admitted(&vpa, &pod([container("app", "100m/200m", "90Mi"), proxy.clone()]));
    assert_eq!(sized, [resources("400m/800m", "70Mi"), proxy.spec]);
}

#[test]
fn a_pod_limit_range_rounds_each_container_away_from_the_bound() {
    let mut vpa = Vpa::recommending([target("a", "7m", ""), target("b", "33m", ""), target("c", "160m", "")]);
    let three = pod(["a", "b", "c"].map(|name| container(name, "5m/5m", "")));
    let guaranteed = |all: [&str; 3]| all.map(|cpu| resources(&format!("{cpu}/{cpu}"), ""));
    vpa.constraints.limit_ranges.pod.min = list("262m", "");
    assert_eq!(admitted(&vpa, &three), guaranteed(["10m", "44m", "210m"]));
    vpa.constraints.limit_ranges.pod = Range { max: list("111m", ""), ..Default::default() };
    assert_eq!(admitted(&vpa, &three), guaranteed(["3m", "18m", "88m"]));
}

#[test]
fn beside_upstream_a_limit_ceiling_makes_no_room_under_a_limit_range() {
    let mut vpa = wants("500m", "");
    vpa.constraints.limit_ranges.container.max = list("1", "");
    assert_eq!(admitted(&vpa, &app("20m/1", "")), [resources("100m/1", "")]);
    // Upstream's updater would evict any request above 20m for ever.
    vpa.features = Features::default();
    assert_eq!(admitted(&vpa, &app("20m/1", "")), [resources("20m/1", "")]);
}

#[test]
fn containers_stay_within_pod_level_resources() {
    let mut budgeted = app("100m/200m", "");
    budgeted.extras = Some(Box::new(Extras { budget: resources("500m/600m", ""), ..Default::default() }));
    assert_eq!(admitted(&wants("2", ""), &budgeted), [resources("500m/600m", "")]);
}

#[test]
fn low_confidence_raises_but_does_not_go_below_the_original() {
    let mut vpa = wants("300m", "50Mi");
    vpa.recommendation.containers[0].low_confidence = ResourceSet::BOTH;
    assert_eq!(admitted(&vpa, &app("100m", "1Gi")), [resources("300m", "1Gi")]);

    vpa.features = Features::default();
    let beside_upstream = vpa.admit(&app("100m", "1Gi"));
    assert_eq!(beside_upstream.containers[0].spec, resources("300m", "50Mi"));
    assert_eq!(vpa.sizer().size(&beside_upstream, Purpose::Update).changes(&beside_upstream).count(), 0);
}

#[test]
fn an_hpa_keeps_its_resource_unless_overridden() {
    let mut vpa = wants("300m", "200Mi");
    vpa.constraints.hpa_metrics =
        vec![HpaMetric { hpa: "web".into(), resource: Resource::Cpu, container: None }];
    assert_eq!(admitted(&vpa, &app("100m", "1Gi")), [resources("100m", "200Mi")]);
    vpa.policy.overrides.ignore_hpa = true;
    assert_eq!(admitted(&vpa, &app("100m", "1Gi")), [resources("300m", "200Mi")]);
}

#[test]
fn under_a_tight_quota_a_new_pod_keeps_its_siblings_size() {
    let mut vpa = wants("900m", "200Mi");
    let quota =
        Quota { name: "team".into(), hard: resources("2", ""), used: resources("1", ""), scopes: vec![] };
    vpa.constraints.quotas = vec![Arc::new(quota)];
    vpa.constraints.footprint = Footprint::of(&[(); 2].map(|()| Arc::new(app("500m", "100Mi"))), 3);
    assert_eq!(admitted(&vpa, &app("100m", "100Mi")), [resources("500m", "200Mi")]);
    let held = vpa.sizer().size(&app("500m", "200Mi"), Purpose::Update);
    assert_eq!(
        held.caps[0].to_string(),
        "The cpu of container app is 500m, not 900m: ResourceQuota team is 700m short for 3 pods of that size, \
         surge included. Raise the quota."
    );
}

#[test]
fn a_resizing_pod_is_charged_as_the_quota_controller_charges_it() {
    use crate::pod::{Resize, ResizeState};
    let charged = |state| {
        let mut pod = app("4", "100Mi");
        pod.containers[0].actual = Some(Box::new(resources("1", "200Mi")));
        pod.resize = Some(Box::new(Resize { state, since: at(0), message: String::new() }));
        Footprint::of(&[Arc::new(pod)], 1).charged
    };
    assert_eq!(charged(ResizeState::Deferred), resources("4", "200Mi"));
    assert_eq!(charged(ResizeState::Infeasible), resources("1", "200Mi"));
}

#[test]
fn a_boost_applies_once_and_ends_at_the_original_without_a_target() {
    let mut vpa = wants("", "200Mi");
    vpa.policy.startup_boost = boost(3);
    let boosted = vpa.admit(&vpa.admit(&app("100m/200m", "100Mi")));
    assert_eq!(boosted.containers[0].spec, resources("300m/600m", "200Mi"));

    vpa.policy = Policy { mode: UpdateMode::Off, ..Default::default() };
    let ended = vpa.sizer().size(&boosted, Purpose::EndBoost(at(1)));
    assert_eq!(ended.containers[0].resources, resources("100m/200m", "200Mi"));
}

#[test]
fn a_boost_ceiling_never_goes_below_the_base_and_no_base_means_no_boost() {
    let mut vpa = wants("500m", "");
    vpa.policy.startup_boost = boost(3);
    vpa.settings.max_boosted_cpu = Some(Millicores(200));
    assert_eq!(admitted(&vpa, &app("100m", "")), [resources("500m", "")]);
    assert!(!vpa.admit(&pod([container("other", "", "")])).containers[0].boosted);
}

#[test]
fn a_boost_takes_only_the_room_that_the_pod_has_left() {
    let mut vpa = Vpa::recommending([target("app", "300m", ""), target("log", "200m", "")]);
    let boosted = ContainerPolicy { name: "app".into(), startup_boost: boost(10), ..Default::default() };
    vpa.policy.containers.push(boosted);
    vpa.constraints.limit_ranges.pod.max = list("1", "");
    let original = pod([container("app", "100m/100m", ""), container("log", "100m/100m", "")]);
    assert_eq!(admitted(&vpa, &original), [resources("800m/800m", ""), resources("200m/200m", "")]);
}

#[test]
fn sidecars_are_sized_only_in_a_full_install_and_init_containers_never() {
    let mut vpa = Vpa::recommending([target("proxy", "50m", ""), target("setup", "50m", "")]);
    let init = |name, role| Container { role, ..container(name, "10m", "") };
    let pod = pod([init("setup", Role::Init), init("proxy", Role::Sidecar)]);
    assert_eq!(admitted(&vpa, &pod), [resources("10m", ""), resources("50m", "")]);
    vpa.features = Features::default();
    assert_eq!(admitted(&vpa, &pod), [resources("10m", ""); 2]);
}

fn any_container(name: &'static str) -> impl Strategy<Value = Container> {
    let pair = || {
        prop::option::weighted(
            0.9,
            (1..500i64, prop::option::weighted(0.8, prop_oneof![Just(0), 0..3000i64])),
        )
    };
    (pair(), pair()).prop_map(move |(cpu, memory)| {
        let pick = |resource| if resource == Resource::Cpu { cpu } else { memory };
        let spec = Requirements {
            requests: Resources::from_fn(|resource| Some(pick(resource)?.0)),
            limits: Resources::from_fn(|resource| {
                pick(resource).and_then(|(request, more)| Some(request + more?))
            }),
        };
        Container { name: name.into(), spec, ..Default::default() }
    })
}

fn any_list(chance: f64, units: std::ops::Range<i64>) -> impl Strategy<Value = Resources> {
    let one = || prop::option::weighted(chance, units.clone());
    (one(), one()).prop_map(|(cpu, memory)| Resources { cpu: cpu.map(Millicores), memory: memory.map(Bytes) })
}

fn any_range() -> impl Strategy<Value = Range> {
    (any_list(0.3, 1..60), any_list(0.3, 2000..9000), prop::option::weighted(0.2, 1000..40_000i64)).prop_map(
        |(min, max, ratio)| Range { min, max, max_cpu_ratio: ratio.map(Ratio), max_memory_ratio: None },
    )
}

prop_compose! {
    fn any_vpa()(
        targets in prop::array::uniform2(any_list(0.8, 1..6000)),
        (min_allowed, max_allowed, max_limit) in (any_list(0.2, 1..500), any_list(0.2, 500..5000), any_list(0.2, 100..5000)),
        (container, pod) in (any_range(), any_range()),
        (requests_only, low_confidence, ours) in any::<(bool, bool, bool)>(),
    ) -> Vpa {
        let mut vpa = Vpa::recommending(["app", "proxy"].map(|name| target(name, "", "")));
        for (recommendation, target) in vpa.recommendation.containers.iter_mut().zip(targets) {
            recommendation.target = target;
            recommendation.low_confidence.memory = low_confidence;
        }
        let policy = vpa.every_container();
        (policy.min_allowed, policy.max_allowed) = (min_allowed, max_allowed);
        if requests_only {
            policy.controlled_values = ControlledValues::RequestsOnly;
        }
        vpa.policy.overrides.max_limit = max_limit;
        (vpa.constraints.limit_ranges.container, vpa.constraints.limit_ranges.pod) = (container, pod);
        vpa.features = if ours { Features::FULL } else { Features::default() };
        vpa
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sizing_a_sized_pod_changes_nothing_and_keeps_it_valid(
        mut vpa in any_vpa(), app in any_container("app"), proxy in any_container("proxy"), boosted: bool,
    ) {
        vpa.policy.startup_boost = boost(3).filter(|_| boosted);
        let original = pod([app, proxy]);
        let is_valid = |pod: &Pod| {
            let specs: Vec<_> = pod.specs().collect();
            Resource::ALL.iter().all(|r| vpa.constraints.limit_ranges.violation(pod, *r, &specs).is_none())
        };
        if is_valid(&original) {
            let sized = vpa.admit(&original);
            prop_assert!(is_valid(&sized));
            prop_assert_eq!(admitted(&vpa, &sized), sized.specs().collect::<Vec<_>>());
            let update = vpa.sizer().size(&sized, Purpose::Update);
            prop_assert_eq!(update.changes(&sized).collect::<Vec<_>>(), []);
            let scales = vpa.policy.container("app").controlled_values == ControlledValues::RequestsAndLimits;
            if scales && original.qos(original.specs()) == Qos::Guaranteed {
                prop_assert_eq!(sized.qos(sized.specs()), Qos::Guaranteed);
            }
        }
    }
}
