//! Words and numbers for people.

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use std::borrow::Cow;
use vpa_model::amount::{Resource, Units};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

const WIDTH: usize = 100;

/// How something should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Neutral,
    Active,
    Warning,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Good => GREEN,
            Self::Neutral => Style::new(),
            Self::Active => CYAN,
            Self::Warning => YELLOW,
        }
    }
}

/// Whether a character could command a terminal, forge a line or reorder one.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that are not text.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// The text, made safe, in a style that is dropped where the output is no terminal.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", safe(text))
}

/// The text, made safe, as indented lines.
pub fn paragraph(indent: usize, text: &str) -> String {
    let mut lines = Vec::<String>::new();
    for word in safe(text).split_whitespace() {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(" ".repeat(indent) + word),
        }
    }
    lines.join("\n")
}

/// `1 pod`, `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn title(resource: Resource) -> &'static str {
    if resource == Resource::Cpu { "CPU" } else { "Memory" }
}

pub fn amount(resource: Resource, units: Option<Units>) -> String {
    units.map_or("-".to_owned(), |units| resource.human(units))
}

/// An amount that may be a whole cluster's: `12.5 cores`, `1.21Gi`.
pub fn total(resource: Resource, units: Units) -> String {
    match (resource, units.unsigned_abs()) {
        (Resource::Cpu, 1000) => format!("{} core", units / 1000),
        (Resource::Cpu, 1001..100_000) => format!("{} cores", (units as f64 / 10.0).round() / 100.0),
        (Resource::Cpu, 100_000..) => format!("{:.0} cores", units as f64 / 1000.0),
        _ => resource.human(units),
    }
}

/// `+250m`, `-1.5 cores`, `0`.
pub fn signed(resource: Resource, units: Units) -> String {
    format!("{}{}", if units > 0 { "+" } else { "" }, total(resource, units))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_spelt_out() {
        assert_eq!(safe("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn totals_are_in_cores_from_one_core_up() {
        let totals = [0, 999, -1000, 1255, 123_456].map(|millicores| signed(Resource::Cpu, millicores));
        assert_eq!(totals, ["0", "+999m", "-1 core", "+1.26 cores", "+123 cores"]);
    }
}
