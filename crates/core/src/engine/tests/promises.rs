//! Storms, outcomes and crashes from a seed, and a checker for each promise that the engine keeps.

use std::collections::BTreeMap;

use fastrand::Rng;
use faultgate_proto::journal::control::Command;

use super::*;

const SEEDS: u64 = 8;
const BUDGET: usize = 256 << 10;

#[test]
fn the_promises_hold_through_storms_and_crashes() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..60 {
            world.step();
            bounded(&world.run);
        }
        world.run.settle();
        counted_once(&world);
        no_storm_hides_the_news(&world);
        subscribers_converge(&world);
    }
}

#[test]
fn nothing_is_left_after_a_long_quiet() {
    let mut world = World::new(SEEDS);
    (0..30).for_each(|_| world.step());
    // In one leap, as an owner does that comes back after a long time.
    world.run.engine.advance(world.run.engine.now() + 31 * DAY);
    world.run.settle();
    assert_eq!(world.run.replica.bytes(), 0);
    assert_eq!(world.run.engine.conditions.gathered(), (vec![], 0));
    // The incidents of the blocks that expired last are kept for another week.
    let run = world.run.wait(7 * DAY);
    assert_eq!((run.replica.incidents.bytes(), run.engine.next_deadline()), (0, None));
    subscribers_converge(&world);
}

/// Every failure that was accepted is in one notice or one suppressed entry, and in the metrics once.
fn counted_once(World { run, input, .. }: &World) {
    let failures = input
        .iter()
        .filter(|(_, _, record)| matches!(record.kind, Some(record::Kind::Failure(_))));
    let failures = failures.count() as u64;
    assert_eq!(
        (run.counted(&everything()), run.totals().failures),
        (failures, failures)
    );
    assert_eq!(
        run.metric(|counter| matches!(counter, Counter::Failures { .. })),
        failures as f64
    );
}

/// Each rare failure opened, and each block within 10 ms. All that was announced stands or was ended, once.
fn no_storm_hides_the_news(World { run, rare, .. }: &World) {
    let (mut open, mut opened_at) = (BTreeMap::new(), BTreeMap::new());
    for (at, update) in run.updates(&everything(), 0) {
        for (kind, condition) in update
            .notices
            .into_iter()
            .map(|notice| (notice.kind(), notice.condition.unwrap()))
        {
            let was_open = match kind {
                NoticeKind::Ended => open.remove(&condition.id).is_some(),
                _ => open.insert(condition.id.clone(), ()).is_some(),
            };
            assert_eq!(
                was_open,
                kind != NoticeKind::Opened,
                "{kind:?} out of turn: {condition:?}"
            );
            opened_at.entry(condition.code).or_insert(at);
        }
    }
    assert!(
        open.keys().all(|id| run.replica.find(id).is_some()),
        "an end was withheld"
    );
    for (code, deadline) in rare {
        assert!(
            opened_at.get(code).is_some_and(|at| at <= deadline),
            "{code} was not told by {deadline} ms"
        );
    }
}

/// Whenever it joined, a subscriber's snapshot plus its updates is what stands now.
fn subscribers_converge(World { run, subscribers, .. }: &World) {
    // Counts and `last_seen` move with suppressed repeats, of which a subscriber gets only the sum.
    let essence = |condition: Condition| {
        (
            condition.id.clone(),
            Condition {
                total: 0,
                last_seen: None,
                wasted: Default::default(),
                ..condition
            },
        )
    };
    for (request, snapshot, from) in subscribers {
        let mut held: BTreeMap<_, _> = snapshot.iter().cloned().map(essence).collect();
        for notice in run
            .updates(request, *from)
            .into_iter()
            .flat_map(|(_, update)| update.notices)
        {
            let ended = notice.kind() == NoticeKind::Ended;
            let (id, condition) = essence(notice.condition.unwrap());
            if ended || !condition.standing {
                held.remove(&id)
            } else {
                held.insert(id, condition)
            };
        }
        let standing: BTreeMap<_, _> = run.snapshot(request).into_iter().map(essence).collect();
        assert!(held == standing, "a subscriber from page {from} diverged: {request:?}");
    }
}

fn bounded(run: &Scenario) {
    assert!(
        run.replica.bytes() <= BUDGET,
        "the state takes {} of {BUDGET} bytes",
        run.replica.bytes()
    );
    let conditions = &run.engine.conditions;
    assert!(
        conditions
            .gathered()
            .0
            .iter()
            .all(|&number| conditions.get(number).is_some()),
        "an ended condition is kept"
    );
}

