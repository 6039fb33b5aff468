//! `--html`: usage drawn against each estimator's requests, as a page with no script.

use super::{Flags, scores::Report};
use crate::text::{count, title};
use anyhow::{Context, Result};
use askama::Template;
use std::{fmt::Write, path::Path};
use vpa_model::{
    amount::Resource,
    replay::{Point, Step},
    time::elapsed,
};

/// The size of a chart, in the units of its paths.
const WIDTH: usize = 600;
const HEIGHT: f64 = 200.0;

#[derive(Template)]
#[template(path = "replay.html")]
struct Page<'a> {
    subtitle: String,
    estimators: Vec<String>,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    files: &'a [Drawing],
}

/// One file.
pub struct Drawing {
    name: String,
    from: String,
    to: String,
    /// The share of the time that is not scored, in percent.
    warm_up: f64,
    charts: [Chart; 2],
}

struct Chart {
    title: &'static str,
    top: String,
    usage: String,
    /// By estimator.
    requests: Vec<String>,
}

impl Drawing {
    /// `steps` are by estimator, then point.
    pub fn new(path: &Path, points: &[Point], steps: &[Vec<Step>], flags: &Flags) -> Option<Self> {
        let (first, last) = (points.first()?.at, points.last()?.at);
        let span = elapsed(first, last).as_secs_f64().max(1.0);
        let column = |point: &Point| (elapsed(first, point.at).as_secs_f64() / span * WIDTH as f64) as usize;
        Some(Self {
            name: path.display().to_string(),
            from: first.strftime("%F %R").to_string(),
            to: last.strftime("%F %R UTC").to_string(),
            warm_up: (flags.warm_up.as_secs_f64() / span * 100.0).min(100.0).round(),
            charts: Resource::ALL.map(|resource| Chart::new(resource, points, steps, column)),
        })
    }
}

impl Chart {
    fn new(
        resource: Resource,
        points: &[Point],
        steps: &[Vec<Step>],
        column: impl Fn(&Point) -> usize,
    ) -> Self {
        // A column shows its busiest sample and the requests at that moment, so every shortfall drawn is real.
        let mut busiest = Vec::<(usize, usize, f64)>::new();
        for (index, point) in points.iter().enumerate() {
            let Some(used) = point.get(resource) else { continue };
            match busiest.last_mut().filter(|(x, ..)| *x == column(point)) {
                Some(best) if used > best.2 => *best = (best.0, index, used),
                Some(_) => {}
                None => busiest.push((column(point), index, used)),
            }
        }
        let usage: Vec<_> = busiest.iter().map(|&(x, _, used)| (x, used)).collect();
        let requested = |steps: &Vec<Step>| -> Vec<_> {
            let at = |&(x, index, _): &(usize, usize, f64)| {
                Some((x, steps.get(index)?.resources.requests.get(resource)? as f64))
            };
            busiest.iter().filter_map(at).collect()
        };
        let requests: Vec<_> = steps.iter().map(requested).collect();
        let top = requests.iter().flatten().chain(&usage).map(|(_, value)| *value).fold(1.0, f64::max) * 1.05;
        Self {
            title: title(resource),
            top: resource.human(top as i64),
            usage: usage
                .first()
                .map(|(x, _)| format!("{}V{HEIGHT}H{x}Z", path(&usage, top)))
                .unwrap_or_default(),
            requests: requests.iter().map(|line| path(line, top)).collect(),
        }
    }
}

/// An SVG path of steps, to the right edge.
fn path(line: &[(usize, f64)], top: f64) -> String {
    let (mut path, mut level) = (String::new(), None);
    for (x, value) in line {
        let y = (HEIGHT * (1.0 - value / top)).round();
        let _ = match level.replace(y) {
            None => write!(path, "M{x} {y}"),
            Some(before) if before != y => write!(path, "H{x}V{y}"),
            Some(_) => Ok(()),
        };
    }
    if level.is_some() { format!("{path}H{WIDTH}") } else { path }
}

pub fn write(path: &Path, flags: &Flags, report: &Report, files: &[Drawing]) -> Result<()> {
    let (header, rows) = report.cells(flags);
    let page = Page {
        subtitle: count(files.len(), "file"),
        estimators: flags.estimator.iter().map(ToString::to_string).collect(),
        header,
        rows,
        files,
    };
    std::fs::write(path, page.render()?).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_has_a_step_only_where_the_level_changes() {
        assert_eq!(super::path(&[(0, 5.0), (1, 5.0), (7, 10.0)], 10.0), "M0 100H7V0H600");
        assert_eq!(super::path(&[], 10.0), "");
    }
}
