//! Tells what an error says from the stack frames and quoted source code around it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// What the program had to say.
    Text,
    /// A frame of a trace that lists the innermost first.
    Frame,
    /// A frame of Python's, which lists the innermost last.
    PythonFrame,
    /// Quoted source code, or a blank line.
    Noise,
}

/// Each line of `text` with its line feed. The standard library looks for those more slowly.
pub(super) fn whole(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1);
        let (line, rest) = text.split_at(end);
        text = rest;
        Some(line).filter(|line| !line.is_empty())
    })
}

/// Each line of `text`, trimmed, with its role.
pub(crate) fn roles(text: &str) -> impl Iterator<Item = (Role, &str)> {
    let mut lines = whole(text).peekable();
    let mut python_indent = None;
    let mut in_pytest_source = false;
    std::iter::from_fn(move || {
        let whole = lines.next()?;
        let line = whole.trim_start_matches([' ', '\t', '|']);
        let indent = whole.len() - line.len();
        let line = line.trim_end();
        let next = lines.peek().map_or("", |next| next.trim());
        python_indent = python_indent.filter(|&frame| indent > frame);
        in_pytest_source = (in_pytest_source && (indent > 0 || line.is_empty()))
            || (indent > 0 && (line.starts_with("def test") || line.starts_with("async def test")));
        let role = if line.starts_with("File \"") && line.contains("\", line ") && !has_sequel(line) {
            python_indent = Some(indent);
            Role::PythonFrame
        } else if is_frame(line, indent, next) {
            Role::Frame
        } else if python_indent.is_some() || in_pytest_source || is_source(line, indent, next) {
            Role::Noise
        } else {
            Role::Text
        };
        Some((role, line))
    })
}

/// A trace that was flattened onto one line has its message there too.
fn has_sequel(line: &str) -> bool {
    memchr::memchr_iter(b':', line.as_bytes()).any(|colon| {
        let (name, rest) = line.split_at(colon);
        rest.starts_with(": ") && (name.ends_with("Error") || name.ends_with("Exception"))
    })
}

fn is_frame(line: &str, indent: usize, next: &str) -> bool {
    let numbered = line
        .trim_start_matches('#')
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = numbered.len() < line.len();
    (line.starts_with("at ") && (indent > 0 || line.ends_with(')')) && !has_sequel(line))
        || (line.starts_with("from ") && line.contains(":in "))
        || (line.ends_with('\'')
            && line
                .split_once(":in ")
                .is_some_and(|(_, method)| !method.contains("': ")))
        || (is_numbered && line.starts_with('#') && numbered.starts_with(' ') && line.ends_with(')'))
        || (is_numbered && numbered.starts_with(": ") && (numbered.starts_with(": 0x") || line.contains("::")))
        || (line.ends_with(')') && is_go_location(next))
        || is_go_location(line)
}

fn is_go_location(line: &str) -> bool {
    if !line.contains(".go:") {
        return false;
    }
    let place = line.split_once(" +0x").map_or(line, |(place, _)| place);
    place.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(".go:") && !place.contains(' ')
}

fn is_source(line: &str, indent: usize, next: &str) -> bool {
    let is_pointer = |line: &str| line.bytes().all(|b| matches!(b, b'^' | b'~' | b' ')) && line.contains('^');
    let listed = line.trim_start_matches(['>', ' ']);
    let after_number = listed.trim_start_matches(|c: char| c.is_ascii_digit());
    line.is_empty()
        || is_pointer(line)
        || is_pointer(next)
        || (after_number.len() < listed.len() && after_number.starts_with(" |"))
        || line.starts_with(">   ")
        || (indent > 0 && (line.starts_with("raise ") || line.starts_with("throw ")))
}
