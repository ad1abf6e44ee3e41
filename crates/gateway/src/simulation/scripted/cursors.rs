//! Cursors that were altered, and one that is only ahead of its replica.

use faultgate_proto::v1::subscribe_response::Event;

use super::*;

/// The cursor with each of its parts altered in turn.
fn damaged(cursor: Cursor) -> Vec<Cursor> {
    let changes: [fn(&mut Cursor); 13] = [
        |cursor| cursor.frame.generation ^= 1,
        |cursor| cursor.frame.term ^= 1,
        |cursor| cursor.frame.number = 0,
        |cursor| cursor.frame.number -= 1,
        |cursor| cursor.frame.number += 1,
        |cursor| cursor.frame.number = u64::MAX,
        |cursor| cursor.sequence = 0,
        |cursor| cursor.sequence -= 1,
        |cursor| cursor.sequence += 1,
        |cursor| cursor.sequence = u64::MAX,
        |cursor| cursor.next_item = Some(99),
        |cursor| cursor.next_item = Some(usize::MAX),
        |cursor| {
            cursor.frame.number += 1_000_000;
            cursor.sequence = 1;
        },
    ];
    let changed = |change: fn(&mut Cursor)| {
        let mut copy = cursor;
        change(&mut copy);
        copy
    };
    changes.map(changed).into()
}

#[tokio::test(start_paused = true)]
async fn a_damaged_cursor_gets_a_gap_and_a_snapshot_at_once() {
    let nats = Nats::new();
    let owner = nats.start("owner", Quirks::default()).await;
    let mut cursors = Vec::new();
    for tenant in 0..40 {
        nats.block(&format!("t{tenant}")).await;
        cursors.push(committed(&owner).cursor);
    }
    // One that has expired, one that only the journal has, and two that are in memory.
    for cursor in [cursors[1], cursors[22], cursors[38], cursors[39]]
        .into_iter()
        .flat_map(damaged)
    {
        let heard = hear(&owner, Some(cursor), 10).await;
        let events: Vec<_> = heard.iter().filter_map(|response| response.event.as_ref()).collect();
        let [Event::Gap(_), Event::Snapshot(snapshot)] = events[..] else {
            panic!("{cursor} gave {events:?}")
        };
        assert_eq!(snapshot.conditions.len(), 40);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cursor_ahead_of_its_replica_resumes_exactly() {
    let nats = Nats::new();
    let owner = nats.start("owner", Quirks::default()).await;
    let lagging = nats.gateway(
        "lagging",
        Quirks {
            follow: true,
            ..Quirks::default()
        },
    );
    let (state, page) = lanes::load(&lagging).await.unwrap().unwrap();
    lagging.hub.install(state, page);
    nats.block("heard").await;
    let cursor = committed(&owner).cursor;

    let listener = Arc::clone(&lagging);
    let listening = tokio::spawn(async move { hear(&listener, Some(cursor), 4_000).await });
    seconds(1).await;
    run(&lagging);
    nats.block("owed").await;

    let mut scopes = Vec::new();
    for response in listening.await.unwrap() {
        let Some(Event::Update(update)) = response.event else {
            panic!("{response:?}")
        };
        scopes.extend(update.notices.into_iter().map(|notice| notice.condition.unwrap().scope));
    }
    assert_eq!(scopes, ["owed"]);
}
