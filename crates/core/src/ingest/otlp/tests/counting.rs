//! Each failure in a trace counts once. The spans and log records are shaped like those of Python's instrumentations.

use std::collections::BTreeMap;

use super::{kinds::verdict, *};
use crate::{Millis, ingest::otlp::traces::WAIT};

const SERVER: u64 = 1;
const REFUSED: &str = "Error 111 connecting to 10.0.0.7:6379. Connection refused.";
const REDIS_DOWN: &str = "B CONNECTION_REFUSED cache:6379";
const UNAVAILABLE: &str = "503 Server Error: Service Unavailable for url: http://pay.test/v1";
const SPENT: &str = "Error code: 429 - You exceeded your current quota";

/// Replicas, and an input stream that stores the first record of each id.
#[derive(Default)]
struct Lane {
    replicas: BTreeMap<usize, Traces>,
    stored: Vec<Ready>,
    now: Millis,
}

impl Lane {
    /// Takes a list of spans or of log records.
    fn export(&mut self, replica: usize, service: &str, items: &Value) {
        let is_spans = items[0].get("kind").is_some();
        let (json, signal) = if is_spans {
            let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": items}]}]});
            (export.to_string(), Signal::Traces)
        } else {
            (
                logs_json(items.clone()).replace("faultgate.scope", "other"),
                Signal::Logs,
            )
        };
        let found = read(json.as_bytes(), signal, Encoding::Json).unwrap();
        let sender = Sender {
            service: service.into(),
            ..Sender::default()
        };
        let traces = self.replicas.entry(replica).or_default();
        let successes = found.successes(|trace_id| traces.has_failed_call(trace_id));
        let sightings = found.in_spans.into_iter().map(|sighting| (sender.clone(), sighting));
        let mut ready = traces.add(sightings.collect(), self.now).ready;
        for success in successes {
            ready.extend(traces.add_success(sender.clone(), &success));
        }
        self.store(ready);
    }

    fn pass(&mut self, millis: Millis) {
        self.now += millis;
        let due = self.replicas.values_mut().flat_map(|traces| traces.take_due(self.now));
        let due = due.collect();
        self.store(due);
    }

    fn store(&mut self, ready: Vec<Ready>) {
        for one in ready {
            if !self
                .stored
                .iter()
                .any(|other| (other.id, &other.sender) == (one.id, &one.sender))
            {
                self.stored.push(one);
            }
        }
    }

    fn told(&self) -> Vec<String> {
        let tell = |ready: &Ready| match ready.is_outcome() {
            true => "recovered".into(),
            false => verdict(&ready.record),
        };
        self.stored.iter().map(tell).collect()
    }
}

