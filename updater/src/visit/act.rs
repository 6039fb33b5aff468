//! Carries a plan out, and records what came of it.

use super::Visit;
use crate::{
    events::Events,
    metrics::Count,
    pods::{Pods, definite_refusal, is_gone},
};
use vpa_model::{
    pod::{Pod, ResizeState},
    update::{Action, Cause, Decision, Eviction, Hold, Outcome, Resizing},
};
use vpa_service::clock;

impl Visit<'_, '_> {
    /// Turns each action that fails into a hold. Returns whether a resize was refused for good.
    pub(super) async fn carry_out(&mut self, decisions: &mut [Decision]) -> bool {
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
        if !disrupted && !self.memory.ledger.disrupted_recently(clock::now()) {
            self.updater.places.lock().leave(&self.vpa.uid);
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
            // With no clear answer the pod may have gone all the same, and the rest must wait for it.
            if let Some(trial) =
                eviction.trial.clone().filter(|_| error.code().is_none_or(|code| code >= 500))
            {
                self.memory.ledger.begin_trial(trial);
            }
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
    pub(super) async fn note_trial(&self, leaving: Option<&Pod>) {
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
        self.memory.ledger.record(pod, &self.governed.pods, outcome, clock::now());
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
