//! Results on stdout, and progress on stderr.

use std::{fmt::Display, sync::LazyLock, time::Instant};

/// Prints the head of a table. `columns` are split by ` | `.
pub fn head(title: impl Display, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split(" | ").count()));
}

pub fn row(label: impl Display, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// Three significant digits, or a whole number.
pub fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 4.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

pub fn progress(step: impl Display) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    eprintln!("[{:4} s] {step}", START.elapsed().as_secs());
}
