//! Builds what is shown of a condition. Only here is a failure fully decoded and redacted.

use std::mem::take;

use faultgate_proto::{
    Named,
    journal::{ConditionKind, Description},
    v1::{Action, ActionKind, Failure, Tier},
};
use prost::Message;

use super::{key::Key, lifecycle};
use crate::{
    ingest::{self, FailureView},
    model::text,
    state::description_bytes,
    triage::{Policy, Verdict},
};

/// The description of a new condition, with `failure` as its sample.
pub(crate) fn describe(policy: &Policy, key: &Key<'_>, failure: Failure, verdict: &Verdict<'_>) -> Description {
    let stage = failure
        .work
        .as_ref()
        .map(|work| policy.triage.safe_name(&work.stage, text::name).into_owned());
    let (sample, default_user_message) = complete(policy, key, failure, verdict);
    Description {
        service: key.service.into(),
        scope: key.scope.as_str().into(),
        category: key.category.into(),
        code: key.code.as_str().into(),
        fingerprint: key.fingerprint.into(),
        tier: key.tier.into(),
        kind: key.kind.into(),
        loudness: lifecycle::loudness(key.kind, key.silent).into(),
        status: lifecycle::status(key.kind, verdict.throttled).into(),
        folded: key.folded,
        dependency: key.dependency.into(),
        environment: key.environment.into(),
        knows_dependency: true,
        announced: true,
        stage: stage.unwrap_or_default(),
        sample: sample.encode_to_vec().into(),
        default_user_message,
        ..Description::default()
    }
}

/// Makes the encoded failure `raw` the sample of an existing condition, unless that grows it by more than `room`.
pub(crate) fn replace(policy: &Policy, old: &mut Description, raw: &[u8], room: usize) {
    let verdict = policy.triage.judge(&old.service, &FailureView::of(raw).evidence);
    let new = describe(policy, &Key::of(old), ingest::failure(raw), &verdict);
    if description_bytes(&new).saturating_sub(description_bytes(old)) <= room {
        old.stage = new.stage;
        old.sample = new.sample;
        old.default_user_message = new.default_user_message;
    }
}

/// Makes the sample of a condition name no operation.
pub(crate) fn forget_operation(description: &mut Description) {
    let mut sample = Failure::decode(&description.sample[..]).unwrap_or_default();
    sample.correlation_id.clear();
    description.sample = sample.encode_to_vec().into();
}

/// The description of a condition that the gateway raises itself, with `sample` to say why.
pub(crate) fn raised(policy: &Policy, key: &Key<'_>, sample: Failure) -> Description {
    let encoded = Failure {
        code: key.code.as_str().into(),
        ..sample.clone()
    }
    .encode_to_vec();
    let verdict = policy.triage.judge(key.service, &FailureView::of(&encoded).evidence);
    describe(policy, key, sample, &verdict)
}

/// How a stage is stored and matched. Zero means none. The hash is in the journal, so it must never change.
pub(crate) fn stage_hash(stage: &str, salt: u64) -> u64 {
    if stage.is_empty() {
        0
    } else {
        xxhash_rust::xxh3::xxh3_64_with_seed(stage.as_bytes(), salt)
    }
}

/// Also returns the catalog's user message, if the failure has its own and notes may need the catalog's.
fn complete(policy: &Policy, key: &Key<'_>, failure: Failure, verdict: &Verdict<'_>) -> (Failure, String) {
    let mut sample = Failure {
        service: key.service.into(),
        // The condition has it, and a folded one's changes.
        scope: String::new(),
        category: key.category.into(),
        code: key.code.as_str().into(),
        fingerprint: key.fingerprint.into(),
        dependency: key.dependency.into(),
        environment: key.environment.into(),
        severity: verdict.severity.into(),
        retryable: Some(verdict.retryable),
        warning: failure.warning || failure.fallback.is_some(),
        ..failure
    };
    let offered = |action: &Action| key.tier != Tier::A || action.kind() != ActionKind::Retry;
    sample.actions.retain(offered);
    let own_message = take(&mut sample.user_message);
    policy.triage.complete(&mut sample);
    let mut default_message = String::new();
    if !own_message.is_empty() {
        if key.kind == ConditionKind::Passing {
            default_message = take(&mut sample.user_message);
        }
        sample.user_message = own_message;
    }
    policy.triage.sanitize(&mut sample);
    sample.actions.retain(offered);
    sample.actions.sort_by_key(|action| !action.primary);
    for (index, action) in sample.actions.iter_mut().enumerate() {
        action.primary = index == 0;
        if action.kind() == ActionKind::Unspecified {
            action.set_kind(ActionKind::Custom);
        }
        if action.id.is_empty() {
            action.id = action.kind().name();
        }
    }
    (sample, default_message)
}
