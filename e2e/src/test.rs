//! One test's namespace.

use std::{
    ops::Deref,
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use serde_json::{Value, json};

use crate::{
    api::{Api, kinds::*},
    daemon::{Account, Component, Daemon, Launch},
    metrics_api::Script,
    node::Node,
    plane::{ApiRequest, Plane},
    process::scratch,
    tools,
};

/// A namespace on a [`Plane`]. It has all the methods of [`Api`], which work in that namespace.
pub struct Test {
    pub plane: Arc<Plane>,
    /// For the test's files.
    pub folder: PathBuf,
    api: Api,
    accounts: AtomicU32,
}

/// The three daemons of a full install.
pub struct Daemons {
    pub recommender: Daemon,
    pub updater: Daemon,
    pub webhook: Daemon,
}

impl Daemons {
    pub fn each(&self) -> [&Daemon; 3] {
        [&self.recommender, &self.updater, &self.webhook]
    }
}

impl Test {
    /// A new namespace on the shared plane.
    #[expect(clippy::new_without_default, reason = "it may start a cluster")]
    pub fn new() -> Self {
        Plane::shared().test()
    }

    pub fn in_namespace(plane: Arc<Plane>, namespace: &str) -> Self {
        plane.api.apply(NAMESPACE.named(namespace, json!({})));
        Self {
            api: plane.api.within(namespace),
            folder: scratch(namespace),
            plane,
            accounts: AtomicU32::new(0),
        }
    }

    pub fn recommender(&self) -> Launch<'_> {
        Launch::new(self, Component::Recommender)
    }

    /// It acts only while it sees a heartbeat: start a webhook, or see [`Launch::without_heartbeat`].
    pub fn updater(&self) -> Launch<'_> {
        Launch::new(self, Component::Updater)
    }

    pub fn webhook(&self) -> Launch<'_> {
        Launch::new(self, Component::AdmissionController)
    }

    pub fn start_all(&self) -> Daemons {
        self.start_each(|launch| launch)
    }

    /// All three, with `adjust` applied to each.
    pub fn start_each(&self, adjust: impl Fn(Launch) -> Launch) -> Daemons {
        Daemons {
            webhook: adjust(self.webhook()).start(),
            recommender: adjust(self.recommender()).start(),
            updater: adjust(self.updater()).start(),
        }
    }

    pub fn node(&self) -> Node<'_> {
        self.plane.nodes.within(self.namespace())
    }

    pub fn metrics_api(&self) -> Script<'_> {
        self.plane.metrics_api.within(self.namespace())
    }

    /// Sets what every container of a workload uses.
    pub fn usage(&self, workload: &str, cpu: &str, memory: &str) {
        self.metrics_api().usage(workload, cpu, memory);
    }

    /// Every request so far by this test's daemons and accounts.
    pub fn api_requests(&self) -> Vec<ApiRequest> {
        self.plane.requests(&format!("{}:", self.namespace()))
    }

    /// The names of the pods that this test's daemons have evicted, in order.
    pub fn evictions(&self) -> Vec<String> {
        self.accepted("pods/eviction")
    }

    /// The names of the pods that this test's daemons have resized, in order.
    pub fn resizes(&self) -> Vec<String> {
        self.accepted("pods/resize")
    }

    /// A new service account with these rules in every namespace.
    pub fn account(&self, rules: Vec<Value>) -> Account {
        Account::create(self, &self.account_name("user"), rules, Vec::new())
    }

    /// `kubectl`, as the administrator, in this namespace.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(tools::kubernetes(tools::KUBERNETES).join("kubectl"));
        command.arg("--kubeconfig").arg(self.plane.kubeconfig()).args(["--namespace", self.namespace()]);
        command.arg("--cache-dir").arg(self.folder.join("kubectl"));
        command
    }

    /// `kubectl vpa`, which kubectl finds on `PATH`. It has the administrator's kubeconfig.
    pub fn plugin(&self) -> Command {
        let mut command = Command::new(self.kubectl().get_program());
        command.env_clear().env("PATH", tools::binary("kubectl-vpa").with_file_name(""));
        command.env("HOME", &self.folder).env("KUBECONFIG", self.plane.kubeconfig()).arg("vpa");
        command
    }

    pub(crate) fn account_name(&self, role: &str) -> String {
        format!("{role}-{}", self.accounts.fetch_add(1, Ordering::Relaxed))
    }

    fn accepted(&self, resource: &str) -> Vec<String> {
        let requests = self.api_requests().into_iter().filter(|request| !request.uri.contains("dryRun="));
        requests
            .filter(|request| request.resource == resource && request.succeeded())
            .map(|request| request.name)
            .collect()
    }
}

impl Deref for Test {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// The namespace stays: deleting one costs the API server more than leaving it.
impl Drop for Test {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.describe();
            let requests = if self.plane.is_audited { self.api_requests() } else { Vec::new() };
            for refused in requests.iter().filter(|request| request.code == 403).take(5) {
                eprintln!("forbidden: {} may not {} {}", refused.account, refused.verb, refused.uri);
            }
        }
        let _ = self.try_delete(WEBHOOK_CONFIG, self.namespace());
    }
}
