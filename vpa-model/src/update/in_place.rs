//! Resizing a running pod, and when to give up on that.

use super::{
    Action, Cause, Hold, KeptLimit, Planner, Refusal, ResizeSupport, Resizing, Situation,
    need::{Gap, Need, gaps},
};
use crate::{
    amount::{Bytes, Resource},
    pod::{Container, Phase, Pod, Qos, ResizeState},
    sizing::{Purpose, SizedContainer, Sizing},
    time::{HOUR, elapsed},
};
use std::time::Duration;

/// A crash-looping container with no readiness probe is Ready for a moment at each start.
const STAYING_UP: Duration = Duration::from_secs(10);

impl Planner<'_> {
    pub(super) fn update_in_place(&mut self, pod: &Pod, sizing: &Sizing, eviction: Need) -> Action {
        let situation = self.situation;
        let need = situation.need(pod, gaps(pod, sizing), false);
        let for_oom = matches!(need, Need::Yes(Cause::OomKill { .. }));
        let may_evict = situation.sizer.policy.mode.evicts();
        if may_evict && eviction == Need::Yes(Cause::Unschedulable) {
            return self.evict(pod, sizing, eviction, None);
        }
        if let Some(progress) = situation.unfinished_resize(pod) {
            return match (self.supersede(pod, sizing, need), progress) {
                (Some(action), _) => action,
                (None, Ok(refusal)) if may_evict => self.evict(pod, sizing, eviction, Some(refusal)),
                (None, Ok(Refusal::Kubelet { state, message })) => {
                    Action::Hold(Hold::Resizing { state, message })
                }
                (None, Ok(refusal)) => Action::Hold(Hold::CannotResize(refusal)),
                (None, Err(hold)) => Action::Hold(hold),
            };
        }
        if !matches!(need, Need::Yes(_)) {
            return need.then(|_| Ok(Action::None));
        }
        if pod.phase == Phase::Pending && !for_oom {
            return Action::Hold(Hold::Starting);
        }
        let mut wanted = sizing.clone();
        match situation.refusal(pod, &mut wanted) {
            Some(refusal @ Refusal::Admission(_)) => return Action::Hold(Hold::CannotResize(refusal)),
            Some(refusal) if may_evict => return self.evict(pod, sizing, eviction, Some(refusal)),
            Some(refusal) => return Action::Hold(Hold::CannotResize(refusal)),
            None => {}
        }
        // The kubelet of 1.34 does not raise a pod's own cgroup while its container is down, yet reports the
        // new limit. Each further resize would earn a kill that raises the whole workload's target.
        let resize_is_futile = killed_after_resize(pod).next().is_some() && !situation.is_staying_up(pod);
        let killed_again = for_oom && killed_after_resize(pod).any(|later| later < HOUR);
        if may_evict && (resize_is_futile || killed_again) {
            let action = self.evict(pod, sizing, eviction, Some(Refusal::OomKillsGoOn));
            if resize_is_futile || matches!(action, Action::Evict(_)) {
                return action;
            }
        } else if resize_is_futile {
            return Action::Hold(Hold::CannotResize(Refusal::OomKillsGoOn));
        }
        self.resize(pod, wanted)
    }

    /// Applies as much of the sizing as is safe and needed.
    fn resize(&mut self, pod: &Pod, mut sizing: Sizing) -> Action {
        let situation = self.situation;
        if situation.cluster.webhook_is_silent {
            return Action::Hold(Hold::WebhookSilent);
        }
        let kept_limit = self.keep_unsafe_memory_limits(pod, &mut sizing);
        let restarting = |gap: &Gap| gap.container.restarts_for.contains(gap.resource);
        let need_to_restart = situation.need(pod, gaps(pod, &sizing).filter(restarting), true);
        let restart = need_to_restart.then(|cause| {
            self.check_disruption(pod, true)?;
            self.spend_budget(pod)?;
            Ok(self.resizing(pod, sizing.clone(), cause, kept_limit.clone()))
        });
        if matches!(restart, Action::Resize(_)) {
            return restart;
        }

        for (container, sized) in pod.containers.iter().zip(&mut sizing.containers) {
            container.restarts_for.iter().for_each(|resource| leave(container, sized, resource));
        }
        match (situation.need(pod, gaps(pod, &sizing), false), restart, kept_limit) {
            (need @ Need::Yes(_), _, kept_limit) if sizing.changes(pod).next().is_some() => {
                need.then(|cause| {
                    if !situation.settings.in_place_skip_disruption_budget {
                        self.check_disruption(pod, true)?;
                        self.spend_budget(pod)?;
                    }
                    Ok(self.resizing(pod, sizing, cause, kept_limit))
                })
            }
            (_, _, Some(kept)) => Action::Hold(Hold::LimitKept(kept)),
            (Need::NotEnough(hold), Action::None, _) => Action::Hold(hold),
            (_, restart, _) => restart,
        }
    }

    /// Replaces a resize that the kubelet cannot carry out with one that asks less of it.
    fn supersede(&mut self, pod: &Pod, sizing: &Sizing, need: Need) -> Option<Action> {
        let state = pod.resize.as_ref()?.state;
        let mut sizing = sizing.clone();
        let kept_limit = self.keep_unsafe_memory_limits(pod, &mut sizing);
        let asks_less = sizing.changes(pod).any(|change| {
            let pending = &change.container.spec;
            change.request < pending.requests.or_zero(change.resource)
                || (state == ResizeState::Error && change.limit > pending.limits.get(change.resource))
        });
        let cause = match need {
            Need::Yes(cause @ Cause::OomKill { .. }) if sizing.changes(pod).next().is_some() => cause,
            _ if asks_less && state != ResizeState::InProgress => Cause::Superseded,
            _ => return None,
        };
        if self.situation.refusal(pod, &mut sizing).is_some() {
            return None;
        }
        if restarts(pod, &sizing) {
            self.check_disruption(pod, true).and_then(|()| self.spend_budget(pod)).ok()?;
        }
        Some(self.resizing(pod, sizing, cause, kept_limit))
    }

    /// A boost ends in every mode and for any number of replicas, and never by eviction.
    pub(super) fn end_boost(&mut self, pod: &Pod) -> Option<Action> {
        let Situation { sizer, now, .. } = self.situation;
        let ended = pod.containers.iter().filter(|c| sizer.boost_end(pod, c).is_some_and(|end| end <= *now));
        let containers: Vec<_> = ended.map(|container| container.name.clone()).collect();
        if containers.is_empty() || pod.resize.is_some() {
            return None;
        }
        let mut sizing = sizer.size(pod, Purpose::EndBoost(*now));
        if let Some(refusal) = self.situation.refusal(pod, &mut sizing) {
            return Some(Action::Hold(Hold::CannotResize(refusal)));
        }
        if restarts(pod, &sizing)
            && let Err(hold) = self.check_disruption(pod, false).and_then(|()| self.spend_budget(pod))
        {
            return Some(Action::Hold(hold));
        }
        Some(self.resizing(pod, sizing, Cause::BoostEnded { containers }, None))
    }

    fn resizing(&mut self, pod: &Pod, sizing: Sizing, cause: Cause, kept_limit: Option<KeptLimit>) -> Action {
        let lowers_memory_limit =
            pod.containers.iter().zip(&sizing.containers).any(|(c, s)| lowered_limit(c, s).is_some());
        if lowers_memory_limit {
            self.budget.note_lowered_memory_limit(pod);
        }
        Action::Resize(Resizing {
            cause,
            restarts: restarts(pod, &sizing),
            sizing,
            lowers_memory_limit,
            kept_limit,
        })
    }

    fn keep_unsafe_memory_limits(&self, pod: &Pod, sizing: &mut Sizing) -> Option<KeptLimit> {
        let Situation { cluster, memory_use, sizer, .. } = self.situation;
        let guaranteed = pod.qos(pod.specs()) == Qos::Guaranteed;
        let mut reason = None;
        for (container, sized) in pod.containers.iter().zip(&mut sizing.containers) {
            let Some(limit) = lowered_limit(container, sized) else { continue };
            let kept = match memory_use.get(&(pod.name.clone(), container.name.clone())) {
                _ if cluster.resize < ResizeSupport::Full && !container.restarts_for.memory => {
                    KeptLimit::Unsupported
                }
                None => KeptLimit::UseUnknown,
                Some(used) if limit.0 < used.0.saturating_add(used.0 / 10) => KeptLimit::NearUse(*used),
                Some(_) if !self.budget.may_lower_memory_limit(pod) => KeptLimit::OthersFirst,
                Some(_) => continue,
            };
            sized.resources.limits.memory = container.current().limits.memory;
            // A limit alone never starts an update, so the request waits for its turn with it.
            let tied = guaranteed || sizer.constraints.limit_ranges.container.max_memory_ratio.is_some();
            if tied || kept == KeptLimit::OthersFirst {
                leave(container, sized, Resource::Memory);
            }
            reason = Some(kept);
        }
        reason
    }
}

