//! The rate limit: suppressed counts, notices for a scope of its own, and folds.

use std::collections::BTreeMap;

use super::*;

/// One notice a second for each key, so that the second failure is over the limit.
fn tight() -> Scenario {
    Scenario::limited(toml::from_str("rate = 1\nburst = 1").unwrap())
}

#[test]
fn a_storm_keeps_to_the_limit_is_counted_exactly_and_hides_no_rare_code() {
    let mut run = Scenario::new();
    for n in 0..100_000 {
        let failure = if n % 2 == 0 { outage } else { mistake };
        run.at(n / 50)
            .send(failure(&format!("tenant{}", n / 20 % 1000)).coded(format!("CODE_{}", n % 20)));
        if n == 50_000 {
            run.send(mistake("acme").coded("RARE"));
        }
    }
    run.settle();
    assert_eq!((run.counted(&everything()), run.totals().failures), (100_001, 100_001));
    assert_eq!(
        run.metric(|counter| matches!(counter, Counter::Failures { .. })),
        100_001.0
    );
    assert_eq!(
        run.metric(|counter| matches!(counter, Counter::Suppressed { .. })),
        run.totals().suppressed as f64
    );
    let rare = SubscribeRequest {
        codes: vec!["RARE".into()],
        ..everything()
    };
    assert_eq!(run.told_to(&rare), ["opened C RARE @acme x1"]);
    assert!(run.updates(&rare, 0)[0].0 <= 1100);

    let (mut notices, mut suppressed_at) = (BTreeMap::new(), BTreeMap::new());
    for (at, update) in run.updates(&everything(), 0) {
        for code in update.notices.into_iter().map(|notice| notice.condition.unwrap().code) {
            let so_far = notices.entry(code).and_modify(|count| *count += 1).or_insert(1);
            // The burst, the rate, and a fold's opening and widening.
            assert!(*so_far <= 50 + at / 100 + 2, "{so_far} notices by {at} ms");
        }
        for entry in update.suppressed {
            // Each entry waits for a batch, so two can come that much closer than a second.
            assert!(
                suppressed_at
                    .insert(entry.code, at)
                    .is_none_or(|before| at - before >= 900)
            );
        }
    }
}

#[test]
fn a_backlog_is_limited_by_its_own_time() {
    let mut run = Scenario::new();
    for n in 0..300 {
        run.engine.advance(START + n * SECOND);
        let batch = RecordBatch {
            records: vec![mistake(&n.to_string()).into_record()],
        };
        let position = run.next_position();
        run.engine
            .handle_records(position, "api", None, &prost::Message::encode_to_vec(&batch));
    }
    assert_eq!((run.settle().told().len(), run.totals().suppressed), (300, 0));
}

#[test]
fn each_service_and_code_has_its_own_allowance_which_a_setting_overrides() {
    let limits = "rate = 1\nburst = 1\noverrides = [{ code = 'loud', rate = 1, burst = 3 }]";
    let mut run = Scenario::limited(toml::from_str(limits).unwrap());
    for scope in ["a", "b", "c", "d"] {
        run.send(mistake(scope))
            .send(mistake(scope).coded("LOUD"))
            .send_as("web", mistake(scope));
    }
    let mut told = run.settle().told();
    told.retain(|line| line.starts_with("suppressed"));
    assert_eq!(
        told,
        ["suppressed LOUD @d x1", "suppressed TYPO @ x3", "suppressed TYPO @ x3"]
    );
}

#[test]
fn a_suppressed_tier_c_still_reaches_its_own_scope_once() {
    let mut run = tight();
    run.send_all([mistake("first"), mistake("acme/chat")])
        .settle()
        .send(outcome(Recovered, "acme"))
        .settle();
    assert_eq!(run.told(), ["opened C TYPO @first x1", "suppressed TYPO @acme/chat x1"]);
    assert_eq!(run.told_to(&scoped("acme")), ["suppressed TYPO @acme/chat x1"]);
    assert_eq!(
        run.told_to(&scoped("acme/chat")),
        ["opened C TYPO @acme/chat x1", "recovered C TYPO @acme/chat"]
    );
    assert_eq!(run.terms(), (1, 0, 0));
}

