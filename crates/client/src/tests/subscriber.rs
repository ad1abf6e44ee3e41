//! The subscriber, against scripted connections.

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};
use tonic::{Code, Status};

use super::*;
use crate::{
    Event, Gateway, SetupError, Subscriber,
    v1::{self, Condition, NoticeKind, StatusLevel, SubscribeResponse, subscribe_response::Event as Wire},
};

type Step = Result<SubscribeResponse, Status>;

/// Each connection plays its steps and then falls silent. Also returns the cursors that were sent.
fn scripted(connections: Vec<Vec<Step>>) -> (Subscriber, Arc<Mutex<Vec<String>>>) {
    let (mut connections, cursors) = (connections.into_iter(), Arc::new(Mutex::new(Vec::new())));
    let sent = Arc::clone(&cursors);
    let subscriber = Subscriber::new(v1::SubscribeRequest::default(), move |request| {
        lock(&sent).push(request.cursor);
        let steps = stream::iter(connections.next().unwrap()).chain(stream::pending());
        Box::pin(async { Ok(steps.boxed()) })
    });
    (subscriber, cursors)
}

fn condition(id: &str) -> Condition {
    Condition {
        id: id.into(),
        standing: id != "passing",
        ..Condition::default()
    }
}

fn incident(id: &str) -> v1::Incident {
    v1::Incident {
        id: id.into(),
        ..v1::Incident::default()
    }
}

fn response(cursor: &str, event: Wire) -> SubscribeResponse {
    SubscribeResponse {
        cursor: cursor.into(),
        time: None,
        event: Some(event),
    }
}

fn chunk(id: &str, cursor: &str) -> SubscribeResponse {
    let status = Some(v1::Status {
        level: StatusLevel::Blocked.into(),
        ..v1::Status::default()
    });
    response(
        cursor,
        Wire::Snapshot(v1::Snapshot {
            conditions: vec![condition(id)],
            last: !cursor.is_empty(),
            status,
            incidents: vec![incident(id)],
            ..Default::default()
        }),
    )
}

fn notice(kind: NoticeKind, id: &str, cursor: &str) -> SubscribeResponse {
    let notice = v1::Notice {
        kind: kind.into(),
        condition: Some(condition(id)),
        ..v1::Notice::default()
    };
    response(
        cursor,
        Wire::Update(v1::Update {
            notices: vec![notice],
            ..v1::Update::default()
        }),
    )
}

/// The next event, and what is held after it.
async fn step(subscriber: &mut Subscriber) -> String {
    let event = format!("{:?}", subscriber.next().await.unwrap());
    let held: String = subscriber.conditions().map(|it| &*it.id).collect();
    format!(
        "{} {held}{}",
        event.split('(').next().unwrap(),
        if subscriber.is_stale() { "?" } else { "" }
    )
}

#[tokio::test(start_paused = true)]
async fn it_resumes_from_its_cursor_and_keeps_what_stands() {
    let down = || Err(Status::unavailable("down"));
    let gap = || Ok(response("", Wire::Gap(v1::Gap::default())));
    let (mut subscriber, cursors) = scripted(vec![
        vec![
            Ok(chunk("a", "")),
            Ok(chunk("b", "1")),
            Ok(notice(NoticeKind::Opened, "passing", "2")),
            down(),
        ],
        vec![down()],
        vec![
            Ok(notice(NoticeKind::Ended, "a", "3")),
            Ok(notice(NoticeKind::Opened, "c", "4")),
            down(),
        ],
        vec![gap(), Ok(chunk("x", "")), down()],
        vec![gap(), Ok(chunk("d", "9"))],
    ]);
    for expected in [
        "Snapshot ab",
        "Update ab",
        "Disconnected ab?",
        "Update b",
        "Update bc",
        "Disconnected bc?",
        "Gap bc?",
        "Disconnected bc?",
        "Gap bc?",
        "Snapshot d",
    ] {
        assert_eq!(step(&mut subscriber).await, expected);
        assert_eq!(subscriber.status().unwrap().level(), StatusLevel::Blocked);
    }
    assert_eq!(*lock(&cursors), ["", "2", "2", "4", "4"]);
    assert_eq!(subscriber.cursor(), "9");
}

#[tokio::test(start_paused = true)]
async fn it_keeps_the_open_incidents() {
    let told = |kind: NoticeKind, id: &str| {
        let notice = v1::IncidentNotice {
            kind: kind.into(),
            incident: Some(incident(id)),
        };
        let update = v1::Update {
            incidents: vec![notice],
            ..v1::Update::default()
        };
        Ok(response("2", Wire::Update(update)))
    };
    let (mut subscriber, _) = scripted(vec![vec![
        Ok(chunk("a", "")),
        Ok(chunk("b", "1")),
        told(NoticeKind::Opened, "c"),
        told(NoticeKind::Ended, "a"),
        Ok(chunk("d", "3")),
    ]]);
    for expected in ["ab", "abc", "bc", "d"] {
        subscriber.next().await.unwrap();
        assert_eq!(subscriber.incidents().map(|it| &*it.id).collect::<String>(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn silence_is_noticed_however_often_the_caller_cancels() {
    let (mut subscriber, _) = scripted(vec![vec![Ok(chunk("a", "1"))]]);
    assert_eq!(step(&mut subscriber).await, "Snapshot a");
    let began = Instant::now();
    for _ in 0..4 {
        timeout(secs(7), subscriber.next()).await.unwrap_err();
    }
    assert!(matches!(subscriber.next().await, Ok(Event::Disconnected(_))));
    assert_eq!(began.elapsed(), secs(30));
}

#[tokio::test(start_paused = true)]
async fn a_stale_lane_stays_stale_until_a_heartbeat_says_otherwise() {
    let beat = |stale| {
        response(
            "",
            Wire::Heartbeat(v1::FeedHeartbeat {
                stale,
                ..v1::FeedHeartbeat::default()
            }),
        )
    };
    let (mut subscriber, _) = scripted(vec![vec![Ok(beat(true)), Ok(chunk("a", "1")), Ok(beat(false))]]);
    for expected in ["Heartbeat ?", "Snapshot a?", "Heartbeat a"] {
        assert_eq!(step(&mut subscriber).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_an_error() {
    let (mut subscriber, _) = scripted(vec![
        vec![Err(Status::unauthenticated("who?"))],
        vec![Ok(chunk("a", "1"))],
    ]);
    assert_eq!(subscriber.next().await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(step(&mut subscriber).await, "Snapshot a");
}

#[tokio::test(start_paused = true)]
async fn a_token_is_checked_and_never_printed() {
    assert!(matches!(Gateway::new("127.0.0.1:1"), Err(SetupError::Address(_))));
    let gateway = Gateway::new("http://127.0.0.1:1").unwrap();
    assert!(matches!(gateway.clone().token("a\nb"), Err(SetupError::Token)));
    assert!(!format!("{:?}", gateway.token("hunter2").unwrap()).contains("hunter2"));
}