impl Situation<'_> {
    fn is_staying_up(&self, pod: &Pod) -> bool {
        pod.ready_since.is_some_and(|since| elapsed(since, self.now) >= STAYING_UP)
    }

    /// `Ok` once the kubelet has had its chance, `Err` while it may still finish.
    pub(super) fn unfinished_resize(&self, pod: &Pod) -> Option<Result<Refusal, Hold>> {
        let resize = pod.resize.as_deref()?;
        let (state, message) = (resize.state, resize.message.clone());
        let waited = elapsed(resize.since, self.now);
        let is_stuck = match state {
            ResizeState::Infeasible => true,
            ResizeState::Deferred | ResizeState::Error => waited > self.settings.resize_deferred_timeout,
            ResizeState::InProgress => waited > HOUR,
        };
        // The condition stays until the kubelet has looked at the resize that replaced it.
        Some(if is_stuck && !self.ledger.just_superseded(pod, self.now) {
            Ok(Refusal::Kubelet { state, message })
        } else {
            Err(Hold::Resizing { state, message })
        })
    }

    /// What the API server would refuse or make unsafe, after avoiding what can be avoided.
    fn refusal(&self, pod: &Pod, sizing: &mut Sizing) -> Option<Refusal> {
        if self.cluster.resize == ResizeSupport::None {
            return Some(Refusal::Unsupported);
        }
        let defaults = self.sizer.constraints.limit_ranges.defaults.limits;
        let is_missing = |resource: &Resource| pod.specs().any(|spec| spec.limits.get(*resource).is_none());
        if let Some(resource) = defaults.iter().map(|(resource, _)| resource).find(is_missing) {
            return Some(Refusal::DefaultLimit(resource));
        }
        let from = pod.qos(pod.specs());
        if from == Qos::Burstable && pod.qos(sizing.resources()) == Qos::Guaranteed {
            stay_burstable(pod, sizing);
        }
        let to = pod.qos(sizing.resources());
        (from != to).then_some(Refusal::QosChange { from, to }).or_else(|| self.ledger.refusal(pod).cloned())
    }
}

