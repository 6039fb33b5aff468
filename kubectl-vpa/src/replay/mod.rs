//! `kubectl vpa replay`: usage files in, scores out.

mod cell;
mod flags;
mod page;
mod requests;
mod scores;
mod trace;

pub use flags::Flags;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use page::Drawing;
use rayon::prelude::*;
use requests::Destination;
use scores::Report;
use std::{
    io::{self, Write},
    path::Path,
};
use trace::Trace;
use vpa_model::{replay::Totals, time::human};

pub fn run(flags: &Flags) -> Result<()> {
    let replays = flags.replays()?;
    let destination =
        flags.requests_out.as_deref().map(|folder| Destination::prepare(folder, flags)).transpose()?;
    // It draws only on a terminal.
    let progress = ProgressBar::new((flags.files.len() * replays.len()) as u64)
        .with_style(ProgressStyle::with_template("Replaying {wide_bar} {pos}/{len}, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);

    let replay_file = |path: &Path| -> Result<(Vec<Totals>, Option<Drawing>)> {
        let trace = Trace::read(path, flags.assume_utc)?;
        let each = replays.par_iter().map(|(estimator, replay)| {
            let steps = replay.run(&trace.points);
            if let Some(destination) = &destination {
                destination.write(path, estimator, &trace, &steps)?;
            }
            progress.inc(1);
            Ok((replay.score(&trace.points, &steps, flags.warm_up), steps))
        });
        let (totals, steps): (Vec<_>, Vec<_>) = each.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        Ok((totals, flags.html.as_ref().and_then(|_| Drawing::new(path, &trace.points, &steps, flags))))
    };
    // Every file is tried, so that the error reported is always that of the first bad one.
    let outcomes: Vec<_> = flags.files.par_iter().map(|path| replay_file(path)).collect();
    drop(progress);
    let (totals, drawings): (_, Vec<_>) = outcomes.into_iter().collect::<Result<_>>()?;
    let report = Report::new(flags, totals);
    if let Some(path) = &flags.html {
        page::write(path, flags, &report, &Vec::from_iter(drawings.into_iter().flatten()))?;
    }

    if let unscored @ 1.. = report.unscored_files() {
        let (all, warm_up) = (flags.files.len(), human(flags.warm_up));
        eprintln!(
            "warning: {unscored} of {all} files end within the first {warm_up}, which is not scored. See --warm-up."
        );
    }
    Ok(writeln!(io::stdout(), "{}", report.render(flags)?)?)
}
