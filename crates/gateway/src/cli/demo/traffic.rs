//! Endless varied traffic, for trying out dashboards, alerts and subscribers.

use std::time::Duration;

use faultgate_core::model::units::Span;
use faultgate_proto::v1::{
    ExplainRequest, Failure, Outcome,
    OutcomeKind::{Reconnected, Recovered},
    PublishRequest, Record,
    explain_request::Subject,
    record::Kind,
};
use tokio::time::sleep;

use super::records::{
    BAD_KEY, CANCELLED, CUT_SHORT, INVALID, NO_MODEL, QUOTA, RATE_LIMITED, REFUSED, TIMEOUT, outcome, record,
};
use crate::cli::{
    connect::{self, Connection},
    render::{self, Stop, counted},
};

const BEAT: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Enough that no tenant's turn comes twice in five minutes, which would count as flapping.
const TENANTS: usize = 100;

pub(super) async fn send(
    connection: &Connection,
    duration: Option<Span>,
    stopped: impl Future<Output = ()>,
) -> Result<(), Stop> {
    let (mut stored, mut trouble) = (0, None);
    tokio::select! {
        result = publish_forever(connection, &mut stored, &mut trouble) => result?,
        () = sleep(duration.map_or(Duration::MAX, |span| Duration::from_millis(span.0))) => {}
        () = stopped => {}
    }
    match trouble {
        Some(trouble) if stored == 0 => Err(trouble.into()),
        _ if connection.json => render::print_json(&serde_json::json!({ "accepted": stored })),
        _ => render::print(format_args!("stored {}", counted(stored, "record"))),
    }
}

/// Keeps `stored` and the latest `trouble` up to date, since it ends by being dropped.
async fn publish_forever(
    connection: &Connection,
    stored: &mut u64,
    trouble: &mut Option<String>,
) -> Result<(), String> {
    let mut client = connection.client()?;
    render::remark(format_args!(
        "sending traffic to {}; watch it with `faultgate tail`",
        connection.gateway
    ));
    let run = fastrand::u32(..);
    for number in 0.. {
        for (beat, (service, records)) in round(number, run).into_iter().enumerate() {
            // The id makes a retry count once, should only the answer have been lost.
            let (id, count) = (format!("{run:x}-{number}-{beat}"), records.len() as u64);
            let request = PublishRequest {
                records,
                lane: connection.lane(),
                service: service.into(),
                id,
            };
            while let Err(status) = client.publish(request.clone()).await {
                if !connect::is_transient(&status) {
                    return Err(connection.explain(&status));
                }
                if trouble.replace(connection.explain(&status)).is_none() {
                    render::remark(format_args!("waiting for the gateway: {}", connect::cause(&status)));
                }
                sleep(RETRY_PAUSE).await;
            }
            if trouble.take().is_some() {
                render::remark("connected");
            }
            *stored += count;
            sleep(BEAT).await;
        }
        // Someone asks about the timeouts, which the next round ends with a note. A token may not allow that.
        let failure = Failure {
            service: "payments".into(),
            ..TIMEOUT.failure(&tenant(number + 1))
        };
        let subject = Some(Subject::Failure(failure));
        client
            .explain(ExplainRequest {
                lane: connection.lane(),
                subject,
                reported: true,
            })
            .await
            .ok();
    }
    Ok(())
}

fn tenant(turn: usize) -> String {
    format!("tenant{}", turn % TENANTS)
}

/// Every kind of traffic once, as one batch a beat. Blocks and fallbacks end in the following round,
/// so that a scrape always finds some standing.
fn round(number: usize, run: u32) -> Vec<(&'static str, Vec<Record>)> {
    let tenants = [number + 1, number].map(tenant);
    let [tenant, previous] = tenants.each_ref().map(String::as_str);
    let jobs: Vec<_> = (0..fastrand::usize(4..10))
        .map(|job| format!("job-{run:x}-{number}-{job}"))
        .collect();
    let jobs: Vec<_> = jobs.iter().map(String::as_str).collect();
    let (lost, saved) = jobs.split_at(fastrand::usize(1..3));
    let attempts = |ids: &[&str], attempt| ids.iter().map(|id| RATE_LIMITED.attempt(tenant, id, attempt)).collect();
    let storm = (0..fastrand::u32(200..600)).map(|cart| INVALID.at(&format!("{tenant}/cart{cart}")));
    let wasted = [("tokens".into(), fastrand::u32(200..4000).into())].into();
    let placeholder = Failure {
        message: "[object Object]".into(),
        ..Failure::default()
    };
    let note = "Switch to the standby provider".into();
    let fixed = Outcome {
        kind: Recovered.into(),
        scope: previous.into(),
        note,
        ..Outcome::default()
    };
    vec![
        ("billing", vec![QUOTA.at(tenant), outcome(Recovered, previous, &[])]),
        ("mailer", attempts(&jobs, 1)),
        (
            "search",
            vec![
                NO_MODEL.fallback(tenant, "ranking", "keywords"),
                outcome(Recovered, previous, &[]),
            ],
        ),
        ("checkout", storm.collect()),
        (
            "assistant",
            vec![record(Failure {
                wasted,
                partial_output: true,
                ..CUT_SHORT.failure(tenant)
            })],
        ),
        ("legacy", vec![Record::default(), record(placeholder)]),
        ("payments", vec![TIMEOUT.at(tenant); fastrand::usize(20..200)]),
        ("mailer", attempts(lost, 2)),
        ("assistant", vec![REFUSED.at(tenant), CANCELLED.at(tenant)]),
        ("mailer", attempts(lost, 3)),
        // After the give-ups, so that the runaway guard starts afresh.
        ("mailer", vec![outcome(Recovered, tenant, saved)]),
        ("sync", vec![BAD_KEY.at(tenant), outcome(Recovered, previous, &[])]),
        ("assistant", vec![outcome(Reconnected, tenant, &[])]),
        (
            "payments",
            vec![Record {
                kind: Some(Kind::Outcome(fixed)),
                ..Record::default()
            }],
        ),
    ]
}
