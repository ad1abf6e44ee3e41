//! Takes a scenario through the steps of a history.

use faultgate_proto::journal::control::Command;

use super::histories::Step;
use crate::engine::tests::*;

/// Limits so high that nothing is folded, suppressed or evicted.
pub(crate) fn no_limits() -> Limits {
    toml::from_str("rate = 1000000\nburst = 1000000\nnew_key_rate = 1000000").unwrap()
}

pub(in crate::engine::tests) fn take_step(run: &mut Scenario, step: &Step) {
    match step {
        Step::Send { service, record } => {
            let mut record = Record::clone(record);
            if let Some(record::Kind::Calls(calls)) = &mut record.kind
                && !calls.condition_id.is_empty()
            {
                calls.condition_id = oldest_hold(run, &calls.condition_id);
            }
            run.send_as(service, record);
        }
        Step::Dismiss { scope, code } => {
            tell_all(run);
            let conditions: Vec<_> = run.replica.entries().map(|entry| run.replica.view(entry)).collect();
            for condition in conditions {
                if condition.scope == *scope && condition.code == *code {
                    run.control(Command::Dismiss(condition.id));
                }
            }
        }
        Step::Wait(span) => {
            run.wait(*span);
        }
        Step::Restart => {
            tell_all(run);
            run.restart();
        }
    }
}

/// A history cannot know ids, so its probes name a code, and mean the oldest condition with it that holds.
fn oldest_hold(run: &mut Scenario, code: &str) -> String {
    tell_all(run);
    let holds = run
        .replica
        .entries()
        .filter(|entry| entry.description.hold && entry.description.code == code);
    let oldest = holds.min_by_key(|entry| entry.number());
    oldest.map(|entry| run.replica.view(entry).id).unwrap_or_default()
}

/// Has the engine tell and store what it has gathered, without letting time pass.
pub(in crate::engine::tests) fn tell_all(run: &mut Scenario) {
    run.engine.flush();
    run.commit();
}

/// What is left of `lines` when each of `others` has cancelled one that equals it.
pub(crate) fn without(lines: &[String], others: &[String]) -> Vec<String> {
    let mut left = lines.to_vec();
    for other in others {
        if let Some(place) = left.iter().position(|line| line == other) {
            left.remove(place);
        }
    }
    left
}
