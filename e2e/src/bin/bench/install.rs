//! One system's daemons on a fleet, and what their passes cost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use e2e::{
    fleet::{Fleet, Shape},
    prelude::*,
    wait::within,
};
use parking_lot::Mutex;

use crate::{
    meter::{PATIENCE, cpu_seconds, peak_mib, wait_quiet},
    table::progress,
};

/// After the first, which loads the history.
const MEASURED_PASSES: usize = 2;
const WRITTEN: [&str; 4] = ["verticalpodautoscalers", "verticalpodautoscalercheckpoints", "pods", "events"];

/// A fleet, and the namespace from which daemons serve all of it.
pub struct Site {
    pub test: Test,
    pub fleet: Fleet,
    pub turnstile: Arc<Turnstile>,
    /// For every daemon.
    pub flags: String,
}

#[derive(Clone, Copy)]
pub enum System<'a> {
    Ours,
    Upstream { recommender_flags: &'a str },
}

impl Site {
    pub fn start(shape: Shape) -> Self {
        progress(format_args!("Filling a cluster with {} VPAs and {} pods", shape.vpas, shape.pods()));
        let (plane, fleet) = Fleet::start(shape);
        let site = Self::on(plane, fleet);
        let (fleet, turnstile) = (site.fleet.clone(), site.turnstile.clone());
        site.test.plane.metrics_api.generate(move |namespace, at| {
            turnstile.pass();
            fleet.pod_metrics(namespace, at)
        });
        site
    }

    pub fn on(plane: Arc<Plane>, fleet: Fleet) -> Self {
        let flags = "--kube-api-qps=100000 --kube-api-burst=100000".into();
        Self { test: Test::in_namespace(plane, "kube-system"), fleet, turnstile: Arc::default(), flags }
    }

    pub fn launch(&self, system: System, component: Component, interval: Duration) -> Launch<'_> {
        let every = format!("--{}-interval={}s", component.name(), interval.as_secs());
        let launch = match component {
            Component::Recommender => self.test.recommender().flag(every),
            Component::Updater => self.test.updater().flag(every),
            Component::AdmissionController => self.test.webhook().unregistered(),
        };
        let launch = launch.all_namespaces().flags(&self.flags);
        match (system, component) {
            (System::Ours, _) => launch,
            (System::Upstream { recommender_flags }, Component::Recommender) => {
                launch.upstream().flags(recommender_flags)
            }
            (System::Upstream { .. }, _) => launch.upstream(),
        }
    }

    /// Returns once its caches are filled, which upstream's health check does not tell.
    pub fn start_daemon(&self, system: System, component: Component, interval: Duration) -> Daemon {
        let daemon = self.launch(system, component, interval).spawn();
        if matches!(system, System::Ours) {
            within(PATIENCE, "the daemon is ready", || {
                daemon.is_ready().then_some(()).ok_or_else(String::new)
            });
        } else {
            wait_quiet(|| cpu_seconds(&daemon.process) + self.api_server_cpu());
        }
        daemon
    }

    /// In the order of [`Component::ALL`].
    pub fn start_ours(&self, interval: Duration) -> [Daemon; 3] {
        let mut components = Component::ALL;
        components.reverse();
        let mut daemons = components.map(|component| self.start_daemon(System::Ours, component, interval));
        daemons.reverse();
        daemons
    }

    pub fn api_server_cpu(&self) -> f64 {
        self.test.plane.with_api_server(cpu_seconds)
    }

    /// The API server's own count of the requests with these verbs.
    pub fn requests(&self, verbs: &[&str], resources: &[&str]) -> f64 {
        let scrape = Scrape(self.test.fetch("/metrics").unwrap().text("").into());
        let count =
            |verb, resource| scrape.sum("apiserver_request_total", &[("verb", verb), ("resource", resource)]);
        verbs.iter().flat_map(|verb| resources.iter().map(|resource| count(*verb, *resource))).sum()
    }

    fn writes(&self) -> f64 {
        self.requests(&["POST", "PUT", "PATCH", "APPLY", "DELETE"], &WRITTEN)
    }

    /// Measures whole intervals, so watches and one scrape of each daemon's metrics count towards a pass.
    pub fn steady(&self, daemons: &[Daemon; 3]) -> Steady {
        let read = || {
            let cpu = daemons.each_ref().map(|daemon| cpu_seconds(&daemon.process));
            (cpu, daemons.each_ref().map(Daemon::passes))
        };
        within(PATIENCE, "the first pass has begun", || {
            let has_begun = self.turnstile.passed.load(Ordering::SeqCst) > 0;
            has_begun.then_some(()).ok_or_else(String::new)
        });
        let (writes, api_cpu, (cpu, passes)) =
            self.turnstile.hold(|| (self.writes(), self.api_server_cpu(), read()));
        (1..MEASURED_PASSES).for_each(|_| _ = self.turnstile.hold(read));
        let (api_cpu_after, writes_after, (cpu_after, passes_after)) =
            self.turnstile.hold(|| (self.api_server_cpu(), self.writes(), read()));
        let per_pass =
            |index: usize| (cpu_after[index] - cpu[index]) / (passes_after[index] - passes[index]) as f64;
        Steady {
            peak_mib: daemons.each_ref().map(|daemon| peak_mib(&daemon.process)),
            recommender_cpu: per_pass(0),
            updater_cpu: per_pass(1),
            writes: (writes_after - writes) / MEASURED_PASSES as f64,
            api_server_cpu: (api_cpu_after - api_cpu) / MEASURED_PASSES as f64,
        }
    }
}

/// CPU is in seconds. All but memory is per pass.
pub struct Steady {
    pub peak_mib: [f64; 3],
    pub recommender_cpu: f64,
    pub updater_cpu: f64,
    pub writes: f64,
    pub api_server_cpu: f64,
}

/// Each recommender lists usage once a pass. Holding that request gives a reading at the same point of every pass.
#[derive(Default)]
pub struct Turnstile {
    bar: Mutex<()>,
    arrived: AtomicU64,
    passed: AtomicU64,
}

impl Turnstile {
    pub fn pass(&self) {
        self.arrived.fetch_add(1, Ordering::SeqCst);
        tokio::task::block_in_place(|| drop(self.bar.lock()));
        self.passed.fetch_add(1, Ordering::SeqCst);
    }

    /// For a new recommender.
    pub fn reset(&self) {
        self.arrived.store(0, Ordering::SeqCst);
        self.passed.store(0, Ordering::SeqCst);
    }

    /// Runs `reading` while the next pass waits for its usage.
    pub fn hold<T>(&self, reading: impl FnOnce() -> T) -> T {
        let reach = |counter: &AtomicU64, goal| {
            let has_reached =
                || (counter.load(Ordering::SeqCst) >= goal).then_some(()).ok_or_else(String::new);
            within(PATIENCE, "the recommender asks for usage", has_reached);
        };
        let bar = self.bar.lock();
        let next = self.passed.load(Ordering::SeqCst) + 1;
        reach(&self.arrived, next);
        let value = reading();
        drop(bar);
        reach(&self.passed, next);
        value
    }
}
