use super::*;
use crate::{
    amount::{MIB, ResourceSet},
    fixtures::*,
    pod::{Container, OomKill, Phase, Placement, Resize, ResizeState},
    policy::{Boost, BoostSize, ChangeRequirement, ControlledValues, EvictionRequirement},
};

/// A workload and the updater's memory of it.
struct World {
    vpa: Vpa,
    template: Pod,
    pods: Vec<Pod>,
    replicas: HashMap<WorkloadRef, u32>,
    cluster: ClusterFacts,
    memory_use: MemoryUse,
    ledger: Ledger,
    active_since: i64,
    now: i64,
}

impl World {
    fn new(mode: UpdateMode, replicas: u32, has: (&str, &str), wants: (&str, &str)) -> Self {
        let mut vpa = Vpa::recommending([target("app", wants.0, wants.1)]);
        vpa.policy.mode = mode;
        let template = pod([container("app", has.0, has.1)]);
        Self {
            vpa,
            pods: (0..replicas).map(|index| named(template.clone(), index.into())).collect(),
            replicas: HashMap::from([(template.owner.clone().unwrap(), replicas)]),
            template,
            cluster: ClusterFacts::default(),
            memory_use: MemoryUse::new(),
            ledger: Ledger::default(),
            active_since: 10,
            now: 100,
        }
    }

    fn undersized(mode: UpdateMode, replicas: u32) -> Self {
        Self::new(mode, replicas, ("100m", "100Mi"), ("500m", "100Mi"))
    }

    fn plan(&self) -> Vec<Decision> {
        let pods: Vec<_> = self.pods.iter().cloned().map(Arc::new).collect();
        plan(&Situation {
            sizer: self.vpa.sizer(),
            settings: &UpdateSettings::default(),
            pods: &pods,
            replicas: &self.replicas,
            active_since: at(self.active_since),
            cluster: &self.cluster,
            memory_use: &self.memory_use,
            ledger: &self.ledger,
            may_begin_disruption: true,
            now: at(self.now),
        })
    }

    fn outcomes(&self) -> Vec<&'static str> {
        let word = |decision: &Decision| match &decision.action {
            Action::None => "None",
            Action::Hold(hold) => hold.reason(),
            Action::Resize(resize) if resize.restarts => "Restart",
            Action::Resize(_) => "Resize",
            Action::Evict(_) => "Evict",
        };
        self.plan().iter().map(word).collect()
    }

    fn resized_to(&self) -> crate::pod::Requirements {
        let Action::Resize(resize) = &self.plan()[0].action else { panic!("{:?}", self.outcomes()) };
        resize.sizing.containers[0].resources
    }

    /// Carries out a pass's evictions, and returns how many there were.
    fn pass(&mut self, replace: impl Fn(&Vpa, &Pod) -> Pod) -> usize {
        let before: Vec<_> = self.pods.iter().cloned().map(Arc::new).collect();
        let mut evicted = 0;
        for Decision { pod, action, .. } in self.plan() {
            let Action::Evict(Eviction { trial, .. }) = action else { continue };
            self.pods.retain(|other| other.uid != pod.uid);
            if let (Some(trial), Some(stays)) = (&trial, self.pods.last_mut()) {
                stays.marks.trial = Some(Box::new(trial.clone()));
            }
            self.ledger.record(&pod, &before, Outcome::Evicted { trial }, at(self.now));
            evicted += 1;
            let replacement = Pod { created: at(self.now + 1), ..replace(&self.vpa, &self.template) };
            self.pods.push(named(replacement, self.now + evicted));
        }
        self.now += 60;
        evicted as usize
    }

    fn app(&mut self) -> &mut Container {
        &mut self.pods[0].containers[0]
    }
}

fn named(pod: Pod, index: i64) -> Pod {
    let name = Name::from(format!("web-{index}"));
    Pod { uid: name.clone(), name, ..pod }
}

fn unsized_copy(_: &Vpa, template: &Pod) -> Pod {
    template.clone()
}

fn killed(started: i64, finished: i64) -> Option<Box<OomKill>> {
    Some(Box::new(OomKill { started: at(started), finished: at(finished) }))
}

#[test]
fn one_pod_goes_first_and_the_rest_follow_at_the_tolerance() {
    let mut world = World::undersized(UpdateMode::Recreate, 10);
    assert_eq!([(); 4].map(|()| world.pass(Vpa::admit)), [1, 5, 4, 0]);
}

