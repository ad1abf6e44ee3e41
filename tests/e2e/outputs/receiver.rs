//! An HTTP server that keeps every request, and answers as the test says.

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
    Hang,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub path: String,
    pub bytes: Bytes,
    pub json: Value,
    pub answer: Answer,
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
        let ((answer, chosen), (log, requests)) = (watch::channel(answer), watch::channel(Vec::new()));
        let handle = async move |uri: Uri, headers: HeaderMap, bytes: Bytes| {
            let (answer, json) = (*chosen.borrow(), serde_json::from_slice(&bytes).unwrap());
            log.send_modify(|log| {
                log.push(Request {
                    path: uri.path().into(),
                    bytes,
                    json,
                    answer,
                    headers,
                })
            });
            let status = match answer {
                Answer::Accept => StatusCode::NO_CONTENT,
                Answer::Refuse(status) => StatusCode::from_u16(status).unwrap(),
                Answer::Hang => std::future::pending().await,
            };
            (status, [("location", "/elsewhere")])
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
