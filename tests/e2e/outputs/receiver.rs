//! An HTTP server that keeps every request, and answers as the test says.

use std::time::Instant;

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch};

use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Accept,
    Refuse(u16),
    /// 429, with a `Retry-After` of so many seconds.
    Throttle(u64),
    Hang,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub path: String,
    pub bytes: Bytes,
    pub json: Value,
    pub answer: Answer,
    pub at: Instant,
    headers: HeaderMap,
}

impl Request {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub(super) struct Receiver {
    pub url: String,
    answer: watch::Sender<Answer>,
    requests: watch::Receiver<Vec<Request>>,
}

impl Receiver {
    pub(super) async fn start(answer: Answer) -> Self {
        Self::enforcing(answer, |_, _| None).await
    }

    /// `objection` sees a body and the requests before it, and may overrule the answer.
    pub(super) async fn enforcing(answer: Answer, objection: fn(&Value, &[Request]) -> Option<Answer>) -> Self {
        let ((answer, chosen), (log, requests)) = (watch::channel(answer), watch::channel(Vec::new()));
        let handle = async move |uri: Uri, headers: HeaderMap, bytes: Bytes| {
            let json = serde_json::from_slice(&bytes).unwrap();
            let answer = objection(&json, &log.borrow()).unwrap_or(*chosen.borrow());
            log.send_modify(|log| {
                log.push(Request {
                    path: uri.path().into(),
                    bytes,
                    json,
                    answer,
                    at: Instant::now(),
                    headers,
                })
            });
            let status = match answer {
                Answer::Accept => StatusCode::NO_CONTENT,
                Answer::Refuse(status) => StatusCode::from_u16(status).unwrap(),
                Answer::Throttle(seconds) => {
                    return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]);
                }
                Answer::Hang => std::future::pending().await,
            };
            (status, [("location", "/elsewhere".to_owned())])
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(handle)).await });
        Self { url, answer, requests }
    }

    /// For the requests that come from now on.
    pub(super) fn answer(&self, answer: Answer) {
        self.answer.send_replace(answer);
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.borrow().clone()
    }

    /// Waits for the first request that is `wanted`.
    pub(super) async fn gets(&self, what: &str, wanted: impl Fn(&Request) -> bool) -> Request {
        self.until(what, |all| all.iter().any(&wanted))
            .await
            .into_iter()
            .find(wanted)
            .unwrap()
    }

    pub(super) async fn until(&self, what: &str, holds: impl Fn(&[Request]) -> bool) -> Vec<Request> {
        within(what, self.requests.clone().wait_for(|all| holds(all)))
            .await
            .unwrap()
            .clone()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for Request { answer, json, .. } in self.requests().iter().rev().take(20).rev() {
                eprintln!("{} {answer:?} {:.600}", self.url, json.to_string());
            }
        }
    }
}