#[test]
fn the_rest_wait_however_long_the_replacement_is_not_ready() {
    let mut world = World::undersized(UpdateMode::Recreate, 4);
    let never_ready = |vpa: &Vpa, template: &Pod| Pod { ready_since: None, ..vpa.admit(template) };
    assert_eq!((0..1000).map(|_| world.pass(never_ready)).sum::<usize>(), 1);
}

#[test]
fn an_unsized_replacement_stops_evictions_for_hours_across_restarts() {
    for replicas in [1, 4] {
        let mut world = World::undersized(UpdateMode::Recreate, replicas);
        world.vpa.policy.min_replicas = Some(1);
        let restart_and_pass = |world: &mut World| {
            (world.ledger, world.cluster.watching_since) = (Ledger::default(), at(world.now));
            world.pass(unsized_copy)
        };
        assert_eq!((0..239).map(|_| restart_and_pass(&mut world)).sum::<usize>(), 1);
        assert_eq!(world.outcomes()[0], "ReplacementNotSized");
        assert_eq!((0..100).map(|_| restart_and_pass(&mut world)).sum::<usize>(), 1);
    }
}

#[test]
fn a_replacement_born_in_a_gap_between_recommendations_is_no_failed_trial() {
    let mut world = World::undersized(UpdateMode::Recreate, 4);
    assert_eq!(world.pass(unsized_copy), 1);
    world.active_since = world.now;
    assert_eq!((0..100).map(|_| world.pass(unsized_copy)).sum::<usize>(), 1);
    assert_eq!(world.outcomes()[0], "ReplacementNotSized");
}

#[test]
fn a_lone_replica_explains_min_replicas() {
    assert_eq!(
        World::undersized(UpdateMode::Recreate, 1).plan()[0].message(),
        "Not updating web-0 (app: cpu 100m -> 500m): 1 replica is running and minReplicas is 2. \
         Set spec.updatePolicy.minReplicas to 1, or use updateMode InPlaceOrRecreate."
    );
}

#[test]
fn a_pod_inside_the_bounds_goes_only_when_old_and_a_tenth_off() {
    let mut world = World::new(UpdateMode::Recreate, 2, ("700m", ""), ("813m", ""));
    assert_eq!(world.outcomes(), ["WithinBounds"; 2]);
    world.now = 13 * 3600;
    assert_eq!(world.outcomes(), ["Evict", "AwaitingReplacement"]);
    world.vpa.recommendation.containers = vec![target("app", "750m", "")];
    assert_eq!(world.outcomes(), ["WithinBounds"; 2]);
}

#[test]
fn a_tiny_change_never_evicts_even_beside_a_larger_one_inside_the_bounds() {
    let mut world = World::new(UpdateMode::Recreate, 2, ("3m", "1000Mi"), ("6m", "1000Mi"));
    assert_eq!(world.outcomes(), ["ChangeTooSmall"; 2]);
    world.vpa.recommendation.containers = vec![target("app", "6m", "1020Mi")];
    world.now = 13 * 3600;
    assert_eq!(world.outcomes(), ["WithinBounds"; 2]);
}

#[test]
fn unready_pods_spend_the_budget_but_can_be_fixed() {
    let mut world = World::undersized(UpdateMode::Recreate, 2);
    world.pods[1] = Pod { ready_since: None, ..world.vpa.admit(&world.pods[1]) };
    assert_eq!(world.outcomes(), ["None", "EvictionToleranceSpent"]);
    world.pods[0].ready_since = None;
    assert_eq!(world.outcomes(), ["Evict", "None"]);
}

#[test]
fn an_owner_without_a_replica_count_still_has_a_budget() {
    let mut world = World::undersized(UpdateMode::Recreate, 6);
    world.replicas.clear();
    assert_eq!([(); 3].map(|()| world.pass(Vpa::admit)), [1, 3, 2]);
}

#[test]
fn eviction_requirements_test_only_the_named_resources() {
    let mut world = World::new(UpdateMode::Recreate, 2, ("500m", ""), ("100m", "100Mi"));
    let resources = ResourceSet { cpu: true, memory: false };
    world.vpa.policy.eviction_requirements =
        vec![EvictionRequirement { resources, change: ChangeRequirement::TargetHigherThanRequests }];
    assert_eq!(world.outcomes(), ["EvictionRequirementsNotMet"; 2]);
}

