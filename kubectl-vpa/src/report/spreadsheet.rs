//! The report as CSV, in plain numbers: cores and bytes.

use crate::{
    survey::{Assessment, row::Row, totals::Prices},
    text::safe,
};
use anyhow::Result;
use vpa_model::amount::Resource;

const NAMES: [&str; 6] = ["namespace", "vpa", "workload", "container", "mode", "pods"];
const AMOUNTS: [&str; 7] =
    ["request", "limit", "usage", "target", "lower_bound", "upper_bound", "difference"];

pub fn render(assessments: &[Assessment], prices: Option<Prices>) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    let amounts = [("cpu", "cores"), ("memory", "bytes")]
        .into_iter()
        .flat_map(|(resource, unit)| AMOUNTS.map(|amount| format!("{resource}_{amount}_{unit}")));
    let rest = prices.map(|_| "monthly_saving").into_iter().chain(["in_totals", "state", "message", "risks"]);
    csv.write_record(NAMES.map(String::from).into_iter().chain(amounts).chain(rest.map(String::from)))?;
    for row in assessments.iter().flat_map(|assessment| &assessment.rows) {
        csv.write_record(record(row, prices))?;
    }
    Ok(csv.into_inner()?)
}

fn record(row: &Row, prices: Option<Prices>) -> Vec<String> {
    let mut record =
        Vec::from([&*row.namespace, &row.vpa, &row.workload, &row.container, row.mode].map(text));
    record.push(row.pods.to_string());
    for resource in Resource::ALL {
        let amounts =
            [row.request, row.limit, row.usage, row.target, row.lower_bound, row.upper_bound, row.difference];
        record.extend(amounts.map(|amounts| match (resource, amounts.get(resource)) {
            (_, None) => String::new(),
            (Resource::Cpu, Some(millicores)) => (millicores as f64 / 1000.0).to_string(),
            (Resource::Memory, Some(bytes)) => bytes.to_string(),
        }));
    }
    record.extend(prices.map(|prices| format!("{:.2}", prices.saving(row.difference))));
    record.push(row.in_totals.to_string());
    record.extend([row.state.reason, &row.state.message, &row.risks.join("; ")].map(text));
    record
}

/// A spreadsheet would run a cell that starts like a formula. Some split at semicolons, so one may start there too.
fn text(cell: &str) -> String {
    let guard = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    safe(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_like_a_formula() {
        let cells = ["=1+1", " @a", "\t=1", "a;=1", "web-1"].map(super::text);
        assert_eq!(cells, ["'=1+1", "' @a", r"\t=1", "a;'=1", "web-1"]);
    }
}
