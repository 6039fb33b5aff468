//! Where Prometheus is, how to log in, and what its series are called.

use std::{path::PathBuf, time::Duration};
use vpa_model::time::{DAY, HOUR, MINUTE, parse_positive_duration};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct PrometheusFlags {
    /// Read the past of each VPA that has no history from this Prometheus. With --storage=prometheus the default is http://prometheus.monitoring.svc
    #[arg(long, hide_env_values = true)]
    pub prometheus_address: Option<String>,

    /// Accept any TLS certificate from Prometheus
    #[arg(long)]
    pub prometheus_insecure: bool,

    /// How long one query may take
    #[arg(long, default_value = "5m", value_parser = parse_positive_duration)]
    pub prometheus_query_timeout: Duration,

    /// A file with a bearer token, read again for each query
    #[arg(long)]
    pub prometheus_bearer_token_file: Option<String>,

    /// A bearer token
    #[arg(long, hide_env_values = true)]
    pub prometheus_bearer_token: Option<String>,

    /// The user for basic authentication
    #[arg(long, env = "PROMETHEUS_USERNAME", hide_env_values = true)]
    pub username: Option<String>,

    /// The password for basic authentication
    #[arg(long, env = "PROMETHEUS_PASSWORD", hide_env_values = true)]
    pub password: Option<String>,

    /// How far back to read, in Prometheus's notation
    #[arg(long, default_value = "8d", value_parser = parse_prometheus_duration)]
    pub history_length: Duration,

    /// The time between samples, at least twice the scrape interval. The default is 5m, or 1h with --storage=prometheus
    #[arg(long, value_parser = parse_prometheus_duration)]
    pub history_resolution: Option<Duration>,

    /// The counter of CPU seconds
    #[arg(long, default_value = "container_cpu_usage_seconds_total")]
    pub history_cpu_metric: String,

    /// The gauge of memory in bytes
    #[arg(long, default_value = "container_memory_working_set_bytes")]
    pub history_memory_metric: String,

    /// Read usage only from this scrape job; by default, from any
    #[arg(long)]
    pub prometheus_cadvisor_job_name: Option<String>,

    /// The label of usage series that holds the namespace
    #[arg(long, default_value = "namespace")]
    pub container_namespace_label: String,

    /// The label of usage series that holds the pod's name; by default pod, then pod_name
    #[arg(long)]
    pub container_pod_name_label: Option<String>,

    /// The label that holds the container's name; by default container, then name. External metrics default to name
    #[arg(long)]
    pub container_name_label: Option<String>,

    /// A query for past pods' labels, used when kube-state-metrics knows of no pod of a target
    #[arg(long, default_value = r#"up{job="kubernetes-pods"}"#)]
    pub metric_for_pod_labels: String,

    /// What precedes a pod's label in that query's series
    #[arg(long, default_value = "pod_label_")]
    pub pod_label_prefix: String,

    /// The label of that query's series that holds the namespace
    #[arg(long, default_value = "kubernetes_namespace")]
    pub pod_namespace_label: String,

    /// The label of that query's series that holds the pod's name
    #[arg(long, default_value = "kubernetes_pod_name")]
    pub pod_name_label: String,
}

/// The labels that tell whose usage a series is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Naming<'a> {
    pub pod: &'a str,
    pub container: &'a str,
}

pub enum Credentials {
    TokenFile(PathBuf),
    Token(String),
    Basic { username: String, password: String },
}

impl PrometheusFlags {
    /// The default is contacted only when Prometheus is the one source of history.
    pub fn address(&self, sole_source: bool) -> Option<&str> {
        given(&self.prometheus_address).or(sole_source.then_some("http://prometheus.monitoring.svc"))
    }

    /// An hourly mean hides bursts, so upstream's default holds only where its numbers are expected.
    pub fn resolution(&self, sole_source: bool) -> Duration {
        self.history_resolution.unwrap_or(if sole_source { HOUR } else { MINUTE * 5 })
    }

    /// Today's cAdvisor labels, then the older ones that upstream assumes.
    pub fn namings(&self) -> Vec<Naming<'_>> {
        let namings = [("pod", "container"), ("pod_name", "name")].map(|(pod, container)| Naming {
            pod: given(&self.container_pod_name_label).unwrap_or(pod),
            container: given(&self.container_name_label).unwrap_or(container),
        });
        let mut namings = namings.to_vec();
        namings.dedup();
        namings
    }

    /// All that were given, the one to use first.
    pub fn credentials(&self) -> anyhow::Result<Vec<Credentials>> {
        let basic = match (given(&self.username), given(&self.password)) {
            (Some(username), Some(password)) => {
                Some(Credentials::Basic { username: username.into(), password: password.into() })
            }
            (None, None) => None,
            _ => anyhow::bail!("--username and --password must be given together"),
        };
        let file = given(&self.prometheus_bearer_token_file).map(|path| Credentials::TokenFile(path.into()));
        let token = given(&self.prometheus_bearer_token).map(|token| Credentials::Token(token.into()));
        Ok([file, token, basic].into_iter().flatten().collect())
    }
}

/// Go's flags use the empty string for "not set".
pub fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

fn parse_prometheus_duration(text: &str) -> Result<Duration, String> {
    let seconds = |term: &str| {
        let (number, unit) = term.split_at_checked(term.len().checked_sub(1)?)?;
        let units =
            [("s", MINUTE / 60), ("m", MINUTE), ("h", HOUR), ("d", DAY), ("w", DAY * 7), ("y", DAY * 365)];
        let (_, unit) = units.into_iter().find(|(name, _)| *name == unit)?;
        unit.checked_mul(number.parse().ok()?)
    };
    let mut terms = text.split_inclusive(|c: char| !c.is_ascii_digit());
    let total = terms.try_fold(Duration::ZERO, |sum, term| sum.checked_add(seconds(term)?));
    let total = total.filter(|total| !total.is_zero() && *total <= DAY * 365 * 10);
    total.ok_or("must be from 1s to 10y, written like 90s, 1h30m, 8d or 2w".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prometheus_durations_have_days_but_no_fractions() {
        let seconds =
            ["8d", "1h30m", "2w", "45s"].map(|text| parse_prometheus_duration(text).unwrap().as_secs());
        assert_eq!(seconds, [691_200, 5400, 1_209_600, 45]);
        for bad in ["", "0s", "1.5h", "8", "d", "-1h", "1é", "99999999999y", "11y"] {
            assert!(parse_prometheus_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_default_address_is_used_only_when_prometheus_is_the_storage() {
        let flags: PrometheusFlags = vpa_model::flag_defaults();
        assert_eq!(
            [flags.address(false), flags.address(true)],
            [None, Some("http://prometheus.monitoring.svc")]
        );
    }
}
