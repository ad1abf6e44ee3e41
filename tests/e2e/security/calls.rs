//! Every call, by each protocol, with each kind of token.

use std::collections::BTreeSet;

use tonic::Code::{self, NotFound, Ok as Allowed, PermissionDenied, Unauthenticated};

use super::*;

/// The gRPC method, the HTTP route, the right that it takes, and what another tenant gets for asking about `acme`.
const CALLS: [(&str, &str, &str, Code); 12] = [
    ("Publish", "/v1/records", "publish", PermissionDenied),
    ("Subscribe", "/v1/events", "subscribe", PermissionDenied),
    ("ListConditions", "/v1/conditions", "subscribe", PermissionDenied),
    ("Explain", "/v1/explain", "subscribe", NotFound),
    ("RelayAction", "/v1/conditions/{id}/actions", "act", NotFound),
    ("Probe", "/v1/conditions/{id}/probe", "publish", NotFound),
    ("DismissCondition", "/v1/conditions/{id}/dismiss", "act", NotFound),
    ("ListIncidents", "/v1/incidents", "subscribe", PermissionDenied),
    ("GetIncident", "/v1/incidents/{id}", "subscribe", NotFound),
    ("DismissIncident", "/v1/incidents/{id}/dismiss", "act", NotFound),
    ("ListCounts", "/v1/counts", "subscribe", PermissionDenied),
    ("GetGateway", "/v1/gateway", "", Allowed),
];

const PUBLIC: [&str; 7] = [
    "/",
    "/faultgate.js",
    "/chat",
    "/assets/{name}",
    "/grpc.health.v1.Health/{method}",
    "/grpc.reflection.v1.ServerReflection/{method}",
    "/grpc.reflection.v1alpha.ServerReflection/{method}",
];

async fn by_grpc(gateway: &Gateway, method: &str, token: &str, id: &str) -> Code {
    let (mut client, scope, id) = (gateway.grpc(), Some("acme".into()), id.to_owned());
    let refusal = match method {
        "Publish" => client.publish(with(token, publishing([mistake("acme")]))).await.err(),
        "Subscribe" => client
            .subscribe(with(token, SubscribeRequest { scope, ..everything() }))
            .await
            .err(),
        "ListConditions" => client
            .list_conditions(with(
                token,
                ListConditionsRequest {
                    scope,
                    ..Default::default()
                },
            ))
            .await
            .err(),
        "RelayAction" => client
            .relay_action(with(
                token,
                RelayActionRequest {
                    id,
                    action_id: "retry".into(),
                    ..Default::default()
                },
            ))
            .await
            .err(),
        "DismissCondition" => client
            .dismiss_condition(with(
                token,
                DismissConditionRequest {
                    id,
                    ..Default::default()
                },
            ))
            .await
            .err(),
        "Probe" => {
            let request = ProbeRequest {
                id,
                ..Default::default()
            };
            client.probe(with(token, request)).await.err()
        }
        "Explain" => {
            let subject = Some(explain_request::Subject::Id(id));
            client
                .explain(with(
                    token,
                    ExplainRequest {
                        subject,
                        ..Default::default()
                    },
                ))
                .await
                .err()
        }
        "ListIncidents" => {
            let request = ListIncidentsRequest {
                scope,
                ..Default::default()
            };
            client.list_incidents(with(token, request)).await.err()
        }
        "GetIncident" => {
            let request = GetIncidentRequest {
                id,
                ..Default::default()
            };
            client.get_incident(with(token, request)).await.err()
        }
        "DismissIncident" => {
            let request = DismissIncidentRequest {
                id,
                ..Default::default()
            };
            client.dismiss_incident(with(token, request)).await.err()
        }
        "ListCounts" => client
            .list_counts(with(token, ListCountsRequest::default()))
            .await
            .err(),
        "GetGateway" => client
            .get_gateway(with(token, GetGatewayRequest::default()))
            .await
            .err(),
        other => panic!("no request for {other}"),
    };
    refusal.map_or(Allowed, |status| status.code())
}

