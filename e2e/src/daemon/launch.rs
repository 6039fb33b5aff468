//! How a daemon is started in a test's namespace.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{Account, Component, Daemon, Link, Rbac, Webhook, account::without};
use crate::{
    Object, Test,
    build::vpa,
    process::Port,
    tls::Identity,
    tools::{self, read_yaml, repository},
    wait::{DEADLINE, within},
};

/// Of the recommender and the updater, unless a flag says otherwise.
const INTERVAL: &str = "250ms";

/// By default: our binary under our roles, with `--peers=vpa-rs`, serving only the test's namespace.
#[must_use]
pub struct Launch<'a> {
    test: &'a Test,
    component: Component,
    is_upstream: bool,
    rbac: Rbac,
    flags: Vec<String>,
    environment: Vec<(String, String)>,
    granted: Vec<Value>,
    withdrawn: Vec<(String, String)>,
    is_registered: bool,
    is_breakable: bool,
    has_certificate_files: bool,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(test: &'a Test, component: Component) -> Self {
        Self {
            test,
            component,
            is_upstream: false,
            rbac: Rbac::Ours,
            flags: Vec::new(),
            environment: Vec::new(),
            granted: Vec::new(),
            withdrawn: Vec::new(),
            is_registered: true,
            is_breakable: false,
            has_certificate_files: true,
        }
    }

    /// Comes after the harness's own flags, and so overrides them.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Flags, split by spaces, that apply only if this is `component`.
    pub fn flags_of(self, component: Component, flags: &str) -> Self {
        if self.component == component { self.flags(flags) } else { self }
    }

    /// Several, split by spaces.
    pub fn flags(self, flags: &str) -> Self {
        flags.split_whitespace().fold(self, Self::flag)
    }

    pub fn env(mut self, variable: &str, value: &str) -> Self {
        self.environment.push((variable.into(), value.into()));
        self
    }

    /// Upstream's binary from `$UPSTREAM_BIN`, under upstream's roles.
    pub fn upstream(self) -> Self {
        Self { is_upstream: true, ..self.rbac(Rbac::Upstream) }
    }

    /// Our binary as a swapped image runs: `--peers=any`, under upstream's roles.
    pub fn swapped_in(self) -> Self {
        self.rbac(Rbac::Upstream).flag("--peers=any")
    }

    pub fn rbac(self, rbac: Rbac) -> Self {
        Self { rbac, ..self }
    }

    /// Adds a cluster-wide permission; see [`super::rule`].
    pub fn grant(mut self, group: &str, resources: &str, verbs: &str) -> Self {
        self.granted.push(super::rule(group, resources, verbs));
        self
    }

    /// Leaves out `verbs` (split by spaces, or `*`) on `resource`.
    pub fn withdraw(mut self, resource: &str, verbs: &str) -> Self {
        self.withdrawn.push((resource.into(), verbs.into()));
        self
    }

    /// Only for a dedicated plane.
    pub fn all_namespaces(self) -> Self {
        self.flag("--vpa-object-namespace=")
    }

    /// Elects a leader in the test's namespace, with a Lease of `seconds`. Webhooks have no leader.
    pub fn leader_elect(self, seconds: u64) -> Self {
        if self.component == Component::AdmissionController {
            return self;
        }
        let (namespace, millis) = (self.test.namespace(), seconds * 1000);
        self.flags(&format!(
            "--leader-elect --leader-elect-resource-namespace={namespace} --leader-elect-lease-duration={seconds}s \
             --leader-elect-renew-deadline={}ms --leader-elect-retry-period=300ms",
            millis * 2 / 3
        ))
    }

    /// For an updater with no webhook beside it.
    pub fn without_heartbeat(self) -> Self {
        self.flag("--use-admission-controller-status=false")
    }

    /// For a webhook: writes no webhook configuration, so the API server never calls it unless it registers itself.
    pub fn unregistered(self) -> Self {
        Self { is_registered: false, ..self }
    }

    /// Reaches the API server through a [`Link`]; see [`Daemon::link`].
    pub fn breakable(self) -> Self {
        Self { is_breakable: true, ..self }
    }

    /// For a webhook that makes its own certificates, in a Secret of the test's namespace. Implies `unregistered`.
    pub fn tls_secret(self, name: &str) -> Self {
        Self { has_certificate_files: false, ..self.unregistered().flag(format!("--tls-secret={name}")) }
    }

    /// Returns once the daemon is ready and, for a webhook, once the API server calls it.
    #[track_caller]
    pub fn start(self) -> Daemon {
        let (test, is_registered) = (self.test, self.is_registered);
        let daemon = self.spawn();
        daemon.wait_ready();
        if daemon.webhook.is_some() && is_registered {
            within(DEADLINE, "the API server calls the webhook", || {
                let admitted = test.dry_run(vpa("webhook-probe")).map_err(|refusal| refusal.message)?;
                admitted["spec"]
                    .get("updatePolicy")
                    .map(drop)
                    .ok_or("a VPA was not given its default mode".to_owned())
            });
        }
        daemon
    }

    /// Returns at once.
    pub fn spawn(self) -> Daemon {
        let (test, component) = (self.test, self.component);
        let name = test.account_name(component.name());
        let (mut cluster_rules, mut local_rules) = self.rbac.rules(component);
        cluster_rules.extend(self.granted.iter().cloned());
        for (resource, verbs) in &self.withdrawn {
            cluster_rules = without(&cluster_rules, resource, verbs);
            local_rules = without(&local_rules, resource, verbs);
        }
        let mut account = Account::create(test, &name, cluster_rules, local_rules);
        account.link = self.is_breakable.then(|| Link::insert(&account.kubeconfig));
        let port = Port::reserve();
        let webhook = (component == Component::AdmissionController).then(|| self.prepare_webhook(&name));

        let mut command = Command::new(self.program());
        command.env_clear().env("NAMESPACE", test.namespace()).envs(self.environment.iter().cloned());
        command.arg(format!("--kubeconfig={}", account.kubeconfig.display()));
        command.args([
            format!("--address={}", port.address()),
            format!("--vpa-object-namespace={}", test.namespace()),
        ]);
        command.args(
            webhook
                .as_ref()
                .map_or_else(|| vec![format!("--{}-interval={INTERVAL}", component.name())], Webhook::flags),
        );
        command.args(webhook.iter().filter(|_| self.has_certificate_files).flat_map(Webhook::file_flags));
        if !self.is_upstream {
            command.arg("--peers=vpa-rs").args(webhook.iter().flat_map(|_| Webhook::OUR_FLAGS));
        }
        command.args(&self.flags);
        Daemon::spawn(test, component, self.is_upstream, command, account, port, webhook)
    }

    fn program(&self) -> PathBuf {
        let name = self.component.name();
        if self.is_upstream { tools::upstream(name) } else { tools::binary(name) }
    }

    fn prepare_webhook(&self, name: &str) -> Webhook {
        let folder = self.test.folder.join(name);
        std::fs::create_dir(&folder).unwrap();
        let identity = Identity::generate();
        let webhook = Webhook { port: Port::reserve(), files: identity.write(&folder), folder, identity };
        if self.is_registered {
            self.test.apply(configuration(self.test.namespace(), &webhook));
        }
        webhook
    }
}

/// Our install's configuration, named after one namespace and narrowed to it.
fn configuration(namespace: &str, webhook: &Webhook) -> Value {
    let manifests = read_yaml(&repository("deploy/manifests/webhook.yaml"));
    let mut configuration =
        manifests.into_iter().find(|object| !object.items("/webhooks").is_empty()).unwrap();
    configuration["metadata"] = json!({"name": namespace});
    let hook = &mut configuration["webhooks"][0];
    hook["clientConfig"] = json!({"url": webhook.url(), "caBundle": webhook.identity.ca_bundle()});
    hook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    // A loaded test machine must not make the API server skip the webhook.
    hook["timeoutSeconds"] = json!(30);
    configuration
}
