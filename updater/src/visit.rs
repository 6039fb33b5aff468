//! One visit to one VPA: plan, then carry the plan out.

use crate::{
    events::Events,
    metrics::{Count, Tally},
    pace::Pace,
    pods::{Pods, definite_refusal, is_gone},
    updater::{Memory, Updater},
};
use jiff::Timestamp;
use kube::Client;
use std::{sync::Arc, time::Duration};
use vpa_api::Vpa;
use vpa_cluster::Governed;
use vpa_model::{
    pod::{Pod, ResizeState},
    sizing::Sizer,
    time::elapsed,
    update::{
        Action, Cause, ClusterFacts, Decision, Eviction, Hold, KeptLimit, MemoryUse, Notice, Outcome,
        Resizing, Situation, notices, plan,
    },
};

/// For this long after an OOM kill, a changed recommendation is applied without waiting for a pass.
const AFTER_OOM: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Routine,
    /// Only boosts that end, and the workloads of recent OOM kills.
    Pressing,
}

pub struct Report {
    pub tally: Tally,
    pub notices: Vec<Notice>,
}

/// Reasons to come back before the next pass.
#[derive(Default)]
pub struct Comebacks<'a> {
    pub boost_ends_in: Option<Duration>,
    pub paced_by: Option<&'a Pace>,
}

struct Visit<'a, 'm> {
    updater: &'a Updater,
    client: Client,
    vpa: Arc<Vpa>,
    governed: Governed,
    memory: &'m mut Memory,
    tally: Tally,
    comebacks: Comebacks<'a>,
}

fn had_recent_oom(pod: &Pod) -> bool {
    let mut kills = pod.containers.iter().filter_map(|container| container.last_oom.as_ref());
    kills.any(|kill| elapsed(kill.finished, Timestamp::now()) < AFTER_OOM)
}

impl Updater {
    pub fn may_be_pressing(&self, vpa: &Vpa) -> bool {
        let pods = self.cluster.read().workload(vpa).pods;
        pods.iter().any(|pod| had_recent_oom(pod) || pod.containers.iter().any(|container| container.boosted))
    }

    /// `None` if the VPA is gone or the records cannot be trusted.
    pub async fn visit(
        &self,
        vpa: &Vpa,
        memory: &mut Memory,
        urgency: Urgency,
    ) -> Option<(Report, Comebacks<'_>)> {
        let (vpa, governed) = {
            let state = self.cluster.read();
            let latest = state.vpa(&vpa.namespace, &vpa.name).filter(|latest| latest.uid == vpa.uid)?;
            (Arc::clone(latest), state.governed(latest))
        };
        if !self.cluster.is_fresh() {
            return None;
        }
        memory.ledger.forget_old(
            &governed.pods,
            self.flags.update.useless_eviction_backoff,
            Timestamp::now(),
        );
        let tally = Tally {
            mode: vpa.policy.mode,
            pods: governed.pods.iter().filter(|pod| pod.is_live()).count(),
            ..Default::default()
        };
        let client = self.service.client();
        let mut visit =
            Visit { updater: self, client, vpa, governed, memory, tally, comebacks: Comebacks::default() };

        let everything =
            urgency == Urgency::Routine || visit.governed.pods.iter().any(|pod| had_recent_oom(pod));
        let mut decisions = visit.decide(everything).await;
        // A definite refusal opens the way to an eviction in the same visit.
        if visit.carry_out(&mut decisions).await {
            decisions = visit.decide(everything).await;
            visit.carry_out(&mut decisions).await;
        }

        if decisions
            .iter()
            .any(|decision| matches!(decision.action, Action::Hold(Hold::ReplacementNotSized { .. })))
        {
            visit.note_trial(None).await;
        }

        let mut notices = notices(&decisions);
        notices.extend(visit.governed.notices(&visit.vpa));
        visit.tally.held = notices.iter().map(|notice| (notice.reason, notice.pods)).collect();
        Some((Report { tally: visit.tally, notices }, visit.comebacks))
    }
}

impl Visit<'_, '_> {
    async fn decide(&mut self, everything: bool) -> Vec<Decision> {
        let facts = self.updater.facts.recent().await;
        let mut decisions = self.plan(&facts, &MemoryUse::new(), everything);
        let lacks_use = |decision: &&Decision| match &decision.action {
            Action::Hold(Hold::LimitKept(kept)) | Action::Resize(Resizing { kept_limit: Some(kept), .. }) => {
                *kept == KeptLimit::UseUnknown
            }
            _ => false,
        };
        let pods: Vec<_> =
            decisions.iter().filter(lacks_use).map(|decision| decision.pod.name.clone()).collect();
        if !pods.is_empty() {
            let memory_use = self.updater.usage.memory(&self.vpa.namespace, &pods).await;
            decisions = self.plan(&facts, &memory_use, everything);
        }
        decisions
    }

