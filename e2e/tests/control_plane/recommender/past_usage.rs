//! A real Prometheus, loaded with made-up series as kube-prometheus-stack would have scraped them.

use e2e::{
    daemon::http_get,
    prelude::*,
    process::{Port, Process},
};
use std::{collections::BTreeMap, fmt::Write, fs, process::Command};

pub const SCRAPE_SECONDS: i64 = 30;
const CPU: &str = "container_cpu_usage_seconds_total";
const MEMORY: &str = "container_memory_working_set_bytes";

/// Unix seconds, cores and bytes.
pub type Usage = Vec<(i64, f64, f64)>;

/// Samples in the OpenMetrics format, by metric.
#[derive(Default)]
pub struct Series(BTreeMap<&'static str, String>);

impl Series {
    pub fn add(&mut self, metric: &'static str, labels: &str, points: impl IntoIterator<Item = (i64, f64)>) {
        let text = self.0.entry(metric).or_default();
        for (second, value) in points {
            writeln!(text, "{metric}{{{labels}}} {value} {second}").unwrap();
        }
    }

    /// cAdvisor's two series for one container.
    pub fn usage(&mut self, labels: &str, usage: &Usage) {
        let counter = usage.iter().scan(0.0, |total, (second, cores, _)| {
            *total += cores * SCRAPE_SECONDS as f64;
            Some((*second, *total))
        });
        self.add(CPU, labels, counter);
        self.add(MEMORY, labels, usage.iter().map(|(second, _, bytes)| (*second, *bytes)));
    }

    /// A series of value 1 that lives as long as `usage` does.
    pub fn fact(&mut self, metric: &'static str, labels: &str, usage: &Usage) {
        self.add(metric, labels, usage.iter().rev().step_by(20).rev().map(|(second, ..)| (*second, 1.0)));
    }
}

/// One scrape after another, from `from` ago until `to` ago.
pub fn scraped(from: Duration, to: Duration, mut usage: impl FnMut(i64) -> (f64, f64)) -> Usage {
    let seconds = (ago(from).as_second()..ago(to).as_second()).step_by(SCRAPE_SECONDS as usize);
    seconds
        .map(|second| (second, usage(second)))
        .map(|(second, (cores, bytes))| (second, cores, bytes))
        .collect()
}

pub struct Prometheus {
    _process: Process,
    port: Port,
}

impl Prometheus {
    pub fn start(test: &Test, series: Series) -> Self {
        let [input, data, config] =
            ["series.txt", "tsdb", "prometheus.yml"].map(|name| test.folder.join(name));
        fs::write(&input, series.0.into_values().collect::<String>() + "# EOF\n").unwrap();
        fs::write(&config, "").unwrap();
        let load = ["tsdb", "create-blocks-from", "--max-block-duration=1000h", "openmetrics"];
        let loaded = Command::new("promtool").args(load).args([&input, &data]).output();
        let loaded = loaded.expect("promtool is on PATH, as it is under make test");
        assert!(loaded.status.success(), "{}", String::from_utf8_lossy(&loaded.stderr));

        let (port, mut command) = (Port::reserve(), Command::new("prometheus"));
        command
            .arg(format!("--web.listen-address={}", port.address()))
            .arg("--storage.tsdb.retention.time=1y");
        command.arg("--config.file").arg(config).arg("--storage.tsdb.path").arg(data);
        let process = Process::spawn(&mut command, &test.folder.join("prometheus.log"));
        eventually("Prometheus is ready", || {
            process.assert_running();
            http_get(&port.address(), "/-/ready").is_some_and(|(code, _)| code == 200)
        });
        Self { _process: process, port }
    }

    pub fn flag(&self) -> String {
        format!("--prometheus-address=http://{}", self.port.address())
    }
}