async fn by_http(gateway: &Gateway, route: &str, token: &str, id: &str) -> Code {
    let url = format!("{}{}", gateway.api, route.replace("{id}", id));
    let request = match route {
        "/v1/gateway" | "/v1/counts" | "/v1/incidents/{id}" => gateway.http.get(url),
        "/v1/events" | "/v1/conditions" | "/v1/incidents" => gateway.http.get(format!("{url}?scope=acme")),
        "/v1/records" => gateway.http.post(url).body(r#"{"scope": "acme", "code": "X"}"#),
        "/v1/explain" => gateway.http.post(url).body(json!({"id": id}).to_string()),
        _ => gateway.http.post(url).body(r#"{"action_id": "retry"}"#),
    };
    let response = if token.is_empty() {
        request
    } else {
        request.bearer_auth(token)
    }
    .send()
    .await
    .unwrap();
    match response.status().as_u16() {
        200 => Allowed,
        401 => Unauthenticated,
        403 => PermissionDenied,
        404 => NotFound,
        other => panic!("{route} answered {other}"),
    }
}

#[tokio::test]
async fn each_call_answers_each_token_as_it_should() {
    let (gateway, _files) = closed("rules.flap_after = 0").await;
    let all = json!({"can": ["publish", "subscribe", "act"]});
    for grpc in [true, false] {
        let condition = open(&gateway, outage("acme")).await;
        for (method, route, right, for_another_tenant) in CALLS {
            let id = if method.ends_with("Incident") {
                &condition.incident_id
            } else {
                &condition.id
            };
            let other_rights: Vec<_> = ["publish", "subscribe", "act", "details"]
                .into_iter()
                .filter(|own| *own != right)
                .collect();
            let tokens = [
                ("no", String::new(), Unauthenticated),
                (
                    "a wrong",
                    hs256("another secret, just as long as ours", &claims(all.clone(), 3600)),
                    Unauthenticated,
                ),
                ("an expired", hs256(SECRET, &claims(all.clone(), -1)), Unauthenticated),
                ("another tenant's", tenant("acme2"), for_another_tenant),
                ("a prefix's", tenant("acm"), for_another_tenant),
                (
                    "another lane's",
                    token(json!({"can": all["can"], "lanes": ["other"]})),
                    PermissionDenied,
                ),
                (
                    "a lesser",
                    token(json!({"can": other_rights})),
                    if right.is_empty() { Allowed } else { PermissionDenied },
                ),
                // The counts cover every tenant, so they are for none.
                (
                    "the right",
                    if method == "ListCounts" {
                        token(all.clone())
                    } else {
                        tenant("acme")
                    },
                    Allowed,
                ),
            ];
            for (kind, token, expected) in tokens {
                let got = match grpc {
                    true => by_grpc(&gateway, method, &token, id).await,
                    false => by_http(&gateway, route, &token, id).await,
                };
                assert_eq!(got, expected, "{} with {kind} token", if grpc { method } else { route });
            }
        }
    }
    let mut health = tonic_health::pb::health_client::HealthClient::new(gateway.channel.clone());
    health
        .check(tonic_health::pb::HealthCheckRequest::default())
        .await
        .unwrap();
}

#[tokio::test]
async fn the_endpoints_for_sdks_take_the_same_tokens_and_keep_a_tenant_in_its_scope() {
    let (gateway, _files) = closed("").await;
    let scope = json!([{"key": "faultgate.scope", "value": {"stringValue": "acme"}}]);
    let logs =
        json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"severityNumber": 17, "attributes": scope}]}]}]});
    let event = format!(
        "{{}}\n{}\n{}",
        json!({"type": "event"}),
        json!({"message": "x", "tags": {"faultgate.scope": "acme"}})
    );
    let reader = token(json!({"can": ["subscribe"]}));
    for (token, expected) in [
        ("", [401, 403]),
        (&reader, [403; 2]),
        (&tenant("beta"), [403; 2]),
        (&tenant("acme"), [200; 2]),
    ] {
        let otlp = gateway
            .http
            .post(format!("{}/v1/logs", gateway.api))
            .bearer_auth(token)
            .body(logs.to_string());
        let sentry = gateway
            .http
            .post(format!("{}/api/1/envelope/?sentry_key={token}", gateway.api))
            .body(event.clone());
        assert_eq!(
            [
                otlp.send().await.unwrap().status(),
                sentry.send().await.unwrap().status()
            ],
            expected
        );
    }
    for path in ["/v1/traces", "/v1/metrics"] {
        assert_eq!(gateway.post(path, "{}").await.0, 401, "{path}");
    }
}

#[tokio::test]
async fn through_a_sentry_tunnel_the_dsn_gives_the_token_the_lane_and_the_service() {
    let (gateway, _files) = closed("").await;
    let shop = token(json!({"can": ["publish"], "services": ["shop", "chat"]}));
    for (dsn, expected) in [
        (None, 403),
        (Some("http://wrong@localhost/sentry/shop/1".into()), 403),
        (Some(format!("http://{shop}@localhost/sentry/bank/1")), 403),
        (Some(format!("http://{shop}@localhost/sentry/nowhere/shop/1")), 404),
        (Some(format!("http://{shop}:old@localhost/sentry/default/shop/1")), 200),
    ] {
        let body = [json!({"dsn": dsn}), json!({"type": "event"}), json!({"message": "x"})];
        let body = body.map(|line| line.to_string()).join("\n");
        let request = gateway.http.post(format!("{}/api/1/envelope/", gateway.api));
        assert_eq!(request.body(body).send().await.unwrap().status(), expected, "{dsn:?}");
    }
    eventually("the shop's condition", async || {
        let conditions = list(&gateway, &operator()).await.unwrap();
        conditions.iter().map(|condition| &condition.service).eq(["shop"])
    })
    .await;
}

#[test]
fn every_route_has_a_row() {
    let mut routes = BTreeSet::new();
    let mut paths = vec![std::path::PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../crates/gateway/src/api")];
    while let Some(path) = paths.pop() {
        // The ops port has no tokens, and the SDKs' endpoints have a test of their own.
        if path.ends_with("ops.rs") || path.ends_with("sdk") {
            continue;
        }
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = std::fs::read_to_string(path).unwrap();
        let source = source
            .replace(".route_service(", ".route(")
            .replace(".nest(", ".route(");
        for after_route in source.split(".route(").skip(1) {
            routes.insert(after_route.split('"').nth(1).unwrap().to_owned());
        }
    }
    let rows = CALLS.iter().flat_map(|call| [call.0, call.1]).chain(PUBLIC);
    assert_eq!(routes, rows.map(String::from).collect());
}