#[test]
fn with_no_node_large_enough_one_pod_tries_and_returns_when_the_target_falls() {
    let mut world = World::undersized(UpdateMode::Recreate, 3);
    world.cluster.node_sizes = vec![list("400m", "1Gi")];
    let pending = |vpa: &Vpa, template: &Pod| Pod {
        phase: Phase::Pending,
        placement: Placement::Unschedulable,
        ready_since: None,
        ..vpa.admit(template)
    };
    assert_eq!(world.pass(pending), 1);
    assert_eq!(world.outcomes(), ["None", "NoNodeFits", "NoNodeFits"]);
    world.vpa.recommendation.containers = vec![target("app", "300m", "100Mi")];
    assert_eq!(world.outcomes(), ["Evict", "AwaitingReplacement", "AwaitingReplacement"]);
}

#[test]
fn a_free_resize_needs_no_budget_and_a_restart_keeps_every_guard() {
    assert_eq!(World::undersized(UpdateMode::InPlace, 1).outcomes(), ["Resize"]);
    let mut world = World::undersized(UpdateMode::InPlace, 4);
    world.pods.iter_mut().for_each(|pod| pod.containers[0].restarts_for.cpu = true);
    assert_eq!(world.outcomes(), ["Restart", "Restart", "EvictionToleranceSpent", "EvictionToleranceSpent"]);
    world.pods.truncate(1);
    assert_eq!(world.outcomes(), ["TooFewReplicas"]);
}

#[test]
fn a_resource_that_restarts_is_left_out_unless_it_needs_the_change_itself() {
    let mut world = World::new(UpdateMode::InPlace, 2, ("100m", "500Mi"), ("500m", "550Mi"));
    world.app().restarts_for.memory = true;
    assert_eq!(world.resized_to(), resources("500m", "500Mi"));
}

#[test]
fn a_qos_change_evicts_or_holds_by_mode() {
    let best_effort = |mode| World::new(mode, 2, ("", ""), ("100m", "100Mi")).outcomes()[0];
    assert_eq!(best_effort(UpdateMode::InPlaceOrRecreate), "Evict");
    assert_eq!(best_effort(UpdateMode::InPlace), "CannotResize");

    let mut world = World::new(UpdateMode::InPlace, 1, ("100m/200m", "1Gi/1Gi"), ("500m", "1Gi"));
    world.vpa.every_container().controlled_values = ControlledValues::RequestsOnly;
    assert_eq!(world.resized_to(), resources("199m/200m", "1Gi/1Gi"));
}

#[test]
fn a_memory_limit_falls_only_well_above_use_and_on_a_few_replicas_at_once() {
    let mut world = World::new(UpdateMode::InPlaceOrRecreate, 2, ("1/1", "1Gi/1Gi"), ("1", "400Mi"));
    assert_eq!(world.outcomes(), ["MemoryLimitKept"; 2]);
    let using = |mib| ["web-0", "web-1"].map(|pod| ((pod.into(), "app".into()), Bytes(mib * MIB))).into();
    world.memory_use = using(380);
    assert_eq!(world.outcomes(), ["MemoryLimitKept"; 2]);
    world.memory_use = using(300);
    assert_eq!(world.outcomes(), ["Resize", "MemoryLimitKept"]);
}

#[test]
fn on_1_33_the_memory_limit_stays_and_the_rest_is_resized() {
    let mut world = World::new(UpdateMode::InPlaceOrRecreate, 2, ("1", "1Gi/2Gi"), ("100m", "400Mi"));
    world.cluster.resize = ResizeSupport::CannotLowerMemoryLimit;
    assert_eq!(world.resized_to(), resources("100m", "400Mi/2Gi"));
}

#[test]
fn an_oom_kill_is_acted_on_once_and_a_second_one_recreates() {
    let mut world = World::new(UpdateMode::InPlaceOrRecreate, 2, ("", "500Mi/500Mi"), ("", "600Mi"));
    world.app().last_oom = killed(0, 50);
    assert_eq!(world.outcomes(), ["Resize", "WithinBounds"]);
    world.pods[0].marks.oom_handled = Some(at(50));
    assert_eq!(world.outcomes(), ["WithinBounds"; 2]);
    world.app().last_oom = killed(60, 90);
    assert_eq!(world.outcomes(), ["Evict", "WithinBounds"]);
}

