//! Takes the engine and the model through one history, and says where they first differ.

use std::collections::BTreeSet;

use super::{
    driver::{no_limits, take_step, tell_all, without},
    histories::{FIRST_MOMENT, Step},
    rules::{self, Model},
};
use crate::engine::tests::*;

/// The scopes that histories use. `acme2` begins like `acme`, and is not below it.
pub(super) const SCOPES: [&str; 6] = ["", "acme", "acme/chat", "acme/chat/7", "acme/mail", "acme2"];

/// How often the two are compared. To be compared, the engine has to tell at once what it has gathered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    EveryStep,
    /// Between comparisons, records share batches and repeats gather as they do in service.
    Seldom,
}

/// The terms of a comparison.
#[derive(Clone)]
pub(super) struct Trial {
    pub pace: Pace,
    /// The engine's rules. The model always has the defaults.
    pub rules: Rules,
    /// Changes the model's copy of each record.
    pub tamper: fn(&mut Record),
}

/// The first difference, as lines that only one side has.
#[derive(Debug)]
pub(super) struct Mismatch {
    pub steps_taken: usize,
    pub only_engine: Vec<String>,
    pub only_model: Vec<String>,
}

impl Trial {
    pub(super) fn fair(pace: Pace) -> Self {
        Self {
            pace,
            rules: Rules::default(),
            tamper: |_| {},
        }
    }

    pub(super) fn run(&self, history: &[Step]) -> Result<(), Mismatch> {
        let mut run = Scenario::with(self.rules.clone(), no_limits());
        run.at(FIRST_MOMENT);
        let mut model = Model::starting_at(START + FIRST_MOMENT);
        let mut pages_seen = 0;
        let mut ends_seen = 0;
        for (index, step) in history.iter().enumerate() {
            take_step(&mut run, step);
            self.take_step(&mut model, step);
            if self.pace == Pace::Seldom && history.get(index + 1).is_some_and(|next| !needs_all_told(next)) {
                continue;
            }
            tell_all(&mut run);
            let of_engine = engine_lines(&run, pages_seen);
            let of_model = model_lines(&model, ends_seen);
            let only_engine = without(&of_engine, &of_model);
            let only_model = without(&of_model, &of_engine);
            if !only_engine.is_empty() || !only_model.is_empty() {
                return Err(Mismatch {
                    steps_taken: index + 1,
                    only_engine,
                    only_model,
                });
            }
            pages_seen = run.pages.len();
            ends_seen = model.ended.len();
        }
        Ok(())
    }

    pub(super) fn model_after(&self, history: &[Step]) -> Model {
        let mut model = Model::starting_at(START + FIRST_MOMENT);
        for step in history {
            self.take_step(&mut model, step);
        }
        model
    }

    fn take_step(&self, model: &mut Model, step: &Step) {
        match step {
            Step::Send { service, record } => {
                let mut record = record.clone();
                (self.tamper)(&mut record);
                model.receive(service, &record);
            }
            Step::Dismiss { scope, code } => model.dismiss(scope, code),
            Step::Wait(span) => model.wait(*span),
            Step::Restart => model.change_owner(),
        }
    }
}

/// A sample is only as recent as its condition's last notice, and the model knows nothing of notices.
/// So the engine catches up before an outcome that reads a sample's stage or copies it.
fn needs_all_told(step: &Step) -> bool {
    match step {
        Step::Send { record, .. } => match &record.kind {
            Some(record::Kind::Outcome(outcome)) => !outcome.stage.is_empty() || outcome.kind() == GaveUp,
            _ => false,
        },
        Step::Dismiss { .. } | Step::Restart => true,
        // A condition that should have ended in the last wait would be gone after one this long.
        Step::Wait(span) => *span >= HOUR,
    }
}

fn engine_lines(run: &Scenario, from_page: usize) -> Vec<String> {
    let mut lines: Vec<_> = run
        .replica
        .entries()
        .map(|entry| describe(&run.replica.view(entry)))
        .collect();
    for (_, update) in run.updates(&everything(), from_page) {
        let ends = update
            .notices
            .into_iter()
            .filter(|notice| notice.kind() == NoticeKind::Ended);
        lines.extend(ends.map(|notice| describe(&notice.condition.unwrap())));
    }
    lines.extend(SCOPES.map(|scope| format!("@{scope} is {:?}", run.status(scope).level())));
    lines.push(format!("{:?}", run.totals()));
    lines
}

fn model_lines(model: &Model, from_end: usize) -> Vec<String> {
    let mut lines: Vec<_> = model
        .conditions
        .iter()
        .map(|condition| {
            describe(&Condition {
                hold: model.holds(condition),
                ..as_shown(condition)
            })
        })
        .collect();
    for (condition, reason) in &model.ended[from_end..] {
        lines.push(describe(&Condition {
            end_reason: (*reason).into(),
            ..as_shown(condition)
        }));
    }
    lines.extend(SCOPES.map(|scope| format!("@{scope} is {:?}", model.status(scope))));
    lines.push(format!("{:?}", model.totals));
    lines
}

fn as_shown(condition: &rules::Condition) -> Condition {
    let key = condition.key.clone();
    let operation = |id: &String| FailedOperation {
        correlation_id: id.clone(),
        ..FailedOperation::default()
    };
    Condition {
        service: key.service,
        scope: key.scope,
        category: key.category.into(),
        code: key.code,
        fingerprint: key.fingerprint,
        tier: key.tier.into(),
        loudness: condition.loudness().into(),
        status: condition.status().into(),
        standing: condition.stands(),
        flapping: condition.flap_quiet.is_some(),
        dependency: key.dependency,
        environment: key.environment,
        folded: key.folded,
        total: condition.failures,
        operations: condition.notes.iter().map(operation).collect(),
        ..Condition::default()
    }
}

/// All that is compared of a condition.
fn describe(condition: &Condition) -> String {
    let Condition {
        service,
        scope,
        code,
        fingerprint,
        total,
        standing,
        flapping,
        dependency,
        environment,
        folded,
        ..
    } = condition;
    // Nobody is shown the notes of a condition that has ended, and those of one outcome have no order.
    let is_open = condition.end_reason() == EndReason::Unspecified;
    let notes = condition.operations.iter().filter(|_| is_open);
    let notes: BTreeSet<_> = notes.map(|note| &note.correlation_id).collect();
    let state = match condition.end_reason() {
        EndReason::Unspecified if condition.hold => "holding".into(),
        EndReason::Unspecified => "open".into(),
        reason => format!("ended as {reason:?}"),
    };
    format!(
        "{state}: {:?} {service} @{scope} in [{environment}] on [{dependency}] {:?} {code} [{fingerprint}] x{total}, \
         {:?}, {:?}, standing: {standing}, flapping: {flapping}, folded: {folded}, notes: {notes:?}",
        condition.tier(),
        condition.category(),
        condition.loudness(),
        condition.status(),
    )
}
