//! The names of a workload's past pods: by their owners in kube-state-metrics, else by their labels.

use super::{
    Job, Source,
    client::{self, Error},
    promql,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};
use tokio::sync::Mutex;
use vpa_model::{Name, time::before, workload::Kind};

type Labels = BTreeMap<Name, Name>;

/// The answer to `--metric-for-pod-labels`, which covers the whole cluster.
pub type Cache = Arc<Mutex<Option<Vec<Labels>>>>;
const CACHE_LIFETIME: Duration = Duration::from_secs(300);

const OWNERS_PER_QUERY: usize = 200;

/// The owners that stand between a target and its pods: kind, metric and the label with the name.
const REPLICA_SETS: (&str, &str, &str) = ("ReplicaSet", "kube_replicaset_owner", "replicaset");
const JOBS: (&str, &str, &str) = ("Job", "kube_job_owner", "job_name");

impl Source {
    /// Today's pods and all earlier ones. Queries that find nothing are added to `fruitless`.
    pub async fn pods(&self, job: &Job, fruitless: &mut Vec<String>) -> Result<BTreeSet<Name>, Error> {
        let mut pods = self.pods_by_owner(job, fruitless).await?;
        if let Some(selector) = job.workload.selector.as_deref().filter(|s| pods.is_empty() && !s.is_empty())
        {
            pods = self.pods_by_label(&job.vpa.namespace, selector).await?;
            fruitless.extend(pods.is_empty().then(|| self.flags.metric_for_pod_labels.clone()));
        }
        pods.extend(job.workload.pods.iter().map(|pod| pod.name.clone()));
        Ok(pods)
    }

    async fn pods_by_owner(&self, job: &Job, fruitless: &mut Vec<String>) -> Result<BTreeSet<Name>, Error> {
        // Today's owners too, since nothing exports who owns the StatefulSet of an operator.
        let mut owners = BTreeMap::<&str, BTreeSet<Name>>::new();
        for owner in job.workload.pods.iter().filter_map(|pod| pod.owner.as_ref()).chain([&job.target]) {
            owners.entry(bare(&owner.kind)).or_default().insert(owner.name.clone());
        }
        let between: &[_] = match job.target.kind {
            Kind::Deployment => &[REPLICA_SETS],
            Kind::CronJob => &[JOBS],
            Kind::Custom(_) => &[REPLICA_SETS, JOBS],
            _ => &[],
        };
        for (kind, metric, label) in between {
            let query = owned_by(job, metric, bare(&job.target.kind), &[&job.target.name]);
            let found = self.label_values(job, &query, label).await?;
            fruitless.extend(found.is_empty().then_some(query));
            owners.entry(kind).or_default().extend(found);
        }

        let (mut pods, mut example) = (BTreeSet::new(), None);
        for (kind, names) in owners.iter().filter(|(kind, _)| !["Deployment", "CronJob"].contains(kind)) {
            let names: Vec<_> = names.iter().map(Name::as_str).collect();
            for names in names.chunks(OWNERS_PER_QUERY) {
                pods.extend(
                    self.label_values(job, &owned_by(job, "kube_pod_owner", kind, names), "pod").await?,
                );
                example = Some(owned_by(job, "kube_pod_owner", kind, &names[..1]));
            }
        }
        fruitless.extend(example.filter(|_| pods.is_empty()));
        Ok(pods)
    }

    /// From the index alone, which is far cheaper than reading eight days of samples.
    async fn label_values(&self, job: &Job, selector: &str, label: &str) -> Result<Vec<Name>, Error> {
        let [start, end] =
            [before(job.until, self.flags.history_length), job.until].map(|t| t.as_second().to_string());
        let body =
            self.client.call("series", &[("match[]", selector), ("start", &start), ("end", &end)]).await?;
        let series: Vec<Labels> = client::data(&body)?;
        let values: Vec<_> = series.iter().filter_map(|labels| labels.get(label).cloned()).collect();
        self.skipped.inc_by((series.len() - values.len()) as u64);
        Ok(values)
    }

