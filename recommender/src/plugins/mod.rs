//! Estimators that run elsewhere and are called over gRPC.
//!
//! They are asked after every other VPA's status is written, so a slow one holds up only its own.

mod exchange;
pub mod flags;

use crate::{
    conditions::Finding,
    publish::subjects,
    recommender::{Entry, Recommender},
    tracked::{Past, Tracked},
};
use exchange::{Failure, Question};
use futures::{StreamExt, future::join_all, stream};
use prometheus::IntCounterVec;
use std::{collections::BTreeMap, time::Duration};
use tokio::time::{Instant, timeout_at};
use vpa_api::plugin::{self, ContainerEstimate, EstimateRequest, tonic::transport::Channel};
use vpa_model::{
    Name,
    estimate::{Bounded, Estimate, Subject},
    estimator::Estimator,
    layout::MAX_UNITS,
    recommendation::ContainerRecommendation,
};
use vpa_service::Metrics;

/// A batch is closed once it has this many. A VPA is never split.
const BATCH_CONTAINERS: usize = 200;
const CALLS_AT_ONCE: usize = 4;
const LAST_MOMENT: Duration = Duration::from_millis(10);

pub struct Plugins {
    channels: BTreeMap<Name, Channel>,
    failures: IntCounterVec,
}

/// What a VPA's plug-in has said.
#[derive(Default)]
pub struct Answer {
    /// The last that were good.
    estimates: Vec<(Name, Estimate)>,
    /// The plug-in whose latest call failed, and how.
    failure: Option<(Name, Failure)>,
}

impl Plugins {
    pub fn new(flags: &flags::EstimatorFlags, metrics: &Metrics) -> anyhow::Result<Self> {
        let failures = metrics.counter(
            "vpa_recommender_plugin_failures_total",
            "Passes in which an estimator plug-in left a VPA with no good answer, counted for each VPA.",
            &["reason"],
        );
        Ok(Self { channels: flags.channels()?, failures })
    }
}

impl Recommender {
    /// Asks each plug-in about its VPAs, and writes their statuses.
    pub async fn consult_plugins(&self) {
        let mut by_plugin = BTreeMap::<Name, Vec<Vec<Entry>>>::new();
        let mut filled = BTreeMap::<Name, usize>::new();
        for entry in self.entries() {
            let tracked = &mut *entry.lock().await;
            let Estimator::Plugin(name) = self.choice(tracked).estimator else {
                tracked.answer = None;
                continue;
            };
            if tracked.retired_for > 0 || tracked.past == Past::Unread {
                continue;
            }
            let (batches, filled) =
                (by_plugin.entry(name.clone()).or_default(), filled.entry(name).or_default());
            match batches.last_mut() {
                Some(batch) if *filled < BATCH_CONTAINERS => batch.push(entry.clone()),
                _ => {
                    batches.push(vec![entry.clone()]);
                    *filled = 0;
                }
            }
            *filled += tracked.containers.len();
        }
        join_all(by_plugin.iter().map(|(name, batches)| self.consult(name, batches))).await;
    }

    async fn consult(&self, name: &Name, batches: &[Vec<Entry>]) {
        let deadline = Instant::now() + self.flags.estimators.estimator_plugin_timeout;
        let calls = stream::iter(batches).map(|batch| self.consult_on(name, batch, deadline));
        let failures: Vec<_> = calls.buffer_unordered(CALLS_AT_ONCE).collect().await;
        if let Some(cause) = failures.into_iter().flatten().next() {
            tracing::warn!(plugin = %name, "The last good recommendations stand, since the plug-in {cause:.500}");
        }
        self.for_each("write the status", batches.concat(), async |t| self.publish(t).await).await;
    }

