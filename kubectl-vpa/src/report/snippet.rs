//! The `resources` block to paste into a pod template.

use crate::survey::{Assessment, Survey, row::Row};
use vpa_model::{
    amount::{MIB, Resource, Resources},
    estimate::Step,
    pod::Requirements,
    sizing::Purpose,
};

/// What a replacement pod should have, with the sentences for where that is not the target.
pub fn of(survey: &Survey, assessment: &Assessment, row: &Row) -> Option<(String, Vec<String>)> {
    let published = assessment.vpa.recommendation.container(&row.container)?;
    let pods = assessment.pods.iter().filter_map(|pod| Some((pod, pod.container(&row.container)?)));
    let Some((pod, container)) = pods.min_by_key(|(_, container)| container.boosted) else {
        // A template must not hold a target that follows the load of the hour.
        let requests = published.adaptive.as_ref().map_or(published.target, |beside| beside.classic_target);
        return Some((
            yaml(Requirements { requests, limits: Resources::NONE }, Requirements::default()),
            Vec::new(),
        ));
    };
    let sizing = survey.sizer(&assessment.vpa, &assessment.constraints).size(pod, Purpose::Replace);
    let (_, sized) =
        pod.containers.iter().zip(sizing.resources()).find(|(each, _)| each.name == row.container)?;
    let caps = sizing.caps.iter().filter(|cap| cap.container == row.container).map(ToString::to_string);
    Some((yaml(sized, *container.original()), caps.collect()))
}

/// Memory is rounded up to whole MiB, unless it is a value that the template's author wrote.
fn yaml(sized: Requirements, written: Requirements) -> String {
    let mut yaml = "resources:".to_owned();
    for (side, amounts) in [("requests", sized.requests), ("limits", sized.limits)] {
        if !amounts.is_empty() {
            yaml += &format!("\n  {side}:");
        }
        for (resource, units) in amounts.iter() {
            let is_written =
                [written.requests, written.limits].iter().any(|own| own.get(resource) == Some(units));
            let rounded =
                if resource == Resource::Cpu || is_written { units } else { Step::RoundUp(MIB).apply(units) };
            // Rounding must not lift a request over a limit that stays.
            let limit =
                sized.limits.get(resource).filter(|limit| written.limits.get(resource) == Some(*limit));
            yaml += &format!("\n    {resource}: {}", resource.exact(rounded.min(limit.unwrap_or(rounded))));
        }
    }
    yaml
}

#[cfg(test)]
mod tests {
    use super::*;
    use vpa_model::amount::{Bytes, Millicores};

    #[test]
    fn memory_is_rounded_up_but_never_past_a_limit_that_stays() {
        let limits = Resources { cpu: None, memory: Some(Bytes(300_000_000)) };
        let written = Requirements { requests: Resources::NONE, limits };
        let request = |bytes| {
            yaml(Requirements { requests: Resources::new(Millicores(63), Bytes(bytes)), limits }, written)
        };
        assert_eq!(
            request(100 * MIB + 1),
            "resources:\n  requests:\n    cpu: 63m\n    memory: 101Mi\n  limits:\n    memory: 300M"
        );
        assert_eq!(request(299_999_999).matches("memory: 300M").count(), 2);
    }
}