    async fn pods_by_label(&self, namespace: &str, selector: &str) -> Result<BTreeSet<Name>, Error> {
        let mut cached = self.labelled_pods.lock().await;
        if cached.is_none() {
            *cached = Some(self.labelled_pods().await?);
            let cache = Arc::clone(&self.labelled_pods);
            tokio::spawn(async move {
                tokio::time::sleep(CACHE_LIFETIME).await;
                *cache.lock().await = None;
            });
        }
        let flags = &self.flags;
        let terms = terms(selector, &flags.pod_label_prefix);
        let local = cached
            .iter()
            .flatten()
            .filter(|all| all.get(&*flags.pod_namespace_label).is_some_and(|its| its == namespace));
        let matching = local.filter(|labels| terms.iter().all(|term| term.matches(labels)));
        Ok(matching.filter_map(|labels| labels.get(&*flags.pod_name_label).cloned()).collect())
    }

    /// Only the labels are read, so a vector will do as well as a matrix.
    async fn labelled_pods(&self) -> Result<Vec<Labels>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            result: Vec<Series>,
        }
        #[derive(Deserialize)]
        struct Series {
            #[serde(default)]
            metric: Labels,
        }
        let flags = &self.flags;
        let body = self.client.call("query", &[("query", &flags.metric_for_pod_labels)]).await?;
        let mut pods: Vec<_> =
            client::data::<Answer>(&body)?.result.into_iter().map(|series| series.metric).collect();
        let (all, identity) = (pods.len(), [&*flags.pod_namespace_label, &*flags.pod_name_label]);
        pods.retain(|labels| identity.iter().all(|label| labels.contains_key(*label)));
        self.skipped.inc_by((all - pods.len()) as u64);
        Ok(pods)
    }
}

fn bare(kind: &Kind) -> &str {
    kind.custom().map_or(kind.name(), |(kind, _)| kind)
}

fn owned_by(job: &Job, metric: &str, kind: &str, names: &[&str]) -> String {
    let namespace = promql::is("namespace", &job.vpa.namespace);
    let (kind, names) =
        (promql::is_ignoring_case("owner_kind", kind), promql::is_any("owner_name", names.iter().copied()));
    format!("{metric}{{{namespace},{kind},{names}}}")
}

/// One requirement of a label selector, on the label as Prometheus spells it.
struct Term<'a> {
    label: String,
    /// Nothing for "exists".
    values: Option<Vec<&'a str>>,
    negated: bool,
}

impl Term<'_> {
    fn matches(&self, labels: &Labels) -> bool {
        let is_listed =
            |value: &Name| self.values.as_ref().is_none_or(|values| values.contains(&value.as_str()));
        labels.get(&*self.label).is_some_and(is_listed) != self.negated
    }
}

/// Reads a selector that the API server has accepted: `a=b,c!=d,e in (f,g),h notin (i),j,!k`.
fn terms<'a>(selector: &'a str, prefix: &str) -> Vec<Term<'a>> {
    let mut in_set = false;
    let at_top_comma = |c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    };
    let term = |text: &'a str| {
        let bare = text.trim_start_matches('!');
        let (key, rest) = bare.split_at(bare.find([' ', '=', '!']).unwrap_or(bare.len()));
        let values = rest
            .rsplit_once(['=', '('])
            .map(|(_, list)| list.trim_end_matches(')').split(',').map(str::trim).collect());
        let negated = text.contains('!') || rest.trim_start().starts_with("notin");
        Term { label: format!("{prefix}{}", promql::sanitize(key)), values, negated }
    };
    selector.split(at_top_comma).map(str::trim).map(term).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_labels_as_prometheus_spells_them() {
        let labels =
            Labels::from([("l_app_kubernetes_io_name".into(), "web".into()), ("l_tier".into(), "a".into())]);
        let matches = |selector| terms(selector, "l_").iter().all(|term| term.matches(&labels));
        for selector in ["app.kubernetes.io/name=web", "tier in (a,b),tier notin (c),!x,tier", "x!=y,tier==a"]
        {
            assert!(matches(selector), "{selector}");
        }
        for selector in ["app.kubernetes.io/name=db", "tier notin (b,a)", "tier=a,x", "!tier", "tier!=a"] {
            assert!(!matches(selector), "{selector}");
        }
    }
}
