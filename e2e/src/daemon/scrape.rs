//! Reading a daemon's HTTP endpoints.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::TcpStream,
};

use crate::wait::DEADLINE;

/// The status and body of a plain HTTP GET, or `None` if nothing answers.
pub fn http_get(address: &str, path: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream.set_read_timeout(Some(DEADLINE)).ok()?;
    // Under HTTP/1.0 the body is never chunked.
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

/// Metrics in Prometheus' text format.
pub struct Scrape(pub String);

impl Scrape {
    /// The sum of the series of `name` that have all these labels; zero if there is none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.values(name, labels).iter().sum::<f64>() + 0.0
    }

    /// The value of each series of `name` that has all these labels.
    pub fn values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let value = |line: &str| {
            let (series, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
            let has = |(key, value): &(&str, &str)| {
                ["{", ","].iter().any(|lead| series.contains(&format!("{lead}{key}=\"{value}\"")))
            };
            ((series.is_empty() || series.starts_with('{')) && labels.iter().all(has))
                .then(|| value.parse().unwrap())
        };
        self.0.lines().filter_map(value).collect()
    }

    /// Each metric as `name type`.
    pub fn families(&self) -> BTreeSet<&str> {
        self.0.lines().filter_map(|line| line.strip_prefix("# TYPE ")).collect()
    }
}
