use fastrand::Rng;
use faultgate_proto::{Duration, Timestamp, v1::*};

use super::{JSON, Kind, Message, PROTOBUF, TEXT, encoded, flaws, sniffed};
use crate::ingest::{self, FailureView, ServiceFrom};

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..12))
        .map(|_| {
            rng.choice(['a', 'Z', '7', ' ', '\n', '"', '\\', '{', 'é', '🦀'])
                .unwrap()
        })
        .collect()
}

/// Text that is not blank, as what narrows a record must be.
fn name(rng: &mut Rng) -> String {
    format!("{}n{}", text(rng), text(rng))
}

fn time(rng: &mut Rng) -> Option<Timestamp> {
    rng.bool().then(|| Timestamp {
        seconds: rng.i64(-62_135_596_800..253_402_300_799),
        nanos: rng.i32(0..1_000_000_000),
    })
}

fn duration(rng: &mut Rng) -> Option<Duration> {
    let sign = rng.choice([1, -1]).unwrap();
    let (seconds, nanos) = (rng.i64(0..315_576_000_000) >> rng.u8(..40), rng.i32(0..1_000_000_000));
    rng.bool().then_some(Duration {
        seconds: seconds * i64::from(sign),
        nanos: nanos * sign,
    })
}

fn action(rng: &mut Rng) -> Action {
    let [label, url, shortcut, id] = [(); 4].map(|()| text(rng));
    Action {
        kind: rng.i32(0..=14),
        label,
        url,
        shortcut,
        primary: rng.bool(),
        id,
    }
}

/// Names every field, so that a new one does not compile until these tests cover it.
fn failure(rng: &mut Rng) -> Failure {
    Failure {
        service: name(rng),
        scope: name(rng),
        category: rng.i32(0..=8),
        code: format!("E{}", text(rng)),
        severity: rng.i32(0..=4),
        retryable: rng.bool().then(|| rng.bool()),
        title: text(rng),
        message: text(rng),
        user_message: text(rng),
        detail: text(rng),
        correlation_id: text(rng),
        occurred_at: time(rng),
        http_status: rng.u32(..),
        error_type: text(rng),
        fingerprint: text(rng),
        trace_id: text(rng),
        attributes: (0..rng.u8(..3)).map(|_| (text(rng), text(rng))).collect(),
        actions: (0..rng.u8(..3)).map(|_| action(rng)).collect(),
        retry: rng.bool().then(|| Retry {
            attempt: rng.u32(..3),
            max_attempts: rng.u32(..),
            after: duration(rng),
            reset_at: time(rng),
        }),
        warning: rng.bool(),
        fallback: rng.bool().then(|| Fallback {
            component: text(rng),
            name: text(rng),
        }),
        parts: rng.bool().then(|| Parts {
            failed: rng.u32(..),
            total: rng.u32(..),
            names: vec![text(rng), text(rng)],
        }),
        work: rng.bool().then(|| Work {
            stage: text(rng),
            iteration: rng.u32(..),
            goal: text(rng),
            issue: text(rng),
        }),
        log: text(rng),
        partial_output: rng.bool(),
        may_still_be_running: rng.bool(),
        wasted: (0..rng.u8(..14)).map(|_| (text(rng), rng.f64() * 1e6 - 1e5)).collect(),
        dependency: name(rng),
        environment: name(rng),
        notify: rng.bool().then(|| rng.bool()),
    }
}

fn record(rng: &mut Rng) -> Record {
    let [service, scope, name, id, code, stage] = [(); 6].map(|()| name(rng));
    let [dependency, environment, fingerprint] = [(); 3].map(|()| self::name(rng));
    let [action, note] = [(); 2].map(|()| text(rng));
    let kind = match rng.u8(..7) {
        0 => {
            let correlation_ids = vec![name, id];
            Kind::Outcome(Outcome {
                service,
                scope,
                kind: rng.i32(1..=6),
                correlation_ids,
                code,
                stage,
                action,
                note,
                dependency,
                environment,
                fingerprint,
            })
        }
        1 => Kind::Quota(Quota {
            service,
            scope,
            name,
            used: rng.f64(),
            limit: -rng.f64(),
            reset_at: time(rng),
        }),
        2 => Kind::Heartbeat(Heartbeat {
            service,
            scope,
            component: name,
            interval: duration(rng).map(|any| Duration {
                seconds: any.seconds.abs() % (31 * 86_400),
                nanos: any.nanos.abs(),
            }),
            stopping: rng.bool(),
        }),
        3 => Kind::Calls(Calls {
            service,
            scope,
            environment,
            dependency,
            instance: name,
            ok: rng.u32(..=10_000_000),
            failed: rng.u32(..3),
            condition_id: String::new(),
            sampled: rng.bool(),
        }),
        _ => Kind::Failure(failure(rng)),
    };
    Record {
        kind: Some(kind),
        flaw: if rng.u8(..4) == 0 { rng.i32(1..=6) } else { 0 },
    }
}

