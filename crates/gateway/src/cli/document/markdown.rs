//! A document as GitHub Markdown. A producer's words are set as code, in which GitHub finds no mention or link.

use super::blocks::{Block, Column, Table, Text};
use crate::cli::render::markdown::{code, fence};

/// A longer table is collapsed.
const OPEN_ROWS_MAX: usize = 30;

/// The whole document, without a final newline. Its first heading is the title.
pub(in crate::cli) fn lay_out(blocks: &[Block]) -> String {
    let fact = |(label, value): &(&str, Text)| format!("- **{label}:** {}", value.joined(code));
    let lay_out_block = |(at, block): (usize, &Block)| match block {
        Block::Heading(title) if at == 0 => format!("## {}", title.joined(code)),
        Block::Heading(title) => format!("### {}", title.joined(code)),
        Block::Paragraph(text) => text.joined(code),
        Block::Facts(facts) => facts.iter().map(fact).collect::<Vec<_>>().join("\n"),
        Block::Error(error) => fence(error.lines()),
        Block::Table(long) if at > 0 && long.rows.len() > OPEN_ROWS_MAX => {
            let summary = format!("<summary>All {}</summary>", long.rows.len());
            format!("<details>\n{summary}\n\n{}\n\n</details>", table(long))
        }
        Block::Table(short) => table(short),
    };
    let blocks: Vec<String> = blocks.iter().enumerate().map(lay_out_block).collect();
    blocks.join("\n\n")
}

fn table(Table { columns, rows }: &Table) -> String {
    let alignment = |column: &Column| match column {
        Column::Numbers(_) => "---:".into(),
        Column::Words(_) | Column::Below(_) => "---".into(),
    };
    let mut lines = vec![
        row(columns.iter().map(|column| column.title().into())),
        row(columns.iter().map(alignment)),
    ];
    for cells in rows {
        lines.push(row(cells.iter().map(|cell| cell.joined(code_in_a_cell))));
    }
    lines.join("\n")
}

fn row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
}

/// A bar ends a cell even in code, unless it is escaped. Parsers differ on one that follows a backslash already,
/// so that one is spelled as a control character would be.
fn code_in_a_cell(words: &str) -> String {
    code(&words.replace(r"\|", r"\\u{7c}").replace('|', r"\|"))
}
