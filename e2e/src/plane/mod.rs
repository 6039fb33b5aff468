//! A real control plane on loopback.

mod audit;
mod crds;
mod etcd;
mod servers;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub use audit::ApiRequest;
pub use crds::Crds;
pub use etcd::Record;
use parking_lot::Mutex;
use serde_json::Value;
use servers::Servers;

use crate::{
    Object, Test,
    api::{Api, Kind},
    metrics_api::MetricsApi,
    node::Nodes,
    process::{Process, scratch},
    runtime::LOOPBACK,
    tools,
    wait::eventually,
};

/// etcd, an API server and the controllers, with simulated nodes and metrics. Dropping it stops them.
pub struct Plane {
    /// Administrator's access.
    pub api: Api,
    pub nodes: Nodes,
    pub metrics_api: MetricsApi,
    pub(crate) is_audited: bool,
    servers: Servers,
    api_server: Mutex<Process>,
    _others: Vec<Process>,
    tests: AtomicU32,
}

/// How to start a [`Plane`].
pub struct Options {
    bin: Option<PathBuf>,
    crds: Crds,
    controllers: bool,
    kubelet: bool,
    metrics_api: bool,
    audit: bool,
    api_server_flags: Vec<String>,
}

impl Options {
    /// A release such as `1.33`; see [`tools::kubernetes`].
    pub fn kubernetes(self, release: &str) -> Self {
        self.bin(&tools::kubernetes(release))
    }

    /// The folder that holds etcd and the Kubernetes servers.
    pub fn bin(self, folder: &Path) -> Self {
        Self { bin: Some(folder.to_owned()), ..self }
    }

    pub fn crds(self, crds: Crds) -> Self {
        Self { crds, ..self }
    }

    /// Quicker to start, but only bare pods ever run.
    pub fn without_controllers(self) -> Self {
        Self { controllers: false, ..self }
    }

    /// Pods keep the status that they are stored with.
    pub fn without_kubelet(self) -> Self {
        Self { kubelet: false, ..self }
    }

    /// Registers no APIService; [`MetricsApi::register`] can later.
    pub fn without_metrics_api(self) -> Self {
        Self { metrics_api: false, ..self }
    }

    /// Spares the API server the work of the audit log, and leaves [`Plane::requests`] with nothing to read.
    pub fn without_audit(self) -> Self {
        Self { audit: false, ..self }
    }

    pub fn api_server_flag(mut self, flag: &str) -> Self {
        self.api_server_flags.push(flag.into());
        self
    }

    pub fn start(mut self) -> Arc<Plane> {
        let bin = self.bin.unwrap_or_else(|| tools::kubernetes(tools::KUBERNETES));
        let folder = scratch("plane");
        if self.audit {
            self.api_server_flags.extend(audit::flags(&folder));
        }
        let servers = Servers::prepare(bin, folder, self.api_server_flags);
        let api = Api::connect(&servers.kubeconfig());
        let mut others = vec![servers.etcd()];
        let api_server = servers.api_server(&servers.bin, &api);
        others.extend(self.controllers.then(|| servers.controllers(&api)));

        let nodes = Nodes::start(&api, self.kubelet);
        let metrics_api = MetricsApi::start(LOOPBACK, nodes.pods());
        crds::install(&api, &self.crds);
        if self.metrics_api {
            metrics_api.register(&api, "localhost");
        }
        let api_server = Mutex::new(api_server);
        Arc::new(Plane {
            api,
            nodes,
            metrics_api,
            servers,
            api_server,
            is_audited: self.audit,
            _others: others,
            tests: AtomicU32::new(0),
        })
    }
}

impl Plane {
    /// For a test that changes the cluster. Starting one costs several seconds of CPU.
    pub fn dedicated() -> Options {
        let crds = Crds::from_environment();
        Options {
            bin: None,
            crds,
            controllers: true,
            kubelet: true,
            metrics_api: true,
            audit: true,
            api_server_flags: Vec::new(),
        }
    }

    /// The plane of all tests that keep to their namespace.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Plane>> = LazyLock::new(|| Plane::dedicated().start());
        SHARED.clone()
    }

    /// A new namespace, named after the running test.
    pub fn test(self: &Arc<Self>) -> Test {
        let thread = std::thread::current();
        let name = thread.name().and_then(|name| name.rsplit(':').next()).unwrap_or("test");
        let name: String =
            name.chars().take(30).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let number = self.tests.fetch_add(1, Ordering::Relaxed);
        Test::in_namespace(self.clone(), &format!("{}-{number}", name.to_lowercase()))
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.servers.kubeconfig()
    }

    /// Writes a kubeconfig for the holder of `token`.
    pub fn write_kubeconfig(&self, path: &Path, namespace: &str, token: &str) {
        self.servers.write_kubeconfig(path, namespace, token);
    }

    /// Installs or changes the CRDs and waits until the new shape is served. Objects survive a change.
    pub fn install_crds(&self, crds: &Crds) {
        crds::install(&self.api, crds);
    }

    /// Every finished request so far by the service accounts whose `namespace:name` starts with `account`.
    pub fn requests(&self, account: &str) -> Vec<ApiRequest> {
        audit::read(&self.servers.folder, account)
    }

    /// Writes to etcd, past validation and admission.
    pub fn store(&self, records: impl IntoIterator<Item = Record>) {
        etcd::write(&self.servers.etcd_port.address(), records.into_iter());
    }

    /// The same, and waits until the API server's cache, which follows etcd in order, shows the last object.
    pub fn store_and_wait(&self, records: impl IntoIterator<Item = Record>) {
        let mut last = None;
        self.store(records.into_iter().inspect(|record| last.clone_from(&record.json)));
        let Some(object) = last.map(|json| serde_json::from_str::<Value>(&json).unwrap()) else { return };
        let (api, kind) = (self.api.within(object.namespace()), Kind::of(&object));
        let cached = api.path(kind, object.name()) + "?resourceVersion=0";
        eventually("the API server has read what was stored", || {
            api.fetch(&cached).ok() == Some(api.get(kind, object.name()))
        });
    }

    /// For signals and measurements.
    pub fn with_api_server<T>(&self, action: impl FnOnce(&Process) -> T) -> T {
        action(&self.api_server.lock())
    }

    /// `kill -9`.
    pub fn stop_api_server(&self) {
        self.api_server.lock().kill();
    }

    /// Starts the API server anew on the same etcd, and waits until it is ready.
    pub fn restart_api_server(&self) {
        self.restart_api_server_from(&self.servers.bin);
    }

    /// The same from another folder, as an upgrade does.
    pub fn restart_api_server_from(&self, bin: &Path) {
        self.stop_api_server();
        *self.api_server.lock() = self.servers.api_server(bin, &self.api);
    }
}
