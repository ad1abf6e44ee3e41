//! Filters by dependency and environment, and who may see a dependency.

use faultgate_proto::{journal::control::Command, v1::subscribe_response::Event};

use super::*;
use crate::{
    feed::{
        Filter, InvalidFilter,
        access::{AccessError, Grant, Right},
    },
    model::work,
};

fn running_in(environment: &str, failure: Failure) -> Failure {
    Failure {
        environment: environment.into(),
        ..failure
    }
}

fn of_dependencies(names: &[&str]) -> SubscribeRequest {
    SubscribeRequest {
        dependencies: names.iter().map(|&name| name.into()).collect(),
        ..everything()
    }
}

fn of_environments(names: &[&str]) -> SubscribeRequest {
    SubscribeRequest {
        environments: names.iter().map(|&name| name.into()).collect(),
        ..everything()
    }
}

fn status_of(run: &Scenario, request: &SubscribeRequest) -> Status {
    Filter::new(request).unwrap().status(&run.replica)
}

fn tenant(can: &[Right]) -> Grant {
    Grant {
        can: can.into(),
        scope: "acme".into(),
        ..Grant::default()
    }
}

/// Every update that the holder of `grant` gets, joined into one.
fn shown_to(run: &Scenario, grant: &Grant, request: &SubscribeRequest) -> Update {
    let filter = Filter::new(request).unwrap().shown_to(grant).unwrap();
    let mut all = Update::default();
    for page in &run.pages {
        let (event, cursor) = page.next_event(&filter, 0);
        assert_eq!(cursor.next_item, None);
        let mut response = SubscribeResponse {
            event,
            ..SubscribeResponse::default()
        };
        grant.show_event(&mut response);
        if let Some(Event::Update(update)) = response.event {
            all.notices.extend(update.notices);
            all.suppressed.extend(update.suppressed);
        }
    }
    all
}

#[test]
fn dependencies_and_environments_narrow_notices_and_snapshots() {
    let mut run = Scenario::new();
    run.send_all([
        running_in("production", outage("a").on("redis")),
        running_in("staging", outage("b").on("redis")),
        running_in("production", outage("c").on("orders-db:5432")),
        outage("d"),
    ])
    .settle();
    let scopes = |request: SubscribeRequest| {
        let noticed = run.notices(&request).into_iter().filter_map(|notice| notice.condition);
        let noticed: String = noticed.map(|condition| condition.scope).collect();
        let listed: String = run
            .snapshot(&request)
            .into_iter()
            .map(|condition| condition.scope)
            .collect();
        assert_eq!(noticed, listed);
        listed
    };
    assert_eq!(scopes(of_dependencies(&[" Redis "])), "ab");
    assert_eq!(scopes(of_dependencies(&["redis", "orders-db:5432"])), "abc");
    assert_eq!(scopes(of_dependencies(&["orders-db"])), "");
    assert_eq!(scopes(of_environments(&["PRODUCTION"])), "ac");
    assert_eq!(scopes(of_environments(&[" "])), "abcd");
    let both = SubscribeRequest {
        environments: vec!["staging".into()],
        ..of_dependencies(&["redis"])
    };
    assert_eq!(scopes(both), "b");

    let field = "environments";
    let too_many = Filter::new(&of_environments(&["staging"; 257]));
    assert_eq!(too_many, Err(InvalidFilter::TooManyValues { field }));
}

#[test]
fn the_counts_of_one_dependency_or_environment_add_up_through_a_storm() {
    let mut run = Scenario::new();
    for n in 0..300 {
        run.send(running_in("production", mistake(&format!("acme/{n}")).on("redis")));
    }
    for n in 0..200 {
        run.send(running_in("staging", mistake(&format!("acme/{n}")).on("stripe")));
    }
    run.wait(MINUTE);
    assert!(run.totals().suppressed > 300, "both are suppressed");
    assert_eq!(run.counted(&of_dependencies(&["redis"])), 300);
    assert_eq!(run.counted(&of_environments(&["staging"])), 200);
}

#[test]
fn a_relayed_action_passes_both_filters() {
    let mut run = Scenario::new();
    run.control(Command::Relay(RelayedAction::default())).settle();
    for request in [of_dependencies(&["redis"]), of_environments(&["staging"])] {
        assert_eq!(run.updates(&request, 0)[0].1.actions.len(), 1);
    }
}

