//! A document for a terminal. A producer's text never starts a line, where a CI runner would take it for a command.

use super::blocks::{Block, Column, Table, Text, ours};
use crate::cli::render::{BOLD, DIM, line, paint};

/// A line below a table's row is cut at this width.
const WIDTH: usize = 96;
const GAP: &str = "  ";

/// The whole document, without a final newline. What follows a heading is indented.
pub(in crate::cli) fn lay_out(blocks: &[Block]) -> String {
    let mut lines = Vec::new();
    let mut indent = "";
    for block in blocks {
        let body = match block {
            Block::Heading(title) => {
                if !lines.is_empty() {
                    lines.push(String::new());
                }
                lines.push(paint(BOLD.underline(), title.joined(line)));
                indent = GAP;
                continue;
            }
            Block::Paragraph(text) => vec![text.joined(line)],
            Block::Facts(facts) => facts.iter().map(fact).collect(),
            Block::Error(error) => error.lines().map(error_line).collect(),
            Block::Table(rows) => table(rows),
        };
        lines.extend(body.iter().map(|text| format!("{indent}{text}")));
    }
    lines.join("\n")
}

fn fact((label, value): &(&str, Text)) -> String {
    format!("{} {}", paint(DIM, format!("{label:<11}")), value.joined(line))
}

fn error_line(text: &str) -> String {
    format!("{} {}", paint(DIM, '│'), line(text))
}

fn table(Table { columns, rows }: &Table) -> Vec<String> {
    let title = |column: &Column| match column {
        Column::Below(_) => Text::default(),
        _ => ours(column.title().to_uppercase()).styled(DIM),
    };
    let titles: Vec<Text> = columns.iter().map(title).collect();
    let all_rows = || [&titles].into_iter().chain(rows);
    let width_of = |at: usize| {
        let cells = all_rows().filter_map(|row| row.get(at));
        cells.map(|cell| cell.joined(line).chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..columns.len()).map(width_of).collect();
    let last = columns.iter().rposition(|column| !matches!(column, Column::Below(_)));

    let mut lines = Vec::new();
    for row in all_rows() {
        let mut cells = Vec::new();
        let mut below = Vec::new();
        for (at, ((column, cell), &width)) in columns.iter().zip(row).zip(&widths).enumerate() {
            let words = cell.joined(line);
            match column {
                Column::Below(_) | Column::Words(_) if words.is_empty() && Some(at) >= last => {}
                Column::Below(_) => below.push(paint(DIM, cut(format!("  └ {words}")))),
                Column::Numbers(_) => cells.push(paint(cell.style, format!("{words:>width$}"))),
                Column::Words(_) if Some(at) == last => cells.push(paint(cell.style, words)),
                Column::Words(_) => cells.push(paint(cell.style, format!("{words:<width$}"))),
            }
        }
        lines.push(cells.join(GAP));
        lines.extend(below);
    }
    lines
}

fn cut(text: String) -> String {
    if text.chars().count() <= WIDTH {
        return text;
    }
    text.chars().take(WIDTH - 1).chain(['…']).collect()
}
