//! `faultgate incidents` and `faultgate dismiss`, and the counts by minute beside them.

use serde_json::Value;

use crate::harness::*;

/// A gateway in which 30 services cannot reach one database, and `tenants` of the service `chat` are blocked.
async fn troubled(tenants: u64) -> Gateway {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let refused = |number| Failure {
        service: format!("service{number}"),
        dependency: "orders-db:5432".into(),
        environment: "production".into(),
        message: "connect refused | @all \x1b[2J".into(),
        ..outage("")
    };
    let unpaid = |number| Failure {
        service: "chat".into(),
        ..block(&format!("tenant{number}/room"))
    };
    let failures = (0..30).map(refused).chain((0..tenants).map(unpaid));
    gateway.send_from_their_services(failures).await;
    feed.until_counted(30 + tenants).await;
    gateway
}

async fn at(gateway: &Gateway, arguments: &str) -> Run {
    run(arguments, &[("FAULTGATE_GATEWAY", &gateway.api)], b"").await
}

async fn incident_of(gateway: &Gateway, filter: &str) -> String {
    let listed = at(gateway, &format!("incidents --json {filter}")).await.output();
    let listed: ListIncidentsResponse = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed.incidents.len(), 1);
    listed.incidents[0].id.clone()
}

fn assert_has(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "{words} in {text}");
    }
}

#[tokio::test]
async fn the_list_leads_to_a_timeline_that_names_everyone_who_was_hit() {
    let gateway = troubled(40).await;
    let list = at(&gateway, "incidents").await.output();
    assert_has(
        &list,
        &["orders-db:5432 in production", "30 services: connect refused", "2 open"],
    );
    assert!(list.lines().all(|line| line.chars().count() <= 100), "{list}");
    let none = at(&gateway, "incidents --since 7d --environment staging")
        .await
        .output();
    assert_eq!(none, "No incidents in the last 7d match these flags.\n");

    let id = incident_of(&gateway, "--service chat").await;
    let timeline = at(&gateway, &format!("incidents {id}")).await.output();
    assert_has(
        &timeline,
        &["and paging", "Scopes (40)", "tenant0/room", "tenant39/room"],
    );

    let id = incident_of(&gateway, "--dependency orders-db:5432").await;
    let conditions = gateway.conditions().await;
    let condition = conditions.iter().find(|one| one.service == "service0").unwrap();
    let by_condition = at(&gateway, &format!("incidents {} --markdown", condition.id))
        .await
        .output();
    assert_has(
        &by_condition,
        &[&format!("## Incident `{id}`"), "### Services (30)", "`service29`"],
    );
    let report = at(&gateway, &format!("explain {}", condition.id)).await.output();
    assert_has(&report, &[&format!("Incident    {id}"), "and 19 more services"]);
    at(&gateway, "incidents 0123456789abcdef")
        .await
        .refused("0123456789abcdef");
}

#[tokio::test]
async fn dismiss_ends_nothing_unless_it_is_told_what_and_allowed_to() {
    let gateway = troubled(2).await;
    for (arguments, cause) in [
        ("--yes", "required"),
        ("--yes --dependency=", "blank"),
        ("--yes --scope /", "empty"),
        ("--yes --scope tenant0/", "empty"),
        ("--yes 0123456789abcdef", "0123456789abcdef"),
        ("--service chat", "add --yes"),
    ] {
        at(&gateway, &format!("dismiss {arguments}")).await.refused(cause);
    }
    assert_has(
        &at(&gateway, "dismiss --service chat").await.out,
        &["tenant1/room", "This ends 2 conditions"],
    );
    for filter in ["--environment staging", "--dependency https://"] {
        let unmatched = at(&gateway, &format!("dismiss --yes {filter}")).await.output();
        assert_has(&unmatched, &["nothing to dismiss"]);
    }
    assert_eq!(gateway.conditions().await.len(), 32);
}

#[tokio::test]
async fn dismiss_takes_a_scope_a_condition_an_incident_or_hundreds_by_a_filter() {
    let gateway = troubled(300).await;
    // The outages stand above this scope, and stay.
    let scoped = at(&gateway, "dismiss --scope tenant7 --yes").await.output();
    assert_has(&scoped, &["Dismissed 1 condition."]);
    let blocks = at(&gateway, "dismiss --service chat --code unpaid --yes --json")
        .await
        .output();
    let blocks: Value = serde_json::from_str(&blocks).unwrap();
    assert_eq!(blocks["dismissed"].as_array().unwrap().len(), 299);

    let condition = gateway.conditions().await.remove(0);
    for expected in ["Dismissed 1 condition.", "nothing to dismiss"] {
        assert_has(
            &at(&gateway, &format!("dismiss {} -y", condition.id)).await.output(),
            &[expected],
        );
    }
    let report = at(&gateway, &format!("explain {}", condition.id)).await.output();
    assert_has(&report, &["somebody dismissed it"]);
    let mistaken = at(&gateway, &format!("explain {}", condition.incident_id)).await;
    mistaken.refused("that is the id of an incident");
    let rest = at(&gateway, &format!("dismiss {} -y", condition.incident_id))
        .await
        .output();
    assert_has(&rest, &["Dismissed 29 conditions."]);
    assert_eq!(gateway.conditions().await, []);
}

#[tokio::test]
async fn the_counts_by_minute_add_up_for_the_lane_and_for_named_services() {
    let gateway = troubled(5).await;
    for (query, expected) in [("since=1h", (5, 30, 20)), ("services=chat,nobody", (5, 0, 2))] {
        let (_, counts) = gateway.get(&format!("/v1/counts?{query}")).await;
        let counts: ListCountsResponse = serde_json::from_value(counts).unwrap();
        let sum = |tier: fn(&MinuteCount) -> u64| counts.minutes.iter().map(tier).sum::<u64>();
        let sums = (
            sum(|minute| minute.tier_a),
            sum(|minute| minute.tier_b),
            counts.services.len(),
        );
        assert_eq!((sums, &*counts.services[0].service), (expected, "chat"));
    }
    assert_eq!(gateway.get("/v1/counts?since=yesterday").await.0, 400);
}