    fn plan(&mut self, facts: &ClusterFacts, memory_use: &MemoryUse, everything: bool) -> Vec<Decision> {
        let Updater { flags, service, disrupted, .. } = self.updater;
        let (vpa, governed) = (&self.vpa, &self.governed);
        let mut disrupted = disrupted.lock();
        disrupted.remove(&vpa.uid);
        let most = flags.update.max_disrupted_workloads;
        let situation = Situation {
            sizer: Sizer {
                policy: &vpa.policy,
                recommendation: &vpa.recommendation,
                constraints: &governed.constraints,
                settings: &flags.sizing,
                features: service.features(),
            },
            settings: &flags.update,
            pods: &governed.pods,
            replicas: &governed.replicas,
            active_since: governed.active_since,
            cluster: facts,
            memory_use,
            ledger: &self.memory.ledger,
            may_begin_disruption: most == 0 || disrupted.len() < most,
            now: Timestamp::now(),
        };
        let mut decisions = plan(&situation);
        decisions.retain(|decision| {
            everything
                || matches!(decision.action, Action::Resize(Resizing { cause: Cause::BoostEnded { .. }, .. }))
        });
        let disrupts = |d: &Decision| {
            matches!(d.action, Action::Evict(_) | Action::Resize(Resizing { restarts: true, .. }))
        };
        if situation.is_being_disrupted() || decisions.iter().any(disrupts) {
            disrupted.insert(vpa.uid.clone());
        }
        self.comebacks.boost_ends_in = situation.next_boost_end().map(|end| elapsed(situation.now, end));
        decisions
    }

    /// Turns each action that fails into a hold. Returns whether a resize was refused for good.
    async fn carry_out(&mut self, decisions: &mut [Decision]) -> bool {
        let mut refused = false;
        let mut resized = Vec::new();
        let mut disrupted = false;
        let mut obstacle = None;
        for decision in decisions.iter_mut() {
            // These were planned to wait for an eviction that then did not happen.
            if let (
                Some(obstacle),
                Action::Hold(hold @ (Hold::AwaitingReplacement | Hold::ToleranceSpent { .. })),
            ) = (&obstacle, &mut decision.action)
            {
                hold.clone_from(obstacle);
            }
            let result = match &decision.action {
                Action::Evict(eviction) => self.evict(decision, eviction).await.map(|()| disrupted = true),
                Action::Resize(resize) => {
                    self.resize(decision, resize, &mut resized).await.map(|()| disrupted |= resize.restarts)
                }
                Action::Hold(Hold::Resizing { state: ResizeState::Infeasible, .. }) => {
                    self.count(Count::InfeasibleSkipped);
                    Ok(())
                }
                Action::Hold(_) | Action::None => Ok(()),
            };
            if let Err(instead) = result {
                refused |= matches!(instead, Some(Hold::CannotResize(_)));
                if !disrupted && matches!(decision.action, Action::Evict(_)) {
                    obstacle.clone_from(&instead);
                }
                decision.action = instead.map_or(Action::None, Action::Hold);
            }
        }
        // A workload whose evictions are refused must not keep others waiting.
        if !disrupted && !self.memory.ledger.disrupted_recently(Timestamp::now()) {
            self.updater.disrupted.lock().remove(&self.vpa.uid);
        }
        match resized.as_slice() {
            [] => {}
            [only] => self.events().on_vpa("ResizedPod", only).await,
            [first, ..] => {
                self.events().on_vpa("ResizedPod", &format!("{first} ({} pods)", resized.len())).await
            }
        }
        refused
    }

    /// `Err(None)` means that the pod has gone or the VPA has changed.
    async fn evict(&mut self, decision: &Decision, eviction: &Eviction) -> Result<(), Option<Hold>> {
        let pod = &decision.pod;
        self.tally.evictable += 1;
        self.take_turn(true, Count::EvictionFailed("EvictionRateLimiterWaitFailed"))?;
        self.confirm(|message| Hold::EvictionRefused { by_budget: false, message }).await?;
        let evicted = Outcome::Evicted { trial: eviction.trial.clone() };
        if let Err(error) = self.pods().evict(pod, self.updater.cluster.apis().minor).await {
            if is_gone(&error) {
                return Err(None);
            }
            self.count(Count::EvictionFailed("EvictionError"));
            self.record(pod, Outcome::EvictionRefused);
            let causes = error
                .status()
                .and_then(|status| status.details.as_ref())
                .map_or(&[][..], |details| &details.causes);
            let budget = causes.iter().find(|cause| cause.reason == "DisruptionBudget");
            let message = budget.map_or_else(|| error.to_string(), |cause| cause.message.clone());
            // A budget's refusal is routine, and is shown on the VPA.
            match budget {
                Some(_) => tracing::debug!("Not evicting {}/{}: {message}", self.vpa.namespace, pod.name),
                None => tracing::warn!("Not evicting {}/{}: {message}", self.vpa.namespace, pod.name),
            }
            return Err(Some(Hold::EvictionRefused { by_budget: budget.is_some(), message }));
        }
        self.record(pod, evicted);
        self.tally.evicted += 1;
        self.count(Count::Evicted);

        if eviction.trial.is_some() {
            self.note_trial(Some(pod)).await;
        }
        let message = self.log(decision);
        self.events().on_pod(pod, "EvictedByVPA", &message).await;
        self.events().on_vpa("EvictedPod", &message).await;
        Ok(())
    }

