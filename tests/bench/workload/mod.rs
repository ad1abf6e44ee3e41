//! The failures that are sent. A workload is the same in every run.

mod minified;
pub(crate) mod traces;

use async_nats::Subject;
use bytes::Bytes;
use fastrand::Rng;
use prost::Message as _;

use self::traces::{BUG, Exception, KINDS, Language, Variety};
use crate::harness::*;

/// The service of the records whose arrival is timed.
pub(crate) const PROBE: &str = "probe";
const SCOPES: usize = 4;
/// The bytes of a Java trace through a web framework.
pub(crate) const USUAL: usize = 6400;
/// The bytes of the longest texts.
pub(crate) const HUGE: usize = 64_000;
pub(crate) const FLEET_SERVICES: usize = 200;
pub(crate) const FLEET_DEPENDENCIES: usize = 20;
const DEPENDENCIES_PER_SERVICE: usize = 3;
const CODES: [(&str, Category); 10] = [
    ("DATABASE_TIMEOUT", Category::Network),
    ("CACHE_UNREACHABLE", Category::Network),
    ("SEARCH_TIMEOUT", Category::Network),
    ("QUEUE_OVERLOADED", Category::System),
    ("WORKER_RESTARTING", Category::System),
    ("ORDER_REJECTED", Category::Context),
    ("UPLOAD_REJECTED", Category::Context),
    ("ANSWER_CUT_SHORT", Category::Generation),
    ("RENDER_FAILED", Category::Application),
    ("EXPORT_FAILED", Category::Application),
];

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// Typed failures, half of tier B and half of tier C, in a multiple of 40 conditions.
    Storm { conditions: usize },
    /// Only a message, a scope and a correlation id.
    RawText,
    /// The storm, but no scope comes twice.
    NewScopes,
    /// Tier B alone, from 200 services that each fail on three of 20 dependencies.
    Fleet,
    /// Raw text that is a Java trace of so many bytes.
    JavaText(usize, Variety),
    /// Raw text that quotes a `HUGE` line of JSON.
    MinifiedJson,
    /// Raw text that quotes a `HUGE` line of JavaScript.
    MinifiedJavaScript,
    /// One tier C bug with a Python trace of 1.5 KB, and no scope comes twice.
    TracesInNewScopes,
    /// Typed failures of each tier in turn, and no service comes twice.
    NewServices,
}

pub(crate) const STANDARD: Shape = Shape::Storm { conditions: 200 };

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub shape: Shape,
    /// A multiple of `batch`.
    pub records: usize,
    pub batch: usize,
}

/// What goes over NATS.
#[derive(Clone)]
pub(crate) struct Message {
    pub subject: Subject,
    pub payload: Bytes,
}

impl Message {
    pub(crate) fn new(service: &str, failures: impl IntoIterator<Item = Failure>) -> Self {
        let subject = format!("faultgate.default.records.{service}").into();
        Self {
            subject,
            payload: batch(failures).encode_to_vec().into(),
        }
    }

    /// One tier A, which leaves the gateway at once and so shows that it has read this far.
    pub(crate) fn marker(name: &str) -> Self {
        Self::new(PROBE, [block(name)])
    }
}

impl Workload {
    pub(crate) fn messages(self) -> Vec<Message> {
        self.batches()
            .map(|(service, failures)| Message::new(&service, failures))
            .collect()
    }

    /// Each with the service that sends it.
    pub(crate) fn batches(self) -> impl Iterator<Item = (String, Vec<Failure>)> {
        let services = self.shape.services();
        let mut random = Rng::with_seed(1);
        (0..self.records / self.batch).map(move |index| {
            let numbers = index * self.batch..(index + 1) * self.batch;
            let service = index % services;
            let failures = numbers.map(|number| self.shape.failure(service, number, &mut random));
            (format!("service-{service}"), failures.collect())
        })
    }
}

impl Shape {
    fn services(self) -> usize {
        match self {
            Self::Storm { conditions } => conditions / CODES.len() / SCOPES,
            Self::Fleet => FLEET_SERVICES,
            Self::NewServices => usize::MAX,
            _ => STANDARD.services(),
        }
    }

    fn failure(self, service: usize, number: usize, random: &mut Rng) -> Failure {
        let scope = match self {
            Self::NewScopes | Self::TracesInNewScopes => format!("acme/session-{number}"),
            _ => format!("acme/region-{}", random.usize(..SCOPES)),
        };
        Failure {
            scope,
            correlation_id: format!("{:032x}", random.u128(..)),
            ..self.error(service, number, random)
        }
    }

    /// The part of a failure that says what went wrong.
    fn error(self, service: usize, number: usize, random: &mut Rng) -> Failure {
        match self {
            Self::Storm { .. } | Self::NewScopes => typed(CODES[random.usize(..CODES.len())], number, random),
            Self::Fleet => {
                let database = (service + random.usize(..DEPENDENCIES_PER_SERVICE)) % FLEET_DEPENDENCIES;
                Failure {
                    dependency: format!("db-{database}:5432"),
                    ..typed(CODES[0], number, random)
                }
            }
            Self::RawText => untyped(raw_text(number, random)),
            Self::JavaText(bytes, variety) => {
                untyped(Exception::new(Language::Java, random.usize(..KINDS), variety, bytes, random).text())
            }
            Self::MinifiedJson => untyped(minified::json(HUGE, random)),
            Self::MinifiedJavaScript => untyped(minified::javascript(HUGE, random)),
            Self::TracesInNewScopes => Failure {
                code: "INVOICE_FAILED".into(),
                category: Category::Application.into(),
                retryable: Some(false),
                ..Exception::new(Language::Python, BUG, Variety::Repeating, 1500, random).failure()
            },
            Self::NewServices => [block, outage, mistake][number % 3](""),
        }
    }
}

fn typed((code, category): (&str, Category), number: usize, random: &mut Rng) -> Failure {
    let (host, millis) = (random.u8(..), random.u32(100..30_000));
    Failure {
        code: code.into(),
        category: category.into(),
        severity: Severity::Medium.into(),
        retryable: Some(matches!(category, Category::Network | Category::System)),
        message: format!(
            "request {number} to 10.0.3.{host}:8443 failed after {millis} ms: the upstream gave no usable answer in time"
        ),
        ..Failure::default()
    }
}

fn untyped(message: String) -> Failure {
    Failure {
        message,
        ..Failure::default()
    }
}

/// Five that the classifier has rules for, and three that only a fingerprint can group.
fn raw_text(number: usize, random: &mut Rng) -> String {
    let (host, count, id) = (random.u8(..), random.u32(100..30_000), random.u64(..));
    let cause = match random.u8(..8) {
        0 => format!("TypeError: fetch failed, caused by Error: connect ECONNREFUSED 10.0.3.{host}:5432"),
        1 => format!("Get \"http://10.0.3.{host}:8443/v1/orders/{count}\": context deadline exceeded"),
        2 => format!("HTTP 429 Too Many Requests: rate limit reached at {count} requests a minute"),
        3 => format!("OSError: [Errno 28] No space left on device: '/var/spool/{id:016x}.tmp'"),
        4 => format!("java.net.SocketTimeoutException: Read timed out after {count} ms from 10.0.3.{host}"),
        5 => format!("the ledger of account {id:016x} is off by {count} cents after the nightly merge"),
        6 => format!("shipment {count} has no route from depot {host} to the address {id:016x}"),
        _ => format!("the layout of page {host} in document {id:016x} did not settle in {count} passes"),
    };
    format!("while the worker was handling job {number}: {cause}")
}
