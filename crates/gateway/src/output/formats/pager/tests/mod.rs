mod messages;

use std::{collections::BTreeSet, time::Duration};

use faultgate_proto::{
    Timestamp,
    v1::{Affected, EndReason, Incident, IncidentService, Loudness, Tier},
};
use reqwest::Url;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    ledger::{Change, ENTRIES_MAX, GATHER, Ledger, News},
    mark::Kind,
    pagerduty, slack,
    summary::Summary,
};

const START: u64 = 1_772_442_847_000;
const NO_NEWS: [&str; 0] = [];

fn loud(id: &str, services: usize) -> Incident {
    let service = |n| IncidentService {
        service: format!("shop{n}"),
        codes: vec!["CONNECTION_REFUSED".into()],
        ..IncidentService::default()
    };
    Incident {
        id: id.into(),
        dependency: "orders-db:5432".into(),
        environment: "production".into(),
        title: "Connection refused".into(),
        error: "connect ECONNREFUSED".into(),
        started_at: Some(Timestamp::from_millis(START)),
        tier: Tier::B.into(),
        loudness: Loudness::Notify.into(),
        total: 8214,
        services: (0..services).map(service).collect(),
        standing: 1,
        paging: true,
        ..Incident::default()
    }
}

fn calm(id: &str) -> Incident {
    Incident {
        paging: false,
        ..loud(id, 1)
    }
}

fn ended(id: &str) -> Incident {
    Incident {
        ended_at: Some(Timestamp::from_millis(START + 750_000)),
        end_reason: EndReason::Recovered.into(),
        ended_by_calls: true,
        standing: 0,
        ..calm(id)
    }
}

fn ledger(kind: Kind, marks: &BTreeSet<String>) -> Ledger {
    Ledger::new(kind, Loudness::Notify, Duration::ZERO, marks)
}

/// Notes the incidents, lets the news gather, and delivers it.
fn tell(ledger: &mut Ledger, incidents: &[Incident]) -> Vec<String> {
    let now = Instant::now();
    for incident in incidents {
        ledger.note(incident);
        ledger.schedule(now);
    }
    ledger.schedule(now);
    let due = ledger.due(now + GATHER);
    for news in &due {
        ledger.sent(news);
    }
    ledger.schedule(now);
    let line = |news: &News| format!("{:?} {} x{}", news.change, news.summary.id, news.summary.services);
    due.iter().map(line).collect()
}

#[test]
fn a_growing_outage_makes_few_messages() {
    let mut chat = ledger(Kind::Chat, &BTreeSet::new());
    assert_eq!(tell(&mut chat, &[calm("a")]), NO_NEWS);
    let told: Vec<_> = (1..=205).flat_map(|n| tell(&mut chat, &[loud("a", n)])).collect();
    assert_eq!(told, ["Loud a x1", "Worse a x5", "Worse a x25", "Worse a x125"]);
    let blocked = Incident {
        tier: Tier::A.into(),
        ..loud("a", 205)
    };
    assert_eq!(tell(&mut chat, &[blocked]), ["Worse a x205"]);
}

#[test]
fn a_block_names_its_service_and_gets_worse_as_it_reaches_more_tenants() {
    let of_tenants = |tier: Tier, count| {
        let mut incident = loud("a", 1);
        incident.set_tier(tier);
        incident.dependency.clear();
        incident.services[0].scopes = Some(Affected {
            count,
            ..Affected::default()
        });
        incident
    };
    let story = |tier| {
        let mut chat = ledger(Kind::Chat, &BTreeSet::new());
        [1, 4, 500].map(|count| tell(&mut chat, &[of_tenants(tier, count)]).concat())
    };
    assert_eq!(story(Tier::A), ["Loud a x1", "", "Worse a x1"]);
    assert_eq!(story(Tier::B), ["Loud a x1", "", ""]);

    let message = slack::message(&news(Change::Loud, &of_tenants(Tier::A, 500)), "l", None);
    assert!(sections(&message)[0].starts_with("*🔴 Blocked: shop0: Connection refused (production)*"));
    assert_eq!(sections(&message)[1], "Services: shop0\nScopes: 500");
}

#[test]
fn bad_news_gathers_and_goes_out_with_the_latest_figures() {
    let (mut page, now) = (ledger(Kind::Page, &BTreeSet::new()), Instant::now());
    page.note(&loud("a", 1));
    page.schedule(now);
    page.refresh(&loud("a", 205));
    page.refresh(&ended("a"));
    page.schedule(now + Duration::from_secs(2));
    assert_eq!((page.due(now), page.next_due()), (vec![], Some(now + GATHER)));
    assert_eq!(tell(&mut page, &[]), ["Loud a x205"]);
}

