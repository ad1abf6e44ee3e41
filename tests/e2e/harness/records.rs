//! Short ways to write records and to read notices. Failures are fully typed, so that no test depends on the catalog.

use faultgate_proto::Named;

use super::*;

fn typed(code: &str, category: Category, severity: Severity, retryable: bool, scope: &str) -> Failure {
    let (category, severity, retryable) = (category.into(), severity.into(), Some(retryable));
    Failure {
        code: code.into(),
        category,
        severity,
        retryable,
        scope: scope.into(),
        ..Failure::default()
    }
}

/// Tier A.
pub(crate) fn block(scope: &str) -> Failure {
    typed("UNPAID", Category::Usage, Severity::Critical, false, scope)
}

/// Tier B.
pub(crate) fn outage(scope: &str) -> Failure {
    typed("DOWN", Category::Network, Severity::Medium, true, scope)
}

/// Tier C.
pub(crate) fn mistake(scope: &str) -> Failure {
    typed("TYPO", Category::Context, Severity::Medium, false, scope)
}

pub(crate) fn outcome(kind: OutcomeKind, scope: &str) -> Outcome {
    Outcome {
        kind: kind.into(),
        scope: scope.into(),
        ..Outcome::default()
    }
}

/// Ten operations fail, and the outcomes that say that seven recovered and three gave up.
pub(crate) fn seven_of_ten() -> (Vec<Failure>, Vec<Outcome>) {
    let operation = |n: u8| {
        let kind = if n < 7 {
            OutcomeKind::Recovered
        } else {
            OutcomeKind::GaveUp
        };
        let failure = Failure {
            correlation_id: n.to_string(),
            ..outage("acme")
        };
        (
            failure,
            Outcome {
                correlation_ids: vec![n.to_string()],
                ..outcome(kind, "acme")
            },
        )
    };
    (0..10).map(operation).unzip()
}

pub(crate) trait IntoRecord {
    fn into_record(self) -> Record;
}

impl IntoRecord for Failure {
    fn into_record(self) -> Record {
        Record {
            kind: Some(record::Kind::Failure(self)),
            ..Record::default()
        }
    }
}

impl IntoRecord for Outcome {
    fn into_record(self) -> Record {
        Record {
            kind: Some(record::Kind::Outcome(self)),
            ..Record::default()
        }
    }
}

impl IntoRecord for Calls {
    fn into_record(self) -> Record {
        Record {
            kind: Some(record::Kind::Calls(self)),
            ..Record::default()
        }
    }
}

pub(crate) fn batch(records: impl IntoIterator<Item: IntoRecord>) -> RecordBatch {
    RecordBatch {
        records: records.into_iter().map(IntoRecord::into_record).collect(),
    }
}

/// The request that accounts for every failure.
pub(crate) fn everything() -> SubscribeRequest {
    SubscribeRequest {
        min_loudness: Loudness::Silent.into(),
        ..SubscribeRequest::default()
    }
}

/// `B DOWN @acme`
pub(crate) fn name(condition: &Condition) -> String {
    format!(
        "{} {} @{}",
        condition.tier().name().to_uppercase(),
        condition.code,
        condition.scope
    )
}

/// `opened B DOWN @acme x5` for each notice. An end goes by its reason, and a count of zero is left out.
pub(crate) fn told(update: &Update) -> Vec<String> {
    let line = |notice: &Notice| {
        let condition = notice.condition.as_ref().unwrap();
        let verb = if notice.kind() == NoticeKind::Ended {
            condition.end_reason().name()
        } else {
            notice.kind().name()
        };
        let count = if notice.count > 0 {
            format!(" x{}", notice.count)
        } else {
            String::new()
        };
        format!("{verb} {}{count}", name(condition))
    };
    update.notices.iter().map(line).collect()
}
