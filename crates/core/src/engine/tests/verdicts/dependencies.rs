//! Dependencies and environments split conditions, narrow outcomes, and are capped.

use super::*;
use crate::state::State;

fn in_environment(environment: &str, failure: Failure) -> Failure {
    Failure {
        environment: environment.into(),
        ..failure
    }
}

#[test]
fn two_databases_that_refuse_are_two_conditions_and_recover_apart() {
    for id in ["", "same request"] {
        let mut run = Scenario::new();
        run.send_all([refused("").op(id), outage("").on("Redis:6379").op(id)])
            .settle()
            .restart();
        assert_eq!(run.dependencies(), [DB, "redis:6379"]);
        run.send(Outcome {
            dependency: "redis:6379".into(),
            ..outcome(Recovered, "")
        })
        .settle();
        assert_eq!(
            (run.dependencies(), run.terms().0),
            (vec![DB.into()], u64::from(id.is_empty()))
        );
        run.send(outcome(Recovered, "")).settle();
        assert_eq!((run.standing().len(), run.terms().0), (0, 1 + u64::from(id.is_empty())));
    }
}

#[test]
fn staging_and_production_are_two_conditions_and_two_operations() {
    let mut run = Scenario::new();
    run.send_all(["staging", "Production"].map(|environment| in_environment(environment, block("").op(1))))
        .settle();
    let environments = |run: &Scenario| -> Vec<_> {
        run.snapshot(&everything())
            .into_iter()
            .map(|one| one.environment)
            .collect()
    };
    assert_eq!(environments(&run), ["staging", "production"]);
    run.send(Outcome {
        environment: "STAGING".into(),
        ..outcome(Recovered, "").op(1)
    })
    .settle();
    assert_eq!(
        (environments(&run), run.terms()),
        (vec!["production".into()], (1, 0, 0))
    );
    assert_eq!(run.send(outcome(Recovered, "").op(1)).settle().terms(), (2, 0, 0));
}

#[test]
fn a_fingerprint_narrows_an_outcome() {
    let mut run = Scenario::new();
    run.send_all(["one", "other"].map(|fingerprint| Failure {
        fingerprint: fingerprint.into(),
        ..outage("")
    }));
    run.send(Outcome {
        fingerprint: "one".into(),
        ..outcome(Recovered, "")
    })
    .settle();
    assert_eq!(
        run.snapshot(&everything())
            .into_iter()
            .map(|one| one.fingerprint)
            .collect::<Vec<_>>(),
        ["other"]
    );
}

#[test]
fn a_crawler_s_hosts_past_twenty_share_a_condition_that_pages_nobody() {
    let mut run = Scenario::new();
    run.each_second(0, 200, |run, second| {
        _ = run.send(outage("").on(&format!("site{second}.example")))
    })
    .settle();
    let dependencies = run.dependencies();
    assert_eq!((dependencies.len(), &*dependencies[20]), (21, "_other"));
    assert_eq!((run.pages(), run.counted(&everything())), (vec![], 200));
    let of_others =
        |counter: &Counter| matches!(counter, Counter::DependencyFailures { dependency, .. } if dependency == "_other");
    assert_eq!(run.metric(of_others), 180.0);
}

#[test]
fn floods_of_dependencies_environments_and_instances_keep_to_the_budget_and_hide_no_block() {
    let budget = 4 << 20;
    let limits = toml::from_str("new_key_rate = 9999\nstate_bytes = '4MiB'").unwrap();
    let mut run = Scenario::limited(limits);
    for n in 0..3000 {
        let failure = [outage, bug][n % 2]("flood")
            .coded(format!("CODE_{}", n % 300))
            .on(&format!("host{n}"));
        let calls = Calls {
            dependency: format!("host{n}"),
            instance: n.to_string(),
            ..calls("flood", 1, 1)
        };
        run.send(failure)
            .send(calls)
            .send(in_environment(&n.to_string(), outage("flood")));
    }
    run.send(block("acme").on("stripe")).settle();
    let block = run.snapshot(&scoped("acme")).pop().unwrap();
    assert_eq!((block.tier(), &*block.dependency), (Tier::A, "stripe"));
    let named: std::collections::BTreeSet<_> = run
        .replica
        .conditions
        .all()
        .map(|entry| &entry.description.dependency)
        .collect();
    assert!(
        named.len() <= 1002 && run.replica.bytes() <= budget,
        "{} names, {} bytes",
        named.len(),
        run.replica.bytes()
    );
    assert_eq!(run.counted(&everything()), 6001);
}

#[test]
fn a_stored_condition_keeps_its_id_and_adopts_the_dependency_of_its_next_failure() {
    let mut run = Scenario::new();
    let id = run
        .send(outage("acme"))
        .send(outage("acme").op(1))
        .settle()
        .skip()
        .latest()
        .id;
    let mut stored = run.replica.checkpoint();
    stored.descriptions[0].knows_dependency = false;
    run.replica = State::default();
    run.replica.apply(&stored);
    run.take_over(run.replica.clone());

    assert_eq!(run.send(refused("acme")).settle().told(), ["changed B DOWN @acme x1"]);
    assert_eq!((run.latest().id, run.dependencies()), (id, vec![DB.into()]));
    assert_eq!(
        run.send(outage("acme").on("redis")).settle().told(),
        ["opened B DOWN @acme x1"]
    );
    run.send(Outcome {
        dependency: DB.into(),
        ..outcome(Recovered, "acme")
    })
    .settle();
    assert_eq!((run.dependencies(), run.terms()), (vec!["redis".into()], (2, 0, 0)));
}

#[test]
fn a_failure_that_must_page_nobody_blocks_its_scope_quietly() {
    let muted = |failure| Failure {
        notify: Some(false),
        ..failure
    };
    let mut run = Scenario::new();
    run.send(muted(block("ci/branch")));
    run.each_second(1, 200, |run, second| {
        _ = run.send_all([refused("ci").op(second), bug("ci")].map(muted))
    });
    assert_eq!(
        (run.status("ci/branch").level(), run.pages()),
        (StatusLevel::Blocked, vec![])
    );
    assert_eq!(
        run.send(block("ci/branch")).settle().pages(),
        ["199: page UNPAID @ci/branch"]
    );
}

#[test]
fn a_fully_typed_failure_takes_a_name_or_a_connection_from_its_text_but_no_address_in_passing() {
    let cases = [
        ("request 7 to orders-db2:5432 failed", "orders-db2:5432"),
        ("connect ECONNREFUSED 10.0.3.7:5432", "10.0.3.7:5432"),
        ("POST https://api.stripe.com/v1/charges failed", "api.stripe.com"),
        ("request 7 to 10.0.3.7:8443 failed", ""),
        ("request 7 to 10.0.3.7:8443 failed in pay.rs", ""),
    ];
    for (message, dependency) in cases {
        let mut run = Scenario::new();
        run.send(Failure {
            message: message.into(),
            ..outage("")
        })
        .settle();
        assert_eq!(run.dependencies(), [dependency], "{message}");
    }
}
