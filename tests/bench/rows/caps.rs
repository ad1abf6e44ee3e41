//! Memory with the state, the incidents, the counts, the metrics' labels and the subscribers all at their caps, and a start from that journal.

use crate::{
    harness::*,
    producer,
    subscriber::{Subscriber, check_totals},
    table::{ROUNDS, Target, figure, line, median},
    usage,
    workload::Message,
};

const BATCH: usize = 100;
const BATCHES_PER_FLOOD: usize = 1000;
/// More than the 200 that get a label.
const SERVICES: usize = 250;
/// The default of `api.subscribers_max`.
const SUBSCRIBERS: usize = 10_000;
/// How many services have counts by minute of their own.
const COUNTED_SERVICES: usize = 20;
const MIB: f64 = (1 << 20) as f64;

pub(super) async fn measure() {
    let nats = Nats::start().await;
    let mut gateway = serve(&nats).await;
    let (subscriber, id) = (Subscriber::on(&gateway).await, gateway.process.id());
    let floods: [fn(usize) -> Failure; 4] = [new_instance, new_code, new_operation, new_scope];
    let mut sent = 0;
    for failure in floods {
        sent = flood(&nats, &subscriber, sent, failure).await;
    }
    check_totals(&gateway, sent).await;
    assert!(
        gateway.metric("faultgate_evictions_total").await > 0.0,
        "the state is not full"
    );
    check_incidents_and_counts_are_full(&gateway).await;
    let (state, metrics) = (
        gateway.metric("faultgate_state_bytes").await / MIB,
        gateway.metrics().await,
    );
    assert!(
        metrics.keys().any(|series| series.contains("producer=\"_other\"")),
        "the labels are not at their cap"
    );
    let measured = format!(
        "peak RSS with {} MiB of state and {} series",
        figure(state),
        metrics.len()
    );
    line(
        "Memory at the caps of state, incidents and labels",
        &measured,
        usage::peak_rss(id),
        " MiB",
        Target::AtMost(128.0),
    );

    // Of another service, since the flood folds into conditions above every scope.
    let quiet = |n| SubscribeRequest {
        services: vec!["quiet".into()],
        scope: Some(format!("idle-{n}")),
        ..everything()
    };
    let idle = Subscriber::many(&gateway, SUBSCRIBERS - 1, quiet).await;
    sent = flood(&nats, &subscriber, sent, new_scope).await;
    check_totals(&gateway, sent).await;
    assert_eq!(
        gateway.metric("faultgate_subscribers").await,
        SUBSCRIBERS as f64,
        "subscribers that had no gap"
    );
    let measured = "peak RSS with 10,000 subscribers as well";
    line(
        "Memory at every cap",
        measured,
        usage::peak_rss(id),
        " MiB",
        Target::AtMost(128.0),
    );
    drop((idle, subscriber));

    let mut millis = Vec::new();
    for _ in 0..ROUNDS {
        assert!(gateway.process.terminate().await.success());
        let started = Instant::now();
        gateway = serve(&nats).await;
        millis.push(started.elapsed().as_secs_f64() * 1e3);
        assert_eq!(gateway.totals().await.failures, sent as u64, "failures after a restart");
    }
    let journal = async_nats::jetstream::new(nats.client.clone())
        .get_stream("FAULTGATE_DEFAULT_JOURNAL")
        .await
        .unwrap();
    let measured = format!(
        "{} MiB of journal",
        figure(journal.cached_info().state.bytes as f64 / MIB)
    );
    line(
        "Ready, full journal",
        &measured,
        median(millis),
        " ms",
        Target::AtMost(1000.0),
    );
}

async fn check_incidents_and_counts_are_full(gateway: &Gateway) {
    let mut request = ListIncidentsRequest::default();
    let mut parts = Vec::new();
    loop {
        let page = gateway
            .grpc()
            .list_incidents(request.clone())
            .await
            .unwrap()
            .into_inner();
        parts.extend(page.incidents.into_iter().flat_map(|incident| incident.services));
        if page.next_page_token.is_empty() {
            break;
        }
        request.page_token = page.next_page_token;
    }
    assert!(
        parts.iter().any(|part| part.service == "_other"),
        "the incidents have room for more services"
    );
    let mut instances = parts.iter().flat_map(|part| &part.instances);
    assert!(
        instances.any(|instances| instances.count > 0 && instances.worst.is_empty()),
        "the incidents have room for all their detail"
    );
    let counts = gateway.grpc().list_counts(ListCountsRequest::default()).await.unwrap();
    assert_eq!(
        counts.get_ref().services.len(),
        COUNTED_SERVICES,
        "services with counts"
    );
}

/// Sends failures numbered from `first`, waits until all are in the feed, and returns the next number.
async fn flood(nats: &Nats, subscriber: &Subscriber, first: usize, failure: fn(usize) -> Failure) -> usize {
    let message = |index: usize| {
        let numbers = first + index * BATCH..first + (index + 1) * BATCH;
        Message::new(&format!("service-{}", index % SERVICES), numbers.map(failure))
    };
    let messages: Vec<_> = (0..BATCHES_PER_FLOOD).map(message).collect();
    producer::publish(&nats.client, &messages, Duration::ZERO).await;
    let sent = first + BATCHES_PER_FLOOD * BATCH;
    subscriber.counts(sent).await;
    sent
}

fn of_any_tier(number: usize, scope: &str) -> Failure {
    let message = format!("request {number} failed: the upstream gave no usable answer in time");
    Failure {
        message,
        ..[block, outage, mistake][number % 3](scope)
    }
}

/// Each service fails on ten dependencies, and no process does so twice.
fn new_instance(number: usize) -> Failure {
    Failure {
        dependency: format!("db-{}:5432", number % 10),
        attributes: [("k8s.pod.name".into(), format!("pod-{number}"))].into(),
        ..of_any_tier(number, "acme")
    }
}

fn new_code(number: usize) -> Failure {
    Failure {
        code: format!("CODE_{number}"),
        ..of_any_tier(number, "acme")
    }
}

fn new_operation(number: usize) -> Failure {
    Failure {
        correlation_id: format!("job-{number}"),
        ..of_any_tier(number, "acme")
    }
}

fn new_scope(number: usize) -> Failure {
    of_any_tier(number, &format!("tenant-{number}"))
}
