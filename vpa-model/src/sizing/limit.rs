//! How one container's limit follows its request, and which requests are therefore valid.

use super::{CapKind, Task, pod_fit::may_have_lost_a_fraction};
use crate::{
    amount::{Resource, Units, scale},
    constraints::Ratio,
    pod::Container,
    policy::ControlledValues,
    quantity::Rounding,
};

#[derive(Clone, Copy)]
pub(super) struct LimitRule {
    resource: Resource,
    limit: Limit,
    range_min: Units,
    range_max: Option<Units>,
    range_ratio: Option<Ratio>,
    /// `--max-limit-request-ratio`.
    multiple: Option<Units>,
    /// The `vpa-rs/max-*-limit` annotation.
    ceiling: Option<Units>,
    /// Upstream knows of no ceiling, so beside it a request is what the original ratio allows.
    ceilings_move_request: bool,
    pod_limit: Option<Units>,
    least_limit: Units,
    gap_to_fixed_limit: Units,
}

#[derive(Clone, Copy)]
enum Limit {
    None,
    Fixed(Units),
    Scaled { request: Units, limit: Units },
}

impl LimitRule {
    pub fn new(task: &Task, container: &Container) -> Self {
        let (resource, sizer) = (task.resource, task.sizer);
        let ranges = &sizer.constraints.limit_ranges;
        let original = container.original().or(ranges.defaults);
        let scales =
            sizer.policy.container(&container.name).controlled_values == ControlledValues::RequestsAndLimits;
        let limit = match original.limits.positive(resource).filter(|_| scales) {
            Some(limit) => Limit::Scaled {
                request: original.requests.positive(resource).unwrap_or(limit).min(limit),
                limit,
            },
            None => container.spec.or(ranges.defaults).limits.get(resource).map_or(Limit::None, Limit::Fixed),
        };
        Self {
            resource,
            limit,
            range_min: ranges.container.min.or_zero(resource),
            range_max: ranges.container.max.positive(resource),
            range_ratio: ranges.container.max_ratio(resource),
            multiple: Some(sizer.settings.max_limit_request_ratio.into()).filter(|multiple| *multiple > 0),
            ceiling: sizer.policy.overrides.max_limit.positive(resource),
            ceilings_move_request: sizer.features.all_ours(),
            pod_limit: task.pod.budget().limits.get(resource),
            least_limit: 0,
            gap_to_fixed_limit: 0,
        }
    }

    /// Whether the limit moves and always equals the request.
    pub fn is_tied(&self) -> bool {
        matches!(self.limit, Limit::Scaled { request, limit } if request == limit)
    }

    /// Keeps a scaled limit at `least` or more, however small the request.
    pub fn with_least_limit(self, least: Units) -> Self {
        let least_limit = if self.is_tied() { 0 } else { least.min(self.range_max.unwrap_or(Units::MAX)) };
        Self { least_limit, ..self }
    }

    /// Keeps the request one unit under a limit that does not move.
    pub fn below_fixed_limit(self) -> Self {
        let has_room = self.fixed_limit().is_some_and(|limit| {
            limit > self.range_min.max(1).max(self.least_for_fixed_limit().unwrap_or(0))
        });
        Self { gap_to_fixed_limit: has_room.into(), ..self }
    }

    /// Zero if limits do not move.
    pub fn limit_at_ratio(&self, request: Units) -> Units {
        self.proportional(request).map_or(0, |(_, within_multiple)| within_multiple)
    }

    pub fn fixed_limit(&self) -> Option<Units> {
        match self.limit {
            Limit::Fixed(limit) => Some(limit),
            _ => None,
        }
    }

    /// The limit to write beside a request, if limits move at all.
    pub fn scaled_limit(&self, request: Units) -> Option<Units> {
        let (_, within_multiple) = self.proportional(request)?;
        let by_ratio = self.range_ratio.map(|ratio| {
            let most = scale(request, ratio.0, 1000, Rounding::Down);
            if ratio.allows(request, most) { most } else { most - 1 }
        });
        let ceilings = [self.ceiling, self.pod_limit, by_ratio];
        Some(ceilings.into_iter().flatten().fold(within_multiple, Ord::min).max(request))
    }

    /// The ceiling that broke the original ratio, with the limit before and after it.
    pub fn ceiling_applied(&self, request: Units) -> Option<(CapKind, Units, Units)> {
        let (proportional, within_multiple) = self.proportional(request)?;
        let limit = self.scaled_limit(request).filter(|limit| *limit < proportional)?;
        let kind = match limit {
            _ if limit == within_multiple => CapKind::LimitCeiling,
            _ if Some(limit) == self.pod_limit => CapKind::PodBudget,
            _ if self.ceiling.is_some_and(|ceiling| ceiling <= limit) => CapKind::MaxLimit,
            _ => CapKind::LimitRangeRatio,
        };
        Some((kind, proportional, limit))
    }

    /// The limit at the original ratio, and the same within `--max-limit-request-ratio`.
    fn proportional(&self, new_request: Units) -> Option<(Units, Units)> {
        let Limit::Scaled { request, limit } = self.limit else { return None };
        let proportional = scale(limit, new_request, request, Rounding::Down);
        let most =
            self.multiple.map_or(Units::MAX, |multiple| new_request.saturating_mul(multiple).max(limit));
        Some((proportional.max(self.least_limit), proportional.min(most).max(self.least_limit)))
    }

    /// The nearest valid request, and the rule that moved it.
    pub fn clamp(&self, wanted: Units) -> (Units, Option<CapKind>) {
        let mut result = (wanted.max(1), None);
        let mut apply = |bound: Option<Units>, pick: fn(Units, Units) -> Units, kind| {
            if let Some(bound) = bound.filter(|bound| pick(result.0, *bound) != result.0) {
                result = (bound, Some(kind));
            }
        };
        let scaled = matches!(self.limit, Limit::Scaled { .. });
        apply(self.ceiling.filter(|_| scaled && self.ceilings_move_request), Ord::min, CapKind::MaxLimit);
        apply(Some(self.range_min), Ord::max, CapKind::LimitRangeMin);
        apply(self.least_for_fixed_limit(), Ord::max, CapKind::LimitRangeRatio);
        apply(self.most_for_range_max(), Ord::min, CapKind::LimitRangeMax);
        apply(
            self.fixed_limit().map(|limit| limit - self.gap_to_fixed_limit),
            Ord::min,
            CapKind::ContainerLimit,
        );
        result
    }

    fn least_for_fixed_limit(&self) -> Option<Units> {
        let (limit, ratio) = self.fixed_limit().zip(self.range_ratio)?;
        let lost = self.resource == Resource::Memory && may_have_lost_a_fraction(limit);
        let limit = limit.saturating_add(lost.into());
        let least = scale(limit, 1000, ratio.0, Rounding::Up);
        Some(if ratio.allows(least, limit) { least } else { least.saturating_add(1) })
    }

    fn most_for_range_max(&self) -> Option<Units> {
        let max = self.range_max?;
        let Limit::Scaled { request, limit } = self.limit else { return Some(max) };
        let at_original_ratio = scale(request, max, limit, Rounding::Down).max(1);
        if !self.ceilings_move_request {
            return Some(at_original_ratio);
        }
        if self.ceiling.is_some_and(|ceiling| ceiling <= max) {
            return Some(max);
        }
        let at_multiple = self.multiple.filter(|_| limit <= max).map_or(0, |multiple| max / multiple);
        Some(at_original_ratio.max(at_multiple))
    }
}
