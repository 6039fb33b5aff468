//! What resources should this pod have?
//!
//! Each resource goes through the same steps, and each step that bites leaves a [`Cap`]:
//!
//! ```text
//! target -> start-up -> low confidence -> policy -> container range -> pod range -> boost -> quota
//! ```
//!
//! Limits follow from the container's original ratio, so sizing a sized pod changes nothing.

mod adaptive;
mod admitted;
mod boost;
mod cap;
mod limit;
mod pod_fit;
mod request;
#[cfg(test)]
mod tests;

pub use cap::{Cap, CapKind};

use crate::{
    amount::{Millicores, Resource, ResourceSet, Resources, Units},
    constraints::{Constraints, Violation},
    features::Features,
    pod::{Container, Pod, Requirements},
    policy::Policy,
    recommendation::Recommendation,
};
use jiff::Timestamp;
use request::Request;

#[derive(Clone, Debug, clap::Args)]
pub struct SizingSettings {
    /// A limit is never scaled past the larger of its original value and this many times the new request; 0 for no ceiling. Give the updater and the admission controller the same value
    #[arg(long, default_value_t = 10)]
    pub max_limit_request_ratio: u32,

    /// The most CPU that a startup boost may request
    #[arg(skip)]
    pub max_boosted_cpu: Option<Millicores>,
}

impl Default for SizingSettings {
    fn default() -> Self {
        crate::flag_defaults()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A pod is being created. Startup boosts apply.
    Admit,
    /// A pod exists. CPU that is still boosted stays as it is.
    Update,
    /// As `Update`, for a pod so young that it keeps what `adaptive` gave it to start with.
    Start,
    /// As `Update`, to judge an eviction: `classic` stands in for `adaptive`.
    Replace,
    /// Only the CPU of containers whose boost is over by this time moves.
    EndBoost(Timestamp),
}

#[derive(Clone, Copy, Debug)]
pub struct Sizer<'a> {
    pub policy: &'a Policy,
    pub recommendation: &'a Recommendation,
    pub constraints: &'a Constraints,
    pub settings: &'a SizingSettings,
    pub features: Features,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sizing {
    /// One for each of the pod's containers, in its order.
    pub containers: Vec<SizedContainer>,
    pub caps: Vec<Cap>,
    /// Set if the API server would refuse the pod both as it is and as it should be.
    pub violation: Option<Violation>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SizedContainer {
    pub resources: Requirements,
    /// The resources that the VPA set. The rest are as in the spec.
    pub sized: ResourceSet,
    /// The recommendation's bounds, capped like the request and always around it.
    pub lower_bound: Resources,
    pub upper_bound: Resources,
    pub boosted: bool,
}

/// A value to write. A limit is given only where it moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change<'a> {
    pub container: &'a Container,
    pub resource: Resource,
    pub request: Units,
    pub limit: Option<Units>,
}

impl Sizing {
    pub fn resources(&self) -> impl Iterator<Item = Requirements> + Clone {
        self.containers.iter().map(|container| container.resources)
    }

    /// What differs from the pod's spec.
    pub fn changes<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = Change<'a>> {
        pod.containers.iter().zip(self.resources()).flat_map(|(container, new)| {
            Resource::ALL.into_iter().filter_map(move |resource| {
                let old_limit = container.spec.limits.get(resource);
                new.differs_in(&container.spec, resource).then_some(Change {
                    container,
                    resource,
                    request: new.requests.get(resource)?,
                    limit: new.limits.get(resource).filter(|limit| Some(*limit) != old_limit),
                })
            })
        })
    }
}

/// One resource of one pod, being sized.
#[derive(Clone, Copy)]
struct Task<'a> {
    sizer: &'a Sizer<'a>,
    pod: &'a Pod,
    purpose: Purpose,
    resource: Resource,
}

/// What a quota leaves room for. Each is tried in turn.
#[derive(Clone, Copy)]
enum Room<'a> {
    All,
    NoBoost,
    AsMuchAs(&'a Pod),
    NoRaise,
}

/// The outcome for one resource: a request for each container that moves.
struct Draft {
    requests: Vec<Option<Request>>,
    caps: Vec<Cap>,
}

impl Sizer<'_> {
    pub fn size(&self, pod: &Pod, purpose: Purpose) -> Sizing {
        let pod = &*boost::undone(pod, purpose);
        let unchanged = pod.specs().map(|resources| SizedContainer { resources, ..Default::default() });
        let mut sizing = Sizing { containers: unchanged.collect(), ..Default::default() };
        for resource in Resource::ALL {
            Task { sizer: self, pod, purpose, resource }.size_into(&mut sizing);
        }
        sizing
    }

    /// When a container's boost is over, once that is known.
    pub fn boost_end(&self, pod: &Pod, container: &Container) -> Option<Timestamp> {
        let ready = pod.ready_since.filter(|_| container.boosted)?;
        Some(crate::time::after(ready, self.policy.boost_duration(&container.name)))
    }
}

