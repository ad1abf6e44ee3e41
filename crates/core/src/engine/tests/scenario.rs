//! An owner, its journal, a replica and its subscribers, on a virtual clock.

use std::{collections::BTreeMap, sync::Arc};

use faultgate_proto::{
    Named,
    journal::{Control, Frame, FrameId, Position, control::Command},
    v1::subscribe_response::Event,
};
use prost::Message;

use super::*;
use crate::{
    engine::Engine,
    feed::{Cursor, Filter, Page, Snapshots},
    journal::{self, Assembler},
    model::tally::{Standing, StandingChanges},
    state::State,
    triage::{Policy, TriageSettings},
};

pub(super) const SECOND: Millis = 1000;
pub(super) const MINUTE: Millis = 60 * SECOND;
pub(super) const HOUR: Millis = 60 * MINUTE;
pub(super) const DAY: Millis = 24 * HOUR;
pub(super) const NOTHING: [&str; 0] = [];
/// When every scenario starts. Tests count from here.
pub(super) const START: Millis = 1_800_000_000_000;

pub(super) fn time(since_start: Millis) -> Option<Timestamp> {
    Some(Timestamp::from_millis(START + since_start))
}

/// The request that accounts for every failure.
pub(super) fn everything() -> SubscribeRequest {
    SubscribeRequest {
        min_loudness: Loudness::Silent.into(),
        ..SubscribeRequest::default()
    }
}

pub(super) fn scoped(scope: &str) -> SubscribeRequest {
    SubscribeRequest {
        scope: Some(scope.into()),
        ..everything()
    }
}

pub(super) struct Scenario {
    pub engine: Engine,
    /// Built only from what went through the journal.
    pub replica: State,
    pub pages: Vec<Page>,
    pub policy: Arc<Policy>,
    counters: BTreeMap<Counter, f64>,
    /// The sum of the engine's changes to what stands.
    standing_sums: StandingChanges,
    inputs: u64,
    /// The pages that `told` and `timeline` have shown.
    shown: usize,
}

impl Scenario {
    pub(super) fn new() -> Self {
        Self::with(Rules::default(), Limits::default())
    }

    pub(super) fn limited(limits: Limits) -> Self {
        Self::with(Rules::default(), limits)
    }

    pub(super) fn with(rules: Rules, limits: Limits) -> Self {
        let policy = Arc::new(Policy::new(rules, limits, &TriageSettings::default()).unwrap());
        let mut replica = State::new(0x5a17);
        replica.summary.time = START;
        let engine = Engine::new(replica.clone(), Arc::clone(&policy));
        Self {
            engine,
            replica,
            policy,
            pages: Vec::new(),
            counters: BTreeMap::new(),
            standing_sums: StandingChanges::new(),
            inputs: 0,
            shown: 0,
        }
    }

    /// The service `api` publishes a record.
    pub(super) fn send(&mut self, record: impl IntoRecord) -> &mut Self {
        self.send_as("api", record)
    }

    pub(super) fn send_all(&mut self, records: impl IntoIterator<Item: IntoRecord>) -> &mut Self {
        records.into_iter().fold(self, Self::send)
    }

    pub(super) fn send_as(&mut self, service: &str, record: impl IntoRecord) -> &mut Self {
        self.publish(
            service,
            &RecordBatch {
                records: vec![record.into_record()],
            }
            .encode_to_vec(),
        )
    }

    pub(super) fn publish(&mut self, service: &str, payload: &[u8]) -> &mut Self {
        let position = self.next_position();
        self.engine.handle_records(position, service, None, payload);
        self.wait(0)
    }

    pub(super) fn control(&mut self, command: Command) -> &mut Self {
        self.control_by("", command)
    }

    pub(super) fn control_by(&mut self, name: &str, command: Command) -> &mut Self {
        let position = self.next_position();
        let control = Control {
            command: Some(command),
            dismissed_by: name.into(),
        };
        self.engine.handle_control(position, &control.encode_to_vec());
        self.wait(0)
    }

    pub(super) fn next_position(&mut self) -> Position {
        self.inputs += 1;
        Position {
            sequence: self.inputs,
            nanos: self.engine.now() * 1_000_000,
        }
    }