fn batch(rng: &mut Rng) -> Vec<Record> {
    (0..rng.u8(1..4)).map(|_| record(rng)).collect()
}

#[test]
fn the_view_agrees_with_a_full_decode() {
    for seed in 0..500 {
        let raw = failure(&mut Rng::with_seed(seed)).encode_to_vec();
        let (view, full) = (FailureView::of(&raw), Failure::decode(&*raw).unwrap());
        let said = view.evidence;
        assert_eq!(
            [
                view.service,
                view.scope,
                view.correlation_id,
                said.code,
                said.message,
                said.detail,
                said.log
            ],
            [
                &full.service,
                &full.scope,
                &full.correlation_id,
                &full.code,
                &full.message,
                &full.detail,
                &full.log
            ],
        );
        assert_eq!(
            [said.error_type, said.fingerprint],
            [&full.error_type, &full.fingerprint]
        );
        assert_eq!(
            (said.category, said.severity, said.retryable),
            (full.category(), full.severity(), full.retryable)
        );
        assert_eq!(
            (said.http_status, said.warning),
            (full.http_status, full.warning || full.fallback.is_some())
        );
        assert_eq!(
            (view.partial_output, view.may_still_be_running),
            (full.partial_output, full.may_still_be_running)
        );
        assert_eq!(
            [said.dependency, view.environment],
            [&full.dependency, &full.environment]
        );
        assert_eq!(view.muted, full.notify == Some(false));
        assert_eq!(view.retry, full.retry);
        assert_eq!(
            view.fallback,
            full.fallback
                .as_ref()
                .map(|fallback| (&*fallback.component, &*fallback.name))
        );
        assert_eq!(view.stage, full.work.as_ref().map_or("", |work| &work.stage));
        let wasted = full
            .wasted
            .iter()
            .map(|(unit, amount)| (&**unit, *amount))
            .filter(|entry| entry.1 > 0.0);
        assert!(view.wasted().eq(wasted.take(8)), "seed {seed}");
    }
}

#[test]
fn every_encoding_of_a_batch_reads_back_exactly() {
    for seed in 0..200 {
        let records = batch(&mut Rng::with_seed(seed));
        let lines = records
            .iter()
            .map(|record| serde_json::to_string(record).unwrap() + "\r\n\r\n")
            .collect::<String>();
        let array = serde_json::to_string_pretty(&records).unwrap();
        let forms: [Vec<u8>; 7] = [
            encoded(&records),
            serde_json::to_vec(&RecordBatch {
                records: records.clone(),
            })
            .unwrap(),
            serde_json::to_vec(&array).unwrap(),
            format!("\u{feff}{lines}").into(),
            format!("\u{feff}{array}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            lines.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            lines
                .replace("correlationId", "correlation_id")
                .replace("CATEGORY_", "")
                .replace("SEVERITY_H", "h")
                .into(),
        ];
        for (index, form) in forms.iter().enumerate() {
            assert_eq!(sniffed(form), records, "seed {seed}, form {index}");
        }
    }
}

#[test]
fn damaged_input_gives_records_that_can_be_published() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let records = batch(rng);
        let mut payload = if rng.bool() {
            encoded(&records)
        } else {
            serde_json::to_vec(&records).unwrap()
        };
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..payload.len());
            match rng.u8(..8) {
                0 => payload.truncate(at + 1),
                1 => payload.insert(at, rng.u8(..)),
                _ => payload[at] ^= 1 << rng.u8(..8),
            }
        }
        serde_json::to_string(&ingest::failure(&payload)).unwrap();
        for content_type in [None, JSON, PROTOBUF, TEXT] {
            let records = ingest::records(&payload, content_type).unwrap();
            let mut scanned = Vec::new();
            ingest::scan(&payload, content_type, |_, flaw| scanned.push(flaw));
            let bound = ingest::records_with(&payload, content_type, ServiceFrom::Sender).unwrap();
            assert!(!scanned.is_empty() && scanned == flaws(&bound), "seed {seed}");
            assert_eq!(sniffed(encoded(&records)), records, "seed {seed}");
            assert_eq!(sniffed(serde_json::to_vec(&records).unwrap()), records, "seed {seed}");
        }
    }
}

#[test]
fn random_bytes_are_one_malformed_record() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let payload: Vec<u8> = (0..rng.usize(16..300)).map(|_| rng.u8(..)).collect();
        assert_eq!(flaws(&sniffed(payload)), [Flaw::Malformed], "seed {seed}");
    }
}
