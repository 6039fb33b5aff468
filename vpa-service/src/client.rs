//! The Kubernetes client: throttled, counted, and unable to write unless this process leads.
//!
//! It never retries. A 429 from an eviction is a PodDisruptionBudget's answer, a retried write could land
//! after its reason has gone, and every caller tries again at its next pass anyway.

use std::{future::poll_fn, num::NonZeroU32, path::PathBuf, pin::pin, sync::Arc, task::Poll, time::Duration};

use anyhow::Context;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{Method, Request, Response, header::USER_AGENT};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use prometheus::IntCounterVec;
use tower::BoxError;

use crate::{Component, Metrics, clock, fence::Fence};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// What client-go takes a zero to mean.
const ZERO_QPS: f64 = 5.0;
const ZERO_BURST: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(clap::Args, Debug)]
pub(crate) struct ClientFlags {
    /// Path of a kubeconfig. Without it the pod's service account is used; `$KUBECONFIG` never is.
    #[arg(long, value_name = "PATH", default_value = "", value_parser = |path: &str| Ok::<_, String>(PathBuf::from(path)))]
    kubeconfig: PathBuf,

    /// Requests a second to the API server, apart from watches and Leases. Negative means no limit.
    #[arg(long, value_name = "NUMBER", default_value_t = 50.0, value_parser = parse_rate)]
    kube_api_qps: f64,

    /// Requests that may go at once before `--kube-api-qps` applies.
    #[arg(long, value_name = "NUMBER", default_value_t = 100.0, value_parser = parse_burst)]
    kube_api_burst: f64,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let usable = |rate: &f64| rate.is_finite() && (*rate <= 0.0 || *rate >= 0.001);
    text.parse().ok().filter(usable).ok_or("expected at least 0.001, or a negative number for no limit")
}

fn parse_burst(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|burst| (0.0..=1e6).contains(burst)).ok_or("expected a number from 0 to 1000000")
}

impl ClientFlags {
    async fn config(&self) -> anyhow::Result<Config> {
        if self.kubeconfig.as_os_str().is_empty() {
            return Config::incluster().context("not running in a pod, and no --kubeconfig was given");
        }
        let cannot_use = || format!("cannot use --kubeconfig={}", self.kubeconfig.display());
        let file = Kubeconfig::read_from(&self.kubeconfig).map_err(printable).with_context(cannot_use)?;
        Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.with_context(cannot_use)
    }

    fn quota(&self) -> Option<Quota> {
        let qps = if self.kube_api_qps == 0.0 { ZERO_QPS } else { self.kube_api_qps };
        let burst = NonZeroU32::new(self.kube_api_burst.ceil() as u32).unwrap_or(ZERO_BURST);
        Some(Quota::with_period(Duration::try_from_secs_f64(qps.recip()).ok()?)?.allow_burst(burst))
    }
}

/// One of kube's errors, with no credential in it.
pub fn printable(error: impl std::error::Error + 'static) -> anyhow::Error {
    anyhow::anyhow!(vpa_api::request::describe(&error))
}

pub(crate) async fn connect(
    flags: &ClientFlags,
    component: Component,
    fence: Fence,
    metrics: &Metrics,
) -> anyhow::Result<Client> {
    let mut config = flags.config().await?;
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let agent = format!("vpa-rs-{}/{}", component.name(), env!("CARGO_PKG_VERSION"));
    config.headers.push((USER_AGENT, agent.try_into()?));
    let namespace = config.default_namespace.clone();
    let gate = Arc::new(Gate {
        inner: Client::try_from(config).map_err(printable).context("cannot set up the Kubernetes client")?,
        limiter: flags.quota().map(RateLimiter::direct),
        fence,
        requests: metrics.counter(
            "rest_client_requests_total",
            "Requests to the API server, by status code and method.",
            &["code", "method"],
        ),
    });
    Ok(Client::new(tower::service_fn(move |request| gate.clone().send(request)), namespace))
}

struct Gate {
    inner: Client,
    limiter: Option<DefaultDirectRateLimiter>,
    fence: Fence,
    requests: IntCounterVec,
}

impl Gate {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let is_lease = uri.path().starts_with("/apis/coordination.k8s.io/");
        let is_watch = uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        if let Some(limiter) = self.limiter.as_ref().filter(|_| !is_lease && !is_watch) {
            limiter.until_ready().await;
        }

        let is_fenced = method != Method::GET && !is_lease;
        let mut sending = pin!(self.inner.send(request));
        // Checked at every wake-up, so that a write still waiting for its connection is abandoned too.
        let response = poll_fn(|context| {
            if is_fenced && !self.fence.is_open() {
                return Poll::Ready(Err("this replica does not hold the leader's Lease".into()));
            }
            sending.as_mut().poll(context).map_err(BoxError::from)
        })
        .await;

        // The metrics APIs, and a proxy that fails, answer with the date of their own node, which may be ours.
        if let Ok(response) = &response
            && response.status().is_success()
            && !uri.path().contains("metrics.k8s.io/")
        {
            clock::check_against(response.headers());
        }
        let status = response.as_ref().map(Response::status);
        let code = status.as_ref().map_or("<error>", |status| status.as_str());
        self.requests.with_label_values(&[code, method.as_str()]).inc();
        tracing::trace!("{method} {uri}: {code}");
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::go_flags::parse_known;

    fn quota(arguments: &[&str]) -> Option<(Duration, u32)> {
        let quota = parse_known::<ClientFlags>(arguments).unwrap().quota()?;
        Some((quota.replenish_interval(), quota.burst_size().get()))
    }

    #[test]
    fn the_throttle_reads_its_flags_as_client_go_does() {
        assert_eq!(quota(&[]), Some((Duration::from_millis(20), 100)));
        assert_eq!(
            quota(&["--kube-api-qps=0", "--kube-api-burst=0"]),
            Some((Duration::from_millis(200), 10))
        );
        assert_eq!(quota(&["--kube-api-qps=-1"]), None);
        assert!(parse_known::<ClientFlags>(&["--kube-api-qps=NaN"]).is_err());
    }
}
