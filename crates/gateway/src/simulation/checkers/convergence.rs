//! The checker of the promise that subscribers converge.

use std::collections::BTreeMap;

use faultgate_core::{
    feed::{Cursor, Snapshots},
    state::State,
};
use faultgate_proto::v1::{Condition, GapReason, Status, subscribe_response::Event};

use super::{Evidence, Verdict};
use crate::simulation::{
    history::{History, Told, place},
    subscriber::{Diary, Heard},
};

/// Each subscriber hears exactly its part of the feed, and ends up holding what every replica holds.
pub(super) fn subscribers_converge(
    Evidence {
        history,
        record,
        replicas,
        ..
    }: &Evidence,
) -> Verdict {
    let mut copies = Vec::new();
    for (index, diary) in &record.diaries {
        let held = replay(history, diary).map_err(|error| format!("subscriber {index}: {error}"))?;
        copies.extend(held.into_iter().map(|(at, copy)| (index, at.frame.number, copy)));
    }
    let mut states = Vec::new();
    for (committed, _) in replicas {
        let (cursor, state) = committed.as_ref().ok_or("a replica has not read the journal")?;
        ensure!(
            cursor.frame == history.end().frame,
            "a replica is at {cursor}, not {}",
            history.end()
        );
        states.push(state);
    }
    let last = history.replay(|number, state| {
        for (index, _, copy) in copies.iter().filter(|(_, at, _)| *at == number as u64) {
            let expected = Copy::of(state, &record.diaries[index]);
            ensure!(*copy == expected, "subscriber {index} holds {copy:?}, not {expected:?}");
        }
        Ok(())
    })?;
    ensure!(
        states.iter().all(|&state| *state == last),
        "a replica holds another state"
    );
    Ok(())
}

/// What a subscriber holds: the status, and each standing condition's scope, loudness and level.
#[derive(Clone, Debug, Default, PartialEq)]
struct Copy {
    standing: BTreeMap<String, (String, i32, i32)>,
    status: Option<Status>,
}

impl Copy {
    fn of(state: &State, Diary { filter, .. }: &Diary) -> Self {
        let mut copy = Self {
            status: Some(filter.status(state)),
            ..Self::default()
        };
        for (event, _) in Snapshots::new(state, filter, Cursor::default(), Status::default()) {
            if let Event::Snapshot(snapshot) = event {
                snapshot.conditions.iter().for_each(|condition| copy.put(condition));
            }
        }
        copy
    }

    fn put(
        &mut self,
        Condition {
            id,
            scope,
            loudness,
            status,
            standing,
            ended_at,
            ..
        }: &Condition,
    ) {
        if *standing && ended_at.is_none() {
            self.standing.insert(id.clone(), (scope.clone(), *loudness, *status));
        } else {
            self.standing.remove(id);
        }
    }
}

/// Goes through a diary as a client would, and checks each event against the history.
/// Returns its copy after each snapshot and at the end, with the place that the copy stands for.
fn replay(history: &History, diary: &Diary) -> Result<Vec<(Cursor, Copy)>, String> {
    let (mut copy, mut partial, mut at) = (Copy::default(), Copy::default(), None::<Cursor>);
    let mut connection = 0;
    let (mut copies, mut reset) = (Vec::new(), false);
    for Heard {
        visit,
        event,
        cursor,
        journal_first,
        ..
    } in &diary.heard
    {
        if std::mem::replace(&mut connection, *visit) != *visit {
            partial = Copy::default();
            reset = false;
        }
        ensure!(
            cursor.is_none_or(|cursor| history.holds(cursor)),
            "{cursor:?} is not in the journal"
        );
        match (event, at, *cursor) {
            (Event::Snapshot(part), ..) => {
                ensure!(at.is_none() || reset, "a snapshot that no gap announced");
                part.conditions.iter().for_each(|condition| partial.put(condition));
                if let Some(cursor) = *cursor {
                    ensure!(
                        at.is_none_or(|at| place(at) <= place(cursor)),
                        "a snapshot goes back to {cursor}"
                    );
                    copy = Copy {
                        status: part.status.clone(),
                        ..std::mem::take(&mut partial)
                    };
                    reset = false;
                    copies.push((cursor, copy.clone()));
                }
            }
            (Event::Gap(gap), Some(at), None) => {
                let expired = history.steps[at.frame.number as usize].page.cursor.sequence < *journal_first;
                ensure!(
                    gap.reason() == GapReason::CursorExpired && expired,
                    "at {at}, without cause: {gap:?}"
                );
                reset = true;
            }
            (Event::Heartbeat(_), _, None) => {}
            (_, Some(from), Some(to)) => {
                ensure!(place(from) <= place(to), "the cursor goes back from {from} to {to}");
                let (mut told, owed) = (Told::default(), history.between(&diary.filter, from, to));
                told.add(event.clone());
                ensure!(told == owed, "from {from} to {to} it heard {told:?}, not {owed:?}");
                told.notices
                    .iter()
                    .for_each(|notice| copy.put(notice.condition.as_ref().unwrap()));
                if let Event::Update(update) = event {
                    copy.status = update.status.clone().or(copy.status);
                }
            }
            _ => return Err(format!("out of turn: {event:?}")),
        }
        at = cursor.or(at);
    }
    let (at, reached) = (at.ok_or("it never got a snapshot")?, history.end());
    let missed = history.between(&diary.filter, at, reached);
    ensure!(missed == Told::default(), "after {at} it never heard {missed:?}");
    copies.push((reached, copy));
    Ok(copies)
}
