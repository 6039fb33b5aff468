//! Shell completion. For `kubectl vpa <TAB>`, kubectl runs a program named `kubectl_complete-vpa`: a link to this one.

use crate::{Command, connection::ClusterFlags, output, survey::api::Collection, text::safe};
use anyhow::Result;
use clap::{Arg, CommandFactory};
use std::{io::Write, path::Path, time::Duration};
use vpa_api::served::Served;

const LINK: &str = "kubectl_complete-vpa";
const PATIENCE: Duration = Duration::from_secs(3);

/// The last line of an answer tells the shell whether to offer files too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

pub fn script(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "kubectl-vpa", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// The words after `kubectl vpa`, of which the last is being typed.
pub fn asked_by_kubectl() -> Option<Vec<String>> {
    let mut words = std::env::args_os();
    let is_link = Path::new(&words.next()?).file_stem()? == LINK;
    is_link.then(|| words.map(|word| word.to_string_lossy().into_owned()).collect())
}

pub async fn answer(words: &[String]) -> Result<()> {
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    // A cluster that does not answer must not hang the prompt.
    let candidates = tokio::time::timeout(PATIENCE, candidates(before, typed)).await.ok().flatten();
    let mut lines = candidates.unwrap_or_default();
    let directive = if lines.is_empty() { WITH_FILES } else { WITHOUT_FILES };
    lines.retain(|candidate| candidate.starts_with(typed));
    let lines: Vec<_> = lines.iter().map(|line| safe(line)).chain([directive.into()]).collect();
    output::print(&lines.join("\n"))
}

async fn candidates(before: &[String], typed: &str) -> Option<Vec<String>> {
    let mut root = Command::command();
    root.build();
    let Some(name) = before.first() else {
        return Some(root.get_subcommands().map(|command| command.get_name().to_owned()).collect());
    };
    let command = root.find_subcommand(name)?;
    let is_named = |arg: &Arg, word: &String| {
        arg.get_long().is_some_and(|long| *word == format!("--{long}"))
            || arg.get_short().is_some_and(|short| *word == format!("-{short}"))
    };
    let mut flags = command.get_arguments().filter(|arg| !arg.is_hide_set());
    let open = command
        .get_arguments()
        .find(|arg| arg.get_action().takes_values() && before.last().is_some_and(|word| is_named(arg, word)));
    if open.is_none() && typed.starts_with('-') {
        return Some(flags.filter_map(|arg| Some(format!("--{}", arg.get_long()?))).collect());
    }
    let arg = open.or_else(|| flags.find(|arg| arg.is_positional()))?;
    let earlier = before.get(1..before.len() - usize::from(open.is_some()))?;
    match arg.get_id().as_str() {
        "namespace" | "vpa_namespace" => names(earlier, false).await,
        "name" | "names" => names(earlier, true).await,
        _ => Some(arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()),
    }
}

/// Of the VPAs or the namespaces of the cluster that the words so far choose.
async fn names(words: &[String], of_vpas: bool) -> Option<Vec<String>> {
    let flags: ClusterFlags = vpa_service::go_flags::parse_known(words).ok()?;
    let connection = flags.connect().await.ok()?;
    let client = &connection.client;
    let keys = if of_vpas {
        let vpas = Served::discover(client).await.ok()?.vpas?;
        Collection(&vpas.api_version(), vpas.plural).keys(client, Some(&connection.namespace), "").await
    } else {
        Collection("v1", "namespaces").keys(client, None, "").await
    };
    Some(keys.ok()?.into_iter().map(|key| key.name.into()).collect())
}
