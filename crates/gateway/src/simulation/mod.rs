//! Runs real lanes and subscriptions on a virtual clock, under faults that a seed picks, and then
//! checks the gateway's promises.
//!
//! A seed picks a short life for one lane, with one to three replicas and two or three subscribers, over the log in
//! memory. The faults then stop, everything must settle, and the `checkers` go through what was stored and heard.
//!
//! `make test` runs 300 seeds, and `make simulate SEEDS=100000` runs more. `make simulate SEED=401` replays one with a
//! trace of its faults, writes and events. A seed replays exactly on the same source.
//!
//! - Traffic has failures of every tier, storms, floods of codes, every other kind of record, dismissals and garbage.
//!   Input is also evicted, numbered out of order, and sent again under another id.
//! - In a third of the runs, three guards call a dependency that is down for a while.
//! - Processes crash before or after any request, vanish, pause past the lease, stop, and have wrong clocks.
//! - Each replica pretends to own other lanes, so the lane is handed over, and faults strike either side halfway.
//! - Requests are slow, lost, stored but unanswered, or carried out late. Links close or stall, and the journal fills.
//! - Subscribers have random filters, pause, and move between replicas by cursor.
//!
//! Sizes and spans are shrunk so that a short run reaches them. `tests` fails if the seeds stop reaching a situation
//! that it lists, and puts in a defect for each checker to catch. A panic, or a task that spins, is reported as
//! `no_panic`. The tests in `scripted` run one fault at a time on the same clock.
//!
//! NATS and its client library, the API's transports, metrics, relayed actions, and streams that are deleted or rolled
//! back are not simulated.

mod checkers;
mod faults;
mod fixture;
mod fleet;
mod formats;
mod history;
mod link;
mod process;
mod repeats;
mod scheduler;
mod scripted;
mod small;
mod subscriber;
mod tests;
mod traffic;
mod world;

use std::{panic, sync::Arc, time::Duration};

use checkers::{Evidence, Violation};
use tokio::time::{Instant, sleep};
use world::{Sabotage, Seen, World};

/// Time enough for the longest fault to end, a lease to run out after it and a late write to land.
const RECOVERY: Duration = Duration::from_secs(60);
/// Time enough for held counts to be flushed, and for every subscriber to read them.
const FLUSH: Duration = Duration::from_secs(2);

/// What came of one seed.
#[derive(Debug, Default, PartialEq)]
struct Report {
    violations: Vec<Violation>,
    seen: Seen,
    /// A hash of all that was stored and heard, and when.
    digest: u64,
}

fn run(seed: u64, sabotage: Option<Sabotage>) -> Report {
    let report = panic::catch_unwind(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        runtime.block_on(async {
            let world = World::new(seed, sabotage);
            let evidence = world.scheduler.run(story(Arc::clone(&world))).await;
            checkers::judge(&evidence)
        })
    });
    report.unwrap_or_else(|cause| {
        let text = cause
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(cause.downcast_ref::<&str>().copied());
        let violation = Violation {
            checker: "no_panic",
            detail: text.unwrap_or_default().into(),
        };
        Report {
            violations: vec![violation],
            ..Report::default()
        }
    })
}

/// Traffic under faults, then calm, in which everything must settle.
async fn story(world: Arc<World>) -> Evidence {
    for slot in 0..world.plan.replicas {
        world.spawn(process::supervise(Arc::clone(&world), slot));
    }
    for index in 0..world.plan.subscribers {
        world.spawn(subscriber::subscribe(Arc::clone(&world), index));
    }
    world.spawn(traffic::produce(Arc::clone(&world)));
    if world.one_in(3) {
        world.spawn(fleet::call(Arc::clone(&world)));
    }
    faults::inject(&world).await;

    let deadline = Instant::now() + RECOVERY;
    while !world.is_settled() && Instant::now() < deadline {
        sleep(Duration::from_millis(500)).await;
    }
    traffic::until_checkpoint(&world).await;
    let last_news = traffic::last_news(&world);
    sleep(FLUSH).await;
    // Stop between frames, so that the last one has reached everybody.
    let mut landed = 0;
    while std::mem::replace(&mut landed, world.record.lock().landed.len()) != landed
        && Instant::now() < deadline + RECOVERY
    {
        sleep(Duration::from_millis(80)).await;
    }
    Evidence::gather(&world, last_news).await
}
