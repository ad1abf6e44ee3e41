//! What one client may take up.

use std::io::Write;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::{Code, codec::CompressionEncoding};

use super::*;

/// Sends `bytes`, and returns all that comes until the gateway closes the connection.
async fn exchange(gateway: &Gateway, bytes: &str) -> String {
    let mut socket = TcpStream::connect(&gateway.api["http://".len()..]).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    let mut answer = Vec::new();
    let _reset = within("the connection to close", socket.read_to_end(&mut answer)).await;
    String::from_utf8_lossy(&answer).into()
}

#[tokio::test]
async fn subscribers_are_capped_for_each_token_and_in_all() {
    let (gateway, _files) = closed("api = { subscribers_max = 2, subscribers_per_token_max = 1 }").await;
    let subscribe = async |token: &str| gateway.grpc().subscribe(with(token, everything())).await;
    let [one, two, three] = ["one", "two", "three"].map(tenant);
    let first = subscribe(&one).await.unwrap();
    assert!(
        subscribe(&one)
            .await
            .unwrap_err()
            .message()
            .contains("api.subscribers_per_token_max")
    );
    let _second = subscribe(&two).await.unwrap();
    let full = subscribe(&three).await.unwrap_err();
    assert!(
        full.code() == Code::ResourceExhausted && full.message().contains("api.subscribers_max"),
        "{full}"
    );
    drop(first);
    eventually("a free place", async || subscribe(&one).await.is_ok()).await;
}

/// How many of 101 subscriptions with a token of this grant are let in.
async fn admitted(gateway: &Gateway, grant: Value) -> usize {
    let token = token(grant);
    let mut open = Vec::new();
    for _ in 0..101 {
        let request = gateway.http.get(format!("{}/v1/events", gateway.api));
        let response = request.bearer_auth(&token).send().await.unwrap();
        if response.status() == 429 {
            break;
        }
        open.push(response.error_for_status().unwrap());
    }
    open.len()
}

#[tokio::test]
async fn the_default_cap_of_a_token_holds_for_a_browser_but_not_for_a_service() {
    let (gateway, _files) = closed("").await;
    for (grant, expected) in [
        (json!({"can": ["publish", "subscribe"], "services": ["chat"]}), 101),
        (
            json!({"can": ["publish", "subscribe", "details"], "scope": "acme"}),
            101,
        ),
        (json!({"can": ["publish", "subscribe", "act"], "scope": "acme"}), 100),
        (json!({"can": ["subscribe", "act"]}), 100),
    ] {
        assert_eq!(admitted(&gateway, grant.clone()).await, expected, "{grant}");
    }
}

#[tokio::test]
async fn a_cap_that_was_set_holds_for_a_service_too() {
    let files = Files::new();
    let gateway = Gateway::in_memory()
        .env("FAULTGATE_AUTH_JWT_KEY_FILE", &files.write("jwt.key", SECRET))
        .env("FAULTGATE_API_SUBSCRIBERS_PER_TOKEN_MAX", "100")
        .start()
        .await;
    assert_eq!(admitted(&gateway, json!({"can": ["publish", "subscribe"]})).await, 100);
}

#[tokio::test]
async fn a_connection_beyond_the_cap_is_told_why() {
    let gateway = Gateway::in_memory().config("api.connections_max = 1").start().await;
    let _feed = gateway.feed().await;
    let answer = exchange(&gateway, "GET /v1/gateway HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    assert!(
        answer.starts_with("HTTP/1.1 429") && answer.contains("api.connections_max"),
        "{answer}"
    );
    assert_eq!(gateway.probe("/healthz").await.0, 200);
}

#[tokio::test]
async fn slow_and_idle_connections_are_closed_but_a_quiet_stream_is_not() {
    let gateway = Gateway::in_memory()
        .config("api = { request_timeout = '2s', idle_timeout = '200ms' }")
        .start()
        .await;
    let mut feed = gateway.feed().await;
    let (silent, headless, bodiless, idle) = tokio::join!(
        exchange(&gateway, ""),
        exchange(&gateway, "GET /v1/gateway HTTP/1.1\r\nHost: loc"),
        exchange(
            &gateway,
            "POST /v1/records HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
        ),
        exchange(&gateway, "GET /v1/gateway HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    );
    assert_eq!([silent, headless], ["", ""]);
    assert!(
        bodiless.starts_with("HTTP/1.1 408") && idle.starts_with("HTTP/1.1 200"),
        "{bodiless} {idle}"
    );
    gateway.send([block("")]).await;
    feed.until_counted(1).await;
}

#[tokio::test]
async fn the_size_limit_holds_after_decompression() {
    let gateway = Gateway::in_memory().start().await;
    for (size, http, grpc) in [(1000, 200, None), (4 << 20, 413, Some(Code::ResourceExhausted))] {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(&vec![b'a'; size]).unwrap();
        let request = gateway
            .http
            .post(format!("{}/v1/records", gateway.api))
            .header("content-encoding", "gzip");
        assert_eq!(
            request.body(packed.finish().unwrap()).send().await.unwrap().status(),
            http
        );

        let mut client = GatewayServiceClient::new(gateway.channel.clone()).send_compressed(CompressionEncoding::Gzip);
        let answer = client
            .publish(publishing([Failure {
                message: "a".repeat(size),
                ..Failure::default()
            }]))
            .await;
        assert_eq!(answer.err().map(|status| status.code()), grpc);
    }
}
