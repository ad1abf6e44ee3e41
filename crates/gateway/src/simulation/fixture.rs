//! Journals that earlier builds wrote, which this one must open, resume from and take over.
//!
//! `tests/fixtures/` has a `journal-format-N.json` for each format, which stays as it is once that format is released.
//! `FIXTURE_WRITE=1 cargo test --workspace --lib a_journal_written_now_opens` writes that of the current format.

use std::{
    env, fs,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use faultgate_core::{
    Millis,
    journal::{self, FORMAT},
    model::settings::{Limits, Rules},
    triage::{Policy, TriageSettings},
};
use faultgate_proto::v1::{
    Condition, EndReason, Failure, Fallback, Heartbeat, NoticeKind, Outcome, OutcomeKind, Quota, Retry, record::Kind,
    subscribe_response::Event,
};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    history::Told,
    small::{SMALL, run_lane, small_memory},
    subscriber::everything,
    traffic::{BLOCK, OUTAGE, batch, block, outage, request},
};
use crate::{
    bus::{
        LaneBus, Log,
        layout::Layout,
        memory::{self, MemoryLog},
    },
    clock::Clock,
    lanes::{self, Lane, Replica},
};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");
pub(super) const UPGRADE_AFTER: Duration = Duration::from_secs(600);

#[derive(Deserialize, Serialize)]
pub(super) struct Fixture {
    /// When the owner died.
    time: Millis,
    /// The input messages and the failures that it had read.
    input: u64,
    failures: u64,
    /// Each message's sequence, subject and payload in base64.
    journal: Vec<(u64, String, String)>,
    /// From before the last checkpoint.
    cursor: String,
    /// The failures that its subscriber had heard of.
    heard: u64,
    after_cursor: Told,
    standing: Vec<Condition>,
}

impl Fixture {
    pub(super) fn of_format(format: u32) -> Self {
        serde_json::from_str(&fs::read_to_string(path(format)).unwrap()).unwrap()
    }

    fn format(&self) -> u32 {
        let (_, _, payload) = &self.journal[0];
        let payload = BASE64_STANDARD.decode(payload).unwrap().into();
        journal::peek(&payload).unwrap().format
    }
}

fn path(format: u32) -> PathBuf {
    Path::new(DIRECTORY).join(format!("journal-format-{format}.json"))
}

/// A lane's two logs.
pub(super) struct Bench {
    input: MemoryLog,
    pub journal: MemoryLog,
    clock: Clock,
}

impl Bench {
    pub(super) fn at(time: Millis) -> Self {
        let started = Instant::now();
        let clock = Clock(Arc::new(move || time + started.elapsed().as_millis() as Millis));
        let log = || MemoryLog::new(usize::MAX, clock.clone());
        Self {
            input: log(),
            journal: log(),
            clock,
        }
    }

    /// The logs as the fixture's owner left them, with the input that it had read gone.
    pub(super) async fn of(fixture: &Fixture) -> Self {
        let bench = Self::at(fixture.time);
        bench.input.skip(fixture.input);
        for (sequence, subject, payload) in &fixture.journal {
            bench
                .journal
                .skip(sequence - 1 - bench.journal.bounds().await.unwrap().last);
            bench
                .journal
                .store(subject, None, BASE64_STANDARD.decode(payload).unwrap().into(), None)
                .unwrap();
        }
        bench
    }

    pub(super) fn lane(&self, follow: bool, seed: u64) -> Arc<Lane> {
        self.lane_over(Arc::new(self.journal.clone()), follow, seed)
    }

    /// A lane that reaches the journal through `journal`.
    pub(super) fn lane_over(&self, journal: Arc<dyn Log>, follow: bool, seed: u64) -> Arc<Lane> {
        let limits = Limits {
            rate: 1.try_into().unwrap(),
            burst: 2.try_into().unwrap(),
            ..Limits::default()
        };
        let policy = Policy::new(Rules::default(), limits, &TriageSettings::default()).unwrap();
        let replica = Replica {
            instance: format!("gateway-{seed}"),
            follow,
            checkpoint_bytes: u64::MAX,
            upgrade_after: UPGRADE_AFTER,
            policy: watch::channel(Arc::new(policy)).1,
            clock: self.clock.clone(),
            random: fastrand::Rng::with_seed(seed).into(),
            settings: SMALL,
            memory: small_memory(),
            owned: 0.into(),
            share: crate::lanes::Share::new(seed, &SMALL),
            stop: CancellationToken::new(),
        };
        let input = Arc::new(self.input.clone());
        Lane::new(
            LaneBus {
                input,
                journal,
                ..memory::lane(Layout::new("default"))
            },
            replica.into(),
        )
    }