    /// Lets time pass, and stores each frame when it is due.
    pub(super) fn wait(&mut self, span: Millis) -> &mut Self {
        let until = self.engine.now() + span;
        loop {
            let due = self.engine.next_deadline().filter(|&due| due <= until);
            self.engine.advance(due.unwrap_or(until));
            if self.engine.frame_due() {
                self.commit();
            }
            if due.is_none() {
                return self;
            }
        }
    }

    pub(super) fn at(&mut self, since_start: Millis) -> &mut Self {
        self.wait(START + since_start - self.engine.now())
    }

    /// Waits until every held count has been told.
    pub(super) fn settle(&mut self) -> &mut Self {
        self.wait(3 * SECOND)
    }

    /// Kills the owner. The next one starts from a checkpoint of the replica, and lacks what was not stored.
    pub(super) fn restart(&mut self) -> &mut Self {
        let mut state = State::default();
        state.apply(&self.stored_checkpoint());
        self.inputs = state.summary.input.map_or(0, |position| position.sequence);
        self.take_over(state);
        self
    }

    /// Replaces the engine with one that starts from `state`.
    pub(super) fn take_over(&mut self, state: State) {
        self.engine = Engine::new(state, Arc::clone(&self.policy));
        self.standing_sums.clear();
    }

    /// The checkpoint that an owner writes in pieces, which must read as the whole one.
    fn stored_checkpoint(&self) -> Frame {
        let heading = Frame::default();
        let mut chunks =
            journal::checkpoint_chunks(FrameId::default(), 1, &heading, &self.replica, journal::CHUNK_BYTES);
        let mut assembler = Assembler::default();
        let stored = chunks
            .find_map(|chunk| assembler.push(1, &chunk).unwrap())
            .unwrap()
            .frame;
        assert!(stored == self.replica.checkpoint(), "the pieces differ from the whole");
        stored
    }

    /// The changes to what stands must add up to a count of the replica's conditions.
    fn check_standing(&mut self) {
        for (key, change) in self.engine.take_standing_changes() {
            self.standing_sums.entry(key).or_default().add(change);
        }
        self.standing_sums.retain(|_, sum| *sum != Standing::default());
        let mut counted = StandingChanges::new();
        for entry in self.replica.entries() {
            let description = &entry.description;
            let standing = Standing {
                conditions: entry.standing().into(),
                notifying: (description.loudness() == Loudness::Notify).into(),
            };
            if standing != Standing::default() {
                counted
                    .entry((description.service.clone(), description.tier()))
                    .or_default()
                    .add(standing);
            }
        }
        assert_eq!(self.standing_sums, counted);
    }

    pub(super) fn commit(&mut self) {
        let (frame, tally) = self.engine.take_frame();
        let frame = through_the_journal(&frame);
        self.replica.apply(&frame);
        assert!(
            self.replica.checkpoint() == self.engine.checkpoint(),
            "the replica differs from the engine"
        );
        assert_eq!(self.replica.bytes(), self.engine.state_bytes());
        self.check_standing();
        self.engine.share_conditions_with(&self.replica);
        for (counter, amount) in tally.counts {
            *self.counters.entry(counter).or_default() += amount;
        }
        let cursor = Cursor {
            sequence: self.pages.len() as u64 + 1,
            ..Cursor::default()
        };
        self.pages.push(Page {
            cursor,
            time: self.engine.now(),
            items: frame.feed,
        });
    }

    /// The updates that `request` gets from page `from` on, each with its time.
    pub(super) fn updates(&self, request: &SubscribeRequest, from: usize) -> Vec<(Millis, Update)> {
        let filter = Filter::new(request).unwrap();
        let mut updates = Vec::new();
        for page in &self.pages[from..] {
            let mut next = Some(0);
            while let Some(item) = next {
                let (event, cursor) = page.next_event(&filter, item);
                if let Some(Event::Update(update)) = event {
                    updates.push((page.time - START, update));
                }
                next = cursor.next_item;
            }
        }
        updates
    }

    pub(super) fn notices(&self, request: &SubscribeRequest) -> Vec<Notice> {
        self.updates(request, 0)
            .into_iter()
            .flat_map(|(_, update)| update.notices)
            .collect()
    }

