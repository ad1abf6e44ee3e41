//! Java, Python and Node exceptions that arrive by NATS, HTTP, OTLP and Sentry at once, at an even pace.

mod ways;

use fastrand::Rng;
use futures_util::future::join_all;

use self::ways::{Report, Request, Way};
use crate::{
    harness::*,
    live::Live,
    table::{Target, figure, line, micros},
    workload::{
        Shape, USUAL,
        traces::{Exception, KINDS, Language, Variety},
    },
};

const WAYS: [Way; 4] = [Way::Nats, Way::Http, Way::Otlp, Way::Sentry];
const FAILURES_EACH_WAY: usize = 1500;
const SPAN: Duration = Duration::from_secs(6);
/// Each with its language, and the bytes of its traces.
const SERVICES: [(&str, Language, usize); 3] = [
    ("orders", Language::Java, USUAL),
    ("billing", Language::Python, 1500),
    ("cart", Language::Node, 700),
];
const TENANTS: usize = 20;
/// One failure in so many is like no other.
const RARE: usize = 10;

pub(super) async fn measure() {
    let mut random = Rng::with_seed(1);
    let requests = WAYS.map(|way| requests(way, &mut random));
    let records = WAYS.len() * FAILURES_EACH_WAY;
    let live = Live::warmed_up(Shape::JavaText(USUAL, Variety::Distinct)).await;
    let sending = async {
        join_all(requests.map(|requests| send(&live, requests))).await;
    };
    let spent = live.spent_on(records, sending).await;
    let measured = format!(
        "{:.0} records/s; nats-server {}; peak RSS {} MiB",
        spent.rate,
        micros(spent.server_cpu),
        figure(spent.peak_rss)
    );
    line(
        "Realistic mix: CPU per record",
        &measured,
        spent.cpu * 1e6,
        " µs",
        Target::None,
    );
}

fn requests(way: Way, random: &mut Rng) -> Vec<Request> {
    let request = |number: usize| {
        let (service, language, bytes) = SERVICES[number % SERVICES.len()];
        let reports: Vec<_> = (0..way.batch()).map(|_| report(language, bytes, random)).collect();
        way.request(service, &reports)
    };
    (0..FAILURES_EACH_WAY / way.batch()).map(request).collect()
}

fn report(language: Language, bytes: usize, random: &mut Rng) -> Report {
    let variety = match random.usize(..RARE) {
        0 => Variety::Distinct,
        _ => Variety::Repeating,
    };
    Report {
        exception: Exception::new(language, random.usize(..KINDS), variety, bytes, random),
        scope: format!("tenant-{}", random.usize(..TENANTS)),
        trace_id: random.u128(..),
    }
}

async fn send(live: &Live, requests: Vec<Request>) {
    let mut pace = tokio::time::interval(SPAN / requests.len() as u32);
    for request in requests {
        pace.tick().await;
        request.send(live).await;
    }
}
