//! The flags that every daemon takes, and the parsing of a whole command line.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};
use vpa_model::{
    Name,
    features::{FeatureFlags, Features},
    workload::Scope,
};

use crate::{Component, client::ClientFlags, election::ElectionFlags, go_flags, logs, reference};

/// Upstream's flags that only concern Go or klog: those that take a value, then the booleans.
const GO_ONLY_VALUES: [&str; 7] = [
    "alsologtostderrthreshold",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "stderrthreshold",
    "vmodule",
];
const GO_ONLY_SWITCHES: [&str; 8] = [
    "add-dir-header",
    "alsologtostderr",
    "legacy-stderr-threshold-behavior",
    "logtostderr",
    "one-output",
    "profiling",
    "skip-headers",
    "skip-log-headers",
];
const MARKDOWN: &str = "help-markdown";

#[derive(Args)]
#[command(next_help_heading = "Every component")]
struct CommonFlags {
    /// Where to serve /metrics, /health-check and /ready
    #[arg(long, value_name = "HOST:PORT", required = false)]
    address: String,

    #[command(flatten)]
    client: ClientFlags,

    #[command(flatten)]
    scope: ScopeFlags,

    #[command(flatten)]
    features: FeatureFlags,

    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value = "text")]
    logging_format: logs::Format,

    /// Log detail: up to 4 is normal, 5 adds debugging, 6 adds every API request
    #[arg(long = "v", short = 'v', value_name = "LEVEL", default_value_t = 4)]
    verbosity: u32,
}

/// The flags that choose a daemon's namespaces.
#[derive(Args, Clone, Debug)]
pub struct ScopeFlags {
    /// Serve only this namespace
    #[arg(long, value_name = "NAMESPACE", default_value = "", value_parser = parse_namespace)]
    vpa_object_namespace: Name,

    /// Serve all but these namespaces, split by commas
    #[arg(long, value_name = "NAMESPACES", default_value = "")]
    ignored_vpa_object_namespaces: String,
}

impl ScopeFlags {
    pub fn scope(&self) -> Result<Scope, String> {
        let ignored =
            self.ignored_vpa_object_namespaces.split(',').map(str::trim).filter(|name| !name.is_empty());
        let ignored = ignored
            .map(parse_namespace)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|problem| format!("--ignored-vpa-object-namespaces: {problem}"))?;
        match (self.vpa_object_namespace.is_empty(), ignored.is_empty()) {
            (true, true) => Ok(Scope::All),
            (true, false) => Ok(Scope::Except(ignored)),
            (false, true) => Ok(Scope::Only(self.vpa_object_namespace.clone())),
            (false, false) => {
                Err("--vpa-object-namespace and --ignored-vpa-object-namespaces cannot both be set".into())
            }
        }
    }
}

/// The empty name passes too.
pub fn parse_namespace(text: &str) -> Result<Name, String> {
    let valid = text.len() <= 63 && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    valid.then(|| text.into()).ok_or_else(|| format!("{text:?} is not the name of a namespace"))
}

/// The checked values of the flags that are not the daemon's own.
pub(crate) struct Common {
    pub address: String,
    pub client: ClientFlags,
    pub scope: Scope,
    pub features: Features,
    /// `None` unless leader election is on.
    pub election: Option<ElectionFlags>,
    pub logging_format: logs::Format,
    pub verbosity: u32,
    /// The flags that were given, safe to log.
    pub summary: String,
    pub warnings: Vec<String>,
}

pub(crate) fn parse<Own: Args>(
    component: Component,
    arguments: &[impl AsRef<str>],
) -> Result<(Own, Common), clap::Error> {
    let mut command = command::<Own>(component);
    let go_flags::Normalised { mut words, unknown, stray } = go_flags::normalise(&command, arguments);
    // clap refuses these, and suggests the nearest flag.
    words.extend(unknown);
    let matches = command.try_get_matches_from_mut(words)?;
    if matches.get_flag(MARKDOWN) {
        print!("{}", reference::markdown(&command));
        std::process::exit(0);
    }
    let invalid = |problem: String| clap::Error::raw(ErrorKind::ValueValidation, problem + "\n");

    let flags = CommonFlags::from_arg_matches(&matches)?;
    let election =
        component.default_lease().map(|_| ElectionFlags::from_arg_matches(&matches)).transpose()?;
    let election = election.filter(|election| election.enabled);
    if let Some(election) = &election {
        election.check().map_err(|problem| invalid(problem.to_string()))?;
    }
    let given: Vec<_> = go_flags::given(&command, &matches).collect();
    let common = Common {
        scope: flags.scope.scope().map_err(invalid)?,
        features: flags.features.features(),
        warnings: warnings(&given, &stray, &flags.features, election.is_some()),
        summary: given.iter().flat_map(|arg| redacted(arg, &matches)).collect::<Vec<_>>().join(" "),
        address: flags.address,
        client: flags.client,
        election,
        logging_format: flags.logging_format,
        verbosity: flags.verbosity,
    };
    Ok((Own::from_arg_matches(&matches)?, common))
}

fn command<Own: Args>(component: Component) -> Command {
    let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
    let mut command = CommonFlags::augment_args(Own::augment_args(Command::new(component.name())))
        .mut_arg("address", |arg| arg.default_value(component.default_address()))
        .args(GO_ONLY_VALUES.map(hidden))
        .args(GO_ONLY_SWITCHES.map(|name| hidden(name).action(ArgAction::SetTrue)))
        .arg(hidden(MARKDOWN).action(ArgAction::SetTrue));
    if let Some(lease) = component.default_lease() {
        command = ElectionFlags::augment_args(command).mut_arg("lease_name", |arg| arg.default_value(lease));
    }
    go_flags::adapt(command.about(component.about()).long_about(None).version(env!("CARGO_PKG_VERSION")))
}