    /// The sum of all notice counts and suppressed counts.
    pub(super) fn counted(&self, request: &SubscribeRequest) -> u64 {
        let count = |(_, update): &(_, Update)| {
            let noticed: u64 = update.notices.iter().map(|notice| notice.count).sum();
            noticed + update.suppressed.iter().map(|entry| entry.count).sum::<u64>()
        };
        self.updates(request, 0).iter().map(count).sum()
    }

    /// The condition in the latest notice.
    pub(super) fn latest(&self) -> Condition {
        self.notices(&everything()).pop().unwrap().condition.unwrap()
    }

    /// All that `request` was ever told.
    pub(super) fn told_to(&self, request: &SubscribeRequest) -> Vec<String> {
        self.updates(request, 0)
            .iter()
            .flat_map(|(_, update)| lines(update))
            .collect()
    }

    /// What a subscriber of everything was told since the last look.
    pub(super) fn told(&mut self) -> Vec<String> {
        self.unseen().iter().flat_map(|(_, update)| lines(update)).collect()
    }

    /// The same, with the milliseconds since the start.
    pub(super) fn timeline(&mut self) -> Vec<String> {
        let timed = |(at, update): (_, Update)| lines(&update).into_iter().map(move |line| format!("{at}: {line}"));
        self.unseen().into_iter().flat_map(timed).collect()
    }

    /// Passes over what was told so far.
    pub(super) fn skip(&mut self) -> &mut Self {
        self.shown = self.pages.len();
        self
    }

    fn unseen(&mut self) -> Vec<(Millis, Update)> {
        let from = std::mem::replace(&mut self.shown, self.pages.len());
        self.updates(&everything(), from)
    }

    pub(super) fn snapshot(&self, request: &SubscribeRequest) -> Vec<Condition> {
        let filter = Filter::new(request).unwrap();
        let chunks = Snapshots::new(&self.replica, &filter, Cursor::default(), Status::default());
        let conditions = |(event, _)| match event {
            Event::Snapshot(snapshot) => snapshot.conditions,
            other => panic!("{other:?} in a snapshot"),
        };
        chunks.flat_map(conditions).collect()
    }

    pub(super) fn standing(&self) -> Vec<String> {
        self.snapshot(&everything()).iter().map(name).collect()
    }

    pub(super) fn status(&self, scope: &str) -> Status {
        self.replica
            .status(&[], Some(crate::model::names::Scope::stored(scope)), &[])
    }

    pub(super) fn totals(&self) -> Totals {
        self.replica.summary.totals.unwrap_or_default()
    }

    /// The terms of the recovery rate: recovered, gave up and abandoned.
    pub(super) fn terms(&self) -> (u64, u64, u64) {
        let Totals {
            recovered,
            gave_up,
            abandoned,
            ..
        } = self.totals();
        (recovered, gave_up, abandoned)
    }

    pub(super) fn metric(&self, matches: impl Fn(&Counter) -> bool) -> f64 {
        self.counters
            .iter()
            .filter(|(counter, _)| matches(counter))
            .map(|(_, amount)| amount)
            .sum()
    }
}

fn through_the_journal(frame: &Frame) -> Frame {
    let mut assembler = Assembler::default();
    let mut chunks = journal::chunks(FrameId::default(), 1, frame, journal::CHUNK_BYTES);
    chunks
        .find_map(|chunk| assembler.push(1, &chunk).unwrap())
        .unwrap()
        .frame
}

/// `B DOWN @acme`
fn name(condition: &Condition) -> String {
    format!(
        "{} {} @{}",
        condition.tier().name().to_uppercase(),
        condition.code,
        condition.scope
    )
}

/// `opened B DOWN @acme x5`. An end goes by its reason, and a count of zero is left out.
fn lines(update: &Update) -> Vec<String> {
    let notices = update.notices.iter().map(|notice| {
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
    });
    let suppressed = update
        .suppressed
        .iter()
        .map(|entry| format!("suppressed {} @{} x{}", entry.code, entry.scope, entry.count));
    let actions = update
        .actions
        .iter()
        .map(|action| format!("action {} @{}", action.action_id, action.scope));
    let feedback = update
        .feedback
        .iter()
        .map(|one| format!("{} {} @{}", one.kind().name(), one.code, one.scope));
    notices.chain(suppressed).chain(actions).chain(feedback).collect()
}
