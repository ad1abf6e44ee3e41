//! One condition as it is stored, and as subscribers see it.

use faultgate_proto::{
    Timestamp,
    journal::{ConditionKind, Description, Note, Progress},
    v1::{Condition, FailedOperation, Failure},
};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Millis, model::names::ConditionNumber};

/// A stored condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// What changes only with a notice.
    pub description: Description,
    /// What changes with every failure.
    pub progress: Progress,
}

impl Entry {
    /// Its number in the lane.
    pub fn number(&self) -> ConditionNumber {
        ConditionNumber(self.description.number)
    }

    /// Whether it holds until it ends.
    pub fn standing(&self) -> bool {
        self.description.kind() != ConditionKind::Passing
    }

    /// When work is expected to go on, as subscribers were last told.
    pub(super) fn resume_at(&self) -> Millis {
        self.description
            .timing
            .map_or(0, |timing| timing.retry_at.max(timing.reset_at))
    }

    pub(crate) fn view(&self, salt: u64) -> Condition {
        let Self { description, progress } = self;
        let mut sample = Failure::decode(&description.sample[..]).unwrap_or_default();
        sample.scope.clone_from(&description.scope);
        let timing = description.timing.unwrap_or_default();
        let default_message = match description.default_user_message.as_str() {
            "" => sample.user_message.as_str(),
            message => message,
        };
        let notes = description.notes.iter();
        let operations = notes.map(|note| view_of_note(note, default_message)).collect();
        Condition {
            id: id(description.number, salt),
            service: description.service.clone(),
            scope: description.scope.clone(),
            category: description.category,
            code: description.code.clone(),
            hold: description.hold,
            lane: String::new(),
            fingerprint: description.fingerprint.clone(),
            dependency: description.dependency.clone(),
            environment: description.environment.clone(),
            tier: description.tier,
            loudness: description.loudness,
            standing: self.standing(),
            total: progress.total,
            actions: std::mem::take(&mut sample.actions),
            sample: Some(sample),
            first_seen: timestamp(description.first_seen),
            last_seen: timestamp(progress.last_seen),
            retry_at: timestamp(timing.retry_at),
            reset_at: timestamp(timing.reset_at),
            attempt: timing.attempt,
            max_attempts: timing.max_attempts,
            auto_retry: timing.auto_retry,
            wasted: progress.wasted.clone(),
            status: description.status,
            folded: description.folded,
            flapping: description.flapping,
            operations,
            ended_at: None,
            end_reason: 0,
            dismissed_by: String::new(),
            incident_id: match description.incident {
                0 => String::new(),
                incident => incident_id(incident, salt),
            },
        }
    }
}

fn view_of_note(note: &Note, default_message: &str) -> FailedOperation {
    let user_message = match note.user_message.as_str() {
        "" => default_message,
        own => own,
    };
    FailedOperation {
        correlation_id: note.correlation_id.clone(),
        user_message: user_message.into(),
        failed_at: timestamp(note.failed_at),
        unsafe_to_retry: note.unsafe_to_retry,
    }
}

/// The memory that a condition takes, with its share of maps and indexes.
pub(crate) fn bytes(description: &Description) -> usize {
    let Description {
        service,
        scope,
        code,
        fingerprint,
        dependency,
        environment,
        ..
    } = description;
    let key: usize = [service, scope, code, fingerprint, dependency, environment]
        .map(String::len)
        .iter()
        .sum();
    let shown = description.stage.len() + description.sample.len() + description.default_user_message.len();
    768 + 3 * key + shown + note_bytes(description)
}

/// The part of that which its notes take.
pub(crate) fn note_bytes(description: &Description) -> usize {
    let bytes = |note: &Note| 96 + note.correlation_id.len() + note.user_message.len();
    description.notes.iter().map(bytes).sum()
}

/// A stored time, in which zero means unset.
pub(crate) fn timestamp(time: Millis) -> Option<Timestamp> {
    (time != 0).then(|| Timestamp::from_millis(time))
}

/// Ids are numbers, enciphered: one from an earlier journal names nothing in this one, and a tenant
/// cannot count the conditions of others from the distance between its own.
pub(super) fn id(number: u64, salt: u64) -> String {
    format!("{:016x}", feistel(number, salt, [0, 1, 2, 3]))
}

pub(crate) fn number(id: &str, salt: u64) -> Option<u64> {
    Some(feistel(u64::from_str_radix(id, 16).ok()?, salt, [3, 2, 1, 0]))
}

/// An incident shares its number with a condition, so its id is enciphered with another key.
pub(crate) fn incident_id(number: u64, salt: u64) -> String {
    id(number, !salt)
}

pub(crate) fn incident_number(id: &str, salt: u64) -> Option<u64> {
    number(id, !salt)
}

/// A small block cipher, which the same rounds in reverse undo. It is our own code because released ids depend on it.
fn feistel(block: u64, key: u64, rounds: [u64; 4]) -> u64 {
    let mix = |half: u32, round: u64| xxh3_64_with_seed(&(u64::from(half) | round << 32).to_le_bytes(), key) as u32;
    let mut left = (block >> 32) as u32;
    let mut right = block as u32;
    for round in rounds {
        let mixed = left ^ mix(right, round);
        left = right;
        right = mixed;
    }
    u64::from(right) << 32 | u64::from(left)
}
