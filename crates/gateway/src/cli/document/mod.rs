//! Headings, facts and tables that are written once, and laid out for a terminal or as Markdown.

mod blocks;
mod markdown;
mod terminal;

pub(super) use self::{
    blocks::{Block, Column, Table, Text, ours, theirs},
    markdown::lay_out as as_markdown,
    terminal::lay_out as for_terminal,
};
