//! The running daemons, ours or upstream's, and the flags that they really have.

use super::api::{Collection, cause};
use crate::connection::Connection;
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::{ResourceExt, core::params::ListParams};
use std::cmp::Reverse;
use vpa_api::{Vpa, request::ApiError};
use vpa_model::{
    Name,
    estimator::Estimator,
    features::{FeatureFlags, Features},
    sizing::SizingSettings,
    tuning::RecommenderSettings,
    update::UpdateSettings,
    workload::Scope,
};
use vpa_service::{Component, ScopeFlags, go_flags::parse_known, heartbeat::HeartbeatFlags};

pub const COMPONENTS: [Component; 3] =
    [Component::Recommender, Component::Updater, Component::AdmissionController];

/// The labels of upstream's manifests, then those of the Helm charts.
const SELECTORS: [&str; 2] = [
    "app in (vpa-recommender,vpa-updater,vpa-admission-controller)",
    "app.kubernetes.io/component in (recommender,updater,admission-controller)",
];

/// The flags of any daemon that bear on what the plugin shows.
#[derive(Debug, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub recommender: RecommenderSettings,
    #[arg(long, default_value = vpa_api::DEFAULT_RECOMMENDER)]
    recommender_name: Name,
    #[arg(long)]
    pub estimator: Option<Estimator>,
    #[arg(long, default_value = "checkpoint")]
    pub storage: String,
    #[arg(long)]
    pub use_external_metrics: bool,
    #[command(flatten)]
    pub update: UpdateSettings,
    #[command(flatten)]
    pub sizing: SizingSettings,
    #[command(flatten)]
    pub heartbeat: HeartbeatFlags,
    #[arg(long)]
    pub tls_secret: Option<String>,
    #[arg(long)]
    pub leader_elect: bool,
    #[arg(long)]
    pub leader_elect_resource_name: Option<String>,
    #[arg(long, default_value = "kube-system")]
    pub leader_elect_resource_namespace: String,
    #[command(flatten)]
    features: FeatureFlags,
    #[command(flatten)]
    scope: ScopeFlags,
}

impl Settings {
    pub fn features(&self) -> Features {
        self.features.features()
    }

    pub fn scope(&self) -> Scope {
        self.scope.scope().unwrap_or_default()
    }
}

/// One component's replicas. Two that differ in their flags or image are two daemons.
pub struct Daemon {
    pub component: Component,
    pub namespace: String,
    pub image: String,
    pub pods: Vec<Pod>,
    arguments: Vec<String>,
    /// Or why the flags cannot be read.
    pub settings: Result<Settings, String>,
}

pub struct Install {
    /// By component. Those that have a Ready pod come first, then the newest.
    pub daemons: Vec<Daemon>,
    /// Why none could be looked for.
    pub unread: Option<ApiError>,
    defaults: Settings,
}

/// The settings that apply to one VPA.
pub struct InForce<'a> {
    pub settings: &'a Settings,
    /// `None` if they are assumed.
    pub daemon: Option<&'a Daemon>,
}

