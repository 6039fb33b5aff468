//! A daemon's flags as Markdown, for `docs/flags.md`.

use clap::{Arg, Command};

/// One table row for each flag that `--help` shows.
pub(crate) fn markdown(command: &Command) -> String {
    let mut flags: Vec<&Arg> =
        command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_action().takes_values()).collect();
    flags.sort_by_key(|arg| arg.get_long());
    let rows: String = flags.into_iter().map(row).collect();
    format!("## {}\n\n| Flag | Default | Meaning |\n|---|---|---|\n{rows}", command.get_name())
}

fn row(arg: &Arg) -> String {
    let default = match arg.get_default_values() {
        [value] if !value.is_empty() => format!("`{}`", value.display()),
        _ => String::new(),
    };
    let help = arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default();
    let mut meaning = help.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_owned();
    let choices: Vec<_> =
        arg.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
    if !choices.is_empty() {
        meaning += &format!(". One of {}", choices.join(", "));
    }
    if let Some(variable) = arg.get_env() {
        meaning += &format!(". Also read from `${}`", variable.display());
    }
    format!("| `--{}` | {default} | {}. |\n", arg.get_long().unwrap_or_default(), meaning.replace('|', "\\|"))
}
