//! Live usage: where it comes from, and which samples are believed.

mod external;
mod metrics_api;

use crate::{
    recommender::Recommender,
    tracked::{CLOCK_SKEW, Context, Tracked},
};
use jiff::Timestamp;
use vpa_model::{
    Name,
    amount::{Bytes, Millicores, Resource, Resources},
    history::Sample,
    layout::MAX_UNITS,
    pod::Pod,
    time::{after, before},
    tuning::Tuning,
};

/// One container's usage as an API gave it.
#[derive(Debug, Default, PartialEq)]
struct Reading<'a> {
    at: Option<Timestamp>,
    cpu: Option<&'a str>,
    memory: Option<&'a str>,
}

/// Why a reading is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Unreadable,
    Zero,
    Future,
    Stale,
}

impl Doubt {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::Zero => "zero",
            Self::Future => "future",
            Self::Stale => "stale",
        }
    }
}

impl Recommender {
    /// A failure costs this pass's samples and nothing else.
    pub async fn collect_usage(&self) {
        if self.flags.use_external_metrics {
            self.for_each("read external metrics", self.entries(), async |t| self.read_external(t).await)
                .await;
        } else {
            let outcome = self.read_metrics_api().await;
            self.telemetry.count_metrics_response(outcome.is_err());
            if let Err(error) = outcome {
                tracing::error!("No usage in this pass: {error}");
            }
        }
        self.telemetry.report_skipped_samples();
    }

    fn take(&self, tracked: &mut Tracked, pod: &Pod, name: &Name, reading: &Reading, context: Context) {
        let Some(container) = pod.container(name).filter(|container| context.sizes(container.role)) else {
            return;
        };
        let window = Tuning::new(context.settings, &tracked.vpa.policy, name).memory_window();
        let believed = reading.believe(before(context.now, window.max(CLOCK_SKEW)), context.now);
        match believed.map(|sample| Sample::of(pod, container, sample.at, sample.usage)) {
            Ok(sample) if tracked.add_sample(pod, name, sample, context) => {
                self.telemetry.quality.observe(&tracked.vpa, name, sample.usage, false);
            }
            Ok(_) => {}
            Err(doubt) => self.telemetry.count_skipped_sample(doubt),
        }
    }
}

impl Reading<'_> {
    fn believe(&self, oldest: Timestamp, now: Timestamp) -> Result<Sample, Doubt> {
        let cpu = self.cpu.map(str::parse::<Millicores>).transpose().map_err(|_| Doubt::Unreadable)?;
        let memory = self.memory.map(str::parse::<Bytes>).transpose().map_err(|_| Doubt::Unreadable)?;
        let usage = Resources { cpu, memory };
        match self.at.ok_or(Doubt::Unreadable)? {
            _ if usage.is_empty() || usage.iter().any(|(_, units)| units > MAX_UNITS) => {
                Err(Doubt::Unreadable)
            }
            // A process that runs has memory, so this is a source that has not measured it.
            _ if memory == Some(Bytes(0)) && usage.or_zero(Resource::Cpu) == 0 => Err(Doubt::Zero),
            at if at > after(now, CLOCK_SKEW) => Err(Doubt::Future),
            at if at < oldest => Err(Doubt::Stale),
            at => Ok(Sample::new(at, Resources { cpu, memory: memory.filter(|memory| memory.0 > 0) })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn believe(second: i64, cpu: &str, memory: &str) -> Result<Resources, Doubt> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let reading = Reading { at: Some(at(second)), cpu: Some(cpu), memory: Some(memory) };
        reading.believe(at(-1000), at(0)).map(|sample| sample.usage)
    }

    #[test]
    fn usage_is_rounded_up_and_idle_cpu_is_believed() {
        assert_eq!(believe(300, "1000001n", "1500m"), Ok(Resources::new(Millicores(2), Bytes(2))));
        assert_eq!(believe(-1000, "0", "1Ki"), Ok(Resources::new(Millicores(0), Bytes(1024))));
        assert_eq!(believe(0, "1", "0"), Ok(Resources { cpu: Some(Millicores(1000)), memory: None }));
    }

    #[test]
    fn each_kind_of_bad_reading_has_its_reason() {
        assert_eq!(believe(301, "1", "1"), Err(Doubt::Future));
        assert_eq!(believe(-1001, "1", "1"), Err(Doubt::Stale));
        assert_eq!(believe(0, "0", "0"), Err(Doubt::Zero));
        for bad in ["-1", "lots", "9e99", "1E"] {
            assert_eq!(believe(0, "1", bad), Err(Doubt::Unreadable), "{bad}");
        }
    }
}
