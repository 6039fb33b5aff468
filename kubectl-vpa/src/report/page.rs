//! The report as a web page. The summary is HTML; the workloads are JSON that `report.js` shows a part of.

use super::{Flags, snippet};
use crate::{
    output::escape,
    survey::{
        Assessment, Survey,
        distribution::Distribution,
        histories::{Checkpoints, Saved},
        row::Row,
        totals::{Prices, Totals},
        workload,
    },
    text::{Tone, amount, count, safe, signed, title, total},
};
use anyhow::Result;
use askama::Template;
use rayon::prelude::*;
use serde::Serialize;
use vpa_model::{
    amount::{Resource, Resources},
    time::human,
    tuning::Tuning,
};
use vpa_service::Component;

const BINS: usize = 40;
const MOST_RISKS: usize = 8;
const MOST_NAMESPACES: usize = 8;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    subtitle: String,
    skipped: Vec<String>,
    tiles: Vec<Tile>,
    /// The largest saving first.
    namespaces: Vec<Namespace<'a>>,
    at_risk: Vec<&'a Workload>,
    is_priced: bool,
    data: String,
    script: &'static str,
}

impl Page<'_> {
    fn worst(&self) -> &[&Workload] {
        self.at_risk.get(..MOST_RISKS).unwrap_or(&self.at_risk)
    }

    fn leading_namespaces(&self) -> &[Namespace<'_>] {
        self.namespaces.get(..MOST_NAMESPACES).unwrap_or(&self.namespaces)
    }

    fn other_namespaces(&self) -> &[Namespace<'_>] {
        self.namespaces.get(MOST_NAMESPACES..).unwrap_or_default()
    }
}

struct Tile {
    name: &'static str,
    figure: String,
    detail: String,
    class: &'static str,
}

struct Namespace<'a> {
    name: &'a str,
    vpas: usize,
    gain: Gain,
    /// Of its bar, in percent.
    width: f64,
    grows: bool,
}

/// A difference from the requests, to read and to sort by.
#[derive(Serialize)]
struct Gain {
    cpu: String,
    memory: String,
    money: Option<String>,
    /// The saving overall, of CPU and of memory.
    order: [f64; 3],
}

#[derive(Serialize)]
struct Workload {
    namespace: String,
    name: String,
    target: String,
    mode: &'static str,
    pods: usize,
    gain: Gain,
    risks: Vec<String>,
    containers: Vec<Container>,
}

#[derive(Serialize)]
struct Container {
    name: String,
    state: &'static str,
    tone: Tone,
    message: String,
    history: Option<String>,
    charts: [Chart; 2],
    yaml: Option<String>,
    caveats: Vec<String>,
}

#[derive(Serialize)]
struct Chart {
    title: &'static str,
    request: String,
    target: String,
    usage: String,
    plot: Option<Plot>,
}

#[derive(Serialize)]
struct Plot {
    heights: Vec<u8>,
    end: String,
    /// In percent of the axis.
    request: Option<f64>,
    target: Option<f64>,
}

pub fn render(survey: &Survey, checkpoints: &Checkpoints, flags: &Flags) -> Result<String> {
    let assessments = survey.assess_all();
    let workloads: Vec<_> =
        assessments.par_iter().map(|each| describe(survey, checkpoints, flags, each)).collect();
    let mut at_risk: Vec<_> = workloads.iter().filter(|workload| !workload.risks.is_empty()).collect();
    at_risk.sort_by_key(|workload| {
        let has = |word| workload.risks.iter().any(|risk| risk.contains(word));
        (!has("OOM-killed"), !has("of the limit"))
    });
    let pods = assessments.iter().map(|assessment| assessment.pods.len()).sum();
    let parts = [
        survey.connection.name.clone(),
        Some(survey.extent()),
        flags.selection.selector.clone(),
        Some(format!("{}, {}", count(workloads.len(), "VPA"), count(pods, "pod"))),
        Some(survey.now.strftime("%F %R UTC").to_string()),
    ];
    let page = Page {
        subtitle: parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        skipped: survey.skipped(),
        tiles: tiles(&totals(&assessments), at_risk.len(), flags),
        namespaces: namespaces(&assessments, flags),
        at_risk,
        is_priced: flags.monthly_prices().is_some(),
        // Without `<`, no text can end the script element.
        data: escape(&serde_json::to_string(&workloads)?, |c| c == '<'),
        script: include_str!("../../templates/report.js"),
    };
    Ok(page.render()?)
}

fn totals(assessments: &[Assessment]) -> Totals {
    Totals::of(assessments.iter().flat_map(|assessment| &assessment.rows))
}

