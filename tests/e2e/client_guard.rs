//! A fleet of Rust guards against the binary.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use faultgate_client::{self as client, GuardError, Reporter};
use tokio::task::JoinSet;

use crate::harness::*;

const PROBE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
enum Ending {
    Worked,
    Failed,
    Held(String),
}

/// One instance's calls to one dependency.
#[derive(Default)]
struct Caller {
    is_cut_off: AtomicBool,
    calls: Mutex<Vec<(Instant, Ending)>>,
}

impl Caller {
    async fn keep_calling(self: Arc<Self>, dependency: Reporter) {
        loop {
            let call = async {
                if self.is_cut_off.load(Relaxed) {
                    return Err(io::Error::from(io::ErrorKind::ConnectionRefused));
                }
                Ok(())
            };
            let ending = match dependency.guard(call).await {
                Ok(()) => Ending::Worked,
                Err(GuardError::Failed(_)) => Ending::Failed,
                Err(GuardError::Held(held)) => Ending::Held(held.code),
            };
            self.calls.lock().unwrap().push((Instant::now(), ending));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    fn endings_since(&self, since: Instant) -> Vec<Ending> {
        let calls = self.calls.lock().unwrap();
        let later = calls.iter().filter(|(time, _)| *time >= since);
        later.map(|(_, ending)| ending.clone()).collect()
    }
}

/// All instances' calls to one dependency.
struct Fleet {
    callers: Vec<Arc<Caller>>,
    _tasks: JoinSet<()>,
}

impl Fleet {
    fn calling(dependency: &str, instances: &[Reporter]) -> Self {
        let mut callers = Vec::new();
        let mut tasks = JoinSet::new();
        for instance in instances {
            let caller = Arc::new(Caller::default());
            tasks.spawn(Arc::clone(&caller).keep_calling(instance.dependency(dependency)));
            callers.push(caller);
        }
        Self { callers, _tasks: tasks }
    }

    fn set_outage(&self, is_down: bool) {
        for caller in &self.callers {
            caller.is_cut_off.store(is_down, Relaxed);
        }
    }

    fn count_since(&self, since: Instant, wanted: &Ending) -> usize {
        let endings = self.callers.iter().flat_map(|caller| caller.endings_since(since));
        endings.filter(|ending| ending == wanted).count()
    }

    /// Waits until each instance has had so many calls in a row end in this way.
    async fn each_has(&self, in_a_row: usize, ending: &Ending) {
        let since = Instant::now();
        let wanted = vec![ending.clone(); in_a_row];
        eventually(&format!("{in_a_row} times {ending:?} in each instance"), async || {
            let has = |caller: &Arc<Caller>| caller.endings_since(since).ends_with(&wanted);
            self.callers.iter().all(has)
        })
        .await;
    }
}

#[tokio::test]
async fn a_fleet_holds_probes_and_returns_and_neither_a_sick_instance_nor_a_dead_gateway_stops_it() {
    let gateway = Gateway::in_memory().start().await;
    let instance = |name| {
        let builder = Reporter::builder("chat").environment("production").instance(name);
        builder.grpc(client::Gateway::new(&gateway.api).unwrap()).unwrap()
    };
    let instances = ["a", "b", "c", "d"].map(instance);
    let began = Instant::now();
    let openai = Fleet::calling("openai", &instances);
    let stripe = Fleet::calling("stripe", &instances);
    openai.each_has(5, &Ending::Worked).await;

    // One provider is down for all, and the other for one instance alone.
    openai.set_outage(true);
    stripe.callers[0].is_cut_off.store(true, Relaxed);
    let held = Ending::Held("CIRCUIT_OPEN".into());
    openai.each_has(1, &held).await;

    let held_at = Instant::now();
    eventually("a probe", async || openai.count_since(held_at, &Ending::Failed) > 0).await;
    assert!(held_at.elapsed() > PROBE_PERIOD / 2);
    openai.each_has(20, &held).await;
    // All four instances have asked by now, within a time that touches two of the gateway's slots at most.
    assert!(openai.count_since(held_at, &Ending::Failed) <= 2);

    openai.set_outage(false);
    eventually("a probe that works", async || {
        openai.count_since(held_at, &Ending::Worked) > 0
    })
    .await;

    let returning_at = Instant::now();
    eventually("a call from each instance", async || {
        let has_returned = |caller: &Arc<Caller>| caller.endings_since(returning_at).contains(&Ending::Worked);
        openai.callers.iter().all(has_returned)
    })
    .await;
    assert!(openai.count_since(returning_at, &held) > 0, "they returned at once");

    gateway.process.signal("KILL");
    eventually("the feed to break", async || {
        instances.iter().all(|instance| instance.stats().feed_error.is_some())
    })
    .await;
    openai.each_has(20, &Ending::Worked).await;

    assert!(stripe.callers[0].endings_since(held_at).contains(&Ending::Failed));
    for healthy in &stripe.callers[1..] {
        assert!(healthy.endings_since(began).iter().all(|it| *it == Ending::Worked));
    }
}