#[test]
fn a_deferred_resize_times_out_from_its_condition() {
    let mut world = World::new(UpdateMode::InPlaceOrRecreate, 2, ("500m", ""), ("500m", ""));
    world.app().actual = Some(Box::new(resources("100m", "")));
    world.pods[0].resize =
        Some(Box::new(Resize { state: ResizeState::Deferred, since: at(0), message: String::new() }));
    assert_eq!(world.outcomes()[0], "ResizeDeferred");
    world.now = 301;
    assert_eq!(world.outcomes()[0], "Evict");
    world.vpa.policy.mode = UpdateMode::InPlace;
    assert_eq!(world.outcomes()[0], "ResizeDeferred");
    world.vpa.recommendation.containers = vec![target("app", "110m", "")];
    assert_eq!(world.resized_to(), resources("110m", ""));
}

#[test]
fn a_boost_ends_on_time_and_lifts_nothing_for_siblings() {
    let mut world = World::undersized(UpdateMode::Recreate, 2);
    world.vpa.policy.min_replicas = Some(3);
    let duration = Some(std::time::Duration::from_secs(200));
    world.vpa.policy.startup_boost = Some(Boost { size: BoostSize::Factor(2), duration });
    world.pods[0] = world.vpa.admit(&world.pods[0]);
    assert_eq!(world.outcomes(), ["TooFewReplicas", "None"]);
    world.now = 200;
    assert_eq!(world.outcomes(), ["TooFewReplicas", "Resize"]);
}

#[test]
fn a_sidecar_evicts_only_after_an_oom_kill() {
    let mut world = World::new(UpdateMode::Recreate, 2, ("", "100Mi"), ("", "500Mi"));
    world.pods.iter_mut().for_each(|pod| pod.containers[0].role = Role::Sidecar);
    assert_eq!(world.outcomes(), ["OnlySidecarsDiffer"; 2]);
    world.app().last_oom = killed(0, 50);
    assert_eq!(world.outcomes(), ["Evict", "OnlySidecarsDiffer"]);
}

#[test]
fn a_pod_that_cannot_follow_adaptive_in_place_is_evicted_only_when_old_and_short_by_classic() {
    let outcome = |classic, hours: i64, patched| {
        let mut world = World::new(UpdateMode::InPlaceOrRecreate, 2, ("400m", ""), ("", ""));
        world.vpa.recommendation.containers = vec![adaptive_cpu("3", classic, "3", "")];
        world.pods.iter_mut().for_each(|pod| pod.marks.patched = patched);
        (world.cluster.resize, world.now) = (ResizeSupport::None, hours * 3600);
        world.outcomes()[0]
    };
    assert_eq!(outcome("400m", 100, true), "NotWorthEviction");
    assert_eq!(outcome("100m", 100, true), "NotWorthEviction");
    assert_eq!(outcome("1", 1, true), "NotWorthEviction");
    assert_eq!(outcome("1", 13, true), "Evict");
    // A pod from before the VPA is judged by classic alone.
    assert_eq!([outcome("400m", 1, false), outcome("100m", 1, false)], ["NotWorthEviction", "Evict"]);
}

#[test]
fn the_verdict_on_a_superseded_resize_does_not_evict() {
    let mut world = World::undersized(UpdateMode::InPlaceOrRecreate, 2);
    world.pods[1].containers[0].spec = resources("500m", "100Mi");
    world.app().actual = Some(Box::new(resources("100m", "100Mi")));
    world.app().spec = resources("99", "100Mi");
    world.pods[0].resize =
        Some(Box::new(Resize { state: ResizeState::Infeasible, since: at(0), message: String::new() }));
    let Action::Resize(resize) = world.plan().remove(0).action else { panic!("{:?}", world.outcomes()) };
    world.ledger.record(&world.pods[0], &[], Outcome::resized(&world.pods[0], &resize), at(world.now));

    world.app().spec = resources("500m", "100Mi");
    assert_eq!(world.outcomes(), ["ResizeInfeasible", "None"]);
    world.now += 60;
    assert_eq!(world.outcomes(), ["Evict", "None"]);
}

