//! Fits the containers' sum into a pod LimitRange and the pod's own `spec.resources`.

use super::{CapKind, Draft, Task, request::Request};
use crate::{
    amount::{Resource, Units, scale},
    pod::Requirements,
    quantity::Rounding,
};

/// The fixed-point factor that changes nothing.
pub(super) const ONE: i64 = 1 << 40;

/// A fraction, and which way its products round.
#[derive(Clone, Copy)]
struct Factor(i64, i64, Rounding);

fn fixed(point: i64) -> Factor {
    Factor(point, ONE, Rounding::Down)
}

impl Task<'_> {
    /// Scales the containers that move by one factor; the others are subtracted from the room.
    pub(super) fn fit_pod(&self, draft: &mut Draft) {
        let range = &self.sizer.constraints.limit_ranges.pod;
        let resource = self.resource;
        let (min, max) = (range.min.positive(resource), range.max.positive(resource));
        let budget = self.pod.request_budget(resource);
        if (min, max, budget) == (None, None, None) {
            return;
        }

        let at = |factor| -> Vec<Requirements> {
            let defaults = self.sizer.constraints.limit_ranges.defaults;
            let all = self.resources(&scaled(&draft.requests, factor));
            all.into_iter().map(|resources| resources.or(defaults)).collect()
        };
        let slack = self.rounding_slack(draft);
        let sums = |factor| {
            let total = self.pod.total(at(factor));
            [total.requests.get(resource), total.limits.get(resource)].into_iter().flatten()
        };
        let over_budget = |factor| {
            budget.is_some_and(|budget| self.pod.peak(at(factor)).requests.or_zero(resource) > budget - slack)
        };
        // Pod-level values are not sums, so nothing of them was rounded away.
        let max = max.map(|max| if budget.is_some() { max } else { max - slack });
        let too_large =
            |factor| over_budget(factor) || max.is_some_and(|max| sums(factor).any(|sum| sum > max));
        let large_enough = |factor| min.is_none_or(|min| sums(factor).all(|sum| sum >= min));

        // Where every container scales, the plain proportion fits, and gives upstream's numbers.
        let whole = fixed(ONE);
        let proportion = |bound: Option<Units>, sum: Option<Units>, rounding| {
            let factor = Factor(bound?, sum.filter(|sum| *sum > 0)?, rounding);
            (budget.is_none() && !too_large(factor) && large_enough(factor)).then_some(factor)
        };
        let (factor, kind) = if too_large(whole) && !too_large(fixed(0)) {
            let kind = if over_budget(whole) { CapKind::PodBudget } else { CapKind::PodLimitRange };
            let largest = || fixed(first_where(0, ONE, |point| too_large(fixed(point))) - 1);
            (proportion(max, sums(whole).max(), Rounding::Down).unwrap_or_else(largest), kind)
        } else if !large_enough(whole) && large_enough(fixed(i64::MAX)) {
            let least = || fixed(first_where(ONE, i64::MAX, |point| large_enough(fixed(point))));
            (proportion(min, sums(whole).min(), Rounding::Up).unwrap_or_else(least), CapKind::PodLimitRange)
        } else {
            return;
        };
        let fitted = scaled(&draft.requests, factor);
        for ((container, before), after) in self.pod.containers.iter().zip(&draft.requests).zip(&fitted) {
            if let Some((before, after)) = before.zip(*after).filter(|(a, b)| a.units != b.units) {
                draft.caps.push(self.cap(container, kind.clone(), before.units, after.units));
            }
        }
        draft.requests = fitted;
    }

    /// A byte for each value that stays and may have lost a fraction.
    fn rounding_slack(&self, draft: &Draft) -> Units {
        let uneven = |units: Option<Units>| units.is_some_and(may_have_lost_a_fraction);
        let containers = self.pod.containers.iter().zip(&draft.requests).filter(|(container, request)| {
            let fixed_limit = request.is_none_or(|request| request.rule.fixed_limit().is_some());
            (request.is_none() && uneven(container.spec.requests.get(self.resource)))
                || (fixed_limit && uneven(container.spec.limits.get(self.resource)))
        });
        if self.resource == Resource::Memory { containers.count() as Units } else { 0 }
    }
}

/// Whether a number of bytes may be what rounding left of a value such as `0.1Gi`.
pub(super) fn may_have_lost_a_fraction(bytes: Units) -> bool {
    bytes % 1000 != 0 && bytes % 1024 != 0
}

/// The bounds move with the request, so that a small shift between containers evicts nothing.
fn scaled(
    requests: &[Option<Request>],
    Factor(numerator, denominator, rounding): Factor,
) -> Vec<Option<Request>> {
    let apply = |request: &Request| {
        let times = |units| request.rule.clamp(scale(units, numerator, denominator, rounding)).0;
        Request {
            units: times(request.units),
            lower: request.lower.map(times),
            upper: request.upper.map(times),
            ..*request
        }
    };
    requests.iter().map(|request| request.as_ref().map(apply)).collect()
}

/// Bisects for the first value that holds, given that `low` does not and `high` does.
pub(super) fn first_where(mut low: i64, mut high: i64, holds: impl Fn(i64) -> bool) -> i64 {
    while high - low > 1 {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle }
    }
    high
}
