//! One look at the cluster: a fixed number of lists, however many VPAs there are.

pub mod api;
mod assessment;
pub mod distribution;
pub mod histories;
pub mod install;
pub mod row;
pub mod totals;

pub use assessment::{Assessment, workload};

use crate::connection::{Connection, Selection};
use anyhow::{Context, Result};
use api::{Collection, cause};
use install::Install;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event as ClusterEvent;
use kube::core::params::ListParams;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use vpa_api::{Vpa, request::ApiError};
use vpa_cluster::{
    Cluster, Needs,
    usage::{self, PodMetrics},
    watch::{Event, Key, Source, Wire},
};
use vpa_model::{Name, update::ClusterFacts, workload::Scope};
use vpa_service::{Component, heartbeat::Silence};

pub const NO_CRD: &str = "the cluster does not serve VerticalPodAutoscalers; run kubectl vpa doctor";

/// What only the updater finds out, by trying.
const BLOCKED: &str = "BlockedByDisruptionBudget";

pub struct Survey {
    pub connection: Connection,
    pub scope: Scope,
    pub install: Install,
    pub cluster: Cluster,
    /// The selected ones, by namespace and name.
    pub vpas: Vec<Arc<Vpa>>,
    pub silence: Option<Silence>,
    /// What could not be read.
    pub failures: Vec<ApiError>,
    pub now: Timestamp,
    usage: HashMap<Key, PodMetrics>,
    /// The updater's standing [`BLOCKED`] events, by VPA UID.
    blocked: HashMap<Name, String>,
    facts: ClusterFacts,
}

impl Survey {
    /// Fails only if the VPAs cannot be listed. Without their CRD there are none.
    pub async fn take(connection: Connection, selection: &Selection) -> Result<Self> {
        let (client, scope) = (&connection.client, connection.scope(selection));
        // The updater's gates decide how a VPA is read.
        let records = async {
            let install = Install::find(&connection).await?;
            let features = install.in_force(Component::Updater, None).settings.features();
            let snapshot = Cluster::snapshot(client.clone(), scope.clone(), features, Needs::Updater).await?;
            anyhow::Ok((install, snapshot))
        };
        let (records, usage, blocked) =
            tokio::join!(records, list_usage(&connection, &scope), list_blocked(&connection, &scope));
        let (install, (cluster, mut failures)) = records?;
        if let Some(error) = failures.iter().find(|error| error.resource == vpa_api::served::VPAS) {
            return Err(error.clone().into());
        }

        let mut vpas: Vec<_> = cluster.read().vpas().cloned().collect();
        vpas.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        if let Some((labels, endpoint)) = selection.selector.as_ref().zip(cluster.served().vpas) {
            let api_version = endpoint.api_version();
            let keys =
                Collection(&api_version, endpoint.plural).keys(client, scope.namespace(), labels).await;
            let keys: HashSet<_> = keys?.into_iter().collect();
            vpas.retain(|vpa| keys.contains(&Key::of(vpa)));
        }

        let updater = install.in_force(Component::Updater, None);
        let heartbeat =
            updater.daemon.and_then(|daemon| updater.settings.heartbeat.heartbeat(&daemon.namespace));
        let silence = match heartbeat {
            Some(heartbeat) => heartbeat.silence(client).await,
            None => None,
        };
        let silence = match silence {
            Some(Silence::Unread { error, .. }) if !error.is_not_found() => {
                failures.push(error);
                None
            }
            silence => silence,
        };
        let newest_updater =
            updater.daemon.and_then(|daemon| daemon.pods.first()?.metadata.creation_timestamp.clone());
        let facts = cluster.facts(silence.is_some(), newest_updater.map(|time| time.0).unwrap_or_default());
        let usage = usage.map_err(|error| failures.push(error)).unwrap_or_default();
        let blocked = blocked.map_err(|error| failures.push(error)).unwrap_or_default();
        let now = Timestamp::now();
        Ok(Self { connection, scope, install, cluster, vpas, silence, failures, now, usage, blocked, facts })
    }

