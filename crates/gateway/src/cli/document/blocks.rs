//! The parts of a document.
//!
//! A [`Text`] knows which of its words are a producer's, so that each layout can keep those from being obeyed.

use anstyle::Style;

/// One part of a document.
pub(in crate::cli) enum Block {
    Heading(Text),
    Paragraph(Text),
    /// Labels with their values.
    Facts(Vec<(&'static str, Text)>),
    /// A producer's error, with all its lines.
    Error(String),
    Table(Table),
}

#[derive(Default)]
pub(in crate::cli) struct Table {
    /// A producer's words belong in the last, where their width does no harm, and never in the first.
    pub(in crate::cli) columns: Vec<Column>,
    pub(in crate::cli) rows: Vec<Vec<Text>>,
}

#[derive(Clone, Copy)]
pub(in crate::cli) enum Column {
    Words(&'static str),
    /// Aligned to the right.
    Numbers(&'static str),
    /// On a terminal, a line of its own below its row.
    Below(&'static str),
}

impl Column {
    pub(super) fn title(self) -> &'static str {
        let (Self::Words(title) | Self::Numbers(title) | Self::Below(title)) = self;
        title
    }
}

/// One line's worth of words.
#[derive(Clone, Default)]
pub(in crate::cli) struct Text {
    pieces: Vec<Piece>,
    pub(super) style: Style,
}

#[derive(Clone)]
enum Piece {
    Ours(String),
    Theirs(String),
}

/// Words of the command's own.
pub(in crate::cli) fn ours(words: impl Into<String>) -> Text {
    Text::default().ours(words)
}

/// Words that came over the wire.
pub(in crate::cli) fn theirs(words: &str) -> Text {
    Text::default().theirs(words)
}

impl Text {
    pub(in crate::cli) fn ours(mut self, words: impl Into<String>) -> Self {
        self.pieces.push(Piece::Ours(words.into()));
        self
    }

    pub(in crate::cli) fn theirs(mut self, words: &str) -> Self {
        self.pieces.push(Piece::Theirs(words.into()));
        self
    }

    pub(in crate::cli) fn then(mut self, more: Self) -> Self {
        self.pieces.extend(more.pieces);
        self
    }

    /// How all of it looks in a table on a terminal.
    pub(in crate::cli) fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// The words, with a producer's as `escape` gives them.
    pub(super) fn joined(&self, escape: impl Fn(&str) -> String) -> String {
        let show = |piece: &Piece| match piece {
            Piece::Ours(words) => words.clone(),
            Piece::Theirs(words) => escape(words),
        };
        self.pieces.iter().map(show).collect()
    }
}
