//! Builds what is shown of a condition. Only here is a failure fully decoded and redacted.

use bytes::Bytes;
use faultgate_proto::{
    Named,
    journal::Head,
    v1::{Action, ActionKind, Failure, Tier},
};
use prost::Message;

use super::{index::Key, lifecycle};
use crate::{
    decode::{self, FailureView},
    settings::Policy,
    state::head_bytes,
    text,
    triage::Verdict,
};

/// The head of a new condition, with `failure` as its sample.
pub(super) fn head(policy: &Policy, key: &Key<'_>, failure: Failure, verdict: &Verdict<'_>) -> Head {
    Head {
        service: key.service.into(),
        scope: key.scope.into(),
        category: key.category.into(),
        code: key.code.into(),
        fingerprint: key.fingerprint.into(),
        tier: key.tier.into(),
        nature: key.nature.into(),
        loudness: lifecycle::loudness(key.nature, key.silent).into(),
        status: lifecycle::status(key.nature, verdict.throttled).into(),
        folded: key.folded,
        announced: true,
        stage: failure.work.as_ref().map(|work| text::name(&work.stage).into()).unwrap_or_default(),
        sample: encode(policy, key, failure, verdict),
        ..Head::default()
    }
}

/// Makes the encoded failure `raw` the sample of an existing condition, unless that grows it by more than `room`.
pub(super) fn replace(policy: &Policy, old: &mut Head, raw: &[u8], room: usize) {
    let verdict = policy.triage.judge(&old.service, &FailureView::of(raw).evidence);
    let new = head(policy, &Key::of(old), decode::failure(raw), &verdict);
    if head_bytes(&new).saturating_sub(head_bytes(old)) <= room {
        (old.stage, old.sample) = (new.stage, new.sample);
    }
}

fn encode(policy: &Policy, key: &Key<'_>, failure: Failure, verdict: &Verdict<'_>) -> Bytes {
    let mut sample = Failure {
        service: key.service.into(),
        // The condition has it, and a folded one's changes.
        scope: String::new(),
        category: key.category.into(),
        code: key.code.into(),
        fingerprint: key.fingerprint.into(),
        severity: verdict.severity.into(),
        retryable: Some(verdict.retryable),
        warning: failure.warning || failure.fallback.is_some(),
        ..failure
    };
    let offered = |action: &Action| key.tier != Tier::A || action.kind() != ActionKind::Retry;
    sample.actions.retain(offered);
    policy.triage.complete(&mut sample);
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
    sample.encode_to_vec().into()
}
