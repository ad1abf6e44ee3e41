//! Accepts connections, within their caps, and serves HTTP/1.1 and HTTP/2 on each.

use std::{convert::Infallible, net::SocketAddr, time::Duration};

use axum::Router;
use http_body_util::BodyExt;
use hyper::{Request, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::watch,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::Status;
use tower::ServiceExt;
use tracing::{debug, warn};

use super::dialect::Dialect;
use crate::config::Api;

/// Connections beyond the cap that are kept for a moment to be told why. Further ones are just closed.
const REFUSALS_MAX: usize = 64;
/// How long a connection that is being closed, or refused, may take about it.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

/// One connection's terms.
struct Connection {
    router: Router,
    peer: SocketAddr,
    /// How long it may wait before its first request, and between later ones.
    patience: [Duration; 2],
    stop: CancellationToken,
}

impl Listener {
    /// `flag` is the one that chooses the address.
    pub(crate) async fn bind(address: SocketAddr, flag: &str) -> Result<Self, String> {
        let bound = TcpListener::bind(address).await.and_then(|socket| {
            Ok(Self {
                address: socket.local_addr()?,
                socket,
            })
        });
        bound.map_err(|error| format!("cannot listen on {address}: {error}; choose another with {flag}"))
    }

    /// Serves until `stop`, and then until the open requests are answered.
    pub(crate) async fn serve(
        self,
        router: Router,
        caps: Api,
        tls: watch::Receiver<Option<TlsAcceptor>>,
        stop: CancellationToken,
    ) {
        let full = Router::new().fallback(async |request: axum::extract::Request| {
            let status = Status::resource_exhausted("too many connections; add replicas or raise api.connections_max");
            Dialect::of(&request).refuse(status)
        });
        let patience = [caps.request_timeout, caps.idle_timeout].map(|span| Duration::from_millis(span.0));
        let (served, refused) = (TaskTracker::new(), TaskTracker::new());
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            let Ok((socket, peer)) =
                accepted.inspect_err(|error| warn!(%error, "cannot accept a connection; check `ulimit -n`"))
            else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = socket.set_nodelay(true);
            let (tracker, router, patience, lifetime) = match served.len() < caps.connections_max.get() {
                true => (&served, router.clone(), patience, Duration::MAX),
                false if refused.len() < REFUSALS_MAX => (&refused, full.clone(), [LINGER, Duration::ZERO], 2 * LINGER),
                false => continue,
            };
            let (connection, tls) = (
                Connection {
                    router,
                    peer,
                    patience,
                    stop: stop.clone(),
                },
                tls.borrow().clone(),
            );
            tracker.spawn(timeout(lifetime, async move {
                let Some(tls) = tls else {
                    return connection.serve(socket).await;
                };
                match timeout(patience[0], tls.accept(socket)).await {
                    Ok(Ok(socket)) => connection.serve(socket).await,
                    Ok(Err(error)) => debug!(%peer, %error, "a TLS handshake failed"),
                    Err(_) => debug!(%peer, "a TLS handshake took too long"),
                }
            }));
        }
        drop(self);
        served.close();
        served.wait().await;
    }
}

impl Connection {
    async fn serve(self, socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self {
            router,
            peer,
            patience: [first, between],
            stop,
        } = self;
        let (open, mut opens) = watch::channel(0_usize);
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            let (busy, response) = (Busy::new(open.clone()), router.clone().oneshot(request));
            // The body keeps the connection busy for as long as it streams.
            async move { Ok::<_, Infallible>(response.await?.map(|body| body.map_err(move |error| (&busy, error).1))) }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        // Pings find subscribers that vanished without closing.
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .max_concurrent_streams(1024);
        builder.http1().max_buf_size(64 << 10);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));

        // A request whose head never ends has not begun, so it counts as idle too.
        let idle = async {
            let mut patience = first;
            while timeout(patience, opens.changed())
                .await
                .is_ok_and(|alive| alive.is_ok())
            {
                patience = if *opens.borrow_and_update() == 0 {
                    between
                } else {
                    Duration::MAX
                };
            }
        };
        let grace = tokio::select! {
            _ = connection.as_mut() => return,
            () = idle => LINGER,
            () = stop.cancelled() => Duration::MAX,
        };
        connection.as_mut().graceful_shutdown();
        let _ = timeout(grace, connection).await;
    }
}

/// Counts as one open request while it lives.
struct Busy(watch::Sender<usize>);

impl Busy {
    fn new(open: watch::Sender<usize>) -> Self {
        open.send_modify(|count| *count += 1);
        Self(open)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
