//! The real binaries, each run as a service account of its own.

mod account;
mod launch;
mod link;
mod scrape;

use std::{
    path::PathBuf,
    process::{Command, ExitStatus},
    sync::Arc,
};

pub use account::{Account, Rbac, rule};
pub use launch::Launch;
pub use link::{Link, Outage};
pub use scrape::{Scrape, http_get};

use crate::{
    Test,
    plane::{ApiRequest, Plane},
    process::{Port, Process, Signal},
    tls::{Files, Identity},
    wait::{DEADLINE, eventually, eventually_some, within},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Component {
    Recommender,
    Updater,
    AdmissionController,
}

impl Component {
    pub const ALL: [Self; 3] = [Self::Recommender, Self::Updater, Self::AdmissionController];

    pub fn name(self) -> &'static str {
        match self {
            Self::Recommender => "recommender",
            Self::Updater => "updater",
            Self::AdmissionController => "admission-controller",
        }
    }
}

/// An admission controller's HTTPS side.
pub struct Webhook {
    pub port: Port,
    pub identity: Identity,
    /// Holds `files`; write another [`Identity`] here to rotate them.
    pub folder: PathBuf,
    pub files: Files,
}

impl Webhook {
    const OUR_FLAGS: [&str; 2] = ["--bind-address=127.0.0.1", "--shutdown-delay=0"];

    pub fn url(&self) -> String {
        format!("https://{}", self.port.address())
    }

    fn flags(&self) -> Vec<String> {
        vec![
            "--register-webhook=false".into(),
            "--webhook-address=https://127.0.0.1".into(),
            format!("--webhook-port={}", self.port.number),
            format!("--port={}", self.port.number),
        ]
    }

    fn file_flags(&self) -> [String; 3] {
        [
            format!("--client-ca-file={}", self.files.ca.display()),
            format!("--tls-cert-file={}", self.files.certificate.display()),
            format!("--tls-private-key={}", self.files.key.display()),
        ]
    }
}

/// A running daemon. Dropping it is `kill -9`.
#[must_use = "a daemon is killed when dropped"]
pub struct Daemon {
    pub process: Process,
    pub account: Account,
    /// `None` unless it is an admission controller.
    pub webhook: Option<Webhook>,
    component: Component,
    is_upstream: bool,
    command: Command,
    log: PathBuf,
    port: Port,
    namespace: String,
    plane: Arc<Plane>,
}

impl Daemon {
    fn spawn(
        test: &Test,
        component: Component,
        is_upstream: bool,
        mut command: Command,
        account: Account,
        port: Port,
        webhook: Option<Webhook>,
    ) -> Self {
        let log = test.folder.join(format!("{}.log", account.name));
        let process = Process::spawn(&mut command, &log);
        let (namespace, plane) = (test.namespace().to_owned(), test.plane.clone());
        Self { process, account, webhook, component, is_upstream, command, log, port, namespace, plane }
    }

    #[track_caller]
    pub fn link(&self) -> &Link {
        self.account.link.as_ref().expect("start the daemon as breakable")
    }

    /// Everything it has logged, over all restarts.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// The lines of its log that hold `text`.
    pub fn log_lines(&self, text: &str) -> Vec<String> {
        self.log().lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
    }

    /// Waits for a line that holds `text`, and returns it.
    #[track_caller]
    pub fn wait_log(&self, text: &str) -> String {
        eventually_some(&format!("{} logs {text:?}", self.account.name), || {
            let has_ended = self.process.exit_status().is_some();
            let line = self.log_lines(text).into_iter().next();
            assert!(line.is_some() || !has_ended, "{} ended without logging {text:?}", self.account.name);
            line
        })
    }

    /// The status and body of `/health-check`, `/ready` or `/metrics`.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        eventually_some(&format!("{} answers on {path}", self.account.name), || {
            self.process.assert_running();
            http_get(&self.port.address(), path)
        })
    }

    #[track_caller]
    pub fn is_live(&self) -> bool {
        self.get("/health-check").0 == 200
    }

    #[track_caller]
    pub fn is_ready(&self) -> bool {
        self.get("/ready").0 == 200
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        let path = if self.is_upstream { "/health-check" } else { "/ready" };
        within(DEADLINE, &format!("{} is ready", self.account.name), || match self.get(path) {
            (200, _) => Ok(()),
            (_, problem) => Err(problem),
        });
    }

    #[track_caller]
    pub fn metrics(&self) -> Scrape {
        Scrape(self.get("/metrics").1)
    }

    /// Finished since it last started; for a webhook, reviews.
    #[track_caller]
    pub fn passes(&self) -> u64 {
        let name = format!("vpa_{}_execution_latency_seconds_count", self.component.name().replace('-', "_"));
        self.metrics().sum(&name, &[("step", "total")]) as u64
    }

    /// Waits for `count` whole passes that all begin after this call.
    #[track_caller]
    pub fn wait_passes(&self, count: u64) {
        let mut seen = self.passes();
        let goal = seen + count + 1;
        while seen < goal {
            let before = seen;
            eventually(&format!("{} finishes another pass", self.account.name), || {
                seen = self.passes();
                seen > before
            });
        }
    }

    /// Every request that it has made of the API server, over all restarts.
    pub fn requests(&self) -> Vec<ApiRequest> {
        self.plane.requests(&format!("{}:{}\"", self.namespace, self.account.name))
    }

    /// Its writes, refused ones included, apart from those to Leases.
    pub fn writes(&self) -> Vec<ApiRequest> {
        self.requests()
            .into_iter()
            .filter(|request| request.is_write() && request.resource != "leases")
            .collect()
    }

    /// SIGTERM, and waits.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.process.signal(Signal::SIGTERM);
        self.wait_exit()
    }

    /// `kill -9`, and waits.
    pub fn kill(&self) {
        self.process.kill();
    }

    pub fn pause(&self) {
        self.process.signal(Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        self.process.signal(Signal::SIGCONT);
    }

    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        eventually_some(&format!("{} exits", self.account.name), || self.process.exit_status())
    }

    /// Starts it again as before, after `kill -9` if it still runs.
    pub fn respawn(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command, &self.log);
    }

    /// [`Self::respawn`], and waits until it is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.respawn();
        self.wait_ready();
    }
}
