//! Polls the simulation's tasks in an order that the seed picks.
//!
//! Tokio's own order would not replay: a `watch` channel wakes its receivers in an order that it
//! draws from the thread's random numbers.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

/// Rounds without the clock moving, beyond which some task is spinning.
const ROUNDS_MAX: u32 = 20_000;

pub(super) struct Scheduler {
    seed: u64,
    spawned: Mutex<Vec<BoxFuture<'static, ()>>>,
}

struct Alarm {
    woken: AtomicBool,
    scheduler: Waker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Relaxed);
        self.scheduler.wake_by_ref();
    }
}

impl Scheduler {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            seed,
            spawned: Mutex::default(),
        }
    }

    pub(super) fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.spawned.lock().push(task);
    }

    /// Runs `main` and what is spawned, until `main` ends.
    pub(super) async fn run<T>(&self, main: impl Future<Output = T>) -> T {
        let (mut main, mut random) = (pin!(main), fastrand::Rng::with_seed(self.seed));
        let mut tasks: Vec<(BoxFuture<'static, ()>, Arc<Alarm>, Waker)> = Vec::new();
        let (mut now, mut rounds) = (Instant::now(), 0);
        let output = poll_fn(|context| {
            rounds = if std::mem::replace(&mut now, Instant::now()) == now {
                rounds + 1
            } else {
                0
            };
            assert!(rounds < ROUNDS_MAX, "a task spins without waiting for anything");
            if let Poll::Ready(output) = main.as_mut().poll(context) {
                return Poll::Ready(output);
            }
            let first = random.usize(..tasks.len().max(1));
            tasks.rotate_left(first);
            tasks.retain_mut(|(task, alarm, waker)| {
                !alarm.woken.swap(false, Ordering::Relaxed)
                    || task.as_mut().poll(&mut Context::from_waker(waker)).is_pending()
            });
            for task in self.spawned.lock().drain(..) {
                let alarm = Arc::new(Alarm {
                    woken: true.into(),
                    scheduler: context.waker().clone(),
                });
                tasks.insert(random.usize(..=tasks.len()), (task, Arc::clone(&alarm), alarm.into()));
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
        self.spawned.lock().clear();
        output
    }
}