#[test]
fn the_status_is_that_of_the_environments_asked_for_whatever_the_dependencies() {
    let mut run = Scenario::new();
    run.send_all([
        running_in("staging", block("")),
        running_in("production", outage("acme").on("redis")),
        block("acme/chat"),
    ])
    .settle();
    let level = |run: &Scenario, scope: Option<&str>, environments: &[&str]| {
        let request = SubscribeRequest {
            scope: scope.map(Into::into),
            services: vec!["api".into()],
            dependencies: vec!["stripe".into()],
            ..of_environments(environments)
        };
        status_of(run, &request).level()
    };
    for scope in [None, Some("acme/chat")] {
        assert_eq!(level(&run, scope, &[]), StatusLevel::Blocked);
        assert_eq!(level(&run, scope, &["production"]), StatusLevel::Recovering);
        assert_eq!(level(&run, scope, &["production", "staging"]), StatusLevel::Blocked);
        assert_eq!(level(&run, scope, &["test"]), StatusLevel::Ok);
    }
    assert_eq!(level(&run, Some("beta"), &["production"]), StatusLevel::Ok);

    let id = status_of(&run, &of_environments(&["staging"])).condition_id;
    run.control(Command::Dismiss(id)).settle().restart();
    assert_eq!(level(&run, None, &["staging"]), StatusLevel::Ok);
}

#[test]
fn the_status_of_an_environment_takes_the_same_work_however_many_conditions_stand() {
    let steps_beside = |blocks: usize| {
        let mut run = Scenario::new();
        for n in 0..blocks {
            run.send(running_in("staging", block(&format!("t{n}")))).wait(SECOND);
        }
        run.send(running_in("production", outage(""))).settle();
        assert_eq!(run.standing().len(), blocks + 1);
        work::steps_of(|| assert_eq!(status_of(&run, &of_environments(&["production"])).code, "DOWN"))
    };
    assert_eq!(steps_beside(50), steps_beside(1));
}

#[test]
fn what_cannot_name_its_environment_concerns_every_one() {
    let production = of_environments(&["production"]);
    let seen = |run: &Scenario| {
        let code = status_of(run, &production).code;
        assert!(run.snapshot(&production).iter().any(|condition| condition.code == code));
        assert!(run.told_to(&production).concat().contains(&code));
        code
    };
    assert_eq!(seen(Scenario::new().send(quota(85.0)).settle()), "QUOTA_LOW");
    assert_eq!(seen(Scenario::new().send(quota(100.0)).settle()), "QUOTA_EXHAUSTED");
    assert_eq!(seen(Scenario::new().send(beat()).wait(MINUTE)), "PRODUCER_SILENT");

    let mut flood = Scenario::new();
    flood.send_all((0..2000).map(|n| running_in(&format!("preview-{n}"), outage(""))));
    flood.send(running_in("production", outage(""))).settle();
    assert_eq!(seen(&flood), "DOWN");
}

#[test]
fn a_tenant_sees_a_dependency_only_with_details_and_only_in_its_own_scope() {
    let mut run = Scenario::new();
    run.send(running_in("production", outage("").on("shared-db")));
    for n in 0..300 {
        run.send(running_in("production", mistake(&format!("acme/{n}")).on("own-db")));
    }
    run.wait(MINUTE);

    let plain = shown_to(&run, &tenant(&[Right::Subscribe]), &everything());
    assert!(!plain.suppressed.is_empty());
    assert!(!format!("{plain:?}").contains("-db"), "{plain:?}");
    assert!(plain.suppressed.iter().all(|entry| entry.environment == "production"));
    for condition in plain.notices.into_iter().filter_map(|notice| notice.condition) {
        assert_eq!(condition.environment, "production");
        assert_eq!(condition.sample.unwrap().environment, "production");
    }

    let detailed = shown_to(&run, &tenant(&[Right::Subscribe, Right::Details]), &everything());
    assert_eq!(detailed.suppressed[0].dependency, "own-db");
    let text = format!("{:?}", detailed.notices);
    assert!(text.contains("DOWN") && text.contains("own-db") && !text.contains("shared-db"));
}

#[test]
fn a_tenant_cannot_find_a_dependency_out_with_the_filter() {
    let mut run = Scenario::new();
    run.send_all([outage("").on("shared-db"), outage("acme").on("own-db")])
        .settle();
    let filter = |name| Filter::new(&of_dependencies(&[name])).unwrap();
    for name in ["own-db", "shared-db", "no-such-db"] {
        let refused = filter(name).shown_to(&tenant(&[Right::Subscribe]));
        assert_eq!(refused, Err(AccessError::Dependencies));
    }
    let detailed = tenant(&[Right::Subscribe, Right::Details]);
    for (name, found) in [("own-db", 1), ("shared-db", 0), ("no-such-db", 0)] {
        let noticed = shown_to(&run, &detailed, &of_dependencies(&[name])).notices.len();
        let filter = filter(name).shown_to(&detailed).unwrap();
        let listed = run.replica.entries().filter(|entry| filter.takes(entry)).count();
        assert_eq!((noticed, listed), (found, found), "{name}");
    }
}
