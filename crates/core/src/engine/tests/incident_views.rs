//! What filters and grants see of incidents, in listings, in the feed and in reports.

use faultgate_proto::{Named, journal::feed_item::Item, v1::subscribe_response::Event};

use super::*;
use crate::{
    explain::neighbours,
    feed::{
        Cursor, Filter, Snapshots,
        access::{Grant, Right},
    },
    state::IncidentDetail,
};

fn saying(words: &str, failure: Failure) -> Failure {
    Failure {
        message: words.into(),
        attributes: [("service.instance.id".into(), format!("{words}-pod"))].into(),
        ..failure.on("db")
    }
}

fn asking() -> SubscribeRequest {
    SubscribeRequest {
        incidents: true,
        ..SubscribeRequest::default()
    }
}

fn grant(services: &[&str], scope: &str, extra: &[Right]) -> Grant {
    Grant {
        can: [&[Right::Subscribe], extra].concat(),
        services: services.iter().map(|&service| service.into()).collect(),
        scope: scope.into(),
        ..Grant::default()
    }
}

fn shown_to(grant: &Grant, request: &SubscribeRequest) -> Filter {
    Filter::new(request).unwrap().shown_to(grant).unwrap()
}

fn tenant(scope: &str) -> Filter {
    shown_to(&grant(&[], scope, &[]), &asking())
}

fn seen(run: &Scenario, filter: &Filter) -> Vec<Incident> {
    let rows = run.replica.incidents.all();
    rows.filter_map(|row| filter.incident(&run.replica, row.number, IncidentDetail::Full))
        .collect()
}

fn in_snapshot(run: &Scenario, filter: &Filter) -> Vec<Incident> {
    let chunks = Snapshots::new(&run.replica, filter, Cursor::default(), Status::default());
    let incidents = |(event, _)| match event {
        Event::Snapshot(snapshot) => snapshot.incidents,
        other => panic!("{other:?} in a snapshot"),
    };
    chunks.flat_map(incidents).collect()
}

/// A subscriber that reads the new pages when it is asked to, with the state as it is then.
struct Reader {
    filter: Filter,
    pages_read: usize,
}

impl Reader {
    fn of(filter: Filter) -> Self {
        Self { filter, pages_read: 0 }
    }

    fn events(&mut self, run: &Scenario) -> Vec<Event> {
        let mut events = Vec::new();
        for page in &run.pages[self.pages_read..] {
            let mut next = Some(0);
            while let Some(item) = next {
                let (event, cursor) = page.next_event_with(&self.filter, item, Some(&run.replica));
                events.extend(event);
                next = cursor.next_item;
            }
        }
        self.pages_read = run.pages.len();
        events
    }

    /// `opened x2` for each notice of an incident, with its total.
    fn told(&mut self, run: &Scenario) -> Vec<String> {
        let notices = self.events(run).into_iter().flat_map(|event| match event {
            Event::Update(update) => update.incidents,
            _ => Vec::new(),
        });
        let line = |notice: IncidentNotice| format!("{} x{}", notice.kind().name(), notice.incident.unwrap().total);
        notices.map(line).collect()
    }
}

