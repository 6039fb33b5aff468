//! Past usage of named pods, read a slice at a time and folded straight into histories.

use super::{
    Job, Source,
    client::{self, Error},
    flags::{Naming, given},
    promql,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use vpa_model::{
    Name,
    amount::{Resource, Resources},
    history::{History, PodKey, Sample},
    layout::to_units,
    time::from_millis,
    tuning::Tuning,
};

/// Prometheus refuses more than 11,000 points a series. Together these bound a reply to about 3 MB
/// for each container of a pod.
const POINTS_PER_QUERY: usize = 2500;
const PODS_PER_QUERY: usize = 40;

/// Unix seconds, pod and index of container, so that samples come out in time order.
type Slice = Vec<((i64, PodKey, usize), Resources)>;

#[derive(Deserialize)]
struct Matrix<'a> {
    #[serde(borrow)]
    result: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Series<'a> {
    metric: BTreeMap<Name, Name>,
    #[serde(borrow)]
    values: Vec<(f64, &'a str)>,
}

impl Source {
    /// One history for each of the job's containers, in order.
    pub async fn usage(
        &self,
        job: &Job,
        pods: &BTreeSet<Name>,
        naming: Naming<'_>,
    ) -> Result<Vec<History>, Error> {
        let step = self.resolution.as_secs().cast_signed();
        let points = (self.flags.history_length.as_secs().cast_signed() / step).max(1);
        // The last point comes before the first live sample, so no time is covered twice.
        let end = job.until.as_second() - 1;
        let pods: Vec<_> = pods.iter().map(Name::as_str).collect();
        let mut histories = vec![History::default(); job.containers.len()];

        for start in (end - (points - 1) * step..=end).step_by(step as usize * POINTS_PER_QUERY) {
            let range =
                [start, end.min(start + (POINTS_PER_QUERY as i64 - 1) * step), step].map(|n| n.to_string());
            for pods in pods.chunks(PODS_PER_QUERY) {
                let mut slice = Slice::new();
                for resource in Resource::ALL {
                    let query = self.query(resource, job, pods, naming);
                    let parameters =
                        [("query", &*query), ("start", &range[0]), ("end", &range[1]), ("step", &range[2])];
                    let body = self.client.call("query_range", &parameters).await?;
                    let skipped = read(&body, resource, &job.containers, naming, &mut slice)?;
                    self.skipped.inc_by(skipped);
                }
                self.replay(slice, job, &mut histories);
            }
        }
        Ok(histories)
    }

    /// `max` folds the copies that restarts and duplicate scrape jobs leave.
    pub fn query(&self, resource: Resource, job: &Job, pods: &[&str], naming: Naming) -> String {
        let mut terms = vec![
            promql::is(&self.flags.container_namespace_label, &job.vpa.namespace),
            promql::is_any(naming.pod, pods.iter().copied()),
            promql::is_any(naming.container, job.containers.iter().map(Name::as_str)),
        ];
        terms.extend(given(&self.flags.prometheus_cadvisor_job_name).map(|name| promql::is("job", name)));
        let (function, metric) = match resource {
            Resource::Cpu => ("rate", &self.flags.history_cpu_metric),
            Resource::Memory => ("max_over_time", &self.flags.history_memory_metric),
        };
        let (Naming { pod, container }, terms, step) = (naming, terms.join(","), self.resolution.as_secs());
        format!("max by ({pod},{container}) ({function}({metric}{{{terms}}}[{step}s]))")
    }

    fn replay(&self, mut slice: Slice, job: &Job, histories: &mut [History]) {
        // Live samples come once a minute; a point that weighed as one would soon be drowned out.
        let count = u32::try_from(self.resolution.as_secs() / 60).unwrap_or(u32::MAX).max(1);
        slice.sort_unstable_by_key(|(key, _)| *key);
        for points in slice.chunk_by(|a, b| a.0 == b.0) {
            let (second, pod, index) = points[0].0;
            let usage = points.iter().fold(Resources::NONE, |all, (_, usage)| all.merge(*usage, Ord::max));
            let tuning = Tuning::new(&self.settings, &job.vpa.policy, &job.containers[index]);
            // A point tells of the time before it, so one a whole day after the pod's first still
            // belongs to that day, and must not open another with a low peak.
            let at = second.saturating_mul(1000).saturating_sub(histories[index].has_pod(pod).into());
            let sample = Sample { count, ..Sample::new(from_millis(at), usage) };
            histories[index].add(pod, sample, &tuning);
        }
    }
}

/// Returns how many series were skipped, wholly or in part.
fn read(
    body: &[u8],
    resource: Resource,
    containers: &[Name],
    naming: Naming,
    slice: &mut Slice,
) -> Result<u64, Error> {
    let mut is_sound = |series: &RawValue| {
        let series: Series = serde_json::from_str(series.get()).ok()?;
        let pod = PodKey::new(series.metric.get(naming.pod)?);
        let container = series.metric.get(naming.container)?;
        let index = containers.iter().position(|name| name == container)?;
        let before = slice.len();
        slice.extend(series.values.iter().filter_map(|(second, text)| {
            let value = text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value))?;
            let usage = Resources::from_fn(|each| (each == resource).then(|| to_units(resource, value)));
            Some(((*second as i64, pod, index), usage))
        }));
        (slice.len() - before == series.values.len()).then_some(())
    };
    let matrix: Matrix = client::data(body)?;
    Ok(matrix.result.into_iter().filter(|series| is_sound(series).is_none()).count() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use vpa_model::amount::Millicores;

    #[test]
    fn bad_series_are_counted_and_spoil_no_other() {
        let body = br#"{"data":{"result":[
            {"metric":{"container":"app"},"values":[[60,"9"]]},
            {"metric":{"pod":"a","container":"app"},"values":[[60,"NaN"],[120,"0.25"],[180,"-1"]]},
            {"metric":7},
            {"metric":{"pod":"b","container":"app"},"values":[[60,"0.5"]]}]}}"#;
        let (mut slice, naming) = (Slice::new(), Naming { pod: "pod", container: "container" });
        assert_eq!(read(body, Resource::Cpu, &["app".into()], naming, &mut slice).unwrap(), 3);
        let kept: Vec<_> = slice.iter().map(|((second, ..), usage)| (*second, usage.cpu)).collect();
        assert_eq!(kept, [(120, Some(Millicores(250))), (60, Some(Millicores(500)))]);
    }
}
