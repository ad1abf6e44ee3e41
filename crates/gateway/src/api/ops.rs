//! The ops port: metrics and probes. It serves no failure's text.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Extension, Router,
    extract::Request,
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    routing::get,
};

use super::{guard, refusal::Refusal};
use crate::service::Service;
use crate::telemetry::Telemetry;

pub(crate) fn router(service: Arc<Service>, telemetry: Telemetry) -> Router {
    let metrics = async move |Extension(peer): Extension<SocketAddr>, headers: HeaderMap| {
        // Scrapers name the versions of the format that they take; people and curl do not.
        let accept = headers
            .get(header::ACCEPT)
            .and_then(|accept| accept.to_str().ok())
            .unwrap_or("");
        let scraper = (accept.contains("version=") || accept.contains("openmetrics")).then_some(peer.ip());
        (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            telemetry.render(scraper),
        )
    };
    let config = service.config.clone();
    let by_our_name = middleware::from_fn(move |request: Request, next: Next| {
        let checked = if config.ops_listen.ip().is_loopback() {
            guard::check_host(&config.api, &request)
        } else {
            Ok(())
        };
        async move {
            checked?;
            Ok::<_, Refusal>(next.run(request).await)
        }
    });
    let ready = async move || match service.why_not_ready() {
        None => (StatusCode::OK, "ready\n".into()),
        Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    };
    Router::new()
        .route("/metrics", get(metrics))
        // Never depends on NATS: a sidecar's probe must not take its application down.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || (StatusCode::NOT_FOUND, "this port has /metrics, /healthz and /readyz\n"))
        .layer(by_our_name)
}
