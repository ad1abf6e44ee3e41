use faultgate_proto::{journal::ConditionKind, v1::Tier};

use super::*;
use crate::{engine::conditions::Key, model::settings::Rules};

/// The operation `request` in the scope `acme`, failing in an outage and in a tier C.
fn failing_twice() -> (Operations, Conditions, Named) {
    let mut conditions = Conditions::empty();
    let (mut operations, _) = Operations::new(OperationTable::default(), &conditions, 1, 0);
    let outage = Key::example("acme");
    let identity = Identity::of(&outage, "request", 0, 1);
    for (number, key) in [
        (1, outage),
        (
            2,
            Key {
                tier: Tier::C,
                kind: ConditionKind::Passing,
                ..outage
            },
        ),
    ] {
        let attempt = Attempt {
            identity,
            scope: key.scope,
            stage: 0,
            has_correlation_id: true,
            number: 1,
            ends_as: None,
            is_counted: false,
            retrying: true,
            active_until: number,
        };
        let condition = conditions.open_bare(number, &key);
        operations.track(&conditions.get(condition).unwrap().description, &attempt, None, number);
    }
    (operations, conditions, Named::of(&outage, identity))
}

#[test]
fn an_operation_ends_once_under_its_outage_and_a_later_recovery_still_finds_the_rest() {
    let (mut operations, conditions, request) = failing_twice();
    let gave_up = operations.settle(&request, OutcomeKind::GaveUp, Labels::default(), &conditions);
    assert_eq!(
        gave_up.ended.map(|ended| (ended.place.condition, ended.first_failed)),
        Some((ConditionNumber(1), 1))
    );
    assert!(operations.is_settled(&request));
    let recovered = operations.settle(&request, OutcomeKind::Recovered, Labels::default(), &conditions);
    assert_eq!(
        (recovered.places.len(), recovered.ended.is_some(), operations.len()),
        (1, false, 0)
    );
}

#[test]
fn a_reconnection_does_not_end_an_operation_that_fails_elsewhere_too() {
    let (mut operations, conditions, request) = failing_twice();
    assert!(
        operations
            .settle(&request, OutcomeKind::Reconnected, Labels::default(), &conditions)
            .ended
            .is_none()
    );
    assert_eq!(
        [1, 2].map(|number| operations.has_failing_in(ConditionNumber(number))),
        [false, true]
    );
}

#[test]
fn an_operation_is_abandoned_once_when_its_last_row_goes_quiet() {
    let (mut operations, _, request) = failing_twice();
    let rules = Rules::default();
    assert_eq!(operations.sweep(&rules, rules.tier_b_quiet.0), None);
    assert_eq!(
        operations.sweep(&rules, rules.tier_b_quiet.0 + 2),
        Some(vec![(ConditionNumber(2), request.id)])
    );
    assert_eq!(operations.next_deadline(), None);
}
