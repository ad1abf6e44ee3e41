//! A failure's attributes name its dependency and its environment.

use serde_json::{Value, json};

use super::*;
use crate::{
    ingest::{self, Item, attributes::Attributes},
    triage::{Triage, TriageSettings},
};

/// The dependency and the environment, after checking that the engine's view, the decoded record and an SDK agree.
fn found_in(attributes: &Value) -> (String, String) {
    let given = json!({"message": "boom", "attributes": attributes}).to_string();
    let records = sniffed(&given);
    let failure = only_failure(&records);
    let found = (failure.dependency.clone(), failure.environment.clone());

    let mut in_views = Vec::new();
    ingest::scan(given.as_bytes(), None, |item, _| {
        if let Item::Failure(view) = item {
            in_views.push((view.evidence.dependency.to_owned(), view.environment.to_owned()));
        }
    });
    assert_eq!(in_views, std::slice::from_ref(&found), "{attributes}");

    // These leave no room to keep any of the others.
    let mut tags = Attributes::default();
    (0..40).for_each(|number| tags.add(&format!("filler{number}"), "x"));
    for (name, value) in &failure.attributes {
        tags.add(name, value);
    }
    let from_sdk = [tags.apply(Failure::default())];
    let from_sdk = only_failure(&from_sdk);
    assert_eq!(
        (&from_sdk.dependency, &from_sdk.environment),
        (&found.0, &found.1),
        "{attributes}"
    );
    found
}

#[test]
fn each_source_of_a_dependency_wins_over_those_after_it() {
    let sources = [
        ("faultgate.dependency", "stripe"),
        ("service.peer.name", "payments"),
        ("peer.service", "old-payments"),
        ("server.address", "pay.example.com"),
        ("net.peer.name", "old.example.com"),
        ("url.full", "https://url.example.com"),
        ("http.url", "https://old-url.example.com"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.system", "anthropic"),
        ("db.system.name", "postgresql"),
        ("db.system", "mysql"),
        ("messaging.system", "kafka"),
        ("rpc.service", "shop.Orders"),
    ];
    for (first, (_, expected)) in sources.iter().enumerate() {
        let attributes = sources[first..].iter().copied().collect();
        assert_eq!(found_in(&attributes).0, *expected);
    }
}

#[test]
fn a_dependency_is_put_together_from_its_parts() {
    let long_url = format!("https://api.example.com:8443/search?q={}", "x".repeat(5000));
    let cases = [
        (json!({"server.address": "db", "server.port": 5432}), "db:5432"),
        (json!({"net.peer.name": "db", "net.peer.port": "5432"}), "db:5432"),
        (json!({"server.address": "db:5432", "server.port": 5432}), "db:5432"),
        (json!({"server.address": "db", "server.port": -1}), "db"),
        (json!({"server.address": "10.0.0.7", "server.port": 443}), "10.0.0.7"),
        (
            json!({"server.address": "10.0.0.7", "server.port": 80, "url.scheme": "https"}),
            "10.0.0.7:80",
        ),
        (
            json!({"server.address": "fd00::7", "server.port": 6379}),
            "[fd00::7]:6379",
        ),
        (
            json!({"server.address": "api", "url.full": "http://api:8080/v1"}),
            "http://api:8080",
        ),
        (json!({"url.full": long_url}), "https://api.example.com:8443"),
        (json!({"url.full": "/orders/7"}), ""),
        (
            json!({"db.system.name": "postgresql", "db.namespace": "orders"}),
            "postgresql/orders",
        ),
        (json!({"db.namespace": "orders"}), ""),
        (json!({"rpc.method": "shop.Orders/Get"}), "shop.Orders"),
        (json!({"rpc.method": "Get"}), ""),
        (json!({"peer.service": " ", "server.address": "db"}), "db"),
    ];
    for (attributes, expected) in cases {
        assert_eq!(found_in(&attributes).0, expected, "{attributes}");
    }
}

#[test]
fn a_server_is_not_its_own_dependency() {
    let mut own = json!({
        "span.kind": "server", "server.address": "shop", "url.full": "http://shop/", "rpc.service": "shop.Orders",
    });
    assert_eq!(found_in(&own).0, "");
    own["faultgate.dependency"] = "stripe".into();
    assert_eq!(found_in(&own).0, "stripe");
}

#[test]
fn the_environment_comes_from_the_first_of_its_names() {
    let names = [
        "faultgate.environment",
        "deployment.environment.name",
        "deployment.environment",
    ];
    for (first, expected) in names.iter().enumerate() {
        let attributes = names[first..].iter().map(|&name| (name, name)).collect();
        assert_eq!(found_in(&attributes).1, *expected);
    }
    assert_eq!(found_in(&json!({"env": "staging"})).1, "");
}

#[test]
fn a_field_wins_over_the_attributes() {
    let attributes = json!({"faultgate.dependency": "stripe", "faultgate.environment": "staging"});
    for (field, expected) in [("dependency", ["own", "staging"]), ("environment", ["stripe", "own"])] {
        let records = sniffed(json!({"message": "boom", field: "own", "attributes": attributes}).to_string());
        let failure = only_failure(&records);
        assert_eq!([&failure.dependency, &failure.environment], expected);
    }
}

#[test]
fn the_engine_gets_the_names_that_the_manual_promises() {
    let triage = Triage::new(&TriageSettings::default()).unwrap();
    let cases = [
        (
            json!({"url.full": "https://API.openai.com:443/v1/chat?key=7"}),
            "api.openai.com",
        ),
        (
            json!({"server.address": "api.openai.com", "server.port": 443}),
            "api.openai.com",
        ),
        (
            json!({"server.address": "orders-db.svc.cluster.local", "server.port": 5432}),
            "orders-db:5432",
        ),
        (
            json!({"url.full": "postgres://app:half/of@orders-db:5432/shop"}),
            "orders-db:5432",
        ),
        (json!({"url.full": "http://api:8080/users/ann@example.com"}), "api:8080"),
        (
            json!({"db.system.name": "postgresql", "db.namespace": "orders"}),
            "postgresql/orders",
        ),
        (json!({"rpc.method": "shop.Orders/Get"}), "shop.orders"),
    ];
    for (attributes, expected) in cases {
        assert_eq!(
            triage.dependency_name(&found_in(&attributes).0),
            expected,
            "{attributes}"
        );
    }
}
