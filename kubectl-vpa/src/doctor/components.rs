//! Whether the three daemons run, and agree.

use super::{Finding, error, ok, unread, warning};
use crate::{
    survey::{
        Survey,
        install::{COMPONENTS, Daemon, is_ready},
    },
    text::count,
};
use kube::ResourceExt;
use vpa_model::time::{HOUR, elapsed, human};
use vpa_service::Component;

pub fn check(survey: &Survey) -> Vec<Finding> {
    let install = &survey.install;
    if let Some(failure) = &install.unread {
        return vec![unread("the components (--vpa-namespace narrows the search)", failure)];
    }
    let mut findings = Vec::new();
    for component in COMPONENTS {
        findings.extend(install.of(component).map(|daemon| health(survey, daemon)));
        findings.extend(install.of(component).next().is_none().then(|| missing(survey, component)));
    }
    let trusting =
        install.daemons.iter().find(|d| d.settings.as_ref().is_ok_and(|s| s.features().all_ours()));
    if let Some((trusting, foreign)) = trusting.zip(install.daemons.iter().find(|daemon| !daemon.is_ours())) {
        findings.push(error(
            format!(
                "The {} has --peers=vpa-rs, but the {} is {}. The two may disagree and evict pods again and again.",
                trusting.component.name(),
                foreign.component.name(),
                foreign.image
            ),
            "Set --peers=any on every vpa-rs component, or run vpa-rs for all three.",
        ));
    }
    if let Some(silence) = &survey.silence {
        findings.push(error(
            format!(
                "The updater changes no pod, for want of the admission controller's heartbeat: {silence}."
            ),
            "Repair the admission controller, or give the updater --use-admission-controller-status=false.",
        ));
    }
    findings
}

fn missing(survey: &Survey, component: Component) -> Finding {
    let name = component.name();
    let is_needed =
        component == Component::Recommender || survey.vpas.iter().any(|vpa| vpa.policy.changes_pods());
    if !is_needed {
        return ok(format!("No {name} was found, and no VPA here needs one."));
    }
    warning(
        format!("No {name} pod was found. That is fine if a provider runs it outside the cluster."),
        format!("Install or scale up the {name}. It is recognised by the label app=vpa-{name}."),
    )
}

fn health(survey: &Survey, daemon: &Daemon) -> Finding {
    let Daemon { namespace, image, pods, .. } = daemon;
    let ready = pods.iter().filter(|pod| is_ready(pod)).count();
    let summary = format!(
        "The {} in {namespace} ({image}) has {ready} of {} Ready",
        daemon.component.name(),
        count(pods.len(), "pod")
    );
    if let (Err(problem), true) = (&daemon.settings, daemon.is_ours()) {
        return error(format!("{summary}, and a flag that it refuses: {problem}."), "Correct its arguments.");
    }
    for pod in pods {
        let name = pod.name_any();
        let statuses = || pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        let exit = statuses().find_map(|status| {
            let exit = status.last_state.as_ref()?.terminated.as_ref()?;
            let since = elapsed(exit.finished_at.as_ref()?.0, survey.now);
            (since < HOUR).then(|| (exit.reason.clone().unwrap_or_default(), since))
        });
        let waiting = statuses().find_map(|status| status.state.as_ref()?.waiting.as_ref()?.reason.clone());
        let (trouble, fix) = match exit {
            Some((reason, since)) if reason == "OOMKilled" => {
                (format!("was OOM-killed {} ago", human(since)), "Raise its memory limit.".to_owned())
            }
            Some((reason, since)) => (
                format!("exited {} ago ({reason})", human(since)),
                format!("Read why: kubectl -n {namespace} logs --previous {name}"),
            ),
            None if is_ready(pod) => continue,
            None => (
                waiting.map_or("is not Ready".to_owned(), |reason| format!("is in {reason}")),
                format!("Read why: kubectl -n {namespace} describe pod {name}"),
            ),
        };
        let message = format!("{summary}: {name} {trouble}.");
        return if ready == 0 { error(message, fix) } else { warning(message, fix) };
    }
    ok(format!("{summary}."))
}