fn tiles(totals: &Totals, at_risk: usize, flags: &Flags) -> Vec<Tile> {
    let class = |saves: bool| if saves { "good" } else { "" };
    let resources = Resource::ALL.map(|resource| {
        let show = |amounts: Resources| total(resource, amounts.or_zero(resource));
        let net = totals.difference().or_zero(resource);
        let share =
            totals.percent(resource).map(|percent| format!("{percent} of {}. ", show(totals.requested)));
        Tile {
            name: title(resource),
            figure: signed(resource, net),
            detail: format!(
                "{}Frees {}, adds {}.",
                share.unwrap_or_default(),
                show(totals.freed),
                show(totals.added)
            ),
            class: class(net < 0),
        }
    });
    let cost = flags.monthly_prices().map(|prices| {
        let saving = prices.saving(totals.difference());
        Tile {
            name: "Monthly cost",
            figure: money(-saving, flags),
            detail: format!(
                "Requests cost {} now. Nodes must shrink too.",
                money(-prices.saving(totals.requested), flags).trim_start_matches('+')
            ),
            class: class(saving > 0.0),
        }
    });
    let risk = Tile {
        name: "At risk",
        figure: count(at_risk, "workload"),
        detail: "OOM-killed, near a limit, or requesting too little.".to_owned(),
        class: if at_risk > 0 { "warning" } else { "" },
    };
    resources.into_iter().chain(cost).chain([risk]).collect()
}

fn namespaces<'a>(assessments: &'a [Assessment], flags: &Flags) -> Vec<Namespace<'a>> {
    let groups = assessments.chunk_by(|a, b| a.vpa.namespace == b.vpa.namespace);
    let namespace = |group: &'a [Assessment]| {
        let gain = gain(totals(group).difference(), flags);
        Some(Namespace {
            name: &group.first()?.vpa.namespace,
            vpas: group.len(),
            grows: gain.order[0] < 0.0,
            gain,
            width: 0.0,
        })
    };
    let mut all: Vec<_> = groups.filter_map(namespace).collect();
    all.sort_by(|a, b| b.gain.order[0].total_cmp(&a.gain.order[0]));
    let widest = all.iter().map(|each| each.gain.order[0].abs()).fold(f64::MIN_POSITIVE, f64::max);
    all.iter_mut().for_each(|each| each.width = (each.gain.order[0].abs() / widest * 100.0).round());
    all
}

fn gain(difference: Resources, flags: &Flags) -> Gain {
    let show = |resource| difference.get(resource).map_or("–".to_owned(), |units| signed(resource, units));
    let saving = flags.monthly_prices().unwrap_or(Prices::TYPICAL_RATIO).saving(difference);
    let [cpu, memory] = Resource::ALL.map(|resource| -(difference.or_zero(resource) as f64));
    Gain {
        cpu: show(Resource::Cpu),
        memory: show(Resource::Memory),
        money: flags
            .monthly_prices()
            .map(|_| if difference.is_empty() { "–".into() } else { money(-saving, flags) }),
        order: [saving, cpu, memory],
    }
}

/// `-$1,234`, `+$5.60`.
fn money(change: f64, flags: &Flags) -> String {
    let mut digits = format!("{:.*}", if change.abs() < 100.0 { 2 } else { 0 }, change.abs());
    for at in (1..digits.find('.').unwrap_or(digits.len())).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    let sign = if change.abs() < 0.005 {
        ""
    } else if change < 0.0 {
        "-"
    } else {
        "+"
    };
    format!("{sign}{}{digits}", flags.currency)
}

fn describe(survey: &Survey, checkpoints: &Checkpoints, flags: &Flags, assessment: &Assessment) -> Workload {
    let Assessment { vpa, rows, .. } = assessment;
    let histories = checkpoints.of(survey, vpa);
    let risks = rows.iter().flat_map(|row| row.risks.iter().map(|risk| format!("{}: {risk}", row.container)));
    Workload {
        namespace: vpa.namespace.to_string(),
        name: vpa.name.to_string(),
        target: safe(&workload(vpa)).into(),
        mode: vpa.policy.mode.name(),
        pods: assessment.pods.len(),
        gain: gain(rows.iter().fold(Resources::NONE, |sum, row| sum + row.difference), flags),
        risks: risks.collect(),
        containers: rows
            .iter()
            .map(|row| container(survey, assessment, row, histories.get(&row.container)))
            .collect(),
    }
}

fn container(survey: &Survey, assessment: &Assessment, row: &Row, saved: Option<&Saved>) -> Container {
    let vpa = &assessment.vpa;
    let settings = &survey.install.in_force(Component::Recommender, Some(vpa)).settings.recommender;
    let tuning = Tuning::new(settings, &vpa.policy, &row.container);
    let chart = |resource| {
        let (request, target) = (row.request.get(resource), row.target.get(resource));
        let distribution = saved.and_then(|saved| {
            Distribution::of(&saved.history.histogram(resource, &tuning), resource, &[request, target], BINS)
        });
        let plot = distribution.map(|distribution| {
            let at = |units| (distribution.position(units) * 1000.0).round() / 10.0;
            let end = resource.human(distribution.end);
            Plot { request: request.map(at), target: target.map(at), end, heights: distribution.heights }
        });
        Chart {
            title: if resource == Resource::Cpu { "CPU" } else { "Memory peaks" },
            request: amount(resource, request),
            target: amount(resource, target),
            usage: amount(resource, row.usage.get(resource)),
            plot,
        }
    };
    let (yaml, caveats) = snippet::of(survey, assessment, row).unzip();
    Container {
        name: safe(&row.container).into(),
        state: row.state.reason,
        tone: row.state.tone,
        message: safe(&row.state.message).into(),
        history: saved.map(|saved| human(saved.history.length())),
        charts: Resource::ALL.map(chart),
        yaml,
        caveats: caveats.unwrap_or_default(),
    }
}
