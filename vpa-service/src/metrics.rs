//! The Prometheus registry and the timers behind `execution_latency_seconds`.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::Component;

const EXECUTION_BUCKETS: [f64; 23] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0,
    100.0, 120.0, 150.0, 240.0, 300.0,
];

/// What `/metrics` serves. Names are constants, so a malformed or repeated one panics at start-up.
#[derive(Clone, Default)]
pub struct Metrics {
    registry: Registry,
    writer: Arc<OnceLock<Writer>>,
}

type Pieces = Box<dyn Iterator<Item = String> + Send>;
type Writer = Box<dyn Fn() -> Pieces + Send + Sync>;

impl Metrics {
    pub fn counter(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        self.add(IntCounterVec::new(Opts::new(name, help), labels))
    }

    pub fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
        self.add(IntGaugeVec::new(Opts::new(name, help), labels))
    }

    pub fn histogram(&self, name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.to_vec()), labels))
    }

    /// For series that are computed when scraped.
    pub fn register(&self, collector: impl Collector + 'static) {
        self.registry.register(Box::new(collector)).expect("each metric is registered once");
    }

    /// For series so many that a collector's objects would outweigh the rest of the process: `write` gives
    /// their text for each scrape, in pieces that are made as they are sent.
    pub fn append_text<I: Iterator<Item = String> + Send + 'static>(
        &self,
        write: impl Fn() -> I + Send + Sync + 'static,
    ) {
        assert!(
            self.writer.set(Box::new(move || Box::new(write()))).is_ok(),
            "text is appended by one writer"
        );
    }

    /// Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<impl Iterator<Item = String> + use<>> {
        let text = TextEncoder.encode_to_string(&self.registry.gather())?;
        Ok([text].into_iter().chain(self.writer.get().map(|write| write()).into_iter().flatten()))
    }

    /// Registers the series that describe the process, and returns the histogram of its steps.
    pub(crate) fn describe_process(&self, component: Component) -> HistogramVec {
        #[cfg(target_os = "linux")]
        self.register(prometheus::process_collector::ProcessCollector::for_self());
        self.gauge("vpa_rs_build_info", "Always 1; the labels name the build.", &["component", "version"])
            .with_label_values(&[component.name(), env!("CARGO_PKG_VERSION")])
            .set(1);
        let name = format!("{}_execution_latency_seconds", component.metric_prefix());
        self.histogram(&name, "Time spent in each step.", &["step"], &EXECUTION_BUCKETS)
    }

    fn add<C: Collector + Clone + 'static>(&self, collector: prometheus::Result<C>) -> C {
        let collector = collector.expect("metric names are well formed");
        self.register(collector.clone());
        collector
    }
}

/// Times the consecutive steps of one pass or one admission review.
pub struct Steps {
    latency: HistogramVec,
    started: Instant,
    step_started: Instant,
}

impl Steps {
    pub(crate) fn start(latency: HistogramVec) -> Self {
        let now = Instant::now();
        Self { latency, started: now, step_started: now }
    }

    /// Records the time since the previous step under `step`.
    pub fn done(&mut self, step: &str) {
        let now = Instant::now();
        self.latency.with_label_values(&[step]).observe((now - self.step_started).as_secs_f64());
        self.step_started = now;
    }

    /// Records the step `total`.
    pub fn finish(mut self) {
        self.step_started = self.started;
        self.done("total");
    }
}
