//! Owners that no watch covers: custom kinds, and a built-in one whose pod arrived first.

use crate::{
    cluster::Shared,
    decode::{
        Meta, controller,
        owner::{Owner, Template},
    },
    feeds::{Feed, Health, endpoint},
    state::Namespace,
};
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, Shared as SharedFuture},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::core::params::GetParams;
use parking_lot::Mutex;
use serde::Deserialize;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};
use tokio::time::{Instant, sleep, timeout};
use vpa_api::{
    request::{ApiError, Call, get, send},
    served::{collection, resources},
};
use vpa_model::{
    Name,
    workload::{Kind, WorkloadRef},
};

const KEEP_FOUND: Duration = Duration::from_secs(300);
const KEEP_MISSING: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 4;
/// Tenants choose the names, and all namespaces share the client's rate limit.
const AT_ONCE_IN_A_NAMESPACE: usize = 8;
const IN_A_NAMESPACE_EACH_REFRESH: usize = 250;
const REFRESH_PERIOD: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Yes,
    No,
    UnknownKind,
    NotPermitted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lookup {
    pub found: Found,
    expires: Instant,
}

#[derive(Clone)]
struct CustomKind {
    api_version: String,
    plural: String,
    has_scale: bool,
}

type Answer = Option<(Found, Option<Owner>)>;
type PendingAnswer = SharedFuture<BoxFuture<'static, Answer>>;

#[derive(Default)]
pub(crate) struct Lookups {
    kinds: Mutex<HashMap<Kind, (Instant, Option<CustomKind>)>>,
    in_flight: Mutex<HashMap<(Name, WorkloadRef), PendingAnswer>>,
    complaints: Mutex<HashSet<Kind>>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scale {
    spec: ScaleSpec,
    status: ScaleStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleSpec {
    replicas: u32,
}

#[derive(Default, Deserialize)]
struct ScaleStatus {
    selector: Option<String>,
}

/// Groups and owners' names are a tenant's text, and go into a path.
fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte))
}

impl Namespace {
    pub fn has_custom_target(&self) -> bool {
        self.vpas.workloads().any(|target| target.kind.custom().is_some())
    }

    /// A custom owner matters only where some VPA may target one.
    fn wanted_lookups(&self) -> HashSet<&WorkloadRef> {
        if !self.has_custom_target() {
            return HashSet::new();
        }
        let named = self.vpas.workloads().chain(self.pods.workloads()).chain(self.owners.workloads());
        named.filter(|owner| owner.kind.custom().is_some()).collect()
    }
}

impl Shared {
    pub async fn follow_custom_owners(self: Arc<Self>) {
        let listed = |all: &Vec<(Feed, Health)>| all.iter().all(|(_, health)| *health != Health::Starting);
        let _ = self.health.subscribe().wait_for(listed).await;
        loop {
            self.refresh_custom_owners(IN_A_NAMESPACE_EACH_REFRESH).await;
            self.synced.send_replace(true);
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(REFRESH_PERIOD, self.custom_reference.notified()).await;
        }
    }

    /// Looks up what is wanted and unknown or old, and forgets what is no longer wanted.
    pub async fn refresh_custom_owners(self: &Arc<Self>, most_in_a_namespace: usize) {
        // Each round can reveal the owners one level up.
        let mut tried = HashMap::<Name, HashSet<WorkloadRef>>::new();
        for _ in 0..crate::query::MAX_OWNER_DEPTH {
            let (mut due, mut unwanted) = (Vec::new(), Vec::new());
            let now = Instant::now();
            for (name, namespace) in &self.state.read().namespaces {
                let wanted = namespace.wanted_lookups();
                let is_due = |owner: &WorkloadRef| {
                    namespace.lookups.get(owner).is_none_or(|lookup| lookup.expires <= now)
                };
                let keyed = |owner: &WorkloadRef| (name.clone(), owner.clone());
                due.extend(wanted.iter().copied().filter(|owner| is_due(owner)).map(keyed));
                unwanted.extend(
                    namespace
                        .lookups
                        .keys()
                        .filter(|owner| is_due(owner) && !wanted.contains(owner))
                        .map(keyed),
                );
            }
            for (namespace, owner) in unwanted {
                self.edit(&namespace, |all| (all.lookups.remove(&owner), all.owners.set(owner, None)));
            }
            due.retain(|(namespace, owner)| {
                let tried = tried.entry(namespace.clone()).or_default();
                tried.len() < most_in_a_namespace && tried.insert(owner.clone())
            });
            if due.is_empty() {
                return;
            }
            let look_up = |(namespace, owner)| self.look_up(namespace, owner).map(drop);
            futures::stream::iter(due).for_each_concurrent(AT_ONCE, look_up).await;
        }
    }

    /// One GET, shared by all who ask meanwhile. `None` is a failure, which is never remembered.
    pub async fn look_up(self: &Arc<Self>, namespace: Name, owner: WorkloadRef) -> Answer {
        let key = (namespace, owner);
        loop {
            match self.begin_look_up(&key) {
                Ok(own) => return own.await,
                Err(ahead) => drop(ahead.await),
            }
        }
    }

    /// `Err` is another lookup to wait for, since the namespace has too many.
    fn begin_look_up(self: &Arc<Self>, key: &(Name, WorkloadRef)) -> Result<PendingAnswer, PendingAnswer> {
        let mut in_flight = self.lookups.in_flight.lock();
        let mut neighbours = in_flight.iter().filter(|((namespace, _), _)| *namespace == key.0);
        if let Some((_, ahead)) = neighbours.nth(AT_ONCE_IN_A_NAMESPACE - 1)
            && !in_flight.contains_key(key)
        {
            return Err(ahead.clone());
        }
        let start = || {
            let (shared, key) = (Arc::clone(self), key.clone());
            // A task of its own finishes even if everyone who asked gives up.
            let task = tokio::spawn(async move {
                let answer = shared.fetch_and_store(&key.0, &key.1).await;
                shared.lookups.in_flight.lock().remove(&key);
                answer
            });
            task.map(|joined| joined.ok().flatten()).boxed().shared()
        };
        Ok(in_flight.entry(key.clone()).or_insert_with(start).clone())
    }

