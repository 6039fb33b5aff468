//! What a plug-in is told of a container, and which of its answers are believed.

use std::fmt;
use vpa_api::{
    Vpa,
    plugin::{Bounds, ContainerEstimate, ContainerUsage, Usage, tonic::Code},
};
use vpa_model::{
    Name,
    amount::{Resource, ResourceSet},
    classic,
    estimate::{Bounded, Estimate, Subject},
    layout::{MAX_UNITS, to_units},
};

/// No node comes near these, so a larger target is a mistake of units.
const MOST_MILLICORES: i64 = 10_000_000;
const MOST_BYTES: i64 = MAX_UNITS;

/// A container that a plug-in has been asked about.
pub struct Question {
    pub id: u32,
    pub container: Name,
    pub resources: ResourceSet,
}

/// It is shown to a VPA's owner, so it holds none of the plug-in's words, which may be about others.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Unregistered,
    Timeout,
    Call(Code),
    Nonsense(String),
}

impl Failure {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unregistered => "UnknownPlugin",
            Self::Timeout => "PluginTimeout",
            Self::Call(_) => "PluginError",
            Self::Nonsense(_) => "PluginAnswerInvalid",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unregistered => write!(f, "is not registered by the recommender's --estimator-plugin"),
            Self::Timeout => write!(f, "did not answer within the recommender's --estimator-plugin-timeout"),
            Self::Call(code) => {
                write!(f, "failed with gRPC status {code:?}, of which the recommender's log says more")
            }
            Self::Nonsense(what) => write!(f, "gave {what}"),
        }
    }
}

/// Nothing if there is no usage to estimate from.
pub fn ask(id: u32, vpa: &Vpa, subject: &Subject) -> Option<(Question, ContainerUsage)> {
    let [cpu, memory] = Resource::ALL.map(|resource| usage(subject, resource));
    let resources = ResourceSet { cpu: cpu.is_some(), memory: memory.is_some() };
    let seconds = |time: Option<jiff::Timestamp>| time.unwrap_or_default().as_second();
    let usage = ContainerUsage {
        id,
        namespace: vpa.namespace.to_string(),
        vpa: vpa.name.to_string(),
        container: subject.tuning.container.to_owned(),
        cpu,
        memory,
        first_sample: seconds(subject.history.first_sample()),
        last_sample: seconds(subject.history.last_seen()),
    };
    (!resources.is_empty())
        .then(|| (Question { id, container: subject.tuning.container.into(), resources }, usage))
}

fn usage(subject: &Subject, resource: Resource) -> Option<Usage> {
    let Subject { history, tuning, .. } = subject;
    let classic =
        classic::Working::of(resource, history, tuning).filter(|_| tuning.policy.controls(resource))?;
    let histogram = history.histogram(resource, tuning);
    let (bucket_ends, shares) = (histogram.buckets().filter(|(_, weight)| *weight > 0.0))
        .map(|(bucket, weight)| {
            (to_units(resource, histogram.layout().end(bucket)), weight / histogram.total())
        })
        .unzip();
    // Just after a move from upstream there is a history but no recent sample.
    let recent_peak = subject.adaptive_working(resource).map_or(classic.percentiles.target, |own| own.level);
    let Bounded { lower, target, upper } = classic.result();
    Some(Usage { bucket_ends, shares, recent_peak, classic: Some(Bounds { lower, target, upper }) })
}

impl Question {
    /// Finds and checks its answer among a response's, which are sorted by id.
    pub fn answer(&self, estimates: &[ContainerEstimate]) -> Result<(Name, Estimate), Failure> {
        let nonsense = |what: &str| Failure::Nonsense(format!("{what} for container {}", self.container));
        let from = estimates.partition_point(|estimate| estimate.id < self.id);
        let mut own = estimates[from..].iter().take_while(|estimate| estimate.id == self.id);
        let (Some(estimate), None) = (own.next(), own.next()) else {
            return Err(nonsense("no answer, or more than one,"));
        };
        let check = |resource, bounds: Option<Bounds>, most| match bounds {
            _ if !self.resources.contains(resource) => Ok(None),
            None => Err(nonsense(&format!("no {resource}"))),
            Some(Bounds { target, .. }) if !(1..=most).contains(&target) => {
                Err(nonsense(&format!("a {resource} target outside 1 to {most}")))
            }
            Some(Bounds { lower, target, upper }) if (0..=target).contains(&lower) && target <= upper => {
                Ok(Some(Bounded { lower, target, upper: upper.min(MAX_UNITS) }))
            }
            Some(_) => {
                Err(nonsense(&format!("{resource} bounds that are not 0 <= lower <= target <= upper")))
            }
        };
        let cpu = check(Resource::Cpu, estimate.cpu, MOST_MILLICORES)?;
        let memory = check(Resource::Memory, estimate.memory, MOST_BYTES)?;
        Ok((self.container.clone(), Estimate { cpu, memory }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu(id: u32, lower: i64, target: i64, upper: i64) -> ContainerEstimate {
        ContainerEstimate { id, cpu: Some(Bounds { lower, target, upper }), memory: Some(Bounds::default()) }
    }

    fn answer(estimates: &[ContainerEstimate]) -> Result<Estimate, String> {
        let question =
            Question { id: 1, container: "app".into(), resources: ResourceSet { cpu: true, memory: false } };
        question.answer(estimates).map(|(_, estimate)| estimate).map_err(|failure| failure.to_string())
    }

    #[test]
    fn only_what_was_asked_for_is_read() {
        let expected =
            Estimate { cpu: Some(Bounded { lower: 0, target: 5, upper: MAX_UNITS }), memory: None };
        assert_eq!(answer(&[cpu(0, -1, -1, -1), cpu(1, 0, 5, i64::MAX), cpu(9, 0, 0, 0)]), Ok(expected));
    }

    #[test]
    fn each_kind_of_nonsense_is_named() {
        for (estimates, what) in [
            (&[cpu(0, 1, 2, 3)][..], "no answer, or more than one,"),
            (&[cpu(1, 1, 2, 3); 2], "no answer, or more than one,"),
            (&[ContainerEstimate { id: 1, ..Default::default() }], "no cpu"),
            (&[cpu(1, 0, 0, 0)], "a cpu target outside 1 to 10000000"),
            (&[cpu(1, 0, 500_000_000, i64::MAX)], "a cpu target outside 1 to 10000000"),
            (&[cpu(1, -1, 2, 3)], "cpu bounds that are not 0 <= lower <= target <= upper"),
            (&[cpu(1, 3, 2, 3)], "cpu bounds that are not 0 <= lower <= target <= upper"),
            (&[cpu(1, 1, 2, 0)], "cpu bounds that are not 0 <= lower <= target <= upper"),
        ] {
            assert_eq!(answer(estimates), Err(format!("gave {what} for container app")));
        }
    }
}
