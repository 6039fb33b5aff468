//! An explanation for the terminal.

use super::{
    Explanation,
    derivation::{BINS, ContainerStory, Derivation, Line},
    pods::PodStory,
};
use crate::{
    survey::distribution::Distribution,
    text::{BOLD, CYAN, DIM, GREEN, YELLOW, amount, count, paint, paragraph, safe, title},
};
use vpa_model::amount::{Resource, Resources, Units};

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const ROWS: usize = 3;
/// Of pods with the same fate. `-o json` has them all.
const MOST_NAMES: usize = 3;

pub fn render(explanation: &Explanation) -> String {
    let Explanation { namespace, name, workload, mode, .. } = explanation;
    let mut lines = vec![format!(
        "{}  {}, updateMode {mode}",
        paint(BOLD, &format!("VPA {namespace}/{name}")),
        safe(workload)
    )];
    for note in &explanation.notes {
        lines.extend([format!("  {}", paint(YELLOW, &note.reason)), paragraph(4, &note.message)]);
    }
    explanation.containers.iter().for_each(|story| container(story, &mut lines));
    if !explanation.pods.is_empty() {
        lines.extend([String::new(), paint(BOLD, "Pods")]);
        pods(&explanation.pods, &mut lines);
    }
    lines.extend([String::new(), paint(BOLD, "Settings")]);
    lines.extend(explanation.settings.iter().map(|source| paragraph(2, source)));
    lines.join("\n")
}

fn container(story: &ContainerStory, lines: &mut Vec<String>) {
    let row = &story.row;
    let heading = paint(BOLD, &format!("Container {}", row.container));
    lines.extend([
        String::new(),
        format!("{heading}  {} estimator, {}", story.estimator, safe(&story.history)),
    ]);
    if row.target.is_empty() {
        lines.push(paragraph(2, &format!("{}: {}", row.state.reason, row.state.message)));
    }
    if !row.risks.is_empty() {
        lines.push(format!("  {} {}", paint(YELLOW, "At risk:"), row.risks.join("; ")));
    }
    for Derivation { resource, histogram, steps, notes } in &story.derivations {
        let show = |amounts: Resources| amount(*resource, amounts.get(*resource));
        let (request, target, used) = (show(row.request), show(row.target), show(row.usage));
        let name = paint(BOLD, title(*resource));
        lines.extend([String::new(), format!("  {name}  request {request}, target {target}, using {used}")]);
        if let Some(histogram) = histogram {
            let marks = [("target", GREEN, row.target), ("request", YELLOW, row.request)];
            let marks = marks.into_iter().filter_map(|(name, style, amounts)| {
                let (indent, label) = mark(histogram, name, *resource, amounts.get(*resource)?);
                Some(" ".repeat(indent) + &paint(style, &label))
            });
            lines.extend(
                draw(histogram, *resource).into_iter().chain(marks).map(|line| format!("    {line}")),
            );
        }
        lines.extend(
            steps.iter().map(|Line(_, units, step)| format!("    {:>7}  {step}", resource.human(*units))),
        );
        lines.extend(notes.iter().map(|note| paragraph(4, note)));
    }
}

fn draw(histogram: &Distribution, resource: Resource) -> Vec<String> {
    let eighths = |height: &u8| (usize::from(*height) * ROWS * 8).div_ceil(100);
    let row = |row: usize| {
        let bars =
            histogram.heights.iter().map(|height| BLOCKS[eighths(height).saturating_sub(row * 8).min(8)]);
        paint(CYAN, bars.collect::<String>().trim_end())
    };
    let axis = format!("0{} {}", "─".repeat(BINS - 1), resource.human(histogram.end));
    (0..ROWS).rev().map(row).chain([paint(DIM, &axis)]).collect()
}

/// The indent and the label that put a pointer under a value.
fn mark(histogram: &Distribution, name: &str, resource: Resource, units: Units) -> (usize, String) {
    let column = ((histogram.position(units) * BINS as f64) as usize).min(BINS - 1);
    (column, format!("▲ {name} {}", resource.human(units)))
}

fn pods(stories: &[PodStory], lines: &mut Vec<String>) {
    let mut groups = Vec::<(&PodStory, Vec<&str>)>::new();
    for story in stories {
        match groups.iter_mut().find(|(first, _)| first.fate == story.fate) {
            Some((_, names)) => names.push(&story.name),
            None => groups.push((story, vec![&story.name])),
        }
    }
    groups.sort_by_key(|(first, _)| !matches!(first.fate.action, "Evict" | "Resize"));
    for (PodStory { fate, .. }, names) in groups {
        let (shown, rest) = names.split_at(names.len().min(MOST_NAMES));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {}", count(rest.len(), "more pod")) };
        lines.push(paragraph(2, &(shown.join(", ") + &more)));
        lines.push(format!("    {}", paint(fate.tone.style(), &fate.summary)));
        let details = fate.changes.split("; ").chain(fate.reasons.iter().map(String::as_str));
        lines.extend(details.filter(|text| !text.is_empty()).map(|text| paragraph(4, text)));
    }
}
