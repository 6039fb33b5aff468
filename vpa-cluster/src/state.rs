//! The records, and the indexes that are kept in step with them.

use crate::{
    decode::{limits::Hpa, owner::Owner},
    lookup::Lookup,
};
use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    sync::Arc,
};
use vpa_api::Vpa;
use vpa_model::{
    Name,
    amount::Resources,
    constraints::{LimitRanges, Quota},
    pod::{Phase, Pod},
    workload::WorkloadRef,
};

const SIBLINGS_COMPARED: usize = 8;
/// Most workloads have no more pods or ReplicaSets than this, so up to here an index has no spare room.
const FEW: usize = 16;

#[derive(Default)]
pub struct State {
    pub(crate) namespaces: BTreeMap<Name, Namespace>,
    pub(crate) nodes: HashMap<Name, Resources>,
}

#[derive(Default)]
pub(crate) struct Namespace {
    pub vpas: Indexed<Name, Arc<Vpa>>,
    pub pods: Indexed<Name, Arc<Pod>>,
    pub owners: Indexed<WorkloadRef, Owner>,
    pub hpas: Indexed<Name, Hpa>,
    pub lookups: HashMap<WorkloadRef, Lookup>,
    pub limit_ranges: BTreeMap<Name, LimitRanges>,
    pub quotas: BTreeMap<Name, Arc<Quota>>,
}

impl State {
    /// Changes one namespace, which exists only while it holds something.
    pub(crate) fn edit<T>(&mut self, name: &Name, change: impl FnOnce(&mut Namespace) -> T) -> T {
        let namespace = self.namespaces.entry(name.clone()).or_default();
        let result = change(namespace);
        if namespace.is_empty() {
            self.namespaces.remove(name);
        }
        result
    }
}

impl Namespace {
    /// The same pod, holding no copy of what one of its owner's first few pods holds.
    pub(crate) fn sharing_with_siblings(&self, mut pod: Pod) -> Pod {
        let siblings = pod.owner.iter().flat_map(|owner| self.pods.at(owner));
        let twin = siblings.take(SIBLINGS_COMPARED).find(|sibling| sibling.containers == pod.containers);
        if let Some(twin) = twin {
            pod.containers = twin.containers.clone();
        }
        pod
    }

    /// As [`Indexed::set`], but of an owner's pods that succeeded without a kill only the newest is kept. It shows
    /// that the workload has had pods; the others tell nothing and can pile up for ever.
    pub(crate) fn set_pod(&mut self, name: Name, pod: Option<Arc<Pod>>) -> Option<Arc<Pod>> {
        let is_spent = |pod: &&Arc<Pod>| {
            pod.phase == Phase::Succeeded
                && pod.containers.iter().all(|container| container.last_oom.is_none())
        };
        let owner = pod.as_ref().filter(is_spent).and_then(|pod| pod.owner.clone());
        let old = self.pods.set(name, pod);
        let spent: Vec<_> = owner.iter().flat_map(|owner| self.pods.at(owner)).filter(is_spent).collect();
        if let [first, second] = spent[..] {
            let older = if first.created <= second.created { first } else { second };
            self.pods.set(older.name.clone(), None);
        }
        old
    }

    fn is_empty(&self) -> bool {
        self.vpas.is_empty()
            && self.pods.is_empty()
            && self.owners.is_empty()
            && self.hpas.is_empty()
            && self.lookups.is_empty()
            && self.limit_ranges.is_empty()
            && self.quotas.is_empty()
    }
}

/// A record that points at a workload: its owner or its target.
pub(crate) trait Points {
    fn at(&self) -> Option<&WorkloadRef>;
}

impl Points for Arc<Vpa> {
    fn at(&self) -> Option<&WorkloadRef> {
        self.target.as_ref().ok()
    }
}

impl Points for Arc<Pod> {
    fn at(&self) -> Option<&WorkloadRef> {
        self.owner.as_ref()
    }
}

impl Points for Owner {
    fn at(&self) -> Option<&WorkloadRef> {
        self.parent.as_ref()
    }
}

impl Points for Hpa {
    fn at(&self) -> Option<&WorkloadRef> {
        Some(&self.target)
    }
}

/// Records by key, and by the workload that they point at.
pub(crate) struct Indexed<K, V> {
    records: HashMap<K, V>,
    by_workload: HashMap<WorkloadRef, Vec<K>>,
}

impl<K, V> Default for Indexed<K, V> {
    fn default() -> Self {
        Self { records: HashMap::new(), by_workload: HashMap::new() }
    }
}

impl<K: Clone + Hash + Ord, V: Points> Indexed<K, V> {
    /// Stores or, given `None`, removes a record, and returns the one before.
    pub fn set(&mut self, key: K, record: Option<V>) -> Option<V> {
        let old = self.records.remove(&key);
        let (from, to) = (old.as_ref().and_then(V::at), record.as_ref().and_then(V::at));
        if from != to {
            if let Some((from, keys)) = from.and_then(|from| Some((from, self.by_workload.get_mut(from)?))) {
                if let Ok(index) = keys.binary_search(&key) {
                    keys.remove(index);
                }
                if keys.is_empty() {
                    self.by_workload.remove(from);
                }
            }
            if let Some(to) = to {
                let keys = self.by_workload.entry(to.clone()).or_default();
                if keys.len() < FEW {
                    keys.reserve_exact(1);
                }
                keys.insert(keys.partition_point(|other| *other < key), key.clone());
            }
        }
        self.records.extend(record.map(|record| (key, record)));
        old
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.records.get(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.records.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.records.values()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The keys of the records that point at a workload, in order.
    pub fn keys_at(&self, workload: &WorkloadRef) -> &[K] {
        self.by_workload.get(workload).map_or(&[], Vec::as_slice)
    }

    pub fn at<'a>(&'a self, workload: &WorkloadRef) -> impl Iterator<Item = &'a V> + use<'a, K, V> {
        self.keys_at(workload).iter().filter_map(|key| self.records.get(key))
    }

    /// Every workload that some record points at.
    pub fn workloads(&self) -> impl Iterator<Item = &WorkloadRef> {
        self.by_workload.keys()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;
    use vpa_model::pod::{Container, OomKill};

    #[test]
    fn of_a_jobs_pods_that_succeeded_only_the_newest_and_the_killed_are_kept() {
        let (mut namespace, job) = (Namespace::default(), WorkloadRef::new("batch/v1", "Job", "import"));
        let kill = OomKill { started: Timestamp::UNIX_EPOCH, finished: Timestamp::UNIX_EPOCH };
        for (name, second, phase, kill) in [
            ("early", 2, Phase::Succeeded, None),
            ("killed", 1, Phase::Succeeded, Some(kill)),
            ("newest", 4, Phase::Succeeded, None),
            ("listed-late", 3, Phase::Succeeded, None),
            ("failed", 1, Phase::Failed, None),
            ("running", 1, Phase::Running, None),
        ] {
            let containers = [Container { last_oom: kill.map(Box::new), ..Default::default() }].into();
            let (owner, created) = (Some(job.clone()), Timestamp::from_second(second).unwrap());
            let pod = Pod { name: name.into(), owner, created, phase, containers, ..Default::default() };
            namespace.set_pod(name.into(), Some(Arc::new(pod)));
        }
        assert_eq!(namespace.pods.keys_at(&job), ["failed", "killed", "newest", "running"]);
    }
}
