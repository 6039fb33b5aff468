//! The updater's decisions, told in the future tense.

use crate::{survey::Assessment, text::Tone};
use serde::Serialize;
use vpa_model::{
    Name,
    update::{Action, Decision, describe_changes},
};

#[derive(Serialize)]
pub struct PodStory {
    pub name: Name,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(PartialEq, Serialize)]
pub struct Fate {
    /// `None`, `Evict`, `Resize` or `Hold`.
    pub action: &'static str,
    pub summary: String,
    pub changes: String,
    pub reasons: Vec<String>,
    #[serde(skip)]
    pub tone: Tone,
}

pub fn stories(assessment: &Assessment) -> Vec<PodStory> {
    let is_blocked = assessment.is_blocked();
    let story =
        |decision: &Decision| PodStory { name: decision.pod.name.clone(), fate: fate(decision, is_blocked) };
    assessment.decisions.iter().map(story).collect()
}

fn fate(decision: &Decision, is_blocked: bool) -> Fate {
    let (mut sizing, mut reasons) = (&decision.sizing, Vec::new());
    let (action, tone, summary) = match &decision.action {
        Action::None => ("None", Tone::Good, "No change is needed".to_owned()),
        Action::Hold(hold) => {
            reasons.push(format!("Because {hold}"));
            let tone = if hold.is_routine() { Tone::Neutral } else { Tone::Warning };
            ("Hold", tone, format!("Left alone ({})", hold.reason()))
        }
        Action::Resize(resize) => {
            sizing = &resize.sizing;
            reasons.push(format!("Because {}.", resize.cause));
            reasons.extend(resize.kept_limit.as_ref().map(|kept| format!("The memory limit stays: {kept}")));
            let how = if resize.restarts { "with a container restart" } else { "in place" };
            ("Resize", Tone::Active, format!("To be resized {how} at the updater's next pass"))
        }
        Action::Evict(eviction) => {
            reasons.push(format!("Because {}.", eviction.cause));
            reasons
                .extend(eviction.refusal.as_ref().map(|refusal| format!("A resize will not do: {refusal}.")));
            if eviction.no_node_fits {
                reasons.push("No present node can hold the new size, so only this pod tries.".to_owned());
            }
            let when =
                if is_blocked { "once its disruption budget allows" } else { "at the updater's next pass" };
            ("Evict", if is_blocked { Tone::Warning } else { Tone::Active }, format!("To be evicted {when}"))
        }
    };
    reasons.extend(decision.warning.iter().map(ToString::to_string));
    reasons.extend(decision.sizing.caps.iter().map(ToString::to_string));
    Fate { action, summary, changes: describe_changes(&decision.pod, sizing), reasons, tone }
}