#[test]
fn a_tenants_view_is_the_same_with_and_without_a_rival() {
    let views = |with_rival: bool| {
        let mut run = Scenario::new();
        let mut reader = Reader::of(shown_to(&grant(&[], "acme", &[Right::Details]), &asking()));
        let mut all = Vec::new();
        for step in 0..5 {
            if with_rival {
                run.send(saying("rival", outage("beta").coded("GONE")));
                run.send_as("shop", saying("rival", outage("acme2")));
            }
            run.at(step * 10 * SECOND + 5 * SECOND);
            match step {
                1 | 2 => run.send(saying("own", outage("acme/chat7").op("one"))),
                3 => run.send(outcome(Recovered, "acme/chat7").op("one")),
                _ => &mut run,
            };
            run.settle();
            let without_id = |incident| Incident {
                id: String::new(),
                ..incident
            };
            let listed: Vec<_> = seen(&run, &reader.filter).into_iter().map(without_id).collect();
            all.push((listed, in_snapshot(&run, &reader.filter).len(), reader.told(&run)));
        }
        all
    };
    let alone = views(false);
    assert_eq!(views(true), alone);

    let told: Vec<_> = alone.iter().map(|(_, open, told)| format!("{open} {told:?}")).collect();
    assert_eq!(
        told,
        ["0 []", r#"1 ["opened x1"]"#, "1 []", r#"0 ["ended x2"]"#, "0 []"]
    );
    let last = &alone[4].0[0];
    assert_eq!((&*last.dependency, &*last.error), ("db", "own"));
    assert_eq!((last.started_at, last.ended_at), (time(15 * SECOND), time(35 * SECOND)));
    assert_eq!(last.end_reason(), EndReason::Recovered);
}

#[test]
fn a_tenant_in_a_storm_sees_its_own_count_and_no_details() {
    let mut run = Scenario::new();
    run.send_all((0..300).map(|n| saying("rival", outage(&format!("rival{n}")))));
    run.send_all((0..3).map(|_| saying("own", outage("acme"))));
    run.settle();
    assert!(run.snapshot(&scoped("acme")).iter().all(|condition| condition.folded));

    for rights in [&[][..], &[Right::Details]] {
        let views = seen(&run, &shown_to(&grant(&[], "acme", rights), &asking()));
        let [view] = &views[..] else { panic!("{views:?}") };
        assert_eq!((view.total, view.services[0].scopes.as_ref().unwrap().count), (3, 1));
        assert_eq!((&*view.dependency, &*view.error), ("", ""), "a fold is above its scope");
        assert!(!format!("{view:?}").contains("rival"), "{view:?}");
    }
    assert_eq!(seen(&run, &tenant("bystander"))[0].total, 0);
    assert_eq!(seen(&run, &Filter::new(&asking()).unwrap())[0].total, 303);
}

#[test]
fn a_services_view_is_made_of_that_service_alone() {
    let mut run = Scenario::new();
    let shop = shown_to(&grant(&["shop"], "", &[]), &asking());
    let mut reader = Reader::of(shop.clone());
    run.send_all((0..5).map(|_| saying("api's", outage(""))))
        .at(10 * SECOND);
    assert_eq!((seen(&run, &shop), reader.told(&run)), (vec![], vec![]));

    run.send_as("shop", saying("shop's", outage("").op("one")))
        .at(20 * SECOND);
    assert_eq!(reader.told(&run), ["opened x1"]);
    run.send(saying("api's", outage("")));
    run.send_as("shop", outcome(Recovered, "").op("one")).settle();
    assert_eq!(reader.told(&run), ["ended x1"]);

    let view = seen(&run, &shop).remove(0);
    assert_eq!((view.total, view.services.len(), &*view.error), (1, 1, "shop's"));
    assert_eq!((view.started_at, view.ended_at), (time(10 * SECOND), time(20 * SECOND)));
    assert_eq!(view.minutes.iter().map(|minute| minute.tier_b).sum::<u64>(), 1);
    assert_eq!(in_snapshot(&run, &shop), []);

    let whole = seen(&run, &Filter::new(&asking()).unwrap()).remove(0);
    assert_eq!((whole.id, whole.total, whole.ended_at), (view.id, 7, None));
    assert_eq!(whole.error, "api's");
}

#[test]
fn only_those_who_ask_hear_of_incidents_and_the_rest_of_their_feed_is_the_same() {
    let mut run = Scenario::new();
    run.send(saying("no", outage("acme"))).wait(HOUR);
    let without_incidents = |event| match event {
        Event::Update(update) => Some(Update {
            incidents: Vec::new(),
            ..update
        })
        .filter(|rest| *rest != Update::default())
        .map(Event::Update),
        other => Some(other),
    };
    let asked = Reader::of(Filter::new(&asking()).unwrap()).events(&run);
    let plain = Reader::of(Filter::new(&SubscribeRequest::default()).unwrap()).events(&run);
    assert_ne!(asked, plain);
    assert_eq!(
        asked.into_iter().filter_map(without_incidents).collect::<Vec<_>>(),
        plain
    );
}

#[test]
fn whoever_was_told_of_a_loud_incident_is_told_of_its_end() {
    let loud = |request| SubscribeRequest {
        min_loudness: Loudness::Notify.into(),
        ..request
    };
    let of_code = SubscribeRequest {
        codes: vec!["DOWN".into()],
        ..asking()
    };
    let filters = [
        Filter::new(&loud(asking())).unwrap(),
        Filter::new(&loud(of_code)).unwrap(),
        shown_to(&grant(&["api"], "", &[]), &loud(asking())),
        shown_to(&grant(&[], "acme", &[]), &loud(asking())),
    ];
    for filter in filters {
        let mut run = Scenario::new();
        let mut reader = Reader::of(filter);
        let mut told = Vec::new();
        for second in (0..HOUR / SECOND).step_by(10) {
            match second {
                0..200 => run.send(saying("no", outage("acme/loud").op("one"))),
                // The last condition to end is a quiet one, whose own notices do not pass.
                200 => run.send(saying("no", outage("acme/quiet").op("two"))),
                210 => run.send(outcome(Recovered, "acme/loud").op("one")),
                220 => run.send(outcome(Recovered, "acme/quiet").op("two")),
                _ => &mut run,
            };
            let news = reader.told(run.wait(10 * SECOND));
            assert!(second >= 100 || news.is_empty(), "{news:?} while it was quiet");
            told.extend(news);
        }
        assert!(told.len() >= 2, "{told:?}");
        assert_eq!(told.pop().unwrap(), "ended x21");
        assert!(told.iter().all(|line| !line.starts_with("ended")), "{told:?}");
    }
}

#[test]
fn tiers_dependencies_and_environments_choose_incidents() {
    let mut run = Scenario::new();
    let staging = Failure {
        environment: "staging".into(),
        ..outage("").on("redis")
    };
    run.send(block("").on("db"))
        .send(outage("").on("db"))
        .send(staging)
        .settle();
    let chosen = |change: fn(&mut SubscribeRequest)| {
        let mut request = asking();
        change(&mut request);
        let filter = Filter::new(&request).unwrap();
        let open = in_snapshot(&run, &filter);
        assert_eq!(Reader::of(filter).told(&run).len(), open.len());
        let name = |incident: &Incident| format!("{} {}", incident.tier().name(), incident.dependency);
        open.iter().map(name).collect::<Vec<_>>()
    };
    assert_eq!(chosen(|_| {}), ["a db", "b db", "b redis"]);
    assert_eq!(chosen(|request| request.tiers = vec![Tier::A.into()]), ["a db"]);
    assert_eq!(chosen(|request| request.codes = vec!["UNPAID".into()]), ["a db"]);
    assert_eq!(
        chosen(|request| request.dependencies = vec!["db".into()]),
        ["a db", "b db"]
    );
    assert_eq!(
        chosen(|request| request.environments = vec!["staging".into()]),
        ["b redis"]
    );
    assert_eq!(chosen(|request| request.incidents = false), NOTHING);
}

#[test]
fn a_view_goes_before_a_gap_that_follows_it() {
    let mut run = Scenario::new();
    run.send(block("acme")).settle();
    let gap = faultgate_proto::journal::FeedItem {
        item: Some(Item::Gap(Gap::default())),
        ..Default::default()
    };
    run.pages
        .iter_mut()
        .find(|page| !page.items.is_empty())
        .unwrap()
        .items
        .push(gap);
    let events = Reader::of(tenant("acme")).events(&run);
    assert!(
        matches!(&events[..], [Event::Update(update), Event::Gap(_)] if update.incidents.len() == 1),
        "{events:?}"
    );
}

#[test]
fn a_view_of_which_nothing_is_kept_still_ends() {
    let mut run = Scenario::new();
    let mut reader = Reader::of(tenant("acme"));
    assert_eq!(reader.told(run.send(outage("acme")).settle()), ["opened x1"]);
    run.wait(8 * DAY);
    assert_eq!(seen(&run, &reader.filter), []);
    assert_eq!(reader.told(&run), ["ended x0"]);
}

#[test]
fn a_report_names_the_other_services_that_its_reader_may_see() {
    let mut run = Scenario::new();
    run.send(outage("acme").on("db"))
        .send_as("mail", outage("acme").on("db"));
    run.send_as("shop", outage("beta").on("db"))
        .send_as("shop", outage("beta").on("db"));
    run.send_as("cart", outage("acme").on("redis")).settle();
    let report = Report {
        what_failed: Some(WhatFailed {
            service: "api".into(),
            dependency: "db".into(),
            ..WhatFailed::default()
        }),
        ..Report::default()
    };
    let others = |grant: Grant| neighbours::find(&run.replica, &grant, &report);
    assert_eq!(others(Grant::everything()), ["shop", "mail"]);
    assert_eq!(others(grant(&["api", "mail"], "", &[])), ["mail"]);
    assert_eq!(others(grant(&[], "acme", &[Right::Details])), ["mail"]);
    assert_eq!(others(grant(&[], "acme", &[])), NOTHING);
}
