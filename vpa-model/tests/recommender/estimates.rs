use crate::{App, usage};
use std::time::Duration;
use vpa_model::{
    amount::{Bytes, GIB, MIB, Millicores, Resource, ResourceSet, Resources},
    estimate::{Shares, Step},
    layout::MAX_UNITS,
    time::HOUR,
    tuning::Tuning,
};

fn steady(usage: Resources) -> App {
    let mut app = App::new();
    app.run(10, 1, usage);
    app
}

fn peaks(app: &App) -> usize {
    app.history.histogram(Resource::Memory, &app.tuning()).buckets().filter(|(_, w)| *w > 0.0).count()
}

#[test]
fn no_samples_means_no_recommendation() {
    assert_eq!(App::new().recommendation(), None);
}

#[test]
fn an_unmeasured_resource_is_left_out_rather_than_set_to_the_minimum() {
    let app = steady(Resources { cpu: Some(Millicores(500)), memory: None });
    assert_eq!(app.published().target, Resources { cpu: Some(Millicores(587)), memory: None });
}

#[test]
fn the_first_sample_gives_a_target_between_wide_open_bounds() {
    let mut app = App::new();
    app.run(1, 1, usage(500, 300));
    let published = app.published();
    assert_eq!(published.target, Resources::new(Millicores(587), Bytes(380_258_472)));
    assert_eq!(published.lower_bound, usage(25, 250));
    assert_eq!(published.upper_bound, Resources::new(Millicores(MAX_UNITS), Bytes(MAX_UNITS)));
}

#[test]
fn two_millicores_are_told_three_even_after_a_restart() {
    let mut app = steady(usage(2, 10));
    app.settings.pod_recommendation_min_cpu_millicores = 1.0;
    assert_eq!(app.cpu(), 3);
    app.restart();
    assert_eq!(app.cpu(), 3);
}

#[test]
fn repeated_negative_and_empty_samples_are_refused() {
    let mut app = steady(usage(500, 300));
    assert!(!app.sample("pod-0", usage(9000, 9000)));
    assert!(!app.sample("pod-1", usage(-1, 9000)));
    assert!(!app.sample("pod-1", Resources::NONE));
    assert_eq!(app.history, steady(usage(500, 300)).history);
}

#[test]
fn a_higher_sample_replaces_the_peak_even_of_zero() {
    let mut app = steady(usage(500, 0));
    app.run(1, 1, usage(500, 300));
    app.run(1, 1, usage(500, 100));
    assert_eq!((app.memory(), peaks(&app)), (380_258_472, 1));
}

#[test]
fn each_interval_has_its_own_peak_and_a_vpa_may_shorten_it_for_a_while() {
    let mut app = App::new();
    app.container_policy().memory_aggregation_interval = Some(HOUR);
    app.run(60, 1, usage(500, 300));
    app.container_policy().memory_aggregation_interval = None;
    app.run(120, 1, usage(500, 600));
    app.run(120, 1, usage(500, 900));
    assert_eq!(peaks(&app), 2);
}

#[test]
fn the_peak_of_a_pod_that_is_gone_still_counts_once() {
    let mut app = steady(usage(500, 300));
    let before = app.history.histogram(Resource::Memory, &app.tuning()).into_owned();
    app.history.retain_pods(|_| false, &Tuning::new(&app.settings, &app.policy, "app"));
    assert_eq!(*app.history.histogram(Resource::Memory, &app.tuning()), before);
}

#[test]
fn history_joined_in_the_middle_of_a_day_equals_history_fed_whole() {
    let mut whole = App::new();
    whole.run(2000, 2, usage(500, 900));
    let earlier = whole.history.clone();
    let mut later = App { now: whole.now, ..App::new() };
    whole.run(5, 2, usage(200, 300));
    later.run(5, 2, usage(200, 300));
    later.history.prepend(earlier, &whole.tuning());
    assert_eq!(later.published(), whole.published());
    assert_eq!((later.history.samples(), peaks(&later)), (4010, 1));
}

