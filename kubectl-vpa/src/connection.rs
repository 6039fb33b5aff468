//! kubectl's flags for choosing a cluster, and what in it to look at.

use anyhow::{Context, Result, anyhow};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use std::{path::PathBuf, time::Duration};
use vpa_model::{Name, workload::Scope};
use vpa_service::{parse_namespace, printable};

const CANNOT_USE: &str = "cannot use the kubeconfig";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = parse_namespace)]
    namespace: Option<Name>,

    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Act as this user
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,

    /// Act as a member of this group; may be repeated
    #[arg(long, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,

    /// Where the recommender, updater and admission controller run [default: look in all namespaces]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_namespace)]
    vpa_namespace: Option<Name>,
}

/// Which VPAs a command covers.
#[derive(Debug, Default, clap::Args)]
pub struct Selection {
    /// Cover every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,

    /// Cover only the VPAs with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "LABELS")]
    pub selector: Option<String>,
}

pub struct Connection {
    pub client: Client,
    pub namespace: Name,
    pub vpa_namespace: Option<Name>,
    /// The context, where there is one.
    pub name: Option<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> Result<Connection> {
        let (mut config, name) = self.config().await?;
        config.connect_timeout = Some(Duration::from_secs(10));
        if self.as_user.is_some() {
            config.auth_info.impersonate = self.as_user.clone();
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        let namespace = match self.namespace.clone().filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => namespace,
            None => parse_namespace(&config.default_namespace).map_err(|problem| anyhow!(problem))?,
        };
        let client =
            Client::try_from(config).map_err(printable).context("cannot set up the Kubernetes client")?;
        let vpa_namespace = self.vpa_namespace.clone().filter(|namespace| !namespace.is_empty());
        Ok(Connection { client, namespace, vpa_namespace, name })
    }

    async fn config(&self) -> Result<(Config, Option<String>)> {
        let file = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => file,
            Err(error @ KubeconfigError::Parse(_)) => return Err(printable(error).context(CANNOT_USE)),
            Err(error) => {
                let named = self.kubeconfig.is_some()
                    || self.context.is_some()
                    || std::env::var_os("KUBECONFIG").is_some();
                let in_pod = if named { None } else { Config::incluster().ok() };
                return Ok((in_pod.ok_or(anyhow!("{error}"))?, None));
            }
        };
        let name = self.context.clone().or(file.current_context.clone());
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config = Config::from_custom_kubeconfig(file, &options).await;
        Ok((config.context(CANNOT_USE)?, name))
    }
}

impl Connection {
    pub fn scope(&self, selection: &Selection) -> Scope {
        if selection.all_namespaces { Scope::All } else { Scope::Only(self.namespace.clone()) }
    }
}
