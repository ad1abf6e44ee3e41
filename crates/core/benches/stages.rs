//! Nanoseconds a record for each stage, without NATS. Run it with `make bench-stages`; an argument
//! picks the rows whose name contains it.

use std::{hint::black_box, sync::Arc, time::Instant};

use faultgate_core::{
    engine::Engine,
    ingest::{self, Item},
    state::State,
    triage::{Evidence, Policy, SettingsError},
};
use faultgate_proto::{
    journal::Position,
    v1::{Category, Failure, Record, RecordBatch, Severity, record::Kind},
};
use prost::Message;

const BATCH: usize = 100;
const PROTOBUF: Option<&str> = Some("application/protobuf");

/// About 180 bytes, in one of 200 conditions.
fn typed(n: usize) -> Failure {
    Failure {
        scope: format!("acme/region-{}", n % 10),
        category: Category::Network.into(),
        code: format!("UPSTREAM_{}", n / 10 % 20),
        severity: Severity::High.into(),
        retryable: Some(true),
        title: "Upstream timed out".into(),
        message: format!(
            "request {n} to 10.0.{}.{}:8443 timed out after {}ms waiting for headers",
            n % 7,
            n % 250,
            n % 9000
        ),
        correlation_id: format!(
            "{:032x}",
            (n as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        ),
        ..Failure::default()
    }
}

fn raw(n: usize) -> Failure {
    let message = match n % 4 {
        0 => format!(
            "TypeError: Cannot read properties of undefined (reading 'id') in order {n} of user {}",
            n % 977
        ),
        1 => format!(
            "fetch failed: connect ECONNREFUSED 10.0.{}.{}:5432 while loading order {n}",
            n % 7,
            n % 250
        ),
        2 => format!(
            "the ledger of shop {} disagrees with invoice {n} by {} cents",
            n % 977,
            n % 9000
        ),
        _ => typed(n).message,
    };
    let message = format!("while the worker was handling job {n}: {message}");
    Failure {
        message,
        scope: typed(n).scope,
        correlation_id: typed(n).correlation_id,
        ..Failure::default()
    }
}

fn new_scope(n: usize) -> Failure {
    Failure {
        scope: format!("acme/session-{n}"),
        ..typed(n)
    }
}

/// Prints the median of five runs. `start` makes what reads the batches of one run.
fn row<Reader: FnMut(&[u8])>(name: &str, records: usize, failure: fn(usize) -> Failure, start: impl Fn() -> Reader) {
    if std::env::args()
        .skip(1)
        .any(|wanted| wanted != "--bench" && !name.contains(&wanted))
    {
        return;
    }
    let record = |n| Record {
        kind: Some(Kind::Failure(failure(n))),
        ..Record::default()
    };
    let batch = |first| {
        RecordBatch {
            records: (first..first + BATCH).map(record).collect(),
        }
        .encode_to_vec()
    };
    let batches: Vec<_> = (0..records).step_by(BATCH).map(batch).collect();
    let mut runs = [0; 5].map(|_| timed(&batches, start()) / records as u128);
    runs.sort_unstable();
    println!("{name:<28} {:>6} ns", runs[2]);
}

#[inline(never)]
fn timed(batches: &[Vec<u8>], mut read: impl FnMut(&[u8])) -> u128 {
    let started = Instant::now();
    batches.iter().for_each(|batch| read(batch));
    started.elapsed().as_nanos()
}

/// An engine that is given a million records a second of its own time, and whose frames are encoded.
fn engine(policy: &Arc<Policy>) -> impl FnMut(&[u8]) + use<> {
    let (mut engine, mut sequence) = (Engine::new(State::new(1), Arc::clone(policy)), 0);
    move |batch| {
        sequence += 1;
        engine.advance(1_000_000 + sequence / 10);
        if engine.frame_due() {
            black_box(engine.take_frame().0.encode_to_vec());
        }
        engine.handle_records(Position { sequence, nanos: 1 }, "checkout", PROTOBUF, batch);
    }
}

fn main() -> Result<(), SettingsError> {
    let policy = &Arc::new(Policy::new(
        Default::default(),
        Default::default(),
        &Default::default(),
    )?);
    let each = |stage: fn(&Policy, &ingest::FailureView<'_>)| {
        move |batch: &[u8]| {
            ingest::scan(batch, PROTOBUF, |item, _| {
                if let Item::Failure(failure) = item {
                    stage(policy, failure);
                }
            });
        }
    };
    let judge = || each(|policy, failure| drop(black_box(policy.triage.judge("checkout", &failure.evidence))));
    let dependency = || {
        // The engine remembers the verdict of a typed failure, so this row leaves judging out.
        let evidence = Evidence {
            code: "UPSTREAM_TIMEOUT",
            ..Evidence::default()
        };
        let verdict = policy.triage.judge("checkout", &evidence);
        move |batch: &[u8]| {
            ingest::scan(batch, PROTOBUF, |item, _| {
                if let Item::Failure(failure) = item {
                    black_box(policy.triage.dependency_of(&failure.evidence, &verdict));
                }
            });
        }
    };
    let sample = || each(|policy, failure| policy.triage.sanitize(black_box(&mut ingest::failure(failure.raw))));

    row("prost, for comparison", 100_000, typed, || {
        |batch: &[u8]| drop(black_box(RecordBatch::decode(batch)))
    });
    row("scan", 100_000, typed, || each(|_, failure| _ = black_box(failure)));
    row("scan and find the host", 100_000, typed, dependency);
    row("scan and judge, typed", 100_000, typed, judge);
    row("scan and judge, raw text", 10_000, raw, judge);
    row("decode and redact a sample", 10_000, typed, sample);
    row("engine, standard storm", 500_000, typed, || engine(policy));
    row("engine, raw text", 20_000, raw, || engine(policy));
    row("engine, a new scope each", 200_000, new_scope, || engine(policy));
    Ok(())
}