#[test]
fn cpu_is_of_low_confidence_for_an_hour_and_memory_for_a_day() {
    let mut app = App::new();
    let doubts = [60, 1, 23 * 60 - 1, 1].map(|minutes| {
        app.run(minutes, 1, usage(500, 300));
        app.published().low_confidence
    });
    let memory = ResourceSet { cpu: false, memory: true };
    assert_eq!(doubts, [ResourceSet::BOTH, memory, memory, ResourceSet::default()]);
    app.settings.low_confidence_cpu_history = Duration::MAX;
    assert!(app.published().low_confidence.cpu);
}

#[test]
fn sidecars_do_not_dilute_the_others_share_of_the_pod_minimum() {
    let mut app = App { shares: Shares { regular: 2, sidecars: 3 }, ..steady(usage(1, 1)) };
    assert_eq!(app.published().target, usage(12, 125));
    app.history.notes.sidecar = true;
    assert_eq!(app.published().target, usage(5, 50));
}

#[test]
fn a_vpa_may_set_its_own_percentile_and_margin() {
    let mut app = steady(usage(2000, 300));
    app.run(990, 1, usage(500, 300));
    app.policy.overrides.target_cpu_percentile = Some(1.0);
    app.policy.overrides.margin_fraction = Some(0.0);
    assert_eq!(app.cpu(), 2093);
    assert!(app.published().upper_bound.cpu > Some(Millicores(2093)));
}

#[test]
fn rounding_comes_before_the_uncapped_target_and_caps_after_it() {
    let mut app = steady(usage(500, 300));
    app.settings.round_cpu_millicores = 50;
    app.settings.round_memory_bytes = 128 * MIB;
    app.container_policy().min_allowed.memory = Some(Bytes(GIB));
    app.container_policy().max_allowed.cpu = Some(Millicores(555));
    let published = app.published();
    assert_eq!((published.uncapped_target, published.target), (usage(600, 384), usage(555, 1024)));
    assert_eq!(published.upper_bound.cpu, Some(Millicores(555)));
    let steps: Vec<_> = app.subject().steps(Resource::Cpu).collect();
    assert_eq!(steps, [Step::PodMinimum(25), Step::RoundUp(50), Step::MaxAllowed(555)]);
}

#[test]
fn the_global_maximum_yields_to_max_allowed_but_not_to_min_allowed() {
    let mut app = steady(usage(500, 300));
    app.settings.container_recommendation_max_allowed_cpu = Some(Millicores(100));
    app.container_policy().min_allowed.cpu = Some(Millicores(200));
    assert_eq!(app.cpu(), 100);
    app.container_policy().max_allowed.cpu = Some(Millicores(400));
    assert_eq!(app.cpu(), 400);
}

#[test]
fn whole_cores_need_both_the_flag_and_the_annotation() {
    let mut app = steady(usage(1100, 300));
    app.policy.overrides.integer_cpu = vec!["app".into()];
    assert_eq!(app.cpu(), 1311);
    app.settings.cpu_integer_post_processor_enabled = true;
    assert_eq!(app.cpu(), 2000);
}

#[test]
fn humanized_memory_is_whole_bytes() {
    // 1.23Gi is 1320702443.52 bytes.
    assert_eq!(Step::Humanize.apply(1_320_000_000), 1_320_702_444);
    assert_eq!([0, 1023, 250 * MIB].map(|bytes| Step::Humanize.apply(bytes)), [0, 1023, 250 * MIB]);
}

#[test]
fn only_controlled_resources_of_containers_that_are_on_are_published() {
    let mut app = steady(usage(500, 300));
    app.container_policy().controlled_resources = ResourceSet { cpu: true, memory: false };
    assert_eq!(app.published().target, Resources { cpu: Some(Millicores(587)), memory: None });
    app.container_policy().controlled_resources = ResourceSet::default();
    assert_eq!(app.published().target, Resources::NONE);
    app.container_policy().off = true;
    assert_eq!(app.recommendation(), None);
}
