//! A subscriber that moves between replicas by its cursor, and writes down what it hears.

use std::{ops::Range, pin::pin, sync::Arc, time::Duration};

use faultgate_core::feed::{Cursor, Filter};
use faultgate_proto::v1::{Loudness, SubscribeRequest, Tier, subscribe_response::Event};
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{
    traffic::{OUTAGE, SCOPES, SERVICES},
    world::{Node, Sabotage, World},
};
use crate::{bus::Log, lanes};

const FOR_EVER: Duration = Duration::from_secs(3600);

pub(super) struct Diary {
    pub filter: Filter,
    /// It reads each event as soon as there is one.
    pub prompt: bool,
    pub cursor: Option<Cursor>,
    pub heard: Vec<Heard>,
    /// The process that served it, and when.
    pub visits: Vec<(u64, Range<Instant>)>,
}

pub(super) struct Heard {
    pub at: Instant,
    /// Which of its connections this came on, from 1.
    pub visit: usize,
    pub event: Event,
    pub cursor: Option<Cursor>,
    /// The journal's first sequence at the time.
    pub journal_first: u64,
}

impl Diary {
    pub(super) fn asks_for_everything(&self) -> bool {
        let mut all = everything();
        all.event_bytes = self.filter.event_bytes;
        self.filter == all
    }
}

pub(super) fn everything() -> Filter {
    Filter::new(&SubscribeRequest {
        min_loudness: Loudness::Silent.into(),
        ..SubscribeRequest::default()
    })
    .unwrap()
}

/// The first subscriber is prompt and asks for everything.
pub(super) async fn subscribe(world: Arc<World>, index: usize) {
    let mut filter = if index == 0 || world.one_in(4) {
        everything()
    } else {
        any_filter(&world)
    };
    filter.event_bytes = world.pick(&[1, 1 << 10, filter.event_bytes]);
    let prompt = index == 0 || world.one_in(2);
    let diary = Diary {
        filter,
        prompt,
        cursor: None,
        heard: Vec::new(),
        visits: Vec::new(),
    };
    world.record.lock().diaries.insert(index, diary);
    if index > 0 {
        sleep_until(world.plan.calm_at.min(Instant::now() + world.span(&[1, 10_000]))).await;
    }
    let patience = world.pick(&[1_000, 8_000, 60_000]);
    loop {
        if let Some(node) = world.any_node() {
            let leave_at = Instant::now() + world.span(&[patience]);
            let leave_at = if leave_at < world.plan.calm_at {
                leave_at
            } else {
                leave_at + FOR_EVER
            };
            visit(&world, index, node, leave_at).await;
        }
        sleep(world.span(&[50, 200])).await;
    }
}

async fn visit(world: &World, index: usize, Node { process, lane }: Node, leave_at: Instant) {
    let (filter, prompt, cursor) = with_diary(world, index, |diary| {
        diary.visits.push((process.id, Instant::now()..leave_at));
        (diary.filter.clone(), diary.prompt, diary.cursor)
    });
    world.note(
        if cursor.is_some() { "resume" } else { "subscribe" },
        format_args!("subscriber {index} at {process}"),
    );
    if cursor.is_some_and(|cursor| cursor.next_item.is_some()) {
        world.note("resume within a frame", format_args!("subscriber {index}"));
    }
    let mut events = pin!(lanes::subscribe(lane, filter, cursor).map(|delivery| delivery.response.clone()));
    while let Ok(Some(Some(response))) = timeout_at(leave_at, process.host(events.next())).await {
        let event = response.event.unwrap();
        let cursor = (!response.cursor.is_empty()).then(|| response.cursor.parse().unwrap());
        let (kind, dropped) = match &event {
            Event::Snapshot(_) => ("snapshot", false),
            Event::Update(_) => ("update", world.sabotaged(Sabotage::DropUpdates) && world.one_in(10)),
            Event::Heartbeat(beat) => (
                if beat.stale { "stale" } else { "beat" },
                world.sabotaged(Sabotage::DropHeartbeats),
            ),
            Event::Gap(gap) => (gap.reason().as_str_name(), false),
        };
        world.trace(format_args!("subscriber {index}: {kind} {}", response.cursor));
        let journal_first = world.journal.bounds().await.unwrap().first;
        with_diary(world, index, |diary| {
            diary.cursor = cursor.or(diary.cursor);
            let visit = diary.visits.len();
            diary.heard.extend((!dropped).then(|| Heard {
                at: Instant::now(),
                visit,
                event,
                cursor,
                journal_first,
            }));
        });
        if !world.is_calm() && !prompt && world.one_in(4) {
            sleep_until(world.fault_for(world.span(&[100, 1_000, 15_000])).end).await;
        }
        // The connection breaks between two events that were ready together.
        if !world.is_calm() && world.one_in(40) {
            break;
        }
    }
    with_diary(world, index, |diary| {
        diary.visits.last_mut().unwrap().1.end = Instant::now()
    });
}

fn with_diary<T>(world: &World, index: usize, write: impl FnOnce(&mut Diary) -> T) -> T {
    write(world.record.lock().diaries.get_mut(&index).unwrap())
}

fn any_filter(world: &World) -> Filter {
    let request = SubscribeRequest {
        services: world
            .one_in(3)
            .then(|| world.pick(&SERVICES).into())
            .into_iter()
            .collect(),
        scope: (!world.one_in(3)).then(|| world.pick(&[world.pick(&SCOPES), "acme/3", "t3"]).into()),
        tiers: world
            .one_in(5)
            .then(|| world.pick(&[Tier::A, Tier::B, Tier::C]).into())
            .into_iter()
            .collect(),
        codes: world.one_in(8).then(|| OUTAGE.into()).into_iter().collect(),
        min_loudness: world
            .pick(&[Loudness::Silent, Loudness::Status, Loudness::Status, Loudness::Notify])
            .into(),
        ..SubscribeRequest::default()
    };
    Filter::new(&request).unwrap()
}
