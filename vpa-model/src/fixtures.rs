//! Terse builders for the model's tests.

use crate::{
    amount::{Resource, Resources},
    constraints::Constraints,
    features::Features,
    pod::{Container, Phase, Placement, Pod, Requirements},
    pod_annotations,
    policy::{ContainerPolicy, Policy},
    quantity::Rounding,
    recommendation::{Companions, ContainerRecommendation, Recommendation},
    sizing::{Purpose, Sizer, SizingSettings},
    workload::WorkloadRef,
};
use jiff::Timestamp;

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

/// An empty string leaves that resource out.
pub fn list(cpu: &str, memory: &str) -> Resources {
    Resources::from_fn(|resource| {
        let text = if resource == Resource::Cpu { cpu } else { memory };
        (!text.is_empty()).then(|| resource.units(text.parse().unwrap(), Rounding::Down))
    })
}

/// Each resource as `request` or `request/limit`.
pub fn resources(cpu: &str, memory: &str) -> Requirements {
    let (cpu, memory) =
        (cpu.split_once('/').unwrap_or((cpu, "")), memory.split_once('/').unwrap_or((memory, "")));
    Requirements { requests: list(cpu.0, memory.0), limits: list(cpu.1, memory.1) }
}

pub fn container(name: &str, cpu: &str, memory: &str) -> Container {
    Container { name: name.into(), spec: resources(cpu, memory), ..Default::default() }
}

/// Running and Ready since `at(0)`.
pub fn pod(containers: impl Into<crate::pod::Containers>) -> Pod {
    Pod {
        name: "web-0".into(),
        uid: "web-0".into(),
        owner: Some(WorkloadRef::new("apps/v1", "ReplicaSet", "web")),
        created: at(0),
        started: Some(at(0)),
        phase: Phase::Running,
        placement: Placement::Scheduled,
        ready_since: Some(at(0)),
        containers: containers.into(),
        ..Default::default()
    }
}

/// Bounds are 20% either side of the target.
pub fn target(name: &str, cpu: &str, memory: &str) -> ContainerRecommendation {
    let target = list(cpu, memory);
    let percent = |percent| Resources::from_fn(|resource| Some(target.get(resource)? * percent / 100));
    ContainerRecommendation {
        name: name.into(),
        target,
        lower_bound: percent(80),
        upper_bound: percent(120),
        ..Default::default()
    }
}

#[derive(Clone, Debug)]
pub struct Vpa {
    pub policy: Policy,
    pub recommendation: Recommendation,
    pub constraints: Constraints,
    pub settings: SizingSettings,
    pub features: Features,
}

impl Vpa {
    pub fn recommending(containers: impl Into<Vec<ContainerRecommendation>>) -> Self {
        Self {
            policy: Policy { containers: vec![ContainerPolicy::DEFAULT], ..Default::default() },
            recommendation: Recommendation { containers: containers.into() },
            constraints: Constraints::default(),
            settings: SizingSettings::default(),
            features: Features::FULL,
        }
    }

    pub fn every_container(&mut self) -> &mut ContainerPolicy {
        &mut self.policy.containers[0]
    }

    pub fn sizer(&self) -> Sizer<'_> {
        let Self { policy, recommendation, constraints, settings, features } = self;
        Sizer { policy, recommendation, constraints, settings, features: *features }
    }

    /// The pod as it is stored after the webhook.
    pub fn admit(&self, pod: &Pod) -> Pod {
        let sizing = self.sizer().size(pod, Purpose::Admit);
        let annotations = self.sizer().annotations(pod, &sizing, "web");
        let mut admitted = pod.clone();
        for (container, resources) in admitted.containers.iter_mut().zip(sizing.resources()) {
            container.spec = resources;
        }
        pod_annotations::read(&mut admitted, annotations.iter().map(|(k, v)| (k.as_str(), v.as_str())));
        admitted
    }
}

/// An `adaptive` CPU target beside the `classic` one, the long-term peak and the start-up peak.
pub fn adaptive_cpu(own: &str, classic: &str, peak: &str, startup: &str) -> ContainerRecommendation {
    let classic = target("app", classic, "");
    let companions = Companions {
        classic_target: classic.target,
        classic_lower_bound: classic.lower_bound,
        classic_upper_bound: classic.upper_bound,
        peak: list(peak, ""),
        startup: list(startup, ""),
    };
    ContainerRecommendation { adaptive: Some(Box::new(companions)), ..target("app", own, "") }
}
