//! Each watched collection, and the records that it leaves.

use crate::{
    Apis, Change, Needs,
    cluster::Shared,
    decode::{
        limits::{WireHpa, WireLimitRange, WireNode, WireQuota},
        owner::WireOwner,
        pod::WirePod,
    },
    follower::Follower,
    state::{Namespace, State},
    watch::{Key, Source, Wire},
};
use futures::future::BoxFuture;
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};
use vpa_api::{Vpa, request::ApiError, wire::VerticalPodAutoscaler};
use vpa_model::{
    Name,
    amount::Resource,
    pod::Pod,
    workload::{Kind, WorkloadRef},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Feed {
    Vpas,
    Pods { finished: bool },
    Owners(Kind),
    LimitRanges,
    Quotas,
    Hpas,
    Nodes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Live,
    /// It has been listed, but changes are not arriving.
    Stale,
    /// An optional feed that we may not read.
    Off,
}

/// The API version and plural under which a built-in kind is served.
pub fn endpoint(kind: &Kind) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        Kind::Deployment => ("apps/v1", "deployments"),
        Kind::ReplicaSet => ("apps/v1", "replicasets"),
        Kind::StatefulSet => ("apps/v1", "statefulsets"),
        Kind::DaemonSet => ("apps/v1", "daemonsets"),
        Kind::ReplicationController => ("v1", "replicationcontrollers"),
        Kind::Job => ("batch/v1", "jobs"),
        Kind::CronJob => ("batch/v1", "cronjobs"),
        Kind::Custom(_) => return None,
    })
}

impl Feed {
    pub fn needed(needs: Needs, all_ours: bool) -> Vec<Self> {
        let pods = Self::Pods { finished: needs == Needs::Recommender };
        let own = match needs {
            Needs::Recommender => vec![pods],
            Needs::Updater => vec![pods, Self::LimitRanges, Self::Quotas, Self::Hpas, Self::Nodes],
            Needs::Webhook if all_ours => vec![Self::LimitRanges, Self::Quotas, Self::Hpas],
            Needs::Webhook => vec![Self::LimitRanges],
        };
        [Self::Vpas].into_iter().chain(Kind::BUILT_IN.map(Self::Owners)).chain(own).collect()
    }

