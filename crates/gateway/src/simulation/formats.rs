//! A lane among replicas of earlier and later releases, on a virtual clock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use faultgate_core::journal::{self, FORMAT, ownership::LEASE};
use faultgate_proto::{
    journal::{Chunk, FeedItem, Frame, FrameId, Lease, feed_item::Item},
    v1::{Condition, Notice, SubscribeResponse, TroubleKind, record::Kind},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use prost::Message;
use serde_json::Value;
use tokio::{task::JoinHandle, time::sleep};

use super::{
    fixture::{Bench, Fixture, UPGRADE_AFTER, listen},
    small::run_lane,
    subscriber::everything,
    traffic::block,
};
use crate::{
    bus::{Appended, Bounds, BusError, Guard, Log, Reader, Stored, memory::MemoryLog},
    lanes::{self, Lane},
};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
/// Field 100 of a frame, which holds one row: a table that this build does not know.
const UNKNOWN_TABLE: &[u8] = b"\xa2\x06\x02\x08\x01";

/// A journal whose other readers a test makes up.
struct Shared {
    log: MemoryLog,
    oldest_reader: Mutex<Result<Option<u32>, BusError>>,
    looks: AtomicU32,
}

impl Shared {
    fn new(bench: &Bench, oldest_reader: Result<Option<u32>, BusError>) -> Arc<Self> {
        Arc::new(Self {
            log: bench.journal.clone(),
            oldest_reader: oldest_reader.into(),
            looks: 0.into(),
        })
    }
}

#[async_trait]
impl Log for Shared {
    async fn bounds(&self) -> Result<Bounds, BusError> {
        self.log.bounds().await
    }

    async fn append(&self, subject: &str, payload: Bytes, guard: Guard<'_>) -> Result<Appended, BusError> {
        self.log.append(subject, payload, guard).await
    }

    async fn read(&self, subject: Option<&str>, from: u64) -> Result<Reader, BusError> {
        self.log.read(subject, from).await
    }

    async fn get(&self, sequence: u64) -> Result<Option<Stored>, BusError> {
        self.log.get(sequence).await
    }

    async fn last_on(&self, subject: &str) -> Result<Option<Stored>, BusError> {
        self.log.last_on(subject).await
    }

    async fn purge(&self, subject: Option<&str>, below: u64) -> Result<(), BusError> {
        self.log.purge(subject, below).await
    }

    async fn delete(&self, sequence: u64) -> Result<(), BusError> {
        self.log.delete(sequence).await
    }

    async fn oldest_reader_format(&self) -> Result<Option<u32>, BusError> {
        self.looks.fetch_add(1, Relaxed);
        self.oldest_reader.lock().clone()
    }
}

fn run(lane: &Arc<Lane>) -> JoinHandle<()> {
    tokio::spawn(run_lane(Arc::clone(lane)))
}

/// The formats of the last frame and of the last checkpoint.
async fn formats(lane: &Lane) -> [u32; 2] {
    let format = async |subject: &str| {
        let last = lane.bus.journal.last_on(subject).await.unwrap().unwrap();
        journal::peek(&last.payload).unwrap().format
    };
    [
        format(&lane.bus.layout.frames).await,
        format(&lane.bus.layout.checkpoints).await,
    ]
}

async fn last_sequence(lane: &Lane) -> u64 {
    lane.bus.journal.bounds().await.unwrap().last
}

async fn empty_the_journal(lane: &Lane) {
    lane.bus.journal.purge(None, u64::MAX).await.unwrap();
}

fn owner(lane: &Lane) -> String {
    lane.hub.read(|committed| committed.lease.owner.clone()).unwrap()
}

fn journal_trouble(lane: &Lane) -> Option<String> {
    let mut troubles = lane.health.report().troubles.into_iter();
    troubles
        .find(|trouble| trouble.kind() == TroubleKind::Journal)
        .map(|trouble| trouble.message)
}

/// A replica that opened one condition as the owner, and then died.
async fn dead_owner(bench: &Bench) -> Arc<Lane> {
    let first = bench.lane(false, 1);
    let running = run(&first);
    bench.publish([Kind::Failure(block("acme"))]).await;
    sleep(SECOND).await;
    running.abort();
    first
}

/// Appends the frame after `lane`'s last, as a later release would while the lane keeps this build's format.
async fn write_as_later_release(lane: &Lane, state_format: u32, feed: Vec<FeedItem>) {
    let (last, lease) = lane
        .hub
        .read(|committed| (committed.cursor.frame, committed.lease.clone()))
        .unwrap();
    let lease = Lease {
        owner: "later".into(),
        state_format,
        ..lease
    };
    let frame = Frame {
        lease: Some(lease),
        previous_term: last.term,
        feed,
        ..Frame::default()
    };
    let body = [&frame.encode_to_vec(), UNKNOWN_TABLE].concat().into();
    let id = FrameId {
        number: last.number + 1,
        term: 7,
        ..last
    };
    let chunk = Chunk {
        format: FORMAT,
        id: Some(id),
        index: 0,
        count: 1,
        body,
        writer: id.term,
    };
    let fence = Guard::After(last_sequence(lane).await);
    lane.bus
        .journal
        .append(&lane.bus.layout.frames, chunk.encode_to_vec().into(), fence)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_new_lane_has_this_format_at_once_and_never_looks_for_older_replicas() {
    let bench = Bench::at(1_800_000_000_000);
    let journal = Shared::new(&bench, Ok(Some(1)));
    let lane = bench.lane_over(journal.clone(), false, 1);
    run(&lane);
    sleep(SECOND).await;
    assert_eq!(formats(&lane).await, [FORMAT; 2]);
    assert_eq!(journal.looks.load(Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn a_lane_is_raised_only_after_an_unbroken_wait_without_older_replicas() {
    let bench = Bench::of(&Fixture::of_format(1)).await;
    let journal = Shared::new(&bench, Ok(Some(1)));
    let lane = bench.lane_over(journal.clone(), false, 1);
    run(&lane);
    let almost = UPGRADE_AFTER - MINUTE;
    let refused = Err(BusError::Unavailable("not permitted".into()));
    let stages = [
        (Ok(Some(1)), 2 * UPGRADE_AFTER),
        (Ok(Some(FORMAT)), almost),
        (refused, 2 * UPGRADE_AFTER),
        (Ok(None), almost),
        (Ok(Some(1)), MINUTE),
        (Ok(Some(FORMAT + 1)), almost),
    ];
    for (oldest_reader, span) in stages {
        *journal.oldest_reader.lock() = oldest_reader;
        sleep(span).await;
        assert_eq!(formats(&lane).await, [1, 1]);
    }

    // The cursor is from before the raise, and the checkpoint comes with the first raised frame.
    let mut cursor = String::new();
    let deadline = tokio::time::Instant::now() + 3 * MINUTE;
    while formats(&lane).await == [1, 1] {
        assert!(tokio::time::Instant::now() < deadline, "the lane was not raised");
        cursor = listen(&lane, None, 500).await.2;
    }
    assert_eq!(formats(&lane).await, [FORMAT; 2]);
    bench.publish([Kind::Failure(block("new"))]).await;
    let (told, ..) = listen(&lane, Some(&cursor), 100).await;
    assert_eq!((told.failures(), told.gaps), (1, Vec::new()));

    // One look a minute, and none after the raise.
    let looks = journal.looks.load(Relaxed);
    assert!((69..=71).contains(&looks), "{looks}");
    sleep(UPGRADE_AFTER).await;
    assert_eq!(journal.looks.load(Relaxed), looks);
}

#[tokio::test(start_paused = true)]
async fn a_lane_keeps_its_format_through_takeovers_and_the_loss_of_its_journal() {
    for (owned_for, format) in [(MINUTE, 1), (UPGRADE_AFTER + 2 * MINUTE, FORMAT)] {
        let bench = Bench::of(&Fixture::of_format(1)).await;
        let first = run(&bench.lane(false, 1));
        sleep(owned_for).await;
        first.abort();

        let next = bench.lane_over(Shared::new(&bench, Ok(Some(1))), false, 2);
        let running = run(&next);
        sleep(MINUTE).await;
        assert_eq!((owner(&next), formats(&next).await), ("gateway-2".into(), [format; 2]));

        running.abort();
        empty_the_journal(&next).await;
        let again = bench.lane_over(Arc::clone(&next.bus.journal), false, 3);
        let remembered = next.hub.read(Clone::clone).unwrap();
        again.hub.install(remembered, Default::default());
        run(&again);
        sleep(SECOND).await;
        assert_eq!(
            (owner(&again), formats(&again).await),
            ("gateway-3".into(), [format; 2])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_follows_a_later_release_but_does_not_erase_its_tables() {
    let bench = Bench::at(1_800_000_000_000);
    write_as_later_release(&*dead_owner(&bench).await, FORMAT + 1, Vec::new()).await;
    let lane = bench.lane(false, 2);
    run(&lane);
    for _ in 0..10 {
        sleep(2 * SECOND).await;
        assert_eq!(journal_trouble(&lane), None);
        write_as_later_release(&lane, FORMAT + 1, Vec::new()).await;
    }
    assert!(lane.is_ready());

    let written = last_sequence(&lane).await;
    sleep(10 * LEASE).await;
    assert_eq!((owner(&lane), last_sequence(&lane).await), ("later".into(), written));
    let trouble = journal_trouble(&lane).unwrap();
    assert!(trouble.contains(&format!(
        "will not take the lane over: its state has format {}",
        FORMAT + 1
    )));
    assert_eq!(listen(&lane, None, 10).await.1.len(), 1);

    // The later release comes back, and leaves nothing that this build cannot carry.
    write_as_later_release(&lane, FORMAT, Vec::new()).await;
    sleep(2 * SECOND).await;
    assert_eq!((owner(&lane), journal_trouble(&lane)), ("gateway-2".into(), None));
}

#[tokio::test(start_paused = true)]
async fn a_later_release_gets_time_to_begin_a_lost_journal_again() {
    let bench = Bench::at(1_800_000_000_000);
    write_as_later_release(&*dead_owner(&bench).await, FORMAT + 1, Vec::new()).await;
    let lane = bench.lane(false, 2);
    let running = run(&lane);
    sleep(SECOND).await;
    running.abort();
    empty_the_journal(&lane).await;

    let again = bench.lane(false, 3);
    again
        .hub
        .install(lane.hub.read(Clone::clone).unwrap(), Default::default());
    run(&again);
    sleep(LEASE - SECOND).await;
    assert_eq!(owner(&again), "later");
    sleep(2 * SECOND).await;
    assert_eq!(owner(&again), "gateway-3");
    assert_eq!(listen(&again, None, 10).await.1.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_enum_value_from_a_later_release_is_unspecified_in_an_event() {
    let bench = Bench::at(1_800_000_000_000);
    dead_owner(&bench).await;
    let lane = bench.lane(true, 2);
    run(&lane);
    let cursor = listen(&lane, None, 100).await.2.parse().unwrap();
    let state = listen(&lane, None, 10).await.1;
    let condition = Condition {
        category: 99,
        end_reason: 99,
        ..state[0].clone()
    };
    let notice = Notice {
        kind: 99,
        count: 3,
        condition: Some(condition),
        ..Notice::default()
    };
    let item = FeedItem {
        item: Some(Item::Notice(notice.into())),
        ..FeedItem::default()
    };
    write_as_later_release(&lane, FORMAT + 1, vec![item]).await;
    sleep(SECOND).await;

    let event = Box::pin(lanes::subscribe(lane, everything(), Some(cursor)))
        .next()
        .await
        .unwrap()
        .sse();
    let data = str::from_utf8(&event)
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("data: "))
        .unwrap();
    let notice = &serde_json::from_str::<Value>(data).unwrap()["update"]["notices"][0];
    assert_eq!(notice["kind"], "NOTICE_KIND_UNSPECIFIED");
    assert_eq!(notice["count"], "3");
    assert_eq!(notice["condition"]["category"], "CATEGORY_UNSPECIFIED");
    assert_eq!(notice["condition"]["scope"], "acme");
    serde_json::from_str::<SubscribeResponse>(data).unwrap();
}