#[test]
fn a_container_that_crash_loops_after_an_oom_resize_is_not_resized_again() {
    let mut world = World::new(UpdateMode::InPlace, 1, ("100m", "345Mi"), ("100m", "512Mi"));
    world.pods[0].marks.oom_handled = Some(at(50));
    for killed in [60, 7200] {
        world.app().last_oom = Some(Box::new(OomKill { started: at(killed), finished: at(killed) }));
        world.now = killed + 30;
        for (ready_for, outcome) in [(None, "CannotResize"), (Some(1), "CannotResize"), (Some(20), "Resize")]
        {
            world.pods[0].ready_since = ready_for.map(|seconds| at(world.now - seconds));
            assert_eq!(world.outcomes(), [outcome], "{killed} {ready_for:?}");
        }
    }
}

#[test]
fn an_eviction_with_no_answer_holds_the_rest_only_if_the_pod_has_gone() {
    let mut world = World::undersized(UpdateMode::Recreate, 4);
    let Action::Evict(Eviction { trial: Some(trial), .. }) = world.plan().remove(0).action else { panic!() };
    world.ledger.begin_trial(trial);
    assert_eq!(world.outcomes()[0], "Evict");
    world.pods.remove(0);
    assert_eq!(world.outcomes(), ["AwaitingReplacement"; 3]);
}

#[test]
fn an_infeasible_resize_does_not_evict_past_a_quota() {
    let mut world = World::new(UpdateMode::Recreate, 2, ("5", ""), ("5", ""));
    world.pods.iter_mut().for_each(|pod| {
        pod.containers.iter_mut().for_each(|app| app.actual = Some(Box::new(resources("100m", ""))));
        pod.resize =
            Some(Box::new(Resize { state: ResizeState::Infeasible, since: at(0), message: String::new() }));
    });
    assert_eq!(world.outcomes()[0], "Evict");
    let quota = crate::constraints::Quota { hard: resources("6", ""), ..Default::default() };
    world.vpa.constraints.quotas = vec![Arc::new(quota)];
    world.vpa.constraints.footprint.peak_replicas = 3;
    assert_eq!(world.outcomes(), ["None"; 2]);
}

#[test]
fn an_unsized_replacement_fails_the_trial_even_if_it_is_too_young_to_evict() {
    let mut world = World::new(UpdateMode::Recreate, 4, ("700m", ""), ("813m", ""));
    world.now = 13 * 3600;
    let started = Some(at(world.now));
    let young = |_: &Vpa, template: &Pod| Pod { started, ..template.clone() };
    assert_eq!((0..200).map(|_| world.pass(young)).sum::<usize>(), 1);
    assert!(world.outcomes().contains(&"ReplacementNotSized"));
}

#[test]
fn the_rest_wait_while_no_replacement_is_created_and_without_a_replica_count_for_a_week() {
    for has_replica_count in [true, false] {
        let mut world = World::undersized(UpdateMode::Recreate, 8);
        world.replicas.retain(|_, _| has_replica_count);
        assert_eq!(world.pass(Vpa::admit), 1);
        world.pods.pop();
        (world.ledger, world.now) = (Ledger::default(), 100 * 3600);
        assert_eq!(world.outcomes(), ["AwaitingReplacement"; 7], "{has_replica_count}");
        world.now = 8 * 24 * 3600;
        assert_eq!(world.outcomes()[0], if has_replica_count { "AwaitingReplacement" } else { "Evict" });
    }
}

#[test]
fn no_pod_is_evicted_whose_replacement_a_quota_would_send_back_to_its_template() {
    let mut world = World::new(UpdateMode::Recreate, 4, ("100m", "512Mi"), ("100m", "2Gi"));
    world.pods = world.pods.iter().map(|pod| world.vpa.admit(pod)).collect();
    world.vpa.recommendation.containers = vec![target("app", "500m", "2Gi")];
    world.vpa.constraints.footprint.peak_replicas = 5;
    for (hard, outcome) in [("10Gi", "Evict"), ("9Gi", "ReplacementAtRisk")] {
        let quota = crate::constraints::Quota { hard: resources("", hard), ..Default::default() };
        world.vpa.constraints.quotas = vec![Arc::new(quota)];
        assert_eq!(world.outcomes()[0], outcome);
    }
}

#[test]
fn a_replacement_that_another_webhook_has_rounded_passes_the_trial() {
    let mut world = World::new(UpdateMode::Recreate, 4, ("100m", ""), ("813m", ""));
    let rounded = |vpa: &Vpa, template: &Pod| {
        let mut pod = vpa.admit(template);
        (pod.containers[0].spec, pod.marks.overridden) = (resources("900m", ""), true);
        pod
    };
    assert_eq!([(); 3].map(|()| world.pass(rounded)), [1, 2, 1]);
}
