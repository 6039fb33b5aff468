//! The handle that daemons hold.

use crate::{
    Apis, State,
    feeds::{Feed, Health},
    lookup::Lookups,
    query::{MAX_OWNER_DEPTH, winner},
    state::Namespace,
    watch::Key,
};
use jiff::Timestamp;
use kube::{Client, core::params::GetParams};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Notify, broadcast, watch},
    time::Instant,
};
use vpa_api::{
    Vpa,
    request::{ApiError, Call, send},
    served::Served,
};
use vpa_model::{
    Name,
    features::Features,
    pod::Pod,
    update::ClusterFacts,
    workload::{Scope, WorkloadRef},
};

/// A server that hangs closes no watch, but it does stop answering discovery.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LOOKUP_DEADLINE: Duration = Duration::from_secs(2);

/// Whose records to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// VPAs, owners and pods, finished ones too.
    Recommender,
    /// VPAs, owners, unfinished pods, constraints and nodes.
    Updater,
    /// VPAs, owners and constraints; pods only once there is a quota to count them against.
    Webhook,
}

/// Something that should not wait for the next pass. A slow reader misses some.
#[derive(Clone, Debug)]
pub enum Change {
    /// A VPA appeared or changed.
    Vpa(Key),
    /// A pod with a startup boost or an OOM kill appeared or changed.
    Pod { namespace: Name, pod: Arc<Pod> },
}

#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

pub(crate) struct Shared {
    pub client: Client,
    pub scope: Scope,
    pub features: Features,
    pub state: RwLock<State>,
    pub apis: watch::Sender<Option<Apis>>,
    pub lookups: Lookups,
    pub quota_seen: Notify,
    /// Tells every watch to reconnect.
    pub reconnect: Notify,
    pub health: watch::Sender<Vec<(Feed, Health)>>,
    pub synced: watch::Sender<bool>,
    pub answered: Mutex<Option<Instant>>,
    changes: broadcast::Sender<Change>,
    pub custom_reference: Notify,
}

impl Cluster {
    /// Starts watching, for the life of the process.
    pub fn start(client: Client, scope: Scope, features: Features, needs: Needs) -> Self {
        let feeds = Feed::needed(needs, features.all_ours());
        let shared = Shared::new(client, scope, features, &feeds);
        for feed in feeds {
            tokio::spawn(feed.run(Arc::clone(&shared), true));
        }
        if needs == Needs::Webhook {
            let shared = Arc::clone(&shared);
            tokio::spawn(async move {
                shared.quota_seen.notified().await;
                Feed::Pods { finished: false }.run(shared, true).await
            });
        }
        tokio::spawn(Arc::clone(&shared).follow_discovery());
        tokio::spawn(Arc::clone(&shared).follow_custom_owners());
        Self(shared)
    }

    /// Lists everything once. Collections that could not be read are left empty and reported.
    pub async fn snapshot(
        client: Client,
        scope: Scope,
        features: Features,
        needs: Needs,
    ) -> Result<(Self, Vec<ApiError>), ApiError> {
        let shared = Shared::new(client, scope, features, &[]);
        shared.discover(true).await?;
        let lists = Feed::needed(needs, true)
            .into_iter()
            .map(|feed| tokio::spawn(feed.run(Arc::clone(&shared), false)));
        let errors =
            futures::future::join_all(lists).await.into_iter().flatten().filter_map(Result::err).collect();
        shared.refresh_custom_owners(usize::MAX).await;
        Ok((Self(shared), errors))
    }

    /// Waits until everything has been listed once, which needs the VPA CRD.
    pub async fn synced(&self) {
        // The sender lives in `self`, so this cannot fail.
        let _ = self.0.synced.subscribe().wait_for(|synced| *synced).await;
    }

    /// Whether the records follow the API server now. If not, change nothing on their word.
    pub fn is_fresh(&self) -> bool {
        let shared = &self.0;
        *shared.synced.borrow()
            && shared.answered.lock().is_some_and(|at| at.elapsed() < LONGEST_SILENCE)
            && shared.health.borrow().iter().all(|(_, health)| matches!(health, Health::Live | Health::Off))
    }