    /// What is lost without this feed, if the daemons can do without it.
    pub fn optional(&self) -> Option<&'static str> {
        match self {
            Self::Quotas => Some("only the first-pod rule protects against a quota"),
            Self::Hpas => Some("conflicts with HorizontalPodAutoscalers go unnoticed"),
            Self::Nodes => Some("a size that no node can hold goes unnoticed until the first pod tries"),
            _ => None,
        }
    }

    pub fn source(&self, apis: &Apis, namespace: Option<&str>) -> Option<Source> {
        let vpas = apis.served.vpas.map(|endpoint| (endpoint.api_version(), endpoint.plural));
        let (api_version, plural) = match self {
            Self::Vpas => vpas.as_ref().map(|(api_version, plural)| (api_version.as_str(), *plural))?,
            Self::Pods { .. } => ("v1", "pods"),
            Self::Owners(kind) => endpoint(kind)?,
            Self::LimitRanges => ("v1", "limitranges"),
            Self::Quotas => ("v1", "resourcequotas"),
            Self::Hpas => (
                if apis.minor < 23 { "autoscaling/v2beta2" } else { "autoscaling/v2" },
                "horizontalpodautoscalers",
            ),
            Self::Nodes => ("v1", "nodes"),
        };
        let unfinished = "status.phase!=Succeeded,status.phase!=Failed";
        Some(Source {
            api_version: api_version.to_owned(),
            plural,
            namespace: namespace.filter(|_| *self != Self::Nodes).map(Name::from),
            field_selector: (*self == Self::Pods { finished: false }).then_some(unfinished),
        })
    }

    pub fn keys(&self, state: &State) -> HashSet<Key> {
        let names = |namespace: &Namespace| -> Vec<Name> {
            match self {
                Self::Vpas => namespace.vpas.keys().cloned().collect(),
                Self::Pods { .. } => namespace.pods.keys().cloned().collect(),
                Self::Owners(kind) => {
                    namespace.owners.keys().filter(|o| o.kind == *kind).map(|o| o.name.clone()).collect()
                }
                Self::LimitRanges => namespace.limit_ranges.keys().cloned().collect(),
                Self::Quotas => namespace.quotas.keys().cloned().collect(),
                Self::Hpas => namespace.hpas.keys().cloned().collect(),
                Self::Nodes => Vec::new(),
            }
        };
        let nodes = state.nodes.keys().filter(|_| *self == Self::Nodes);
        (state.namespaces.iter())
            .flat_map(|(namespace, all)| {
                names(all).into_iter().map(|name| Key { namespace: namespace.clone(), name })
            })
            .chain(nodes.map(|name| Key { namespace: Name::default(), name: name.clone() }))
            .collect()
    }

    /// Lists once and, if `follow`, goes on for ever.
    pub fn run(self, shared: Arc<Shared>, follow: bool) -> BoxFuture<'static, Result<(), ApiError>> {
        fn of<W: Wire + 'static>(
            feed: Feed,
            shared: Arc<Shared>,
            follow: bool,
            store: impl Fn(&Shared, Key, Option<W>) + Send + Sync + 'static,
        ) -> BoxFuture<'static, Result<(), ApiError>> {
            let follower = Follower { feed, shared, store: Box::new(store) };
            Box::pin(async move { if follow { follower.follow().await } else { follower.list_once().await } })
        }
        match self.clone() {
            Self::Vpas => of(self, shared, follow, store_vpa),
            Self::Pods { finished: false } => {
                of(self, shared, follow, |shared, key, wire: Option<WirePod>| {
                    store_pod(shared, key, wire.map(WirePod::into_pod));
                })
            }
            // These are the recommender's, which changes no pod and so needs no UID.
            Self::Pods { finished: true } => {
                of(self, shared, follow, |shared, key, wire: Option<WirePod>| {
                    store_pod(shared, key, wire.map(|wire| Pod { uid: Name::default(), ..wire.into_pod() }));
                })
            }
            Self::Owners(kind) => of(self, shared, follow, move |shared, key, wire: Option<WireOwner>| {
                let (name, owner) =
                    (WorkloadRef::of(kind.clone(), key.name), wire.map(WireOwner::into_owner));
                let parent = owner.as_ref().and_then(|owner| owner.parent.clone());
                if shared.edit(&key.namespace, |all| all.owners.set(name, owner)).is_none() {
                    shared.note_reference(parent.as_ref());
                }
            }),
            Self::LimitRanges => of(self, shared, follow, |shared, key, wire: Option<WireLimitRange>| {
                shared.edit(&key.namespace, |all| {
                    set(&mut all.limit_ranges, key.name, wire.map(WireLimitRange::into_ranges))
                });
            }),
            Self::Quotas => of(self, shared, follow, store_quota),
            Self::Hpas => of(self, shared, follow, |shared, key, wire: Option<WireHpa>| {
                shared.edit(&key.namespace, |all| all.hpas.set(key.name, wire.and_then(WireHpa::into_hpa)));
            }),
            Self::Nodes => of(self, shared, follow, |shared, key, wire: Option<WireNode>| {
                let nodes = &mut shared.state.write().nodes;
                match wire {
                    Some(node) => nodes.insert(key.name, node.status.allocatable),
                    None => nodes.remove(&key.name),
                };
            }),
        }
    }
}

fn set<V>(map: &mut BTreeMap<Name, V>, name: Name, value: Option<V>) {
    match value {
        Some(value) => map.insert(name, value),
        None => map.remove(&name),
    };
}

fn store_vpa(shared: &Shared, key: Key, wire: Option<VerticalPodAutoscaler>) {
    let vpa = wire.map(|wire| Arc::new(Vpa::decode(wire, &shared.features)));
    let old = shared.edit(&key.namespace, |all| all.vpas.set(key.name.clone(), vpa.clone()));
    if let Some(vpa) = vpa.filter(|vpa| old.as_ref() != Some(vpa)) {
        if old.is_none_or(|old| old.target != vpa.target) {
            shared.note_reference(vpa.target.as_ref().ok());
        }
        shared.announce(Change::Vpa(key));
    }
}

/// A pod that has no owner can have no VPA.
fn store_pod(shared: &Shared, key: Key, pod: Option<Pod>) {
    let pod = pod.filter(|pod| pod.owner.is_some());
    let (old, pod) = shared.edit(&key.namespace, |all| {
        let pod = pod.map(|pod| Arc::new(all.sharing_with_siblings(pod)));
        (all.set_pod(key.name, pod.clone()), pod)
    });
    let Some(pod) = pod else { return };
    if old.is_none() {
        shared.note_reference(pod.owner.as_ref());
    }
    let is_pressing = |pod: &Pod| pod.containers.iter().any(|c| c.boosted || c.last_oom.is_some());
    if is_pressing(&pod) && old.as_ref() != Some(&pod) {
        shared.announce(Change::Pod { namespace: key.namespace, pod });
    }
}

fn store_quota(shared: &Shared, key: Key, wire: Option<WireQuota>) {
    let limits_size = |hard: vpa_model::pod::Requirements| {
        Resource::ALL.iter().any(|r| (hard.requests + hard.limits).get(*r).is_some())
    };
    let quota = wire.map(WireQuota::into_quota).filter(|quota| limits_size(quota.hard)).map(Arc::new);
    if quota.is_some() {
        shared.quota_seen.notify_one();
    }
    shared.edit(&key.namespace, |all| set(&mut all.quotas, key.name, quota));
}
