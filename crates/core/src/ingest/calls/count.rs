//! Adds up calls into records. A `Calls` record has no time, so the order of events is settled here.

use std::collections::{BTreeMap, HashMap};

use faultgate_proto::v1::{Calls, Record, record::Kind};

use super::{
    call::{Call, CallResult},
    trouble::{Target, Trouble},
};
use crate::{Millis, model::text, triage::Triage};

/// It takes this many calls to show that under 1% of them fail.
const BUSY_CALLS: usize = 100;

/// Where calls are counted: a target and a scope.
type Place = (Target, String);

/// The records for those of `calls` that `trouble` knows a reason for, given their target and scope.
pub fn count(calls: &[Call], triage: &Triage, trouble: impl Fn(&Target, &str) -> Option<Trouble>) -> Vec<Record> {
    // An export has thousands of calls to a handful of dependencies, so each is named and looked up once.
    let mut alike = HashMap::<_, Vec<&Call>>::new();
    for call in calls {
        let names = (&call.service, &call.environment, &call.scope, &call.dependencies);
        alike.entry(names).or_default().push(call);
    }
    let mut troubled = BTreeMap::<Place, (Trouble, Vec<&Call>)>::new();
    for calls in alike.into_values() {
        for (place, trouble) in places_of(calls[0], triage, &trouble) {
            troubled.entry(place).or_insert((trouble, Vec::new())).1.extend(&calls);
        }
    }

    // A failed call puts off an end, so the successes that came after all of them go last.
    let mut earlier = Vec::new();
    let mut later = Vec::new();
    for (place, (trouble, calls)) in &troubled {
        let (until_last_failure, since) = split(calls, trouble);
        earlier.extend(records(place, &until_last_failure));
        later.extend(records(place, &since));
    }
    earlier.extend(later);
    earlier
}

/// Each name of the call's dependency under which there is trouble.
fn places_of(
    call: &Call,
    triage: &Triage,
    trouble: impl Fn(&Target, &str) -> Option<Trouble>,
) -> BTreeMap<Place, Trouble> {
    let environment = triage.safe_name(&call.environment, text::environment);
    let look_up = |name: &str| {
        let target = Target {
            service: call.service.clone(),
            environment: environment.to_string(),
            dependency: triage.dependency_name(name).into(),
        };
        let found = trouble(&target, &call.scope)?;
        Some(((target, call.scope.clone()), found))
    };
    let mut places = BTreeMap::new();
    for name in &call.dependencies {
        places.extend(look_up(name));
        let name = triage.dependency_name(name);
        let Some((host, port)) = name.rsplit_once(':') else {
            continue;
        };
        places.extend(look_up(host).filter(|(_, trouble)| trouble.is_lookup));
        // Node's errors give the address that it tried.
        if host == "localhost" {
            places.extend(look_up(&format!("127.0.0.1:{port}")));
            places.extend(look_up(&format!("[::1]:{port}")));
        }
    }
    places
}

/// The calls that count up to the last failure, and the successes since.
fn split<'a>(calls: &[&'a Call], trouble: &Trouble) -> (Vec<&'a Call>, Vec<&'a Call>) {
    let having = |result| calls.iter().copied().filter(move |call| call.result == result);
    let setbacks = having(CallResult::Failed).chain(having(CallResult::Denied));
    let last_setback: Millis = setbacks.map(|call| call.ended).max().unwrap_or(0);
    let last_failed = last_setback.max(trouble.last_failed);

    let (since, mut between): (Vec<_>, Vec<_>) = having(CallResult::Ok)
        .filter(|call| call.ended > trouble.first_failed.min(last_failed))
        .partition(|call| call.ended > last_failed);
    // Successes between failures show what share of calls fail. Alone they would pass for a recovery, so they need a
    // success after the last failure. In a large fleet there is always a newer failure than an export's last call.
    // There it is enough that they are many, and that the export itself ends in a success.
    let is_busy = trouble.is_lasting && between.len() >= BUSY_CALLS;
    let ends_well = between.iter().any(|call| call.ended > last_setback);
    if since.is_empty() && !(is_busy && ends_well) {
        between.clear();
    }
    between.extend(having(CallResult::Failed));
    (between, since)
}

/// One for each instance.
fn records((target, scope): &Place, calls: &[&Call]) -> Vec<Record> {
    let mut by_instance = BTreeMap::<&str, Calls>::new();
    for call in calls {
        let counted = by_instance.entry(&call.instance).or_insert_with(|| Calls {
            instance: text::name(&call.instance).into(),
            ..target.no_calls(scope)
        });
        counted.ok += u32::from(call.result == CallResult::Ok);
        counted.failed += u32::from(call.result == CallResult::Failed);
    }
    let record = |calls| Record {
        kind: Some(Kind::Calls(calls)),
        ..Record::default()
    };
    by_instance.into_values().map(record).collect()
}
