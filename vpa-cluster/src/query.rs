//! Which VPA governs this pod, and which pods does this VPA have?

use crate::{
    lookup::Found,
    state::{Namespace, State},
};
use jiff::Timestamp;
use std::{collections::HashMap, sync::Arc};
use vpa_api::Vpa;
use vpa_model::{
    Name,
    amount::Resources,
    constraints::{Constraints, Footprint, LimitRanges},
    pod::{Pod, Role},
    update::Notice,
    workload::{Kind, WorkloadRef},
};

/// Far above any real chain. It also ends a cycle of owners.
pub(crate) const MAX_OWNER_DEPTH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    Found,
    /// A custom kind that we may not read, or have not yet. Its pods are still found by their owners.
    #[default]
    Unverified,
    /// With the cause and the way out.
    Missing(String),
}

/// A VPA's target and everything under it.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub target: Target,
    pub pods: Vec<Arc<Pod>>,
    pub selector: Option<String>,
    /// The containers of the pod template, where it is known.
    pub containers: Option<Vec<(Name, Role)>>,
}

/// What the update decision needs to know of a VPA.
#[derive(Clone, Debug, Default)]
pub struct Governed {
    pub target: Target,
    pub pods: Vec<Arc<Pod>>,
    pub replicas: HashMap<WorkloadRef, u32>,
    pub constraints: Constraints,
    /// An older VPA that governs some of the target's pods instead.
    pub rival: Option<Name>,
    pub active_since: Timestamp,
}

impl Governed {
    /// What keeps the VPA as a whole from its work.
    pub fn notices(&self, vpa: &Vpa) -> Vec<Notice> {
        let missing = if let Target::Missing(message) = &self.target { Some(message.clone()) } else { None };
        let rival = self.rival.as_ref().filter(|_| vpa.policy.changes_pods()).map(|rival| {
            format!(
                "VPA {rival} covers the same pods and governs them, as the older or first by name. Delete one \
                 of the two, or set its updateMode to Off."
            )
        });
        let sentences = |all: &[String]| (!all.is_empty()).then(|| format!("{}.", all.join(". ")));
        let all = [
            ("TargetNotFound", missing),
            ("OverlappingVpa", rival),
            ("InvalidSpec", sentences(&vpa.problems)),
            ("FieldNeedsFeatureGate", sentences(&vpa.gated)),
        ];
        let notice = |(reason, message): (_, Option<_>)| {
            Some(Notice { reason, warning: true, message: message?, pods: 1 })
        };
        all.into_iter().filter_map(notice).collect()
    }
}

impl State {
    pub fn vpas(&self) -> impl Iterator<Item = &Arc<Vpa>> {
        self.namespaces.values().flat_map(|namespace| namespace.vpas.values())
    }

    pub fn vpa(&self, namespace: &str, name: &str) -> Option<&Arc<Vpa>> {
        self.namespaces.get(namespace)?.vpas.get(name)
    }

    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Arc<Pod>> {
        self.namespaces.get(namespace)?.pods.get(name)
    }

    /// The known owners of a namespace, in no order.
    pub fn owners(&self, namespace: &str) -> impl Iterator<Item = &WorkloadRef> + use<'_> {
        self.namespaces.get(namespace).into_iter().flat_map(|namespace| namespace.owners.keys())
    }

    /// Every VPA that targets this owner or one above it.
    pub fn vpas_over<'a>(
        &'a self,
        namespace: &str,
        owner: &'a WorkloadRef,
    ) -> impl Iterator<Item = &'a Arc<Vpa>> + use<'a> {
        self.namespaces.get(namespace).into_iter().flat_map(move |namespace| namespace.vpas_over(owner))
    }

    /// The one VPA that may change this owner's pods.
    pub fn governing<'a>(&'a self, namespace: &str, owner: &'a WorkloadRef) -> Option<&'a Arc<Vpa>> {
        winner(self.vpas_over(namespace, owner))
    }

    pub fn workload(&self, vpa: &Vpa) -> Workload {
        let (namespace, target) = match self.locate(vpa) {
            Ok(found) => found,
            Err(target) => return Workload { target, ..Default::default() },
        };
        let template = namespace
            .owners
            .get(target)
            .and_then(|owner| owner.template.as_deref().cloned())
            .unwrap_or_default();
        Workload {
            target: namespace.target(target),
            pods: namespace.pods_under(&namespace.family(target)),
            selector: template.selector,
            containers: template.containers,
        }
    }

    pub fn governed(&self, vpa: &Vpa) -> Governed {
        let (namespace, target) = match self.locate(vpa) {
            Ok(found) => found,
            Err(target) => return Governed { target, ..Default::default() },
        };
        let provided = vpa.condition("RecommendationProvided").and_then(|condition| condition.since);
        let mut governed = Governed {
            target: namespace.target(target),
            constraints: namespace.constraints(target),
            active_since: provided.unwrap_or_default().max(vpa.configured),
            ..Default::default()
        };
        for owner in namespace.family(target) {
            let has_pods = !namespace.pods.keys_at(owner).is_empty();
            if !has_pods {
                continue;
            }
            match winner(namespace.vpas_over(owner)) {
                Some(other) if other.name != vpa.name => governed.rival = Some(other.name.clone()),
                _ => {
                    governed.pods.extend(namespace.pods.at(owner).cloned());
                    governed
                        .replicas
                        .extend(namespace.replicas(owner).map(|replicas| (owner.clone(), replicas)));
                }
            }
        }
        governed
    }

    pub fn constraints(&self, vpa: &Vpa) -> Constraints {
        self.locate(vpa).map(|(namespace, target)| namespace.constraints(target)).unwrap_or_default()
    }

    /// The distinct allocatable sizes of the nodes.
    pub fn node_sizes(&self) -> Vec<Resources> {
        let sizes: std::collections::HashSet<_> = self.nodes.values().copied().collect();
        sizes.into_iter().collect()
    }

    fn locate<'a>(&'a self, vpa: &'a Vpa) -> Result<(&'a Namespace, &'a WorkloadRef), Target> {
        let target = vpa.target.as_ref().map_err(|cause| Target::Missing(format!("{cause}.")))?;
        Ok((self.namespaces.get(&vpa.namespace).ok_or(Target::Unverified)?, target))
    }
}

