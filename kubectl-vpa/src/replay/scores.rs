//! The scores of a run, as a table or JSON.

use super::flags::{Flags, Output};
use crate::table;
use anyhow::Result;
use serde::Serialize;
use vpa_model::replay::{Scores, Totals};

type Score = fn(&Scores) -> Option<f64>;

/// Heading, decimals and value. The last two say something only where there are limits.
const COLUMNS: [(&str, usize, Score); 8] = [
    ("CPU WASTE", 3, |scores| scores.cpu_waste),
    ("CPU SHORTFALL", 4, |scores| scores.cpu_shortfall),
    ("MEMORY WASTE", 3, |scores| scores.memory_waste),
    ("MEMORY SHORT DAYS", 3, |scores| scores.memory_short_days),
    ("RESIZES/DAY", 2, |scores| scores.resizes_per_day),
    ("DISRUPTIONS/DAY", 2, |scores| scores.disruptions_per_day),
    ("CPU THROTTLED", 4, |scores| scores.cpu_throttled),
    ("OOM DAYS", 3, |scores| scores.memory_oom_days),
];

#[derive(Serialize)]
pub struct Report {
    /// Over all files.
    estimators: Vec<Row>,
    /// By file, then estimator.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Row>,
    #[serde(skip)]
    unscored_files: usize,
}

#[derive(Serialize)]
struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    estimator: String,
    update_mode: &'static str,
    #[serde(flatten)]
    scores: Scores,
}

impl Report {
    /// `totals` are by file, then estimator, as the flags list them.
    pub fn new(flags: &Flags, totals: Vec<Vec<Totals>>) -> Self {
        let rows = |file: Option<String>, totals: Vec<Totals>| {
            flags.estimator.iter().zip(totals).map(move |(estimator, totals)| Row {
                file: file.clone(),
                estimator: estimator.to_string(),
                update_mode: flags.mode(estimator).name(),
                scores: totals.scores(),
            })
        };
        let sums =
            (0..flags.estimator.len()).map(|index| totals.iter().map(|file| file[index]).sum()).collect();
        let unscored_files =
            totals.iter().filter(|file| file.iter().all(|t| t.scores().scored_days == 0.0)).count();
        let files = flags.files.iter().zip(totals).filter(|_| flags.per_file);
        Self {
            estimators: rows(None, sums).collect(),
            files: files.flat_map(|(path, totals)| rows(Some(path.display().to_string()), totals)).collect(),
            unscored_files,
        }
    }

    pub fn unscored_files(&self) -> usize {
        self.unscored_files
    }

    pub fn render(&self, flags: &Flags) -> Result<String> {
        if flags.output == Output::Json {
            return Ok(serde_json::to_string_pretty(self)?);
        }
        let (header, rows) = self.cells(flags);
        Ok(table::plain(header, rows))
    }

    /// The table's header and rows.
    pub fn cells(&self, flags: &Flags) -> (Vec<String>, Vec<Vec<String>>) {
        let columns = &COLUMNS[..COLUMNS.len() - if flags.limit_ratio.is_some() { 0 } else { 2 }];
        let headings = flags.per_file.then_some("FILE").into_iter().chain(["ESTIMATOR"]);
        let headings = headings.chain(columns.iter().map(|(heading, ..)| *heading));
        let rows = self.files.iter().chain(&self.estimators).map(|row| {
            let file =
                flags.per_file.then(|| row.file.as_deref().unwrap_or("all").replace(char::is_control, "?"));
            let scores = columns.iter().map(|(_, decimals, score)| {
                score(&row.scores).map_or("-".to_owned(), |score| format!("{score:.decimals$}"))
            });
            file.into_iter().chain([row.estimator.clone()]).chain(scores).collect()
        });
        (headings.map(str::to_owned).collect(), rows.collect())
    }
}