    /// Whether the API server has this VPA as we know it. A watch can die or fall behind with no sign, so ask
    /// before doing what cannot be undone.
    pub async fn confirms(&self, known: &Vpa) -> Result<bool, ApiError> {
        let Some(vpas) = self.served().vpas else { return Ok(false) };
        let request = vpas.collection(Some(&known.namespace)).get(&known.name, &GetParams::default());
        match send(&self.0.client, Call { verb: "get", resource: vpas.plural }, request).await {
            Ok(wire) => {
                let live = Vpa::decode(wire, &self.0.features);
                Ok((&live.uid, &live.target, &live.policy, &live.recommendation)
                    == (&known.uid, &known.target, &known.policy, &known.recommendation))
            }
            Err(error) if error.is_not_found() => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub fn apis(&self) -> Apis {
        self.0.apis.borrow().unwrap_or_default()
    }

    /// Whether discovery has answered, and found no VPA CRD.
    pub fn lacks_crd(&self) -> bool {
        self.0.apis.borrow().is_some_and(|apis| apis.served.vpas.is_none())
    }

    pub fn served(&self) -> Served {
        self.apis().served
    }

    /// Asks for the CRDs' shape now, as a pass does before it writes.
    pub async fn rediscover(&self) -> Result<Served, ApiError> {
        self.0.discover(false).await.map(|apis| apis.served)
    }

    /// What the update decision needs to know of the cluster as a whole.
    pub fn facts(&self, webhook_is_silent: bool, watching_since: Timestamp) -> ClusterFacts {
        let (resize, node_sizes) = (self.apis().resize, self.read().node_sizes());
        ClusterFacts { resize, node_sizes, webhook_is_silent, watching_since }
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.0.changes.subscribe()
    }

    /// Watches wait while this is held, so take it for one VPA at a time and never across an await.
    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.state.read()
    }

    /// The VPA for a new pod, whose owner may be newer than our records.
    pub async fn governing(
        &self,
        namespace: &str,
        owner: &WorkloadRef,
    ) -> Result<Option<Arc<Vpa>>, UnknownOwner> {
        let mut link = owner.clone();
        let deadline = Instant::now() + LOOKUP_DEADLINE;
        for _ in 0..MAX_OWNER_DEPTH {
            let unknown = {
                let state = self.read();
                if let Some(vpa) = winner(state.vpas_over(namespace, &link)) {
                    return Ok(Some(Arc::clone(vpa)));
                }
                let all = state.namespaces.get(namespace).filter(|all| !all.vpas.is_empty());
                all.and_then(|all| all.unknown_end(&link)).cloned()
            };
            let Some(unknown) = unknown else { break };
            let lookup = self.0.look_up(namespace.into(), unknown.clone());
            let answer = tokio::time::timeout_at(deadline, lookup).await.ok().flatten();
            let (_, record) = answer.ok_or(UnknownOwner(unknown))?;
            let Some(parent) = record.and_then(|record| record.parent) else { break };
            link = parent;
        }
        Ok(None)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("its owner {0} could not be looked up")]
pub struct UnknownOwner(WorkloadRef);

impl Namespace {
    /// The top of an owner's chain, if something above it could still be a VPA's target.
    fn unknown_end<'a>(&'a self, owner: &'a WorkloadRef) -> Option<&'a WorkloadRef> {
        let end = self.chain(owner).last().filter(|end| self.owners.get(*end).is_none())?;
        let settled =
            self.lookups.get(end).is_some_and(|lookup| lookup.found == crate::lookup::Found::NotPermitted);
        (end.kind.custom().is_none() || (!settled && self.has_custom_target())).then_some(end)
    }
}

impl Shared {
    fn new(client: Client, scope: Scope, features: Features, feeds: &[Feed]) -> Arc<Self> {
        Arc::new(Self {
            client,
            scope,
            features,
            state: RwLock::default(),
            apis: watch::Sender::new(None),
            lookups: Lookups::default(),
            quota_seen: Notify::new(),
            reconnect: Notify::new(),
            health: watch::Sender::new(feeds.iter().map(|feed| (feed.clone(), Health::Starting)).collect()),
            synced: watch::Sender::new(false),
            answered: Mutex::default(),
            changes: broadcast::Sender::new(2048),
            custom_reference: Notify::new(),
        })
    }

    pub fn edit<T>(&self, namespace: &Name, change: impl FnOnce(&mut Namespace) -> T) -> T {
        self.state.write().edit(namespace, change)
    }

    /// The first pass covers whatever the first lists hold.
    pub fn announce(&self, change: Change) {
        if *self.synced.borrow() {
            // Having no listener is fine.
            let _ = self.changes.send(change);
        }
    }

    pub fn note_reference(&self, reference: Option<&WorkloadRef>) {
        if reference.is_some_and(|reference| reference.kind.custom().is_some()) {
            self.custom_reference.notify_one();
        }
    }

    pub fn health(&self, feed: &Feed) -> Health {
        self.health
            .borrow()
            .iter()
            .find(|(known, _)| known == feed)
            .map_or(Health::Live, |(_, health)| *health)
    }

    pub fn set_health(&self, feed: &Feed, health: Health) {
        self.health.send_modify(|all| {
            all.iter_mut().filter(|(known, _)| known == feed).for_each(|entry| entry.1 = health)
        });
    }

    pub fn mark_stale(&self, feed: &Feed) {
        if self.health(feed) == Health::Live {
            self.set_health(feed, Health::Stale);
        }
    }
}
