//! A checkpoint as many small frames, so that writing one takes no further copy of the state.
//!
//! Protobuf reads messages that follow each other as one, and joins their lists.

use faultgate_proto::journal::Frame;

use super::{IncidentTables, State};

const ROWS_IN_A_PIECE: usize = 64;

impl State {
    /// Calls `write` with frames that together are the [`checkpoint`](Self::checkpoint).
    pub(crate) fn checkpoint_in_pieces(&self, write: impl FnMut(Frame)) {
        // Every table is named, so that a new one cannot be forgotten.
        let Self {
            summary,
            incidents:
                IncidentTables {
                    incidents,
                    services,
                    minutes,
                    hits,
                    ended_conditions,
                },
            conditions,
            operations,
            counts,
            pending_counts,
            trackers,
            outages,
            error_rates,
            history,
            open_suggestions,
            senders,
        } = self;
        let mut pieces = Pieces { write };

        // These are compact in a frame.
        let mut first = Frame {
            summary: Some(*summary),
            ..Frame::default()
        };
        operations.write_all(&mut first);
        counts.write_all(&mut first);
        (pieces.write)(first);

        let descriptions = conditions.all().map(|entry| &entry.description);
        let progress = conditions.all().map(|entry| &entry.progress);
        pieces.add(descriptions, |frame| &mut frame.descriptions);
        pieces.add(progress, |frame| &mut frame.progress);
        pieces.add(incidents.range(..), |frame| &mut frame.incidents);
        pieces.add(services.range(..), |frame| &mut frame.incident_services);
        pieces.add(minutes.range(..), |frame| &mut frame.incident_minutes);
        pieces.add(hits.range(..), |frame| &mut frame.incident_hits);
        pieces.add(ended_conditions.range(..), |frame| &mut frame.ended_conditions);
        pieces.add(pending_counts.range(..), |frame| &mut frame.pending_counts);
        pieces.add(trackers.range(..), |frame| &mut frame.trackers);
        pieces.add(outages.range(..), |frame| &mut frame.outages);
        pieces.add(error_rates.range(..), |frame| &mut frame.error_rates);
        pieces.add(history.range(..), |frame| &mut frame.history);
        pieces.add(open_suggestions.range(..), |frame| &mut frame.open_suggestions);
        pieces.add(senders.range(..), |frame| &mut frame.senders);
    }
}

struct Pieces<Write> {
    write: Write,
}

impl<Write: FnMut(Frame)> Pieces<Write> {
    /// Writes `rows` a few at a time, each time in the same `list` of a new frame.
    fn add<'a, R: Clone + 'a>(&mut self, rows: impl Iterator<Item = &'a R>, list: fn(&mut Frame) -> &mut Vec<R>) {
        let mut rows = rows.peekable();
        while rows.peek().is_some() {
            let mut piece = Frame::default();
            list(&mut piece).extend(rows.by_ref().take(ROWS_IN_A_PIECE).cloned());
            (self.write)(piece);
        }
    }
}
