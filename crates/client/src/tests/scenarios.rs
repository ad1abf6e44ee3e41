//! Runs the guard's rules through the scenarios that all clients share. Their README gives the format.

use std::{fs, path::Path};

use serde_json::{Value, from_value, json};
use tokio::time::Instant;

use super::*;
use crate::{
    Held,
    calls::{Call, FailedCall, Permit},
    guard::{Check, Rules, Settings},
    proto::Timestamp,
    v1::{Calls, ProbeResponse},
};

struct Run {
    rules: Rules,
    start: Instant,
    elapsed_ms: u64,
}

impl Run {
    fn new(only_observes: bool) -> Self {
        let settings = Settings {
            only_observes,
            has_feed: true,
            has_environment: true,
            random: 0.5,
        };
        Self {
            rules: Rules::new(settings),
            start: Instant::now(),
            elapsed_ms: 0,
        }
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_millis(self.elapsed_ms)
    }

    fn step(&mut self, step: &Value, place: &str) {
        if let Some(millis) = step["wait"].as_u64() {
            self.wait(millis, step["live"] == true);
        } else if let Some(event) = step.get("feed") {
            self.feed(event.clone());
        } else if let Some(calls) = step.get("call") {
            self.calls(calls, place);
        } else if let Some(expected) = step.get("sent") {
            let expected = from_value(expected.clone()).unwrap();
            let sent = self.rules.counter.take_records(&Calls::default());
            assert_eq!(sorted(sent), sorted(expected), "{place}");
        } else {
            panic!("{place} is no step that this runner knows");
        }
    }

    fn wait(&mut self, millis: u64, is_live: bool) {
        let end = self.elapsed_ms + millis;
        while is_live && self.elapsed_ms + 1000 <= end {
            self.elapsed_ms += 1000;
            self.feed(json!({"heartbeat": {}}));
        }
        self.elapsed_ms = end;
    }

    fn feed(&mut self, mut event: Value) {
        if event.get("time").is_none() {
            let start: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
            event["time"] = json!(Timestamp::from_millis(start.millis() + self.elapsed_ms));
        }
        self.rules.apply(from_value(event).unwrap(), self.now());
    }

    fn calls(&mut self, calls: &Value, place: &str) {
        let mut asked = Vec::new();
        let times = calls["times"].as_u64().unwrap_or(1);
        let held: Vec<_> = (0..times).filter_map(|_| self.call(calls, &mut asked).err()).collect();

        assert_eq!(calls["passed"], times - held.len() as u64, "passed, in {place}");
        assert_eq!(calls.get("asked").unwrap_or(&json!([])), &json!(asked), "{place}");
        for held in &held {
            assert_eq!(calls["held"], held.code, "{place}");
        }
        if let Some(expected) = calls.get("until") {
            let until = held.last().unwrap().until;
            let millis = until.map(|until| (until - self.start.into_std()).as_millis());
            assert_eq!(expected, &json!(millis), "until, in {place}");
        }
    }

    fn call(&mut self, call: &Value, asked: &mut Vec<String>) -> Result<(), Box<Held>> {
        let dependency = call["dependency"].as_str().unwrap_or("openai");
        let scope = call["scope"].as_str().unwrap_or("");
        let now = self.now();
        self.rules.follow(dependency, now);
        let probe_of = match self.rules.check(dependency, scope, now) {
            Check::Pass => None,
            Check::Hold(held) => return Err(held),
            Check::AskForProbe { condition_id, held } => {
                asked.push(condition_id.clone());
                let Some(answer) = call.get("probe") else {
                    return Err(held);
                };
                let answer: ProbeResponse = from_value(answer.clone()).unwrap();
                self.rules.probe_answered(dependency, &condition_id, &answer, now);
                if !answer.granted {
                    return Err(held);
                }
                Some(condition_id)
            }
        };
        let status = call["status"].as_u64().unwrap_or(200);
        let permit = &Permit { began: now, probe_of };
        let call = Call {
            dependency,
            scope,
            permit,
        };
        if status < 400 {
            self.rules.count_success(call, now);
        } else {
            let failure = Failure {
                http_status: status.try_into().unwrap(),
                ..Failure::default()
            };
            self.rules.count_failure(call, FailedCall::of(&failure), now);
        }
        Ok(())
    }
}

fn sorted(mut records: Vec<Calls>) -> Vec<Calls> {
    records.sort_by_key(|record| format!("{record:?}"));
    records
}

#[test]
fn the_rules_pass_every_shared_scenario() {
    // A link to `clients/scenarios`, so that the crate's package has them too.
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .collect();
    assert!(!files.is_empty());
    for path in files {
        let scenario: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let mut run = Run::new(scenario["observe"] == true);
        for (index, step) in scenario["steps"].as_array().unwrap().iter().enumerate() {
            run.step(step, &format!("step {} of {}", index + 1, path.display()));
        }
    }
}
