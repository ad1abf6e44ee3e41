//! What each subscriber sees: filters, status, and events cut to size.

use faultgate_proto::{journal::control::Command, v1::subscribe_response::Event};

use super::*;
use crate::feed::{Cursor, Filter, Snapshots};

#[test]
fn a_scope_gets_itself_what_is_below_and_what_stands_above() {
    let mut run = Scenario::new();
    run.send_all([
        outage(""),
        mistake(""),
        mistake("acme"),
        mistake("acme/chat"),
        block("acme2"),
    ])
    .settle();
    let expected = [
        "opened B DOWN @ x1",
        "opened C TYPO @acme x1",
        "opened C TYPO @acme/chat x1",
    ];
    assert_eq!(run.told_to(&scoped("acme")), expected);
    assert_eq!(run.snapshot(&scoped("acme")).len(), 1);
}

#[test]
fn each_field_of_a_filter_narrows_the_feed() {
    let mut run = Scenario::new();
    run.send_all([outage("a"), mistake("a")])
        .send_as("web", block("a"))
        .settle();
    let only = |request| run.told_to(&request).concat();
    assert_eq!(
        only(SubscribeRequest {
            services: vec!["web".into()],
            ..everything()
        }),
        "opened A UNPAID @a x1"
    );
    assert_eq!(
        only(SubscribeRequest {
            tiers: vec![Tier::B.into()],
            ..everything()
        }),
        "opened B DOWN @a x1"
    );
    assert_eq!(
        only(SubscribeRequest {
            codes: vec!["typo".into()],
            ..everything()
        }),
        "opened C TYPO @a x1"
    );
    let categories = vec![Category::Network.into()];
    assert_eq!(
        only(SubscribeRequest {
            categories,
            ..everything()
        }),
        "opened B DOWN @a x1"
    );
    let min_loudness = Loudness::Notify.into();
    assert_eq!(
        only(SubscribeRequest {
            min_loudness,
            ..everything()
        }),
        "opened A UNPAID @a x1"
    );
    assert!(
        Filter::new(&SubscribeRequest {
            tiers: vec![9],
            ..everything()
        })
        .unwrap_err()
        .to_string()
        .contains("tiers")
    );
}

#[test]
fn the_status_is_the_worst_at_or_above_a_scope_and_names_its_cause() {
    let mut run = Scenario::new();
    run.send_all([fallback("", "models"), outage("acme"), block("acme/chat")])
        .settle();
    let causes = ["", "acme", "acme/other", "acme/chat/7"].map(|scope| run.status(scope).code);
    assert_eq!(causes, ["STALE", "DOWN", "DOWN", "UNPAID"]);
    assert_eq!(run.replica.status(&[], None, &[]).condition_id, run.latest().id);
    assert_eq!(run.replica.status(&["web".into()], None, &[]).level(), StatusLevel::Ok);
}

#[test]
fn a_relayed_action_reaches_the_subscribers_of_its_scope() {
    let mut run = Scenario::new();
    let action = RelayedAction {
        scope: "acme".into(),
        action_id: "retry".into(),
        ..RelayedAction::default()
    };
    run.control(Command::Relay(action)).settle();
    assert_eq!(run.told_to(&scoped("acme")), ["action retry @acme"]);
    assert_eq!(run.told_to(&scoped("beta")), NOTHING);
}

#[test]
fn lost_input_is_a_gap_for_every_filter() {
    let mut run = Scenario::new();
    let gap = Gap {
        reason: GapReason::InputEvicted.into(),
        lost_messages: 7,
        ..Gap::default()
    };
    let position = run.next_position();
    run.engine.handle_gap(position, gap.clone());
    let (event, _) = run.settle().pages[0].next_event(&Filter::new(&scoped("acme")).unwrap(), 0);
    assert_eq!(event, Some(Event::Gap(gap)));
    assert_eq!(run.metric(|counter| matches!(counter, Counter::InputLost { .. })), 7.0);
}

#[test]
fn large_updates_and_snapshots_are_cut_with_nothing_lost() {
    let mut run = Scenario::new();
    run.send_all((0..600).map(|n| Failure {
        message: "word ".repeat(200),
        ..block(&n.to_string())
    }))
    .settle();
    assert_eq!(
        (run.pages.len(), run.counted(&everything()), run.standing().len()),
        (1, 600, 600)
    );

    let filter = Filter::new(&everything()).unwrap();
    let (_, within) = run.pages[0].next_event(&filter, 0);
    assert!(within.next_item.is_some());
    assert_eq!(within.to_string().parse::<Cursor>().unwrap(), within);
    let chunks = Snapshots::new(&run.replica, &filter, within, Status::default());
    assert_eq!(
        chunks.map(|(_, cursor)| cursor).collect::<Vec<_>>(),
        [&[None; 11][..], &[Some(within)]].concat()
    );
}
