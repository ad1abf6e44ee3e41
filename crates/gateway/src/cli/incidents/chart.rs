//! An incident's failures over time, as bars.

use faultgate_proto::{
    Timestamp,
    v1::{Incident, MinuteCount},
};

use crate::cli::{
    document::{Block, Column, Table, ours},
    render::{self, counted, number},
};

const MINUTE: u64 = 60_000;
const BARS_MAX: u64 = 20;
const BAR_WIDTH: u64 = 40;
/// The minutes that one bar may stand for. Past the last, it stands for whole days.
const STEPS: [u64; 10] = [1, 2, 5, 10, 15, 30, 60, 180, 360, 720];
const DAY: u64 = 24 * 60 * MINUTE;

pub(super) fn blocks(incident: &Incident) -> Vec<Block> {
    let start_of = |minute: &MinuteCount| minute.time.unwrap_or_default().millis();
    let starts = || incident.minutes.iter().map(start_of);
    let (Some(first), Some(last)) = (starts().min(), starts().max()) else {
        return Vec::new();
    };
    let mut steps = STEPS.iter().map(|minutes| minutes * MINUTE);
    let fitting = steps.find(|step| last / step - first / step < BARS_MAX);
    let step = fitting.unwrap_or(((last - first) / DAY / BARS_MAX + 1) * DAY);

    let bars: Vec<(u64, u64)> = (first / step..=last / step)
        .map(|bar| {
            let minutes = incident.minutes.iter().filter(|minute| start_of(minute) / step == bar);
            let failures = minutes.map(|minute| minute.tier_a + minute.tier_b + minute.tier_c);
            (bar * step, failures.sum())
        })
        .collect();
    let most = bars.iter().map(|&(_, failures)| failures).max().unwrap_or(0).max(1);
    let row = |&(start, failures): &(u64, u64)| {
        let time = render::date_and_time(Timestamp::from_millis(start));
        let width = failures.saturating_mul(BAR_WIDTH).div_ceil(most);
        let to_the_minute = time.get(..16).unwrap_or_default();
        vec![
            ours(to_the_minute),
            ours(number(failures)),
            ours("█".repeat(width as usize)),
        ]
    };

    let mut blocks = vec![
        Block::Heading(ours("Failures over time")),
        Block::Table(Table {
            columns: vec![
                Column::Words("From (UTC)"),
                Column::Numbers("Failures"),
                Column::Words(""),
            ],
            rows: bars.iter().map(row).collect(),
        }),
    ];
    let drawn: u64 = bars.iter().map(|&(_, failures)| failures).sum();
    if drawn < incident.total {
        let missing = counted(incident.total - drawn, "more failure");
        blocks.push(Block::Paragraph(ours(format!(
            "The gateway has no minute for {missing}."
        ))));
    }
    blocks
}