impl Task<'_> {
    fn size_into(&self, sizing: &mut Sizing) {
        let resource = self.resource;
        let mut draft = self.draft_within_quota();
        let ranges = &self.sizer.constraints.limit_ranges;
        if let Some(violation) = ranges.violation(self.pod, resource, &self.resources(&draft.requests)) {
            let starting_points: Vec<_> =
                self.pod.containers.iter().map(|c| *self.starting_point(c)).collect();
            if ranges.violation(self.pod, resource, &starting_points).is_none() {
                return self.stay_at_starting_point(&draft, violation, sizing);
            }
            sizing.violation = Some(violation);
        }
        sizing.caps.append(&mut draft.caps);
        for ((container, request), sized) in
            self.pod.containers.iter().zip(&draft.requests).zip(&mut sizing.containers)
        {
            let Some(request) = request else { continue };
            request.write(resource, &mut sized.resources);
            sized.sized.insert(resource);
            sized.boosted |= request.boosted;
            sized.lower_bound.set(resource, request.lower.map(|lower| lower.min(request.units)));
            sized.upper_bound.set(resource, request.upper.map(|upper| upper.max(request.units)));
            let ceiling = request.rule.ceiling_applied(request.units);
            sizing.caps.extend(ceiling.map(|(kind, wanted, got)| self.cap(container, kind, wanted, got)));
        }
    }

    fn stay_at_starting_point(&self, draft: &Draft, violation: Violation, sizing: &mut Sizing) {
        for ((container, request), sized) in
            self.pod.containers.iter().zip(&draft.requests).zip(&mut sizing.containers)
        {
            let Some(request) = request else { continue };
            let start = self.starting_point(container);
            sized.resources.copy_from(start, self.resource);
            let kept = start.requests.or_zero(self.resource);
            sizing.caps.push(self.cap(container, CapKind::WouldBeInvalid(violation), request.units, kept));
        }
    }

    fn draft_within_quota(&self) -> Draft {
        let wanted = self.draft(Room::All);
        let Some(quota) = self.quota_cap(&wanted) else { return wanted };
        let sibling = self.sizer.constraints.footprint.newest.as_deref();
        let lesser = [Some(Room::NoBoost), sibling.map(Room::AsMuchAs)];
        let mut draft = (lesser.into_iter().flatten().filter(|_| self.purpose == Purpose::Admit))
            .map(|room| self.draft(room))
            .find(|draft| self.quota_cap(draft).is_none())
            .unwrap_or_else(|| self.draft(Room::NoRaise));
        for ((container, wanted), got) in
            self.pod.containers.iter().zip(&wanted.requests).zip(&draft.requests)
        {
            let got = got.as_ref().map_or(container.spec.requests.or_zero(self.resource), |got| got.units);
            if let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.units > got) {
                draft.caps.push(self.cap(container, quota.clone(), wanted.units, got));
            }
        }
        draft
    }

    fn quota_cap(&self, draft: &Draft) -> Option<CapKind> {
        let Constraints { quotas, footprint, .. } = self.sizer.constraints;
        if quotas.is_empty() || !self.may_hold() {
            return None;
        }
        let before = self.pod.charge(self.pod.containers.iter().map(|c| *self.starting_point(c)));
        let after = self.pod.charge(self.resources(&draft.requests));
        quotas.iter().find_map(|quota| {
            let short_by = quota.shortfall(self.pod, footprint, self.resource, &before, &after)?;
            Some(CapKind::Quota { quota: quota.name.clone(), short_by, replicas: footprint.peak_replicas })
        })
    }

    fn draft(&self, room: Room) -> Draft {
        let mut caps = Vec::new();
        let requests = self.pod.containers.iter().map(|c| self.request(c, room, &mut caps)).collect();
        let mut draft = Draft { requests, caps };
        self.fit_pod(&mut draft);
        if matches!(room, Room::All) {
            self.add_boost(&mut draft);
        }
        draft
    }

    /// Upstream's updater evicts any pod outside the bounds, so beside it a new pod gets the target.
    fn may_hold(&self) -> bool {
        self.purpose != Purpose::Admit || self.sizer.features.all_ours()
    }

    /// A webhook that is called again starts over from what it first saw.
    fn starting_point<'c>(&self, container: &'c Container) -> &'c Requirements {
        if self.purpose == Purpose::Admit { container.original() } else { container.current() }
    }

    fn resources(&self, requests: &[Option<Request>]) -> Vec<Requirements> {
        let mut all: Vec<_> = self.pod.specs().collect();
        for (resources, request) in all.iter_mut().zip(requests) {
            if let Some(request) = request {
                request.write(self.resource, resources);
            }
        }
        all
    }

    fn cap(&self, container: &Container, kind: CapKind, wanted: Units, got: Units) -> Cap {
        Cap { container: container.name.clone(), resource: self.resource, kind, wanted, got }
    }
}