/// One millicore or byte under the limit keeps the class.
fn stay_burstable(pod: &Pod, sizing: &mut Sizing) {
    for (container, sized) in pod.containers.iter().zip(&mut sizing.containers) {
        let below_limit = |r: &Resource| container.spec.requests.get(*r) != container.spec.limits.get(*r);
        if let Some(resource) = sized.sized.iter().find(below_limit) {
            let request = Some(sized.resources.requests.or_zero(resource) - 1);
            sized.resources.requests.set(resource, request);
            sized.lower_bound.set(resource, sized.lower_bound.get(resource).min(request));
            return;
        }
    }
}

fn leave(container: &Container, sized: &mut SizedContainer, resource: Resource) {
    sized.resources.copy_from(container.current(), resource);
    sized.sized = sized.sized.iter().filter(|other| *other != resource).collect();
}

fn lowered_limit(container: &Container, sized: &SizedContainer) -> Option<Bytes> {
    let present = container.current().limits.memory;
    sized
        .resources
        .limits
        .memory
        .filter(|limit| sized.sized.memory && present.is_none_or(|present| *limit < present))
}

fn restarts(pod: &Pod, sizing: &Sizing) -> bool {
    let mut containers = pod.containers.iter().zip(sizing.resources());
    containers.any(|(c, new)| c.restarts_for.iter().any(|resource| new.differs_in(c.current(), resource)))
}

/// For each container that started after the kill we resized for and was killed again, how much later.
fn killed_after_resize(pod: &Pod) -> impl Iterator<Item = Duration> {
    pod.containers.iter().filter_map(|container| {
        let (kill, handled) = (container.last_oom.as_deref()?, pod.marks.oom_handled?);
        (kill.started >= handled && kill.finished > handled).then(|| elapsed(handled, kill.finished))
    })
}
