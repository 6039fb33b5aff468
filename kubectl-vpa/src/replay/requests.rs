//! `--requests-out`: the request in force before each sample.

use super::{
    Flags,
    trace::{COLUMNS, Trace},
};
use anyhow::{Context, Result, bail};
use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use vpa_model::{amount::Resource, estimator::Estimator, replay::Step};

pub struct Destination<'a> {
    folder: &'a Path,
    by_estimator: bool,
}

impl<'a> Destination<'a> {
    /// Fails before anything is written if an output would replace an input or another output.
    pub fn prepare(folder: &'a Path, flags: &Flags) -> Result<Self> {
        let destination = Self { folder, by_estimator: flags.estimator.len() > 1 };
        let inputs: HashSet<_> = flags.files.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut sources = HashMap::new();
        for (input, estimator) in flags.files.iter().flat_map(|f| flags.estimator.iter().map(move |e| (f, e)))
        {
            let output = destination.path(input, estimator);
            if output.canonicalize().is_ok_and(|output| inputs.contains(&output)) {
                bail!("--requests-out would overwrite the input {}; name another folder", output.display());
            }
            if let Some(other) = sources.insert(output, input) {
                let (first, second) = (other.display(), input.display());
                bail!("{first} and {second} have the same name, so --requests-out cannot hold both");
            }
        }
        Ok(destination)
    }

    pub fn write(&self, input: &Path, estimator: &Estimator, trace: &Trace, steps: &[Step]) -> Result<()> {
        let path = self.path(input, estimator);
        write_rows(&path, trace, steps).with_context(|| format!("cannot write {}", path.display()))
    }

    fn path(&self, input: &Path, estimator: &Estimator) -> PathBuf {
        let mut path = self.folder.to_owned();
        path.extend(self.by_estimator.then(|| estimator.to_string()));
        path.join(input.file_name().unwrap_or_default())
    }
}

fn write_rows(path: &Path, trace: &Trace, steps: &[Step]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{}", COLUMNS.join(","))?;
    for &index in &trace.rows {
        let seconds = trace.points[index].at.as_millisecond() as f64 / 1000.0;
        let [cpu, memory] = Resource::ALL.map(|resource| steps[index].resources.requests.or_zero(resource));
        writeln!(file, "{seconds},{},{memory}", cpu as f64 / 1000.0)?;
    }
    file.flush()
}