struct World {
    run: Scenario,
    rng: Rng,
    /// The input stream: each record with its time and service.
    input: Vec<(Millis, &'static str, Record)>,
    /// Codes that were sent once, and when each must have been told.
    rare: Vec<(String, Millis)>,
    /// Each with its snapshot and its first page.
    subscribers: Vec<(SubscribeRequest, Vec<Condition>, usize)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let limits = toml::from_str("burst = 20\ntier_a_conditions = 100").unwrap();
        let run = Scenario::limited(Limits {
            state_bytes: Size(BUDGET as u64),
            ..limits
        });
        let subscribers = vec![(everything(), Vec::new(), 0)];
        Self {
            run,
            rng: Rng::with_seed(seed),
            input: Vec::new(),
            rare: Vec::new(),
            subscribers,
        }
    }

    fn step(&mut self) {
        match self.rng.u8(..12) {
            0..4 => self.storm(),
            4..6 => self.report_outcome(),
            6 => self.signal(),
            7 => self.crash(),
            8 => self.dismiss(),
            9 => self.subscribe(),
            _ => {
                let span = self.pick([50, SECOND, 40 * SECOND, 3 * MINUTE]);
                self.run.wait(span);
            }
        }
    }

    fn storm(&mut self) {
        let kind = self.pick([block, outage, outage, mistake, |scope: &str| fallback(scope, "models")]);
        let (service, codes, chats) = (self.pick(["api", "web"]), self.pick([1, 3, 1000]), self.pick([1, 100]));
        let length = self.pick([3, 30, 300]);
        for n in 0..length {
            let scope = format!("tenant{}/chat{}", self.rng.u8(..3), self.rng.u32(..chats));
            let failure = kind(&scope)
                .coded(format!("CODE_{}", self.rng.u32(..codes)))
                .op(self.rng.u32(..50));
            let failure = Failure {
                message: "word ".repeat(self.pick([1, 1, 1, 100])),
                ..failure
            };
            let failure = if self.rng.bool() {
                failure.attempt(self.rng.u32(1..=3), 3).retry_in(SECOND)
            } else {
                failure
            };
            self.send(service, failure);
            self.run.wait(u64::from(n % 20 == 0) * 15);
        }
        let (code, (kind, within)) = (
            format!("RARE_{}", self.rare.len()),
            self.pick([(block as fn(&str) -> _, 10), (outage, 100)]),
        );
        self.rare.push((code.clone(), self.run.engine.now() - START + within));
        self.send("quiet", kind("tenant0").coded(code));
    }

    fn report_outcome(&mut self) {
        let kind = self.pick([Recovered, Recovered, GaveUp, Interrupted, Reconnected, Closed]);
        let outcome = outcome(kind, self.pick(["", "tenant0", "tenant1/chat0"]));
        let outcome = if self.rng.bool() {
            outcome.op(self.rng.u32(..50))
        } else {
            outcome
        };
        let service = self.pick(["api", "web", "quiet"]);
        self.send(service, outcome);
    }

    fn signal(&mut self) {
        let used = self.rng.f64() * 120.0;
        self.send("api", quota(used));
        self.send("api", beat());
    }

    /// The next owner reads again what the last one had not stored.
    fn crash(&mut self) {
        let now = self.run.engine.now();
        let stored = self.run.replica.summary.input.map_or(0, |position| position.sequence);
        self.run.restart();
        for (at, service, record) in &self.input[stored as usize..] {
            self.run.at(at - START).send_as(service, record.clone());
        }
        self.run.at(now - START);
    }

    fn dismiss(&mut self) {
        if let Some(condition) = self.rng.choice(self.run.snapshot(&everything())) {
            // It takes a place in the input, and is stored before any crash.
            self.input.push((0, "", Record::default()));
            self.run.control(Command::Dismiss(condition.id)).wait(100);
        }
    }

    fn subscribe(&mut self) {
        let loud = SubscribeRequest {
            min_loudness: Loudness::Notify.into(),
            ..everything()
        };
        let request = self.pick([everything(), loud, scoped("tenant0"), scoped("tenant1/chat0")]);
        self.subscribers
            .push((request.clone(), self.run.snapshot(&request), self.run.pages.len()));
    }

    fn send(&mut self, service: &'static str, record: impl IntoRecord) {
        let record = record.into_record();
        self.input.push((self.run.engine.now(), service, record.clone()));
        self.run.send_as(service, record);
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }
}
