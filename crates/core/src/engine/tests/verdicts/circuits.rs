//! Failing calls open a circuit for the fleet.

use super::*;

const OPEN: [&str; 1] = ["CIRCUIT_OPEN @"];

fn of(instance: impl ToString, calls: Calls) -> Calls {
    Calls {
        instance: instance.to_string(),
        ..calls
    }
}

/// What holds after these records have come each second, for 20 s.
fn holding_after(records: &[Calls]) -> Vec<String> {
    let mut run = Scenario::new();
    run.each_second(0, 20, |run, _| _ = run.send_all(records.to_vec()));
    run.holding()
}

#[test]
fn a_fleet_is_held_within_five_seconds_whatever_worked_just_before() {
    for has_a_scope_for_each_chat in [false, true] {
        let mut run = Scenario::new();
        run.each_second(0, 15, |run, second| {
            for pod in 0..20 {
                let chat = format!("chat{second}-{pod}");
                let scope = if has_a_scope_for_each_chat { &chat } else { "" };
                // In the outage's first second, half of the reports still have only successes.
                let works = second < 10 || (second == 10 && pod % 2 == 1);
                run.send(of(pod, calls(scope, u32::from(works) * 100, u32::from(!works) * 2)))
                    .wait(50);
            }
        });
        assert_eq!(run.timeline(), ["13300: opened B CIRCUIT_OPEN @"]);
        assert_eq!(run.holding(), OPEN);
    }
}

#[test]
fn it_takes_four_in_five_of_twenty_calls_or_five_in_a_row() {
    for (ok, failed, opens) in [
        (4, 16, true),
        (5, 15, false),
        (3, 16, false),
        (0, 5, true),
        (0, 4, false),
    ] {
        let mut run = Scenario::new();
        assert_eq!(run.send(calls("", ok, failed)).at(1999).holding(), NOTHING);
        assert_eq!(run.at(2100).holding() == OPEN, opens, "{failed} failed and {ok} worked");
    }
    let mut run = Scenario::new();
    for (minute, ok) in (0..).zip([0, 0, 0, 0, 1, 0, 0, 0, 0, 0]) {
        run.at(minute * MINUTE).send(calls("", ok, 1 - ok));
    }
    assert_eq!(run.settle().timeline(), ["542100: opened B CIRCUIT_OPEN @"]);
}

#[test]
fn samples_the_other_hosts_and_a_setting_of_zero_open_nothing() {
    let sampled = Calls {
        sampled: true,
        ..calls("", 0, 50)
    };
    let other = Calls {
        dependency: "_other".into(),
        ..calls("", 0, 50)
    };
    assert_eq!(holding_after(&[sampled, other]), NOTHING);
    let mut run = Scenario::with(
        Rules {
            circuit_after: 0,
            ..Rules::default()
        },
        Limits::default(),
    );
    assert_eq!(run.send(calls("", 0, 50)).settle().standing(), NOTHING);
}

#[test]
fn a_share_that_is_no_percentage_is_refused() {
    for circuit_percent in [0, 101] {
        let rules = Rules {
            circuit_percent,
            ..Rules::default()
        };
        let refusal = crate::triage::Policy::new(rules, Limits::default(), &Default::default()).unwrap_err();
        assert!(refusal.to_string().contains("give 1 to 100"), "{refusal}");
    }
}

#[test]
fn a_circuit_is_at_the_closest_scope_and_holds_no_tenant_whose_calls_work() {
    let fails = |scope| calls(scope, 0, 100);
    assert_eq!(
        holding_after(&[fails("acme/chat"), fails("acme/mail")]),
        ["CIRCUIT_OPEN @acme"]
    );
    assert_eq!(holding_after(&[fails("acme"), fails("beta")]), OPEN);
    assert_eq!(
        holding_after(&[fails("acme"), calls("gamma", 1, 0), fails("beta")]),
        ["CIRCUIT_OPEN @acme", "CIRCUIT_OPEN @beta"]
    );

    let mut run = Scenario::new();
    run.send(fails("acme"))
        .settle()
        .send(fails("acme"))
        .send(calls("beta", 0, 1));
    assert_eq!(run.settle().holding(), ["CIRCUIT_OPEN @acme"]);
    assert_eq!(run.send(fails("beta")).send(fails("gamma")).settle().holding(), OPEN);
}

