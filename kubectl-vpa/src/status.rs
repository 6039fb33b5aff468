//! `kubectl vpa status`: a row for each container, and the totals.

use crate::{
    connection::{ClusterFlags, Selection},
    output::{self, Format},
    survey::{
        Survey,
        row::{Row, UNKNOWN},
        totals::{Prices, Totals},
    },
    table,
    text::{amount, count, paint, safe, signed, title, total},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use vpa_model::amount::{Resource, Resources};

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Show only these VPAs
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    selection: Selection,

    /// wide adds the workload, limits, bounds, risks and the reason in full
    #[arg(short, long, value_enum)]
    output: Option<Output>,

    /// Put the largest saving first. For saving, a core counts as 8GiB
    #[arg(long, value_enum, default_value = "name")]
    sort_by: Order,

    /// Print only the rows
    #[arg(long)]
    no_headers: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Wide,
    Json,
    Yaml,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Order {
    Name,
    Saving,
    Cpu,
    Memory,
}

#[derive(Serialize)]
struct Status {
    items: Vec<Row>,
    totals: Totals,
    skipped: Vec<String>,
}

pub async fn run(flags: &Flags) -> Result<()> {
    let mut survey = Survey::of_vpas(flags.cluster.connect().await?, &flags.selection).await?;
    for name in &flags.names {
        ensure!(survey.vpas.iter().any(|vpa| vpa.name == name), "no VPA {name} in {}", survey.extent());
    }
    survey.vpas.retain(|vpa| flags.names.is_empty() || flags.names.iter().any(|name| vpa.name == name));

    let mut items: Vec<_> = survey.assess_all().into_iter().flat_map(|assessment| assessment.rows).collect();
    let prices = match flags.sort_by {
        Order::Name => Prices { core: 0.0, gib: 0.0 },
        Order::Saving => Prices::TYPICAL_RATIO,
        Order::Cpu => Prices { core: 1.0, gib: 0.0 },
        Order::Memory => Prices { core: 0.0, gib: 1.0 },
    };
    items.sort_by(|a, b| prices.saving(b.difference).total_cmp(&prices.saving(a.difference)));
    let status = Status { totals: Totals::of(&items), items, skipped: survey.skipped() };
    status.skipped.iter().for_each(|part| output::warn(part));
    match flags.output {
        Some(Output::Json) => Format::Json.print(&status),
        Some(Output::Yaml) => Format::Yaml.print(&status),
        _ if status.items.is_empty() => {
            eprintln!("No VPAs found in {}.", survey.extent());
            Ok(())
        }
        _ => output::print(&render(&status, flags, survey.vpas.len())),
    }
}

fn render(status: &Status, flags: &Flags, vpas: usize) -> String {
    let rows = status.items.iter().map(|row| cells(row, flags));
    let header = rows.clone().next().into_iter().flatten().map(|(heading, _)| heading.to_owned()).collect();
    let table = table::plain(header, rows.map(|cells| cells.into_iter().map(|(_, cell)| cell).collect()));
    if flags.no_headers {
        return table.split_once('\n').unwrap_or_default().1.to_owned();
    }
    let Status { totals, items, .. } = status;
    let lines = totals.difference().iter().map(|(resource, net)| {
        let show = |amounts: Resources| total(resource, amounts.or_zero(resource));
        let percent = totals.percent(resource).map(|percent| format!(" ({percent})")).unwrap_or_default();
        let (name, net) = (title(resource).to_owned(), signed(resource, net) + &percent);
        vec![name, show(totals.requested), show(totals.freed), show(totals.added), net]
    });
    let header = ["TOTAL", "REQUESTED", "TO FREE", "TO ADD", "NET"].map(String::from).to_vec();
    let sums = if totals.requested.is_empty() { String::new() } else { table::plain(header, lines) + "\n\n" };
    let hint = match items.iter().filter(|row| !row.risks.is_empty()).count() {
        0 => String::new(),
        at_risk => format!(", {} at risk (-o wide says why)", count(at_risk, "container")),
    };
    format!("{table}\n\n{sums}{}{hint}. For the reasons: kubectl vpa explain NAME", count(vpas, "VPA"))
}

/// Heading and text. Only the last may have colour, which would upset the widths.
fn cells(row: &Row, flags: &Flags) -> Vec<(&'static str, String)> {
    let wide = flags.output == Some(Output::Wide);
    let name = |text: &str| if text.is_empty() { "-".to_owned() } else { safe(text).into_owned() };
    let mut cells =
        Vec::from_iter(flags.selection.all_namespaces.then(|| ("NAMESPACE", name(&row.namespace))));
    cells.push(("NAME", name(&row.vpa)));
    cells.extend(wide.then(|| ("WORKLOAD", name(&row.workload))));
    cells.extend([
        ("CONTAINER", name(&row.container)),
        ("MODE", name(row.mode)),
        ("PODS", if row.state.reason == UNKNOWN { "-".to_owned() } else { row.pods.to_string() }),
    ]);
    for (resource, request) in [(Resource::Cpu, "CPU-REQ"), (Resource::Memory, "MEM-REQ")] {
        let show = |amounts: Resources| amount(resource, amounts.get(resource));
        let difference = row.difference.get(resource).map_or("-".to_owned(), |units| {
            format!("{}{}", if units > 0 { "+" } else { "" }, resource.human(units))
        });
        cells.extend([(request, show(row.request)), ("TARGET", show(row.target))]);
        cells.extend([("USE", show(row.usage)), ("DIFF", difference)]);
        if wide {
            cells.extend([("LIMIT", show(row.limit)), ("LOWER", show(row.lower_bound))]);
            cells.push(("UPPER", show(row.upper_bound)));
        }
    }
    let state = paint(row.state.tone.style(), row.state.reason);
    if wide {
        cells.push(("RISKS", name(&row.risks.join("; "))));
        cells.push(("STATE", format!("{state}: {}", safe(&row.state.message))));
    } else {
        cells.push(("STATE", state));
    }
    cells
}