/// The oldest, then the first by name, among those that ever change a pod.
pub(crate) fn winner<'a>(vpas: impl Iterator<Item = &'a Arc<Vpa>>) -> Option<&'a Arc<Vpa>> {
    vpas.filter(|vpa| vpa.policy.changes_pods()).min_by_key(|vpa| (vpa.created, &vpa.name))
}

impl Namespace {
    /// The owner and those above it, as far as they are known.
    pub fn chain<'a>(&'a self, owner: &'a WorkloadRef) -> impl Iterator<Item = &'a WorkloadRef> {
        std::iter::successors(Some(owner), |link| self.owners.get(*link)?.parent.as_ref())
            .take(MAX_OWNER_DEPTH)
    }

    fn vpas_over<'a>(&'a self, owner: &'a WorkloadRef) -> impl Iterator<Item = &'a Arc<Vpa>> {
        self.chain(owner).flat_map(|link| self.vpas.at(link))
    }

    /// The workload and every owner below it.
    fn family<'a>(&'a self, root: &'a WorkloadRef) -> Vec<&'a WorkloadRef> {
        let mut family = vec![root];
        let mut next = 0;
        while let Some(parent) = family.get(next).copied() {
            // An owner has one parent, so only the root can come round again.
            family.extend(self.owners.keys_at(parent).iter().filter(|child| *child != root));
            next += 1;
        }
        family
    }

    fn pods_under(&self, family: &[&WorkloadRef]) -> Vec<Arc<Pod>> {
        family.iter().flat_map(|owner| self.pods.at(owner)).cloned().collect()
    }

    fn target(&self, target: &WorkloadRef) -> Target {
        let missing = |cause: &str| Target::Missing(format!("The target {target} {cause}."));
        let absent = "does not exist in this namespace. Create it, or correct spec.targetRef";
        match (target.kind.custom(), self.lookups.get(target).map(|lookup| lookup.found)) {
            (None, _) if self.owners.get(target).is_some() => Target::Found,
            (None, _) | (_, Some(Found::No)) => missing(absent),
            (_, Some(Found::UnknownKind)) => missing(
                "is of a kind that the cluster does not serve. Correct kind and apiVersion in spec.targetRef",
            ),
            (_, Some(Found::Yes)) => Target::Found,
            (_, Some(Found::NotPermitted) | None) => Target::Unverified,
        }
    }

    /// A custom owner's count is minutes old, so it is never taken to be below what runs.
    fn replicas(&self, owner: &WorkloadRef) -> Option<u32> {
        let wanted = self.owners.get(owner)?.replicas?;
        let live = || self.pods.at(owner).filter(|pod| pod.is_live()).count() as u32;
        Some(if owner.kind.custom().is_some() { wanted.max(live()) } else { wanted })
    }

    fn peak_replicas(&self, owner: &WorkloadRef, depth: usize) -> u32 {
        match self.owners.get(owner).and_then(|owner| Some(owner.replicas?.saturating_add(owner.surge))) {
            Some(peak) => peak,
            None if depth >= MAX_OWNER_DEPTH => 0,
            None => (self.owners.keys_at(owner).iter())
                .filter(|_| owner.kind != Kind::CronJob)
                .fold(0, |sum: u32, child| sum.saturating_add(self.peak_replicas(child, depth + 1))),
        }
    }

    fn constraints(&self, target: &WorkloadRef) -> Constraints {
        let mut constraints = Constraints {
            limit_ranges: self
                .limit_ranges
                .values()
                .copied()
                .fold(LimitRanges::default(), LimitRanges::intersect),
            quotas: self.quotas.values().cloned().collect(),
            ..Default::default()
        };
        if self.hpas.is_empty() && self.quotas.is_empty() {
            return constraints;
        }
        let family = self.family(target);
        let hpas =
            self.chain(target).skip(1).chain(family.iter().copied()).flat_map(|link| self.hpas.at(link));
        constraints.hpa_metrics = hpas.flat_map(|hpa| hpa.metrics.iter().cloned()).collect();
        if !self.quotas.is_empty() {
            let pods = self.pods_under(&family);
            let live = pods.iter().filter(|pod| pod.is_live()).count() as u32;
            constraints.footprint = Footprint::of(&pods, self.peak_replicas(target, 0).max(live));
        }
        constraints
    }
}