#[test]
fn a_page_follows_the_loudness_and_a_chat_the_incident() {
    let story = |kind| {
        let mut ledger = ledger(kind, &BTreeSet::new());
        let steps = [loud("a", 1), calm("a"), loud("a", 1), calm("a"), ended("a")];
        let told = steps.map(|incident| tell(&mut ledger, &[incident]).concat());
        assert!(ledger.marks().is_empty());
        told
    };
    assert_eq!(
        story(Kind::Page),
        ["Loud a x1", "Over a x1", "Loud a x1", "Over a x1", ""]
    );
    assert_eq!(story(Kind::Chat), ["Loud a x1", "", "", "", "Over a x1"]);
}

#[test]
fn a_chat_hears_the_end_of_a_filters_own_view_only_once_it_has_lasted() {
    let quiet = Duration::from_secs(120);
    let of_a_view = |kind| Ledger::new(kind, Loudness::Notify, quiet, &BTreeSet::new());
    let mut chat = of_a_view(Kind::Chat);
    let steps = [
        loud("a", 1),
        ended("a"),
        loud("a", 1),
        ended("a"),
        loud("a", 5),
        ended("a"),
    ];
    let told = steps.map(|incident| tell(&mut chat, &[incident]).concat());
    assert_eq!(told, ["Loud a x1", "", "", "", "Worse a x5", ""]);
    assert!(chat.all_is_told(Instant::now()));
    assert_eq!(chat.due(Instant::now() + quiet), [news(Change::Over, &ended("a"))]);

    let dismissed = Incident {
        end_reason: EndReason::Dismissed.into(),
        ..ended("a")
    };
    for (kind, end) in [(Kind::Chat, dismissed), (Kind::Page, ended("a"))] {
        let mut ledger = of_a_view(kind);
        tell(&mut ledger, &[loud("a", 1)]);
        assert_eq!(tell(&mut ledger, &[end]), ["Over a x1"]);
    }
}

#[test]
fn what_came_and_went_wakes_nobody_but_a_trigger_without_an_answer_is_resolved() {
    let came_and_went = [loud("a", 1), ended("a")];
    let mut page = ledger(Kind::Page, &BTreeSet::new());
    assert_eq!(tell(&mut page, &came_and_went), NO_NEWS);
    assert_eq!(
        tell(&mut ledger(Kind::Chat, &BTreeSet::new()), &came_and_went),
        ["Over a x1"]
    );

    page.note(&loud("b", 1));
    page.schedule(Instant::now());
    let mut successor = ledger(Kind::Page, &page.marks());
    page.sending(&page.due(Instant::now() + GATHER)[0]);
    assert_eq!(tell(&mut page, &[ended("b")]), ["Over b x1"]);
    assert_eq!(tell(&mut successor, &[ended("b")]), ["Over b x1"]);
}

#[test]
fn the_next_owner_repeats_nothing_and_closes_what_it_no_longer_sees() {
    let mut first = ledger(Kind::Chat, &BTreeSet::new());
    tell(&mut first, &["done", "gap", "hidden", "open"].map(|id| loud(id, 1)));
    // One end is delivered while other news holds the cursor back.
    first.note(&ended("done"));
    first.note(&loud("waiting", 1));
    first.schedule(Instant::now());
    first.sent(&first.due(Instant::now())[0]);
    first.schedule(Instant::now());

    let mut next = ledger(Kind::Chat, &first.marks());
    next.note(&loud("done", 1));
    next.note(&ended("done"));
    next.reconcile(&[loud("open", 4), loud("waiting", 1)], |id| match id {
        "gap" => Some(ended(id)),
        _ => Some(loud(id, 1)),
    });
    assert_eq!(
        tell(&mut next, &[]),
        ["Loud waiting x1", "Over gap x1", "Dropped hidden x1"]
    );
    assert!(ledger(Kind::Page, &first.marks()).marks().is_empty());
}

#[test]
fn a_lower_loudness_takes_incidents_that_do_not_page() {
    let mut chat = Ledger::new(Kind::Chat, Loudness::Status, Duration::ZERO, &BTreeSet::new());
    assert_eq!(tell(&mut chat, &[calm("a")]), ["Loud a x1"]);
}

#[test]
fn a_full_ledger_forgets_only_what_ended_unheard() {
    let mut chat = ledger(Kind::Chat, &BTreeSet::new());
    tell(&mut chat, &[loud("0", 1)]);
    for id in (0..ENTRIES_MAX + 5).map(|n| n.to_string()) {
        chat.note(&loud(&id, 1));
        chat.note(&ended(&id));
    }
    assert_eq!(chat.schedule(Instant::now()), 5);
    let told = tell(&mut chat, &[]);
    assert_eq!((told.len(), told[0].as_str()), (ENTRIES_MAX, "Over 0 x1"));
}

fn news(change: Change, incident: &Incident) -> News {
    let summary = Summary::of(incident);
    News { change, summary }
}

fn sections(message: &Value) -> Vec<&str> {
    let blocks = message["blocks"].as_array().unwrap().iter();
    blocks.map(|block| block["text"]["text"].as_str().unwrap()).collect()
}
