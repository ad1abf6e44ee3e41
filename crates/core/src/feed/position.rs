//! Where each output stands in the feed, and which conditions it must still be told the end of. Frames carry the changes.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::{
    journal::OutputStep,
    v1::{NoticeKind, Update},
};

use super::cursor::Cursor;

/// What one output's receiver has got.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    /// It has everything up to here. `None` until it has had a snapshot.
    pub cursor: Option<Cursor>,
    /// The ids of the conditions that it may have heard of, but not of their end: about as many as a state holds.
    pub told: BTreeSet<String>,
}

impl Position {
    /// Applies one step.
    pub fn apply(&mut self, step: &OutputStep) {
        self.cursor = step.cursor.parse().ok().or(self.cursor);
        self.told.extend(step.told.iter().cloned());
        for id in &step.ended {
            self.told.remove(id);
        }
    }

    /// Removes from an update the ends of conditions that the receiver never heard of, and returns the step that
    /// sending it makes.
    /// The status goes too: it depends on when the update is read, and a message must be the same each time.
    pub fn cut(&self, update: &mut Update) -> OutputStep {
        let mut told = BTreeSet::new();
        let mut ended = Vec::new();
        update.status = None;
        update.notices.retain(|notice| {
            let Some(condition) = &notice.condition else {
                return false;
            };
            let known = self.told.contains(&condition.id) || told.contains(&condition.id);
            if notice.kind() == NoticeKind::Ended {
                if known {
                    ended.push(condition.id.clone());
                }
                return known;
            }
            if !known {
                told.insert(condition.id.clone());
            }
            true
        });
        OutputStep {
            told: told.into_iter().collect(),
            ended,
            ..OutputStep::default()
        }
    }
}

/// The positions of a lane's outputs, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Positions(pub BTreeMap<String, Position>);

impl Positions {
    /// Applies the steps of a frame, or those of a checkpoint if there are no positions yet.
    pub fn apply(&mut self, steps: &[OutputStep]) {
        for step in steps {
            if step.forget {
                self.0.remove(&step.output);
            } else {
                self.0.entry(step.output.clone()).or_default().apply(step);
            }
        }
    }

    /// The steps that build these positions from nothing.
    pub fn checkpoint(&self) -> Vec<OutputStep> {
        let step = |(output, Position { cursor, told }): (&String, &Position)| OutputStep {
            output: output.clone(),
            cursor: cursor.map(|cursor| cursor.to_string()).unwrap_or_default(),
            told: told.iter().cloned().collect(),
            ..OutputStep::default()
        };
        self.0.iter().map(step).collect()
    }
}

#[cfg(test)]
mod tests {
    use faultgate_proto::v1::{Condition, Notice, NoticeKind::*, Status};

    use super::*;

    fn update(notices: &[(NoticeKind, &str)]) -> Update {
        let notice = |&(kind, id): &(NoticeKind, &str)| Notice {
            kind: kind.into(),
            condition: Some(Condition {
                id: id.into(),
                ..Condition::default()
            }),
            ..Notice::default()
        };
        Update {
            notices: notices.iter().map(notice).collect(),
            ..Update::default()
        }
    }

    #[test]
    fn ends_go_to_exactly_those_who_heard_of_the_condition() {
        let mut position = Position {
            cursor: None,
            told: ["old".into(), "kept".into()].into(),
        };
        let owed = [
            (Ended, "old"),
            (Opened, "brief"),
            (Ended, "brief"),
            (Changed, "louder"),
            (Repeated, "kept"),
        ];
        let all = update(&[&[(Ended, "unheard")], &owed[..]].concat());
        let mut first = Update {
            status: Some(Status::default()),
            ..all.clone()
        };
        let step = position.cut(&mut first);
        assert_eq!(first, update(&owed));

        // A next owner that finds the openings noted, but not the delivery, makes the same message.
        position.apply(&OutputStep {
            told: step.told.clone(),
            ..OutputStep::default()
        });
        let mut again = all;
        assert_eq!((position.cut(&mut again).ended, again), (step.ended.clone(), first));

        position.apply(&step);
        assert_eq!(position.told, ["kept".into(), "louder".into()].into());
    }

    #[test]
    fn a_checkpoint_rebuilds_the_positions() {
        let step = |output: &str| OutputStep {
            output: output.into(),
            ..OutputStep::default()
        };
        let cursor = Cursor {
            sequence: 7,
            next_item: Some(2),
            ..Cursor::default()
        };
        let (mut positions, mut rebuilt) = (Positions::default(), Positions::default());
        positions.apply(&[
            OutputStep {
                cursor: cursor.to_string(),
                ..step("pager")
            },
            OutputStep {
                told: vec!["one".into()],
                ..step("pager")
            },
            step("gone"),
            OutputStep {
                forget: true,
                ..step("gone")
            },
        ]);
        rebuilt.apply(&positions.checkpoint());
        assert_eq!(
            rebuilt.0,
            [(
                "pager".into(),
                Position {
                    cursor: Some(cursor),
                    told: ["one".into()].into()
                }
            )]
            .into()
        );
    }
}