    async fn fetch_and_store(&self, namespace: &Name, owner: &WorkloadRef) -> Answer {
        let answer = match endpoint(&owner.kind) {
            _ if !is_name(&owner.name) => Ok((Found::No, None)),
            Some((api_version, plural)) => self
                .metadata(api_version, plural, namespace, owner)
                .await
                .map(|owner| (Found::Yes, Some(owner))),
            None => self.fetch_custom(namespace, owner).await,
        };
        let complain = |error: &ApiError| {
            let owner = owner.to_string().escape_debug().to_string();
            tracing::warn!("Cannot look up {namespace}/{owner:.400}: {error}");
        };
        let (found, record) = answer.inspect_err(complain).ok()?;
        // Only its watch stores a built-in owner, since only the watch would ever remove it.
        if owner.kind.custom().is_some() {
            let keep =
                if matches!(found, Found::Yes | Found::NotPermitted) { KEEP_FOUND } else { KEEP_MISSING };
            self.edit(namespace, |all| {
                all.lookups.insert(owner.clone(), Lookup { found, expires: Instant::now() + keep });
                all.owners.set(owner.clone(), record.clone());
            });
        }
        Some((found, record))
    }

    async fn metadata(
        &self,
        api_version: &str,
        plural: &str,
        namespace: &str,
        owner: &WorkloadRef,
    ) -> Result<Owner, ApiError> {
        let request =
            collection(api_version, plural, Some(namespace)).get_metadata(&owner.name, &GetParams::default());
        let object: Object = send(&self.client, Call { verb: "get", resource: plural }, request).await?;
        Ok(Owner { parent: controller(&object.metadata.owner_references), ..Default::default() })
    }

    async fn fetch_custom(
        &self,
        namespace: &str,
        owner: &WorkloadRef,
    ) -> Result<(Found, Option<Owner>), ApiError> {
        let Some(CustomKind { api_version, plural, has_scale }) = self.custom_kind(&owner.kind).await? else {
            return Ok((Found::UnknownKind, None));
        };
        let mut record = match self.metadata(&api_version, &plural, namespace, owner).await {
            Ok(record) => Some(record),
            Err(error) if error.is_not_found() => return Ok((Found::No, None)),
            Err(error) if error.is_not_permitted() => {
                if self.lookups.complaints.lock().insert(owner.kind.clone()) {
                    tracing::info!(
                        "No permission to get {plural} in {api_version}, so owner chains end there"
                    );
                }
                None
            }
            Err(error) => return Err(error),
        };
        if has_scale {
            let request =
                collection(&api_version, &plural, Some(namespace)).get_subresource("scale", &owner.name);
            match send::<Scale>(
                &self.client,
                Call { verb: "get", resource: &format!("{plural}/scale") },
                request,
            )
            .await
            {
                Ok(Scale { spec, status }) => {
                    let record = record.get_or_insert_default();
                    // A custom kind's surge is unknown; a quarter is the usual default.
                    (record.replicas, record.surge) = (Some(spec.replicas), spec.replicas.div_ceil(4));
                    let selector = status.selector.filter(|selector| !selector.is_empty());
                    record.template = Some(Box::new(Template { selector, containers: None }));
                }
                Err(error) if error.is_not_found() => return Ok((Found::No, None)),
                // An object that leaves its replica count out answers 500 here.
                Err(error) if error.is_not_permitted() || error.code() == Some(500) => {}
                Err(error) => return Err(error),
            }
        }
        Ok((if record.is_some() { Found::Yes } else { Found::NotPermitted }, record))
    }

    async fn custom_kind(&self, kind: &Kind) -> Result<Option<CustomKind>, ApiError> {
        let now = Instant::now();
        if let Some((_, known)) = self.lookups.kinds.lock().get(kind).filter(|(expires, _)| *expires > now) {
            return Ok(known.clone());
        }
        let found = self.discover_kind(kind).await?;
        let mut kinds = self.lookups.kinds.lock();
        kinds.retain(|_, (expires, _)| *expires > now);
        kinds.insert(
            kind.clone(),
            (now + if found.is_some() { KEEP_FOUND } else { KEEP_MISSING }, found.clone()),
        );
        Ok(found)
    }

    async fn discover_kind(&self, kind: &Kind) -> Result<Option<CustomKind>, ApiError> {
        let Some((kind, group)) = kind.custom().filter(|(_, group)| is_name(group)) else { return Ok(None) };
        let path = format!("/apis/{group}");
        let group: APIGroup =
            match send(&self.client, Call { verb: "get", resource: &path }, get(&path)).await {
                Err(error) if error.is_not_found() => return Ok(None),
                answer => answer?,
            };
        for version in group.versions {
            let all = resources(&self.client, &version.group_version).await?;
            let main = all
                .iter()
                .find(|r| r.namespaced && !r.name.contains('/') && r.kind.eq_ignore_ascii_case(kind));
            if let Some(main) = main {
                let has_scale = all.iter().any(|other| other.name == format!("{}/scale", main.name));
                return Ok(Some(CustomKind {
                    api_version: version.group_version,
                    plural: main.name.clone(),
                    has_scale,
                }));
            }
        }
        Ok(None)
    }
}
