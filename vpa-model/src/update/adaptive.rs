//! Frequent `adaptive` changes must never become frequent evictions.

use super::{
    Cause, Hold, Situation,
    need::{Need, gaps},
};
use crate::{
    adaptive::STARTUP,
    pod::Pod,
    sizing::{Purpose, Sizing},
    time::elapsed,
};

impl Situation<'_> {
    pub(super) fn size(&self, pod: &Pod) -> Sizing {
        let is_starting = pod.started.is_none_or(|started| elapsed(started, self.now) < STARTUP);
        self.sizer.size(pod, if is_starting { Purpose::Start } else { Purpose::Update })
    }

    /// Whether `classic` would evict the pod too. `need` is by the published target.
    ///
    /// A pod that `adaptive` has sized may be far from the `classic` target on either side, and so
    /// may its replacement. It goes only for want of resources, and not while it is young.
    pub(super) fn temper_eviction(&self, pod: &Pod, sizing: &Sizing, need: Need) -> Need {
        let follows_load = self.sizer.policy.mode.resizes()
            && self.sizer.recommendation.containers.iter().any(|container| container.adaptive.is_some());
        let may_wait = matches!(&need, Need::Yes(cause) if !matches!(cause, Cause::OomKill { .. } | Cause::Unschedulable));
        if !follows_load || !may_wait {
            return need;
        }
        let classic = self.sizer.size(pod, Purpose::Replace);
        let lifetime = self.settings.in_recommendation_bounds_eviction_lifetime_threshold;
        let is_old = pod.started.is_some_and(|started| elapsed(started, self.now) >= lifetime);
        let is_short = |sizing| gaps(pod, sizing).filter(|gap| gap.change() > 0);
        let agreed = match (pod.marks.patched, is_old) {
            (false, _) => self.need_to_evict(pod, &classic),
            (true, true) if is_short(sizing).next().is_some() => self.need(pod, is_short(&classic), true),
            (true, _) => Need::None,
        };
        if matches!(agreed, Need::Yes(_)) { need } else { Need::NotEnough(Hold::OnlyInPlace) }
    }
}
