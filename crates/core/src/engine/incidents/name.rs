//! A cause in words, for receivers that group conditions by themselves.

use faultgate_proto::{
    journal::ConditionKind,
    v1::{Condition, StatusLevel, Tier},
};

use super::cause::Cause;
use crate::{
    engine::conditions::Key,
    model::names::{Code, Scope},
};

/// What a standing condition shares with the others in its incident, such as `outage: orders-db:5432 (production)`.
///
/// Unlike the incident's id, it is the same when the cause comes back. Silences match it, so its form must not change.
pub fn cause_name(condition: &Condition) -> String {
    let cause = Cause::of(&key_of(condition));
    let mut words = vec![if cause.blocks { "block:" } else { "outage:" }];
    words.extend(
        [cause.dependency, cause.code]
            .into_iter()
            .filter(|word| !word.is_empty()),
    );
    if !cause.service.is_empty() {
        words.extend(["in", cause.service]);
    }
    match cause.environment {
        "" => words.join(" "),
        environment => format!("{} ({environment})", words.join(" ")),
    }
}

/// A condition does not show its kind. A cause asks only whether it is a block, so any other counts as an outage.
fn key_of(condition: &Condition) -> Key<'_> {
    let is_fallback_or_pause = matches!(condition.status(), StatusLevel::Degraded | StatusLevel::Paused);
    let kind = if condition.tier() == Tier::A && !is_fallback_or_pause {
        ConditionKind::Block
    } else {
        ConditionKind::Outage
    };
    Key {
        service: &condition.service,
        scope: Scope::stored(&condition.scope),
        category: condition.category(),
        code: Code::stored(&condition.code),
        fingerprint: &condition.fingerprint,
        environment: &condition.environment,
        dependency: &condition.dependency,
        tier: condition.tier(),
        kind,
        silent: false,
        folded: condition.folded,
    }
}