#[test]
fn more_than_half_of_the_instances_must_agree() {
    let sick = |pod| of(pod, calls("", 0, 100));
    let well = |pod| of(pod, calls("", 1, 0));
    assert_eq!(holding_after(&[well(1), sick(2)]), NOTHING);
    assert_eq!(holding_after(&[sick(1), sick(2), well(3), well(4)]), NOTHING);
    assert_eq!(holding_after(&[sick(1), sick(2), well(3)]), OPEN);

    // The healthy one reports within the wait, and seldom after that.
    let mut run = Scenario::new();
    run.each_second(0, 100, |run, second| {
        run.send(sick(1))
            .wait(900)
            .send_all((second % 20 == 1).then(|| well(2)));
    });
    assert_eq!(run.told(), NOTHING);
}

#[test]
fn a_pod_that_fails_for_every_tenant_holds_none_while_another_pod_works() {
    let opened = |failing_for: [&str; 2]| {
        let mut run = Scenario::new();
        run.each_second(0, 10, |run, _| {
            run.send_all(failing_for.map(|scope| of("sick", calls(scope, 0, 5))));
            run.send(of("healthy", calls("initech", 1, 0)));
        });
        run.timeline()
    };
    assert_eq!(opened(["acme", "globex"]), NOTHING);
    // Nothing tells a pod that serves one tenant from that tenant's outage.
    assert_eq!(opened(["acme", "acme"]), ["2100: opened B CIRCUIT_OPEN @acme"]);
}

#[test]
fn a_sick_instance_does_not_keep_the_others_held() {
    for (is_a_probe, ends_at) in [(true, 5100), (false, 15_100)] {
        let mut run = Scenario::new();
        run.each_second(0, 200, |run, second| {
            run.send(refused("")).send(of("sick", calls("", 0, 100)));
            if second == 5 && is_a_probe {
                run.send(run.probe("CIRCUIT_OPEN", ""));
            } else if second % 10 == 5 {
                run.send(calls("", 1, 0));
            }
        });
        let mut timeline = run.timeline();
        timeline.retain(|line| line.contains("CIRCUIT_OPEN"));
        let end = format!("{ends_at}: recovered B CIRCUIT_OPEN @");
        assert_eq!(timeline, ["2100: opened B CIRCUIT_OPEN @", &end]);
    }
}

#[test]
fn failed_probes_keep_it_open_under_any_owner_and_without_them_it_expires() {
    let mut run = Scenario::new();
    run.send(calls("", 0, 5));
    for minute in 1..=20 {
        run.settle().restart().at(minute * MINUTE).send(calls("", 0, 1));
    }
    assert_eq!(run.at(HOUR).pages(), ["122: page CIRCUIT_OPEN @", "1500: expired"]);
}

#[test]
fn each_probe_that_works_ends_it_and_a_straggler_does_not_open_it_again() {
    let mut run = Scenario::new();
    for _ in 0..6 {
        run.send_all((0..10).map(|pod| of(pod, calls("", 0, 10))));
        assert_eq!(run.settle().holding(), OPEN);
        assert_eq!(run.send(run.probe("CIRCUIT_OPEN", "")).wait(100).standing(), NOTHING);
        assert_eq!(run.send(of(1, calls("", 0, 1))).settle().standing(), NOTHING);
    }
}

#[test]
fn an_outage_with_a_circuit_is_one_incident_and_one_page() {
    let cases = [(0, "120: page CIRCUIT_OPEN @"), (130, "120: page DOWN @")];
    for (calls_from, page) in cases {
        let mut run = Scenario::new();
        run.each_second(0, 400, |run, second| {
            run.send(refused("").op(second))
                .send_all((second >= calls_from).then(|| calls("", 0, 1)));
        });
        assert_eq!(run.pages(), [page]);
        let standing = run.snapshot(&everything());
        assert!(matches!(&standing[..], [one, other] if one.incident_id == other.incident_id));
    }
}

#[test]
fn an_incident_shows_the_real_error_even_if_its_circuit_came_first() {
    let mut run = Scenario::new();
    assert_eq!(run.send(calls("", 0, 5)).settle().holding(), OPEN);
    run.send(Failure {
        message: "the database hung up".into(),
        ..refused("")
    });
    let incidents = &run.settle().replica.incidents;
    let services = incidents.all().flat_map(|incident| incidents.services(incident.number));
    let errors: Vec<_> = services.map(|service| &service.error).collect();
    assert_eq!(errors, ["the database hung up"]);
}

#[test]
fn a_flood_of_calls_keeps_no_other_circuit_from_opening() {
    let mut run = Scenario::limited(Limits {
        state_bytes: Size(1 << 20),
        ..Limits::default()
    });
    run.send(calls("", 0, 3));
    for chat in 0..2000 {
        run.send_as("web", calls(&format!("chat{chat}"), 1, 0));
    }
    assert_eq!(run.send(calls("", 0, 2)).settle().holding(), OPEN);
}