    async fn resize(
        &mut self,
        decision: &Decision,
        resize: &Resizing,
        messages: &mut Vec<String>,
    ) -> Result<(), Option<Hold>> {
        let pod = &decision.pod;
        self.tally.resizable += 1;
        self.take_turn(false, Count::ResizeFailed("InPlaceUpdateRateLimiterWaitFailed"))?;
        if resize.restarts {
            self.confirm(|message| Hold::ResizeFailed { message }).await?;
        }
        if let Err(error) = self.pods().resize(pod, resize).await {
            if is_gone(&error) {
                return Err(None);
            }
            tracing::warn!("Not resizing {}/{}: {error}", self.vpa.namespace, pod.name);
            let ends_boost = matches!(resize.cause, Cause::BoostEnded { .. });
            self.count(Count::ResizeFailed(if ends_boost { "UnboostError" } else { "InPlaceUpdateError" }));
            let Some(refusal) = definite_refusal(&error) else {
                return Err(Some(Hold::ResizeFailed { message: error.to_string() }));
            };
            self.record(pod, Outcome::ResizeRefused(refusal.clone()));
            return Err(Some(Hold::CannotResize(refusal)));
        }
        if resize.sizing.changes(pod).next().is_some() {
            self.record(pod, Outcome::resized(pod, resize));
            self.tally.resized += 1;
            self.count(Count::Resized);
            let message = self.log(decision);
            self.events().on_pod(pod, "InPlaceResizedByVPA", &message).await;
            messages.push(message);
        }
        Ok(())
    }

    /// Nothing is disrupted on the word of the cache alone.
    async fn confirm(&self, hold: impl FnOnce(String) -> Hold) -> Result<(), Option<Hold>> {
        let confirmed = self.updater.cluster.confirms(&self.vpa).await;
        confirmed.map_err(|error| Some(hold(error.to_string())))?.then_some(()).ok_or(None)
    }

    /// Notes the ledger's trial on a pod that stays, unless one has it.
    async fn note_trial(&self, leaving: Option<&Pod>) {
        let Some(trial) = self.memory.ledger.trial() else { return };
        let mut staying = self
            .governed
            .pods
            .iter()
            .filter(|pod| pod.is_live() && leaving.is_none_or(|gone| gone.uid != pod.uid));
        if !staying.clone().any(|pod| pod.marks.trial.as_deref() == Some(trial))
            && let Some(pod) = staying.next_back()
            && let Err(error) = self.pods().note_trial(pod, trial).await
        {
            tracing::warn!(
                "A restart would forget the last eviction for {}/{}: {error}",
                self.vpa.namespace,
                self.vpa.name
            );
        }
    }

    fn take_turn(&mut self, to_evict: bool, failure: Count) -> Result<(), Option<Hold>> {
        let pace = if to_evict { &self.updater.evictions } else { &self.updater.resizes };
        if pace.allows_one() {
            return Ok(());
        }
        self.comebacks.paced_by = Some(pace);
        self.count(failure);
        Err(Some(Hold::RateLimited))
    }

    fn log(&self, decision: &Decision) -> String {
        let message = decision.message();
        tracing::info!(namespace = %self.vpa.namespace, vpa = %self.vpa.name, "{message}");
        message
    }

    fn record(&mut self, pod: &Pod, outcome: Outcome) {
        self.memory.ledger.record(pod, &self.governed.pods, outcome, Timestamp::now());
    }

    fn count(&mut self, count: Count) {
        self.updater.metrics.count(count, &self.vpa, self.tally.pods, &mut self.memory.series);
    }

    fn pods(&self) -> Pods<'_> {
        Pods { client: &self.client, namespace: &self.vpa.namespace }
    }

    fn events(&self) -> Events<'_> {
        Events { client: &self.client, vpa: &self.vpa }
    }
}