    /// Gives the first failure in full, for the log.
    async fn consult_on(&self, name: &Name, batch: &[Entry], deadline: Instant) -> Option<String> {
        let (mut request, mut asked) = (EstimateRequest::default(), Vec::new());
        for entry in batch {
            let (tracked, mut questions) = (entry.lock().await, Vec::new());
            for subject in subjects(&tracked, self.context()) {
                let Some((question, usage)) =
                    exchange::ask(request.containers.len() as u32, &tracked.vpa, &subject)
                else {
                    continue;
                };
                questions.push(question);
                request.containers.push(usage);
            }
            asked.push(questions);
        }

        let (response, mut cause) = match self.call(name, request, deadline).await {
            Ok(estimates) => (Ok(estimates), None),
            Err((failure, detail)) => (Err(failure), detail),
        };
        for (entry, questions) in batch.iter().zip(asked) {
            let estimates = response.as_ref().map_err(Failure::clone).and_then(|estimates| {
                questions.iter().map(|question: &Question| question.answer(estimates)).collect()
            });
            let tracked = &mut *entry.lock().await;
            let answer = tracked.answer.get_or_insert_default();
            match estimates {
                Ok(estimates) => **answer = Answer { estimates, failure: None },
                Err(failure) => {
                    self.plugins.failures.with_label_values(&[failure.reason()]).inc();
                    cause.get_or_insert_with(|| failure.to_string());
                    answer.failure = Some((name.clone(), failure));
                }
            }
        }
        cause
    }

    /// The estimates sorted by id, or a failure with any detail that only the log may have.
    async fn call(
        &self,
        name: &Name,
        request: EstimateRequest,
        deadline: Instant,
    ) -> Result<Vec<ContainerEstimate>, (Failure, Option<String>)> {
        let channel = self.plugins.channels.get(name).ok_or((Failure::Unregistered, None))?;
        if request.containers.is_empty() {
            return Ok(Vec::new());
        }
        let call = plugin::call(channel.clone(), request, deadline.saturating_duration_since(Instant::now()));
        match timeout_at(deadline, call).await {
            Ok(Ok(mut response)) => {
                response.containers.sort_unstable_by_key(|estimate| estimate.id);
                Ok(response.containers)
            }
            // The plug-in is told the deadline, and may give up a moment before we do.
            Ok(Err(status)) if Instant::now() + LAST_MOMENT < deadline => {
                let code = status.code();
                Err((
                    Failure::Call(code),
                    Some(format!("failed: {:?}", format!("{:#}", anyhow::Error::new(status)))),
                ))
            }
            _ => Err((Failure::Timeout, None)),
        }
    }
}

/// The plug-in's last good estimate or, with none since we started, the one in the status. Policy and
/// OOM kills go on applying to either.
pub fn recommend(tracked: &Tracked, subject: &Subject) -> Option<ContainerRecommendation> {
    let name = subject.tuning.container;
    let mut estimates = tracked.answer.iter().flat_map(|answer| &answer.estimates);
    if let Some((_, estimate)) = estimates.find(|(container, _)| container == name) {
        return subject.recommend(*estimate);
    }
    let standing = tracked.vpa.recommendation.container(name);
    let estimate = Estimate::from_fn(|resource| {
        let standing = standing?;
        let target = standing.uncapped_target.get(resource).or(standing.target.get(resource))?;
        let lower = standing.lower_bound.or_zero(resource).min(target);
        Some(Bounded {
            lower,
            target,
            upper: standing.upper_bound.get(resource).unwrap_or(MAX_UNITS).max(target),
        })
    });
    let adaptive = standing.and_then(|standing| standing.adaptive.clone());
    Some(ContainerRecommendation { adaptive, ..subject.recommend(estimate)? })
}

pub fn finding(tracked: &Tracked, plugin: &Name) -> Option<Finding> {
    let (failed, failure) = tracked.answer.as_ref()?.failure.as_ref()?;
    let message =
        format!("Estimator plug-in {plugin} {failure}. The last good recommendation, if any, stands.");
    (failed == plugin).then_some((true, failure.reason(), message))
}