    /// For the commands that have nothing to say without the CRD.
    pub async fn of_vpas(connection: Connection, selection: &Selection) -> Result<Self> {
        let survey = Self::take(connection, selection).await?;
        survey.cluster.served().vpas.context(NO_CRD)?;
        Ok(survey)
    }

    /// Each part that was skipped, and why.
    pub fn skipped(&self) -> Vec<String> {
        let part = |error: &ApiError| match error.resource.as_str() {
            "pods" => "requests and what happens to pods",
            usage::RESOURCE => "current use",
            vpa_api::served::CHECKPOINTS => "usage history",
            "events" => "disruption budgets",
            "horizontalpodautoscalers" => "HPA conflicts",
            "leases" => "the admission controller's heartbeat",
            "limitranges" => "LimitRanges",
            "nodes" => "whether new sizes fit a node",
            "resourcequotas" => "quotas",
            _ => "the pods of some kinds of workload",
        };
        let sentence = |errors: &[ApiError]| {
            let first = errors.first()?;
            let resources = errors.iter().map(|error| error.resource.as_str()).collect::<Vec<_>>().join(", ");
            let why = match first.is_not_found() {
                true => format!("the cluster does not serve {resources}"),
                false => cause(&ApiError { resource: resources, ..first.clone() }),
            };
            Some(format!("Skipped {}: {why}.", part(first)))
        };
        self.failures
            .chunk_by(|a, b| (part(a), a.code()) == (part(b), b.code()))
            .filter_map(sentence)
            .collect()
    }

    /// `namespace shop` or `all namespaces`.
    pub fn extent(&self) -> String {
        self.scope.namespace().map_or("all namespaces".to_owned(), |name| format!("namespace {name}"))
    }

    /// In the order of [`Self::vpas`]. Of VPAs that cover the same container, one counts towards totals.
    pub fn assess_all(&self) -> Vec<Assessment> {
        let mut all: Vec<_> = self.vpas.iter().map(|vpa| self.assess(vpa)).collect();
        let mut by_rank: Vec<_> = all.iter_mut().collect();
        by_rank.sort_by_key(|each| {
            (each.decisions.is_empty(), !each.vpa.policy.changes_pods(), each.vpa.created)
        });
        let mut seen = HashSet::new();
        for Assessment { pods, rows, .. } in by_rank {
            for row in rows.iter_mut().filter(|row| !row.target.is_empty()) {
                let is_new =
                    |pod: &&Arc<vpa_model::pod::Pod>| seen.insert((pod.uid.clone(), row.container.clone()));
                row.in_totals = pods.iter().filter(is_new).count() == pods.len();
            }
        }
        all
    }
}

async fn list_usage(connection: &Connection, scope: &Scope) -> Result<HashMap<Key, PodMetrics>, ApiError> {
    let source = Source {
        api_version: usage::API_VERSION.into(),
        plural: "pods",
        namespace: scope.namespace().map(Name::from),
        field_selector: None,
    };
    let mut all = HashMap::new();
    let listed = source.list(&connection.client, |event: Event<PodMetrics>| {
        if let Event::Applied(metrics) = event {
            all.insert(metrics.key(), metrics);
        }
    });
    listed.await.map_err(|error| ApiError { resource: usage::RESOURCE.into(), ..error })?;
    Ok(all)
}

async fn list_blocked(connection: &Connection, scope: &Scope) -> Result<HashMap<Name, String>, ApiError> {
    let params = ListParams::default().fields(&format!("reason={BLOCKED},type=Warning"));
    let events: Vec<ClusterEvent> =
        Collection("v1", "events").list(&connection.client, scope.namespace(), params).await?;
    Ok(events
        .into_iter()
        .filter_map(|event| Some((event.involved_object.uid?.into(), event.message?)))
        .collect())
}