impl Install {
    pub async fn find(connection: &Connection) -> anyhow::Result<Self> {
        let lists = SELECTORS.map(|labels| {
            // From the server's cache: every other list waits for this one, which etcd would scan all pods for.
            let params = ListParams::default().labels(labels).match_any();
            Collection("v1", "pods").list::<Pod>(
                &connection.client,
                connection.vpa_namespace.as_deref(),
                params,
            )
        });
        let (mut pods, unread) = match futures::future::try_join_all(lists).await {
            Ok(lists) => (lists.concat(), None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let is_over = |pod: &Pod| {
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            pod.metadata.deletion_timestamp.is_some() || matches!(phase, Some("Succeeded" | "Failed"))
        };
        pods.retain(|pod| !is_over(pod));
        pods.sort_by_key(|pod| (!is_ready(pod), Reverse(pod.creation_timestamp()), pod.uid()));
        pods.dedup_by_key(|pod| pod.uid());

        let mut daemons = Vec::<Daemon>::new();
        for daemon in pods.iter().flat_map(Daemon::all_in) {
            match daemons.iter_mut().find(|known| known.identity() == daemon.identity()) {
                Some(known) => known.pods.extend(daemon.pods),
                None => daemons.push(daemon),
            }
        }
        daemons.sort_by_key(|daemon| daemon.component as u8);
        Ok(Self { daemons, unread, defaults: parse_known(&["--peers=vpa-rs"])? })
    }

    pub fn of(&self, component: Component) -> impl Iterator<Item = &Daemon> {
        self.daemons.iter().filter(move |daemon| daemon.component == component)
    }

    /// Those of the daemon that serves the VPA, or with no VPA of the first; else a full install's defaults.
    pub fn in_force(&self, component: Component, vpa: Option<&Vpa>) -> InForce<'_> {
        let serves = |settings: &Settings| {
            vpa.is_none_or(|vpa| {
                let is_named =
                    component != Component::Recommender || vpa.is_served_by(&settings.recommender_name);
                is_named && settings.scope().contains(&vpa.namespace)
            })
        };
        let running = self.of(component).find_map(|daemon| {
            let settings = daemon.settings.as_ref().ok().filter(|settings| serves(settings))?;
            Some(InForce { settings, daemon: Some(daemon) })
        });
        running.unwrap_or(InForce { settings: &self.defaults, daemon: None })
    }

    /// Where a component's settings come from, in a sentence.
    pub fn provenance(&self, component: Component, vpa: &Vpa) -> String {
        let name = component.name();
        if let Some(daemon) = self.in_force(component, Some(vpa)).daemon {
            let pod = daemon.pods.first().map(ResourceExt::name_any).unwrap_or_default();
            let caveat = if daemon.is_ours() { "" } else { " It is not vpa-rs, so it may decide otherwise." };
            return format!("The {name}'s flags are those of pod {}/{pod}.{caveat}", daemon.namespace);
        }
        let unreadable = self.of(component).find_map(|daemon| daemon.settings.as_ref().err());
        let why = match (&self.unread, unreadable) {
            (Some(error), _) => format!("{} (--vpa-namespace narrows the search)", cause(error)),
            (None, Some(problem)) => format!("its flags cannot be read ({problem})"),
            (None, None) => "no pod of one that serves this VPA was found".to_owned(),
        };
        format!("Assumed the {name}'s defaults: {why}.")
    }
}

impl Daemon {
    fn all_in(pod: &Pod) -> impl Iterator<Item = Self> {
        pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|container| {
            let image = container.image.clone()?;
            // Other products have an admission controller too.
            let names = format!("{image} {}", pod.name_any());
            let is_vpa = names.contains("vpa") || names.contains("vertical-pod-autoscaler");
            let component = COMPONENTS.into_iter().find(|component| {
                is_vpa && (container.name.ends_with(component.name()) || image.contains(component.name()))
            })?;
            let arguments = arguments(container);
            let settings = parse_known(&arguments).map_err(|error: clap::Error| {
                error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
            });
            let namespace = pod.namespace().unwrap_or_default();
            Some(Self { component, namespace, image, pods: vec![pod.clone()], arguments, settings })
        })
    }

    fn identity(&self) -> impl PartialEq {
        (self.component, &self.namespace, &self.image, &self.arguments)
    }

    /// The major and minor version in the image's tag.
    pub fn version(&self) -> Option<(u32, u32)> {
        let (_, tag) = self.image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
        let mut numbers = tag.trim_start_matches('v').split(['.', '-']).map(|number| number.parse().ok());
        numbers.next()?.zip(numbers.next()?)
    }

    /// A swapped image shows only in its name or its version.
    pub fn is_ours(&self) -> bool {
        self.arguments.iter().any(|argument| argument.starts_with("--peers"))
            || self.image.contains("vpa-rs")
            || self
                .image
                .split('@')
                .next()
                .is_some_and(|name| name.ends_with(concat!(":", env!("CARGO_PKG_VERSION"))))
    }
}

pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// With `$(NAME)` replaced as the kubelet does, where the pod's spec holds the value.
fn arguments(container: &Container) -> Vec<String> {
    let words = container.command.iter().flatten().skip(1).chain(container.args.iter().flatten());
    let expand = |word: &String| {
        container.env.iter().flatten().fold(word.clone(), |word, variable| match &variable.value {
            Some(value) => word.replace(&format!("$({})", variable.name), value),
            None => word,
        })
    };
    words.map(expand).collect()
}
