//! Owners that can write the journal, but cannot read the input.

use std::sync::atomic::AtomicBool;

use faultgate_proto::v1::TroubleKind;
use futures_util::stream;

use super::*;
use crate::bus::{Appended, Bounds, BusError, Guard, Reader, Stored};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    RefusesEverything,
    RefusesReaders,
    /// A reader opens, and then neither delivers nor ends.
    NeverDelivers,
}

/// The input stream as a gateway with a defect sees it. It can never fetch a message.
struct Broken {
    log: MemoryLog,
    defect: Defect,
    mended: AtomicBool,
}

impl Broken {
    fn new(nats: &Nats, defect: Defect) -> Arc<Self> {
        Arc::new(Self {
            log: nats.input.clone(),
            defect,
            mended: false.into(),
        })
    }

    fn quirks(self: &Arc<Self>) -> Quirks {
        Quirks {
            input: Some(Arc::clone(self) as Arc<dyn Log>),
            ..Quirks::default()
        }
    }

    fn has(&self, defect: Defect) -> bool {
        self.defect == defect && !self.mended.load(Ordering::Relaxed)
    }
}

fn refused() -> BusError {
    BusError::Unavailable("permission denied".into())
}

#[async_trait]
impl Log for Broken {
    async fn bounds(&self) -> Result<Bounds, BusError> {
        if self.has(Defect::RefusesEverything) {
            Err(refused())
        } else {
            self.log.bounds().await
        }
    }

    async fn read(&self, subject: Option<&str>, from: u64) -> Result<Reader, BusError> {
        let reader = self.log.read(subject, from).await?;
        if self.has(Defect::NeverDelivers) {
            return Ok(Reader {
                messages: stream::pending().boxed(),
                ..reader
            });
        }
        if self.has(Defect::RefusesReaders) {
            Err(refused())
        } else {
            Ok(reader)
        }
    }

    async fn get(&self, _sequence: u64) -> Result<Option<Stored>, BusError> {
        Ok(None)
    }

    async fn append(&self, _subject: &str, _payload: Bytes, _guard: Guard<'_>) -> Result<Appended, BusError> {
        Err(refused())
    }

    async fn last_on(&self, _subject: &str) -> Result<Option<Stored>, BusError> {
        Err(refused())
    }

    async fn purge(&self, _subject: Option<&str>, _below: u64) -> Result<(), BusError> {
        Err(refused())
    }

    async fn delete(&self, _sequence: u64) -> Result<(), BusError> {
        Err(refused())
    }
}

fn assert_told(lane: &Lane) {
    let health = lane.health.report();
    let [trouble] = &health.troubles[..] else {
        panic!("{health:?}")
    };
    assert!(health.stale && !lane.is_ready());
    assert_eq!(trouble.kind(), TroubleKind::Bus);
    assert!(
        trouble
            .message
            .contains("gateway broken owns the lane but cannot read its input"),
        "{trouble:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn every_replica_is_told_and_one_that_can_read_takes_over() {
    for defect in [Defect::RefusesEverything, Defect::RefusesReaders, Defect::NeverDelivers] {
        let nats = Nats::new();
        let broken = nats.start("broken", Broken::new(&nats, defect).quirks()).await;
        let sound = nats.start("sound", Quirks::default()).await;
        nats.block("acme").await;
        seconds(if defect == Defect::NeverDelivers { 13 } else { 5 }).await;
        assert_told(&sound);
        assert_told(&broken);

        seconds(8).await;
        for lane in [&sound, &broken] {
            assert_eq!(
                (lane.describe().owner, failures(lane)),
                ("sound".into(), 1),
                "{defect:?}"
            );
            assert_eq!(lane.health.report().troubles, [], "{defect:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn two_that_cannot_read_do_not_keep_the_lane_between_them() {
    let nats = Nats::new();
    nats.start("broken", Broken::new(&nats, Defect::RefusesReaders).quirks())
        .await;
    nats.start("broken too", Broken::new(&nats, Defect::RefusesReaders).quirks())
        .await;
    let sound = nats.start("sound", Quirks::default()).await;
    // It owns other lanes, so it is the last to claim.
    sound.replica.owned.store(10, Ordering::Relaxed);
    nats.block("acme").await;
    seconds(23).await;
    assert_eq!((sound.describe().owner, failures(&sound)), ("sound".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn with_nobody_better_it_keeps_trying_and_the_trouble_stays() {
    let nats = Nats::new();
    let input = Broken::new(&nats, Defect::RefusesReaders);
    nats.start("broken", input.quirks()).await;
    let follower = nats
        .start(
            "follower",
            Quirks {
                follow: true,
                ..Quirks::default()
            },
        )
        .await;
    nats.block("acme").await;
    seconds(5).await;
    let mut terms = Vec::new();
    for _ in 0..120 {
        assert_told(&follower);
        terms.push(committed(&follower).cursor.frame.term);
        seconds(1).await;
    }
    terms.dedup();
    assert_eq!(terms.len(), 5);

    input.mended.store(true, Ordering::Relaxed);
    seconds(3).await;
    assert_eq!(
        (failures(&follower), follower.health.report().troubles),
        (1, Vec::new())
    );
}