/// An exception with the `Type: message` of those that it was raised from.
fn exception(kind: &str, message: &str, causes: &[&str]) -> Value {
    let last = format!("{kind}: {message}");
    let traceback =
        |line: &&str| format!("Traceback (most recent call last):\n  File \"app.py\", line 3, in f\n{line}\n");
    let tracebacks: Vec<_> = causes.iter().chain([&&*last]).map(traceback).collect();
    let stack = tracebacks.join("\nThe above exception was the direct cause of the following exception:\n\n");
    pairs(json!({"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}))
}

fn refused() -> Value {
    let cause = "ConnectionRefusedError: [Errno 111] Connection refused";
    exception("redis.exceptions.ConnectionError", REFUSED, &[cause])
}

/// Spans of a higher number come later, except that the server's lies around them all.
fn span(kind: u8, id: u64, parent: u64, attributes: Value, raised: Option<Value>) -> Value {
    let (start, end) = if id == SERVER {
        (1, 9999)
    } else {
        (id * 10, id * 10 + 5)
    };
    let events = raised
        .map(|attributes| json!({"name": "exception", "timeUnixNano": end.to_string(), "attributes": attributes}));
    json!({
        "traceId": TRACE, "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": "GET",
        "kind": kind, "startTimeUnixNano": start.to_string(), "endTimeUnixNano": end.to_string(),
        "attributes": pairs(attributes), "events": Vec::from_iter(events), "status": {"code": 2},
    })
}

fn server(raised: Value) -> Value {
    span(2, SERVER, 0, json!({"http.status_code": 500}), Some(raised))
}

fn redis(id: u64, host: &str) -> Value {
    let attributes = json!({"net.peer.name": host, "net.peer.port": 6379});
    span(3, id, SERVER, attributes, Some(refused()))
}

fn http(id: u64, parent: u64, status: u32) -> Value {
    let attributes = json!({"http.url": "http://pay.test/v1", "http.status_code": status});
    let mut span = span(3, id, parent, attributes, None);
    span["status"]["code"] = json!(if status < 400 { 0 } else { 2 });
    span
}

fn log(body: &str, raised: Value) -> Value {
    json!({
        "traceId": TRACE, "spanId": format!("{SERVER:016x}"), "timeUnixNano": "9000", "severityNumber": 17,
        "body": {"stringValue": body}, "attributes": raised,
    })
}

/// Sends the exports in every rotation, forwards and backwards, a second apart and each twice.
#[track_caller]
fn assert_in_any_order(exports: &[Value], logs_replica: usize, expected: &[&str]) {
    for turn in 0..exports.len() * 2 {
        let mut exports = exports.to_vec();
        let first = turn % exports.len();
        exports.rotate_left(first);
        if turn >= exports.len() {
            exports.reverse();
        }
        let mut lane = Lane::default();
        for items in exports.iter().chain(&exports) {
            let replica = if items[0].get("kind").is_some() {
                0
            } else {
                logs_replica
            };
            lane.export(replica, "shop", items);
            lane.pass(1000);
        }
        lane.pass(WAIT);
        let mut told = lane.told();
        told.sort();
        assert_eq!(told, expected, "turn {turn}, logs to replica {logs_replica}");
    }
}

#[test]
fn an_exception_or_its_wrapper_counts_once_with_its_dependency_on_one_replica_or_two() {
    let cause = format!("redis.exceptions.ConnectionError: {REFUSED}");
    let causes = ["ConnectionRefusedError: [Errno 111] Connection refused", &cause];
    for outer in [refused(), exception("RuntimeError", "cart failed", &causes)] {
        let logged = log("Exception on /cart [GET]", outer.clone());
        let exports = [json!([redis(2, "cache")]), json!([server(outer)]), json!([logged])];
        assert_in_any_order(&exports, 0, &[REDIS_DOWN]);
        assert_in_any_order(&exports, 1, &[REDIS_DOWN]);
    }
}

#[test]
fn a_log_line_that_quotes_the_error_is_the_same_failure_and_another_line_is_not() {
    let lines = [&format!("no cart: {REFUSED}"), "the tax table is stale"].map(|line| log(line, json!([])));
    let exports = [json!([redis(2, "cache")]), json!(lines)];
    assert_in_any_order(&exports, 0, &[REDIS_DOWN, "C UNKNOWN_INBOUND"]);
}

#[test]
fn an_error_raised_for_a_status_is_the_same_failure() {
    let raised = exception("requests.exceptions.HTTPError", UNAVAILABLE, &[]);
    let logged = log("Exception on /pay [GET]", raised.clone());
    let exports = [json!([http(2, SERVER, 503)]), json!([server(raised)]), json!([logged])];
    assert_in_any_order(&exports, 0, &["B UPSTREAM_UNAVAILABLE pay.test"]);
    assert_in_any_order(&exports, 1, &["B UPSTREAM_UNAVAILABLE pay.test"]);
}

#[test]
fn the_words_of_an_llm_client_tell_what_its_429_meant() {
    let mut llm = span(
        3,
        5,
        SERVER,
        json!({"gen_ai.system": "openai", "error.type": "RateLimitError"}),
        None,
    );
    llm["status"]["message"] = json!(SPENT);
    let raised = server(exception("openai.RateLimitError", SPENT, &[]));
    let spent = "A QUOTA_EXHAUSTED pay.test";
    assert_in_any_order(
        &[json!([http(2, 5, 429), http(3, 5, 429), llm, raised])],
        0,
        &[spent; 2],
    );
    assert_in_any_order(&[json!([http(2, SERVER, 429)]), json!([raised])], 0, &[spent]);
}

#[test]
fn attempts_dependencies_and_a_bug_in_the_handler_count_apart() {
    let logged = json!([log("failed", refused()), log("failed", refused())]);
    let attempts = [
        json!([redis(2, "cache")]),
        json!([redis(3, "cache"), server(refused())]),
        logged.clone(),
    ];
    assert_in_any_order(&attempts, 0, &[REDIS_DOWN; 2]);
    assert_in_any_order(&attempts, 1, &[REDIS_DOWN; 2]);
    assert_in_any_order(&[logged], 0, &["B CONNECTION_REFUSED 10.0.0.7:6379"; 2]);

    let two = json!([redis(2, "cache"), redis(3, "queue"), server(refused())]);
    assert_in_any_order(&[two], 0, &[REDIS_DOWN, "B CONNECTION_REFUSED queue:6379"]);

    let step = |id| span(1, id, SERVER, json!({}), Some(exception("KeyError", "'price'", &[])));
    let steps = json!([step(2), step(3), server(exception("KeyError", "'price'", &[]))]);
    assert_in_any_order(&[steps], 0, &["C APPLICATION_ERROR"; 2]);

    let bug = exception("KeyError", "'price'", &[&format!("ConnectionError: {REFUSED}")]);
    let mut lane = Lane::default();
    lane.export(0, "shop", &json!([redis(2, "cache"), server(bug)]));
    lane.export(0, "stock", &json!([redis(3, "cache")]));
    assert_eq!(lane.stored.len(), 3);
}

#[test]
fn only_what_can_gain_waits_and_not_for_long() {
    let mut lane = Lane::default();
    lane.export(
        0,
        "shop",
        &json!([
            log("no cart", refused()),
            log("no price", exception("KeyError", "'a'", &[]))
        ]),
    );
    lane.export(0, "shop", &json!([http(2, SERVER, 401)]));
    lane.pass(WAIT - 1);
    assert_eq!(lane.told(), ["C APPLICATION_ERROR", "A AUTH_FAILED pay.test"]);
    lane.pass(1);
    assert_eq!(lane.stored.len(), 3);
    // The call comes too late to be kept, and still counts no second time.
    lane.export(0, "shop", &json!([redis(3, "cache")]));
    assert_eq!(lane.stored.len(), 3);
    lane.pass(61_000);
    assert!(!lane.replicas[&0].has_failed_call(u128::from_str_radix(TRACE, 16).unwrap()));
}

#[test]
fn a_call_has_the_scope_of_its_request_and_a_404_is_low_unless_it_is_raised() {
    let mut request = span(2, SERVER, 0, json!({"faultgate.scope": "acme"}), None);
    let mut lane = Lane::default();
    lane.export(0, "shop", &json!([http(2, SERVER, 404), request]));
    lane.pass(WAIT);
    request["events"] = json!([{"name": "exception", "attributes": exception("HTTPError", "404 Client Error", &[])}]);
    lane.export(0, "stock", &json!([http(2, SERVER, 404), request]));
    let stored = lane.stored.iter().map(|ready| failure(&ready.record));
    let stored: Vec<_> = stored.map(|one| (&*one.scope, one.severity())).collect();
    assert_eq!(stored, [("acme", Severity::Low), ("acme", Severity::Unspecified)]);
}

#[test]
fn a_trace_with_very_many_failures_loses_none() {
    let calls: Vec<_> = (2..302).map(|id| redis(id, "cache")).collect();
    assert_in_any_order(&[json!(calls)], 0, &[REDIS_DOWN; 300]);
}

#[test]
fn a_retry_that_works_recovers_its_operation_once() {
    let mut lane = Lane::default();
    lane.export(0, "shop", &json!([http(3, SERVER, 503), http(4, SERVER, 429)]));
    let mut other_request = http(5, SERVER, 200);
    other_request["name"] = json!("POST");
    lane.export(0, "shop", &json!([http(2, SERVER, 200), other_request]));
    lane.export(0, "stock", &json!([http(6, SERVER, 200)]));
    assert!(!lane.stored.iter().any(Ready::is_outcome));
    for id in [7, 7, 8] {
        lane.export(0, "shop", &json!([http(id, SERVER, 200)]));
    }
    let told = [
        "B UPSTREAM_UNAVAILABLE pay.test",
        "B RATE_LIMITED pay.test",
        "recovered",
    ];
    assert_eq!(lane.told(), told);
    let Some(Kind::Outcome(outcome)) = &lane.stored[2].record.kind else {
        panic!("no outcome")
    };
    for attempt in &lane.stored[..2] {
        assert_eq!(outcome.correlation_ids, [&*failure(&attempt.record).correlation_id]);
    }
}
