//! The borrowed scan and the memo change no frame.

use std::sync::Arc;

use fastrand::Rng;
use faultgate_proto::{
    Duration,
    journal::Position,
    v1::{Failure, Fallback, Outcome, Record, RecordBatch, Retry, record::Kind},
};
use prost::Message;

use crate::{engine::Engine, state::State, triage::Policy};

fn record(rng: &mut Rng) -> Record {
    let mut pick = |choices: &[&str]| choices[rng.usize(..choices.len())].to_owned();
    let (scope, correlation_id) = (
        pick(&["", "acme", "acme/1", "/acme/ 1", "é"]),
        pick(&["", "1", " 1", "2", "3"]),
    );
    let code = pick(&[
        "",
        "down",
        "DOWN",
        "RATE_LIMITED",
        "QUOTA_EXHAUSTED",
        "UNKNOWN_INBOUND",
        "UPSTREAM_TIMEOUT",
    ]);
    let message = pick(&[
        "ECONNREFUSED",
        "try again in 20s",
        "try again in 9m",
        "TypeError: x",
        "status 401",
        "odd",
    ]);
    let (fingerprint, error_type) = (pick(&["", "", "f"]), pick(&["", "", "TimeoutError"]));
    let kind = match rng.u8(..8) {
        0 => Kind::Outcome(Outcome {
            scope,
            kind: rng.i32(1..6),
            ..Outcome::default()
        }),
        _ => Kind::Failure(Failure {
            category: [0, 1, 2, 7][rng.usize(..4)],
            severity: [0, 4][rng.usize(..2)],
            retryable: [None, Some(true), Some(false)][rng.usize(..3)],
            http_status: [0, 0, 0, 429][rng.usize(..4)],
            warning: rng.u8(..10) == 0,
            fallback: (rng.u8(..20) == 0).then(|| Fallback {
                component: "db".into(),
                name: "cache".into(),
            }),
            retry: (rng.u8(..5) == 0).then(|| Retry {
                attempt: rng.u32(1..4),
                max_attempts: 3,
                after: Some(Duration::from_millis(500)),
                reset_at: None,
            }),
            scope,
            correlation_id,
            code,
            message,
            fingerprint,
            error_type,
            ..Failure::default()
        }),
    };
    Record {
        kind: Some(kind),
        ..Record::default()
    }
}

#[test]
fn the_fast_path_gives_the_same_frames_as_full_decoding() {
    let policy = Arc::new(Policy::new(Default::default(), Default::default(), &Default::default()).unwrap());
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let [mut fast, mut full] = [(); 2].map(|()| Engine::new(State::new(seed), Arc::clone(&policy)));
        for sequence in 1..=30 {
            let (at, now) = (Position { sequence, nanos: 1 }, fast.now() + rng.u64(1..1500));
            let batch = RecordBatch {
                records: (0..40).map(|_| record(&mut rng)).collect(),
            }
            .encode_to_vec();
            fast.advance(now);
            fast.handle_records(at, "api", None, &batch);

            // Decoded by prost, written as JSON, and judged one record at a time with no memory.
            full.advance(now);
            for record in RecordBatch::decode(&batch[..]).unwrap().records {
                full.memo = Default::default();
                full.handle_records(at, "api", None, &serde_json::to_vec(&record).unwrap());
            }
            let ((fast_frame, fast_tally), (full_frame, full_tally)) = (fast.take_frame(), full.take_frame());
            assert!(
                fast_frame == full_frame && fast_tally.counts == full_tally.counts,
                "seed {seed}, batch {sequence}"
            );
        }
        assert!(fast.memo.len() > 50, "the memo was hardly used");
    }
}
