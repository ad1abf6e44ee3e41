use super::*;

impl Conditions {
    /// No conditions, for the tests of any part.
    pub(crate) fn empty() -> Self {
        Self::new(ConditionTable::default(), 1, &Rules::default())
    }

    /// Opens a condition without a sample.
    pub(crate) fn open_bare(&mut self, number: u64, key: &Key<'_>) -> ConditionNumber {
        self.open(Description {
            number,
            service: key.service.into(),
            scope: key.scope.as_str().into(),
            category: key.category.into(),
            code: key.code.as_str().into(),
            fingerprint: key.fingerprint.into(),
            tier: key.tier.into(),
            kind: key.kind.into(),
            folded: key.folded,
            dependency: key.dependency.into(),
            environment: key.environment.into(),
            ..Description::default()
        });
        ConditionNumber(number)
    }
}

const FAILURE: Occurrence<'_> = Occurrence {
    timing: Timing {
        attempt: 0,
        max_attempts: 0,
        retry_at: 0,
        reset_at: 0,
        auto_retry: true,
        throttled: false,
    },
    words: Some((b"encoded", "request")),
    wasted: &[],
};

#[test]
fn failures_gather_until_a_notice_takes_them() {
    let mut conditions = Conditions::empty();
    let number = conditions.open_bare(1, &Key::example("acme"));
    let were_first = [10, 20, 30].map(|now| conditions.count(number, &FAILURE, now, &Rules::default()));
    assert_eq!(were_first, [true, false, false]);
    assert_eq!(conditions.take_gathered(number).correlation_ids, ["request"]);
    let Pending {
        count,
        first_seen,
        last_seen,
    } = conditions.take_pending(number, 40);
    assert_eq!((count, first_seen, last_seen), (3, 10, 30));
    assert_eq!(conditions.take_pending(number, 50).count, 0);
}

#[test]
fn a_fold_is_found_from_any_scope_and_a_removed_condition_from_none() {
    let mut conditions = Conditions::empty();
    let own = conditions.open_bare(1, &Key::example("acme"));
    let fold = conditions.open_bare(
        2,
        &Key {
            folded: true,
            ..Key::example("acme")
        },
    );
    assert_eq!(conditions.find(&Key::example("acme")), Some(own));
    assert_eq!(
        conditions.find(&Key {
            folded: true,
            ..Key::example("beta")
        }),
        Some(fold)
    );
    conditions.count(own, &FAILURE, 10, &Rules::default());
    assert_eq!(conditions.remove(own).map(|(_, uncounted)| uncounted), Some(1));
    assert_eq!(
        (conditions.find(&Key::example("acme")), conditions.next_deadline()),
        (None, None)
    );

    let mut frame = Frame::default();
    conditions.take_failures(|_, _| panic!("no failure is left to count"));
    conditions.write_changes(&mut frame);
    assert_eq!((frame.ended, frame.descriptions.len()), (vec![1], 1));
}
