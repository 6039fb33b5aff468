//! The webhook's metrics, and its log of failed requests.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use prometheus::{HistogramVec, IntCounterVec};

use crate::review::{Subject, Verdict};

const LATENCY_BUCKETS: [f64; 21] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0,
    120.0, 300.0,
];
/// Anyone who can reach the port can cause a failure, so they must not be able to fill the log.
const LOG_LINES_A_MINUTE: NonZeroU32 = NonZeroU32::new(60).unwrap();

pub struct Metrics {
    pods: IntCounterVec,
    latency: HistogramVec,
    failures: IntCounterVec,
    log_allowance: DefaultDirectRateLimiter,
}

impl Metrics {
    pub fn new(registry: &vpa_service::Metrics) -> Self {
        let pods = registry.counter(
            "vpa_admission_controller_admission_pods_total",
            "Pods reviewed, by whether they were patched.",
            &["applied"],
        );
        for applied in ["true", "false"] {
            pods.with_label_values(&[applied]);
        }
        Self {
            pods,
            latency: registry.histogram(
                "vpa_admission_controller_admission_latency_seconds",
                "Time from a review's headers to its answer.",
                &["status", "resource"],
                &LATENCY_BUCKETS,
            ),
            failures: registry.counter(
                "vpa_admission_controller_failures_total",
                "Connections and reviews that could not be served, by cause.",
                &["cause"],
            ),
            log_allowance: RateLimiter::direct(Quota::per_minute(LOG_LINES_A_MINUTE)),
        }
    }

    /// `verdict` is `None` for a request that was refused before it could be reviewed.
    pub fn reviewed(&self, subject: Subject, verdict: Option<&Verdict>, took: Duration) {
        let status = match verdict {
            Some(Verdict::Allow { patch, .. }) if patch.is_empty() => "skipped",
            Some(Verdict::Allow { .. }) => "applied",
            Some(Verdict::Deny(_) | Verdict::Failed(_)) | None => "error",
        };
        let resource = match subject {
            Subject::Pod => "Pod",
            Subject::Vpa => "VPA",
            Subject::Other => "unknown",
        };
        self.latency.with_label_values(&[status, resource]).observe(took.as_secs_f64());
        if subject == Subject::Pod {
            self.pods.with_label_values(&[if status == "applied" { "true" } else { "false" }]).inc();
        }
    }

    pub fn failed(&self, cause: &str, message: impl Display) {
        self.failures.with_label_values(&[cause]).inc();
        if self.log_allowance.check().is_ok() {
            // The message may quote the request, which must not be able to forge a line of the log.
            let line = message.to_string().replace(char::is_control, " ");
            tracing::warn!("{line:.600}");
        }
    }
}
