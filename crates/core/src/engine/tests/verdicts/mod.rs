//! One timeline for each row of the verdicts in `docs/rules.md`, with default settings, and the edges of each.

mod calls;
mod circuits;
mod dependencies;
mod holds;
mod outages;
mod pauses;
mod surges;

use super::*;

const DB: &str = "orders-db:5432";

/// A refused connection to the database.
fn refused(scope: &str) -> Failure {
    outage(scope).on(DB)
}

/// Calls to the database.
fn calls(scope: &str, ok: u32, failed: u32) -> Calls {
    Calls {
        scope: scope.into(),
        dependency: DB.into(),
        instance: "pod".into(),
        ok,
        failed,
        ..Calls::default()
    }
}

impl Scenario {
    /// Does something each second, from `from` up to `until`, and passes it the second.
    fn each_second(&mut self, from: u64, until: u64, mut act: impl FnMut(&mut Self, u64)) -> &mut Self {
        for second in from..until {
            act(self.at(second * SECOND), second);
        }
        self
    }

    /// One request that fails its three attempts within 200 ms.
    fn fail_thrice(&mut self, failure: &Failure, id: u64) -> &mut Self {
        for attempt in 1..=3 {
            self.send(failure.clone().op(id).attempt(attempt, 3).retry_in(100))
                .wait(100);
        }
        self
    }

    /// When each condition first became `notify` and when it ended, in whole seconds, as a pager sees it.
    fn pages(&self) -> Vec<String> {
        let loud = SubscribeRequest {
            min_loudness: Loudness::Notify.into(),
            ..everything()
        };
        let mut paged = std::collections::BTreeSet::new();
        let mut lines = Vec::new();
        for (at, update) in self.updates(&loud, 0) {
            for notice in update.notices {
                let condition = notice.condition.as_ref().unwrap();
                if paged.insert(condition.id.clone()) {
                    lines.push(format!("{}: page {} @{}", at / SECOND, condition.code, condition.scope));
                }
                if notice.kind() == NoticeKind::Ended {
                    lines.push(format!(
                        "{}: {}",
                        at / SECOND,
                        faultgate_proto::Named::name(condition.end_reason())
                    ));
                }
            }
        }
        lines
    }

    /// The code and scope of each condition that holds calls.
    fn holding(&self) -> Vec<String> {
        let holds = self
            .snapshot(&everything())
            .into_iter()
            .filter(|condition| condition.hold);
        holds.map(|hold| format!("{} @{}", hold.code, hold.scope)).collect()
    }

    /// A probe that worked in `scope`, for the first condition with `code`.
    fn probe(&self, code: &str, scope: &str) -> Calls {
        let probed = self
            .snapshot(&everything())
            .into_iter()
            .find(|condition| condition.code == code);
        Calls {
            condition_id: probed.unwrap().id,
            ..calls(scope, 1, 0)
        }
    }

    fn dependencies(&self) -> Vec<String> {
        self.snapshot(&everything())
            .into_iter()
            .map(|condition| condition.dependency)
            .collect()
    }
}