    /// Returns once the records' batch has closed.
    pub(super) async fn publish(&self, records: impl IntoIterator<Item = Kind>) {
        let payload = batch(records.into_iter().collect()).into();
        self.input
            .store(&Layout::new("default").records("api"), None, payload, None)
            .unwrap();
        sleep(Duration::from_millis(150)).await;
    }
}

/// What a subscriber hears within `millis`: the feed, its snapshot if it has no cursor, and its last cursor.
pub(super) async fn listen(lane: &Arc<Lane>, cursor: Option<&str>, millis: u64) -> (Told, Vec<Condition>, String) {
    let mut events = pin!(
        lanes::subscribe(Arc::clone(lane), everything(), cursor.map(|text| text.parse().unwrap()))
            .map(|delivery| delivery.response.clone())
    );
    let (mut told, mut standing, mut cursor) = Default::default();
    let hear = async {
        while let Some(response) = events.next().await {
            cursor = response.cursor;
            match response.event.unwrap() {
                Event::Snapshot(snapshot) => Vec::extend(&mut standing, snapshot.conditions),
                event => Told::add(&mut told, event),
            }
        }
    };
    timeout(Duration::from_millis(millis), hear)
        .await
        .expect_err("the subscription ended");
    (told, standing, cursor)
}

fn job(id: &str, failure: Failure) -> Kind {
    let retry = Some(Retry {
        attempt: 1,
        max_attempts: 5,
        ..Retry::default()
    });
    Kind::Failure(Failure {
        correlation_id: id.into(),
        retry,
        ..failure
    })
}

fn recovered(id: &str) -> Kind {
    let (scope, correlation_ids) = ("acme/one".into(), vec![id.into()]);
    Kind::Outcome(Outcome {
        scope,
        correlation_ids,
        kind: OutcomeKind::Recovered.into(),
        ..Outcome::default()
    })
}

/// Runs an owner past a checkpoint, and kills it while it holds a row of every kind.
async fn write() -> Fixture {
    let bench = Bench::at(1_800_000_000_000);
    let lane = bench.lane(false, 1);
    let owner = tokio::spawn(run_lane(Arc::clone(&lane)));
    let start = listen(&lane, None, 500).await.2;
    let fallback = Some(Fallback {
        component: "model-list".into(),
        name: "cache".into(),
    });
    let interval = Some(Duration::from_secs(60).into());
    let first = [
        Kind::Failure(block("acme")),
        job("job-1", outage("acme/one")),
        Kind::Failure(Failure {
            fallback,
            ..request("LIST_FAILED", "")
        }),
        Kind::Heartbeat(Heartbeat {
            component: "worker".into(),
            interval,
            ..Heartbeat::default()
        }),
    ];
    bench.publish(first).await;
    let (before, _, cursor) = listen(&lane, Some(&start), 100).await;
    bench.publish([Kind::Failure(block("zeta"))]).await;
    while bench
        .journal
        .last_on(&lane.bus.layout.checkpoints)
        .await
        .unwrap()
        .unwrap()
        .sequence
        == 1
    {
        sleep(Duration::from_secs(1)).await;
    }

    let quota = Quota {
        scope: "zeta".into(),
        name: "tokens".into(),
        used: 95.0,
        limit: 100.0,
        ..Quota::default()
    };
    bench
        .publish([
            job("job-2", outage("acme/one")),
            Kind::Quota(quota),
            Kind::Failure(block("acme")),
        ])
        .await;
    let storm = (0..6).map(|tenant| Kind::Failure(request("BAD_ANSWER", &format!("t{tenant}"))));
    bench.publish(storm.chain([Kind::Failure(block("acme"))])).await;
    let (after_cursor, standing) = (
        listen(&lane, Some(&cursor), 10).await.0,
        listen(&lane, None, 10).await.1,
    );
    owner.abort();

    let state = lane.hub.read(|committed| committed.state.checkpoint()).unwrap();
    assert!(state.progress.iter().any(|progress| progress.pending > 0));
    assert!(!state.operation_groups.is_empty() && !state.pending_counts.is_empty() && !state.trackers.is_empty());
    let mut journal = Vec::new();
    for sequence in 1..=bench.journal.bounds().await.unwrap().last {
        let stored = bench.journal.get(sequence).await.unwrap();
        journal.extend(stored.map(|one| (sequence, one.subject.to_string(), BASE64_STANDARD.encode(one.payload))));
    }
    let (time, input, heard) = (
        bench.clock.now(),
        bench.input.bounds().await.unwrap().last,
        before.failures(),
    );
    Fixture {
        time,
        input,
        failures: 13,
        journal,
        cursor,
        heard,
        after_cursor,
        standing,
    }
}

