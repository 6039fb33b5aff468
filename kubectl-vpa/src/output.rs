//! Writing to the terminal and to other programs.

use crate::text::{YELLOW, is_unsafe, paint, safe};
use anyhow::Result;
use serde::Serialize;
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// Colour stays only on a terminal, and not under `NO_COLOR`.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{text}")?)
}

pub fn warn(message: &str) {
    anstream::eprintln!("{} {}", paint(YELLOW, "warning:"), safe(message));
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> Result<()> {
        let text = match self {
            Self::Json => escape(&serde_json::to_string_pretty(value)?, |c| c != '\n' && is_unsafe(c)),
            Self::Yaml => vpa_api::yaml::write(&serde_json::to_value(value)?)?,
        };
        Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?)
    }
}

/// The same JSON, with the chosen characters of its strings as escapes.
pub fn escape(json: &str, chosen: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if chosen(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped
}
