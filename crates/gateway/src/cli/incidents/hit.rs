//! The services, scopes and instances that an incident hit, the worst first.

use std::{cmp::Reverse, collections::BTreeMap};

use faultgate_proto::{
    Timestamp,
    v1::{Affected, Incident, IncidentService},
};

use super::words;
use crate::cli::{
    document::{Block, Column, Table, Text, ours, theirs},
    render::{self, number},
};

/// A table for each of the three, with at most `rows_max` rows.
pub(super) fn blocks(incident: &Incident, rows_max: usize) -> Vec<Block> {
    let mut blocks = section("Services", services(incident), rows_max);
    for (title, column, affected) in [
        ("Scopes", "Scope", (|service| service.scopes.as_ref()) as Pick),
        ("Instances", "Instance", |service| service.instances.as_ref()),
    ] {
        blocks.extend(section(title, by_name(incident, column, affected), rows_max));
        let is_partly_named = |all: &Affected| all.capped || all.count as usize > all.worst.len();
        if incident.services.iter().filter_map(affected).any(is_partly_named) {
            let note = format!("More {} were hit than the gateway has names for.", title.to_lowercase());
            blocks.push(Block::Paragraph(ours(note)));
        }
    }
    blocks
}

/// Gives a service's scopes, or its instances.
type Pick = fn(&IncidentService) -> Option<&Affected>;

fn section(title: &str, mut table: Table, rows_max: usize) -> Vec<Block> {
    let count = table.rows.len();
    if count == 0 {
        return Vec::new();
    }
    table.rows.truncate(rows_max);
    let heading = format!("{title} ({})", number(count as u64));
    let mut blocks = vec![Block::Heading(ours(heading)), Block::Table(table)];
    if count > rows_max {
        let more = number((count - rows_max) as u64);
        let note = format!("And {more} more. Pipe this command into `less` or `grep` to get them all.");
        blocks.push(Block::Paragraph(ours(note)));
    }
    blocks
}

fn services(incident: &Incident) -> Table {
    let day = |time: Option<Timestamp>| time.unwrap_or_default().seconds / 86_400;
    let is_within_a_day = day(incident.started_at) >= day(incident.last_seen);
    let when = |time: Option<Timestamp>| {
        let whole = time.map(render::date_and_time).unwrap_or_default();
        let shown = if is_within_a_day {
            whole.get(11..)
        } else {
            whole.get(5..16)
        };
        ours(shown.unwrap_or("-"))
    };
    let row = |service: &IncidentService| {
        vec![
            ours(number(service.total)),
            when(service.first_seen),
            when(service.last_seen),
            how_many(service.scopes.as_ref()),
            how_many(service.instances.as_ref()),
            theirs(&service.service),
            words::listed(service.codes.iter().map(String::as_str)),
        ]
    };
    Table {
        columns: vec![
            Column::Numbers("Failures"),
            Column::Words("First"),
            Column::Words("Last"),
            Column::Numbers("Scopes"),
            Column::Numbers("Instances"),
            Column::Words("Service"),
            Column::Words("Codes"),
        ],
        rows: incident.services.iter().map(row).collect(),
    }
}

fn how_many(affected: Option<&Affected>) -> Text {
    match affected {
        Some(all) if all.capped => ours(format!("{}+", number(all.count.into()))),
        Some(all) if all.count > 0 => ours(number(all.count.into())),
        _ => ours("-"),
    }
}

/// One row for each name, whichever services it failed in.
fn by_name(incident: &Incident, column: &'static str, affected: Pick) -> Table {
    let mut names = BTreeMap::<&str, (u64, Vec<&str>)>::new();
    for service in &incident.services {
        for named in affected(service).iter().flat_map(|all| &all.worst) {
            let (failures, services) = names.entry(&named.name).or_default();
            *failures += named.total;
            services.push(&service.service);
        }
    }
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|&(_, (failures, _))| Reverse(failures));
    let row = |(name, (failures, services)): (&str, (u64, Vec<&str>))| {
        let services = match services[..] {
            [only] => theirs(only),
            _ => ours(render::counted(services.len() as u64, "service")),
        };
        // An instance that is known only from its failed calls has no count of failures.
        let failures = if failures == 0 {
            ours("-")
        } else {
            ours(number(failures))
        };
        vec![failures, services, theirs(name)]
    };
    Table {
        columns: vec![Column::Numbers("Failures"), Column::Words("In"), Column::Words(column)],
        rows: names.into_iter().map(row).collect(),
    }
}