async fn open(fixture: &Fixture) {
    let bench = Bench::of(fixture).await;
    let follower = bench.lane(true, 2);
    tokio::spawn(run_lane(Arc::clone(&follower)));
    let (told, snapshot, cursor) = listen(&follower, Some(&fixture.cursor), 100).await;
    assert_eq!((&told, snapshot), (&fixture.after_cursor, Vec::new()));
    assert_eq!(listen(&follower, None, 10).await.1, fixture.standing);

    // Format 1 had neither incidents nor counts by minute.
    if fixture.format() >= 2 {
        let state = follower.hub.read(|committed| committed.state.checkpoint()).unwrap();
        let mut blocks = state.incidents.iter().filter(|incident| incident.blocks);
        assert_eq!(blocks.next().map(|incident| incident.total), Some(4));
        assert!(state.counts.iter().any(|counts| !counts.minutes.is_empty()));
    }

    // A new owner goes on from there: it knows the conditions, the operations, the counts and the beats.
    tokio::spawn(run_lane(bench.lane(false, 3)));
    let id = |code| {
        &fixture
            .standing
            .iter()
            .find(|condition| condition.code == code)
            .unwrap()
            .id
    };
    let last_word = |told: &Told, code| {
        let mut notices = told
            .notices
            .iter()
            .map(|notice| (notice.kind(), notice.condition.as_ref().unwrap()));
        notices
            .rfind(|(_, about)| about.code == code)
            .map(|(kind, about)| (kind, about.id.clone(), about.end_reason()))
    };
    bench.publish([recovered("job-1"), Kind::Failure(block("acme"))]).await;
    let (next, _, cursor) = listen(&follower, Some(&cursor), 3_000).await;
    assert_eq!(next.gaps, []);
    assert_eq!(fixture.heard + told.failures() + next.failures(), fixture.failures + 1);
    assert_eq!(
        last_word(&next, BLOCK),
        Some((NoticeKind::Repeated, id(BLOCK).clone(), EndReason::Unspecified))
    );
    assert_eq!(last_word(&next, OUTAGE), None, "job-2 is still failing");

    bench.publish([recovered("job-2")]).await;
    let (last, ..) = listen(&follower, Some(&cursor), 200_000).await;
    assert_eq!(
        last_word(&last, OUTAGE),
        Some((NoticeKind::Ended, id(OUTAGE).clone(), EndReason::Recovered))
    );
    assert_eq!(
        last_word(&last, "PRODUCER_SILENT").map(|(kind, ..)| kind),
        Some(NoticeKind::Opened)
    );
}

#[tokio::test(start_paused = true)]
async fn the_journal_of_every_format_opens() {
    for format in 1..=FORMAT {
        let fixture = Fixture::of_format(format);
        for (_, _, payload) in &fixture.journal {
            let chunk = journal::peek(&BASE64_STANDARD.decode(payload).unwrap().into()).unwrap();
            assert_eq!(chunk.format, format, "the fixture was overwritten in another format");
        }
        open(&fixture).await;
    }
}

/// With `FIXTURE_WRITE` set, it also becomes the fixture of this build's format.
#[tokio::test(start_paused = true)]
async fn a_journal_written_now_opens() {
    let fixture = write().await;
    open(&fixture).await;
    if env::var_os("FIXTURE_WRITE").is_some() {
        let text = serde_json::to_string_pretty(&fixture).unwrap() + "\n";
        fs::write(path(FORMAT), text).unwrap();
    }
}