#[test]
fn a_condition_known_only_to_its_scope_opens_for_the_others_when_there_is_allowance() {
    let mut run = tight();
    run.send_all([mistake("first"), mistake("acme")])
        .settle()
        .skip()
        .send(mistake("acme"))
        .settle();
    assert_eq!(run.told(), ["opened C TYPO @acme x1"]);
    assert_eq!(
        run.told_to(&scoped("acme")),
        ["opened C TYPO @acme x1", "repeated C TYPO @acme x1"]
    );
}

#[test]
fn notices_for_a_scope_of_its_own_have_a_limit_too() {
    let mut run = Scenario::limited(toml::from_str("rate = 1\nburst = 1\nown_scope_rate = 2").unwrap());
    run.send_all(["a", "b", "c", "d"].map(mistake)).settle();
    assert_eq!(
        ["b", "c", "d"].map(|scope| run.notices(&scoped(scope)).len()),
        [1, 1, 0]
    );
    assert_eq!(run.counted(&everything()), 4);
}

#[test]
fn a_flood_of_codes_is_counted_as_one_and_spares_known_codes_blocks_and_other_services() {
    let mut run = Scenario::new();
    run.send(mistake("a"))
        .send_all((0..1000).map(|n| mistake("a").coded(format!("CODE_{n}"))));
    run.send(mistake("b"))
        .send(block("b"))
        .send_as("web", mistake("c"))
        .settle();
    let spared = ["opened C TYPO @b x1", "opened A UNPAID @b x1", "opened C TYPO @c x1"];
    let told = run.told();
    assert_eq!(told[200..203], spared);
    assert_eq!(told[203..], ["suppressed _OTHER @a x801"]);
}

#[test]
fn a_flood_of_services_is_counted_as_one() {
    let mut run = Scenario::limited(toml::from_str("new_key_rate = 1").unwrap());
    for n in 0..150 {
        run.send_as(&format!("service{n}"), mistake("a"));
    }
    let (_, update) = run.settle().updates(&everything(), 0).pop().unwrap();
    assert_eq!(
        (&*update.suppressed[0].service, update.suppressed[0].count),
        ("_other", 50)
    );
}

#[test]
fn a_fold_starts_at_one_tenant_widens_and_shows_nobody_s_words() {
    let private = |scope| Failure {
        message: "secret".into(),
        title: "secret".into(),
        ..outage(scope).op("secret")
    };
    let mut run = tight();
    run.send(outage("first"))
        .send_all(["acme/a", "acme/b"].map(private))
        .wait(200);
    assert_eq!(run.told(), ["opened B DOWN @first x1", "opened B DOWN @acme x2"]);
    assert_eq!(run.status("zeta").level(), StatusLevel::Ok);
    assert_eq!(run.send(private("beta")).wait(200).told(), ["changed B DOWN @ x1"]);
    assert_eq!(run.status("zeta").level(), StatusLevel::Recovering);
    assert_eq!(run.told_to(&scoped("zeta")), ["changed B DOWN @ x1"]);
    assert!(!format!("{:?}", run.settle().notices(&everything())).contains("secret"));
}

#[test]
fn narrower_outcomes_count_against_a_fold_and_only_one_at_its_scope_ends_it() {
    let mut run = tight();
    run.send_all(["first", "acme/a", "acme/b"].map(|scope| outage(scope).op(scope)))
        .settle()
        .skip()
        .restart();
    run.send(outcome(Recovered, "acme/a"))
        .send(outcome(Recovered, "acme/b").op("acme/b"))
        .settle();
    assert_eq!((run.told().len(), run.terms()), (0, (2, 0, 0)));
    assert_eq!(
        run.send(outcome(Recovered, "acme")).settle().told(),
        ["recovered B DOWN @acme"]
    );
}

#[test]
fn fallbacks_fold_too() {
    let mut run = tight();
    run.send_all(["a", "b", "c"].map(|scope| fallback(scope, "models")))
        .settle();
    assert_eq!(run.standing(), ["C STALE @a", "C STALE @"]);
    assert_eq!(run.status("d").level(), StatusLevel::Degraded);
}

#[test]
fn blocks_and_their_ends_pass_the_limit() {
    let mut run = tight();
    assert_eq!(
        run.send_all((0..300).map(|n| block(&n.to_string())))
            .wait(10)
            .told()
            .len(),
        300
    );
    assert_eq!(run.send(outcome(Recovered, "")).wait(100).told().len(), 300);
}
