//! Go's command-line spellings on top of clap.
//!
//! Arguments written for upstream's binaries must keep their meaning: underscores equal hyphens, the last
//! repeat wins, a value may start with a dash, and a boolean takes its value only after `=`.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, builder::ValueParser};
use vpa_model::features::parse_bool;

/// A command line reduced to `--name=value` words.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Normalised {
    pub words: Vec<String>,
    /// Flags that the command lacks, without their values.
    pub unknown: Vec<String>,
    /// Positions, from 1, of the arguments that are neither a flag nor its value.
    pub stray: Vec<usize>,
}

/// Reads the flags of `T` from a daemon's arguments (without the program's name) and skips all others.
pub fn parse_known<T: Args>(arguments: &[impl AsRef<str>]) -> Result<T, clap::Error> {
    let mut command = adapt(T::augment_args(Command::new("daemon")).disable_help_flag(true));
    let words = normalise(&command, arguments).words;
    T::from_arg_matches(&command.try_get_matches_from_mut(words)?)
}

/// Gives `command` Go's booleans and lets the last repeat of a flag win.
pub(crate) fn adapt(command: Command) -> Command {
    let mut command = command.no_binary_name(true).args_override_self(true).mut_args(|arg| {
        if !is_boolean(&arg) {
            return arg;
        }
        let off_by_default =
            matches!(arg.get_action(), ArgAction::SetTrue) && arg.get_default_values().is_empty();
        let arg = if off_by_default { arg.default_value("false") } else { arg };
        arg.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("BOOL")
            .value_parser(parse_bool)
    });
    command.build();
    command
}

/// `command` must have been through [`adapt`].
pub(crate) fn normalise(command: &Command, arguments: &[impl AsRef<str>]) -> Normalised {
    let mut normalised = Normalised::default();
    let mut rest = (1..).zip(arguments.iter().map(AsRef::as_ref));
    while let Some((position, argument)) = rest.next() {
        if argument == "--" {
            normalised.stray.extend(rest.map(|(position, _)| position));
            break;
        }
        let Some((name, value)) = split_flag(argument) else {
            normalised.stray.push(position);
            continue;
        };
        let Some(arg) = command.get_arguments().find(|arg| is_named(arg, &name)) else {
            normalised.unknown.push(name);
            continue;
        };
        let needs_value = arg.get_num_args().is_some_and(|count| count.min_values() > 0);
        let value = value.or_else(|| needs_value.then(|| rest.next()).flatten().map(|(_, value)| value));
        normalised.words.push(match value {
            Some(value) => format!("{name}={value}"),
            None => name,
        });
    }
    normalised
}

/// The flags that the command line set, as opposed to defaults.
pub(crate) fn given<'a>(command: &'a Command, matches: &'a ArgMatches) -> impl Iterator<Item = &'a Arg> {
    command.get_arguments().filter(|arg| {
        matches.value_source(arg.get_id().as_str()) == Some(clap::parser::ValueSource::CommandLine)
    })
}

/// The name keeps its dashes.
fn split_flag(argument: &str) -> Option<(String, Option<&str>)> {
    if argument.starts_with("--") {
        let (name, value) = argument.split_once('=').map_or((argument, None), |(n, v)| (n, Some(v)));
        return Some((name.replace('_', "-"), value));
    }
    let mut letters = argument.strip_prefix('-')?.chars();
    let name = format!("-{}", letters.next()?);
    let value = letters.as_str();
    Some((name, (!value.is_empty()).then(|| value.strip_prefix('=').unwrap_or(value))))
}

fn is_named(arg: &Arg, name: &str) -> bool {
    match name.strip_prefix("--") {
        Some(long) => {
            arg.get_long() == Some(long) || arg.get_all_aliases().is_some_and(|all| all.contains(&long))
        }
        None => arg.get_short().is_some_and(|short| name.ends_with(short)),
    }
}

fn is_boolean(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::SetTrue)
        || arg.get_value_parser().type_id() == ValueParser::bool().type_id()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Args, Debug)]
    struct Sample {
        #[arg(long)]
        memory_saver: bool,
        #[arg(long, default_value_t = true)]
        register_webhook: bool,
        #[arg(long, default_value_t = 1.0)]
        rate_limit: f64,
        #[arg(long, short, default_value_t = 4)]
        v: u8,
        #[arg(long)]
        gates: Vec<String>,
    }

    fn parse(line: &str) -> Sample {
        parse_known(&line.split_whitespace().collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn booleans_keep_their_defaults() {
        let flags = parse("");
        assert_eq!((flags.memory_saver, flags.register_webhook), (false, true));
    }

    #[test]
    fn a_boolean_takes_its_value_only_after_an_equals_sign() {
        assert!(parse("--memory-saver").memory_saver);
        assert!(parse("--memory-saver=T").memory_saver);
        assert!(parse("--memory-saver false").memory_saver);
        assert!(!parse("--register-webhook=0").register_webhook);
    }

    #[test]
    fn underscores_equal_hyphens_in_names_only() {
        assert_eq!(parse("--rate_limit 1.048576e+08").rate_limit, 104_857_600.0);
        assert_eq!(parse("--gates=a_b=true").gates, ["a_b=true"]);
    }

    #[test]
    fn a_value_may_start_with_a_dash() {
        assert_eq!(parse("--rate-limit -1").rate_limit, -1.0);
    }

    #[test]
    fn the_last_repeat_wins_unless_the_flag_is_a_list() {
        let flags = parse("--v=1 --v=2 --memory-saver --memory-saver=false --gates a --gates b");
        assert_eq!((flags.v, flags.memory_saver), (2, false));
        assert_eq!(flags.gates, ["a", "b"]);
    }

    #[test]
    fn verbosity_has_three_short_spellings() {
        assert_eq!(["-v=6", "-v 6", "-v6"].map(|line| parse(line).v), [6; 3]);
    }

    #[test]
    fn unknown_flags_and_stray_words_are_set_aside() {
        let command = adapt(Sample::augment_args(Command::new("sample")));
        let normalised = normalise(&command, &["--token=secret", "word", "--v", "2", "--", "--v=3"]);
        let expected =
            Normalised { words: vec!["--v=2".into()], unknown: vec!["--token".into()], stray: vec![2, 6] };
        assert_eq!(normalised, expected);
    }

    #[test]
    fn a_bad_value_names_its_flag() {
        let error = parse_known::<Sample>(&["--memory-saver=yes"]).unwrap_err().to_string();
        assert!(error.contains("--memory-saver") && error.contains("neither true nor false"), "{error}");
    }
}