fn warnings(given: &[&Arg], stray: &[usize], features: &FeatureFlags, elects: bool) -> Vec<String> {
    let named = |chosen: &dyn Fn(&str) -> bool| {
        let names = given.iter().filter_map(|arg| arg.get_long()).filter(|name| chosen(name));
        Some(names.map(|name| format!("--{name}")).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    };
    let go_only = named(&|name| GO_ONLY_VALUES.contains(&name) || GO_ONLY_SWITCHES.contains(&name))
        .map(|names| format!("Ignoring flags that concern only Go or klog: {names}"));
    let idle = named(&|name| !elects && name.starts_with("leader-elect-"))
        .map(|names| format!("Ignoring {names}: --leader-elect is off"));
    let gate = features
        .names_removed_gate()
        .then(|| "Ignoring the feature gate InPlaceOrRecreate: that mode is always available".to_owned());
    let stray = stray.iter().map(|position| {
        format!("Ignoring argument {position}, which is not a flag. A boolean takes its value after '=', as in --flag=false")
    });
    [go_only, idle, gate].into_iter().flatten().chain(stray).collect()
}

/// A flag marks itself secret with `hide_env_values`. A URL may carry a password too.
fn redacted<'a>(arg: &'a Arg, matches: &'a ArgMatches) -> impl Iterator<Item = String> + 'a {
    matches.get_raw(arg.get_id().as_str()).into_iter().flatten().map(move |value| {
        let value = value.to_string_lossy();
        let is_secret = arg.is_hide_env_values_set() || value.contains("://") && value.contains(['@', '?']);
        format!("--{}={}", arg.get_long().unwrap_or_default(), if is_secret { "<redacted>" } else { &value })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Args)]
    struct Own {
        #[arg(long, hide_env_values = true)]
        password: Option<String>,
        #[arg(long)]
        server: Option<String>,
    }

    fn parse_as(component: Component, line: &str) -> Result<Common, String> {
        let arguments: Vec<_> = line.split_whitespace().collect();
        parse::<Own>(component, &arguments).map(|(_, common)| common).map_err(|error| error.to_string())
    }

    fn accepted(line: &str) -> Common {
        parse_as(Component::Updater, line).unwrap()
    }

    #[test]
    fn each_component_has_its_own_address_and_lease() {
        let recommender = parse_as(Component::Recommender, "--leader-elect").unwrap();
        assert_eq!(recommender.address, ":8942");
        assert_eq!(recommender.election.unwrap().lease_name, "vpa-recommender-lease");
        assert!(accepted("").election.is_none());
        assert!(parse_as(Component::AdmissionController, "--leader-elect").is_err());
    }

    #[test]
    fn klog_flags_are_accepted_with_one_warning() {
        let common = accepted("--v=4 --stderrthreshold info --skip_headers --logtostderr=false");
        let expected =
            "Ignoring flags that concern only Go or klog: --stderrthreshold, --logtostderr, --skip-headers";
        assert_eq!(common.warnings, [expected]);
        assert_eq!(accepted("--v=4").warnings, [""; 0]);
    }

    #[test]
    fn whatever_has_no_effect_is_warned_of() {
        let common = accepted("--leader-elect-retry-period=1s --feature-gates=InPlaceOrRecreate=true false");
        let starts: Vec<_> = common.warnings.iter().map(|warning| &warning[..19]).collect();
        assert_eq!(starts, ["Ignoring --leader-e", "Ignoring the featur", "Ignoring argument 3"]);
    }

    #[test]
    fn namespaces_are_either_chosen_or_ignored() {
        assert_eq!(accepted("--vpa-object-namespace=").scope, Scope::All);
        assert_eq!(accepted("--vpa-object-namespace a").scope, Scope::Only("a".into()));
        assert_eq!(
            accepted("--ignored-vpa-object-namespaces=a,b,").scope,
            Scope::Except(vec!["a".into(), "b".into()])
        );
    }

    #[test]
    fn a_refusal_names_the_flag() {
        for (line, named) in [
            ("--vpa-object-namespace=a --ignored-vpa-object-namespaces=b", "--ignored-vpa-object-namespaces"),
            ("--vpa-object-namespace=a/b", "--vpa-object-namespace"),
            ("--kube-api-qp=5", "--kube-api-qps"),
            ("--kube-api-qps", "--kube-api-qps"),
            ("--feature-gates=Nonsense=true", "--feature-gates"),
            ("--leader-elect --leader-elect-renew-deadline=20s", "--leader-elect-lease-duration"),
            ("--leader-elect --leader-elect-retry-period=9s", "--leader-elect-retry-period"),
            ("--leader-elect-resource-lock=endpoints", "--leader-elect-resource-lock"),
        ] {
            let error = parse_as(Component::Updater, line).err().expect(line);
            assert!(error.contains(named), "{line}: {error}");
        }
    }

    #[test]
    fn secrets_stay_out_of_the_summary() {
        let common = accepted("--password hunter2 --server=https://me:hunter2@example.com -v5");
        assert_eq!(common.summary, "--password=<redacted> --server=<redacted> --v=5");
    }

    #[test]
    fn the_reference_has_a_row_for_each_visible_flag() {
        let reference = reference::markdown(&command::<Own>(Component::Updater));
        assert!(reference.contains("| `--address` | `:8943` | Where to serve"), "{reference}");
        assert!(reference.contains("| `--leader-elect` | `false` |"), "{reference}");
        assert!(!reference.contains("vmodule"), "{reference}");
    }
}
