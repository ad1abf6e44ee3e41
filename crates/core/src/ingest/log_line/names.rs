//! What logging libraries call the fields of a line.

/// No name in the table is longer.
const NAME_BYTES_MAX: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// What the program was doing.
    Message,
    /// The message before its values were filled in, or the name of the event.
    Template,
    /// The error, as text, as a trace or as an object.
    Error,
    ErrorType,
    ErrorCode,
    Stack,
    /// What a logger adds to every line, and a failure or an error body does not have.
    Stamp,
    /// An object with more of the line's fields.
    Group,
    Other,
}

impl Role {
    /// Case and separators do not count, so `error.stack_trace` is `errorStackTrace`.
    pub(super) fn of(name: &str) -> Self {
        let mut letters = [0; NAME_BYTES_MAX];
        let mut length = 0;
        for byte in name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b'.')) {
            let Some(letter) = letters.get_mut(length) else {
                return Self::Other;
            };
            *letter = byte.to_ascii_lowercase();
            length += 1;
        }
        match &letters[..length] {
            b"msg" | b"message" | b"@m" | b"@message" | b"renderedmessage" | b"shortmessage" => Self::Message,
            b"event" | b"@mt" | b"messagetemplate" => Self::Template,
            b"err" | b"error" | b"errmsg" | b"errmessage" | b"errormsg" | b"errormessage" => Self::Error,
            b"exception" | b"exceptionmessage" | b"exc" | b"excinfo" | b"@x" | b"thrown" | b"throwable" => Self::Error,
            b"errtype" | b"errortype" | b"errorkind" | b"errorclass" | b"errorname" => Self::ErrorType,
            b"exctype" | b"exceptiontype" | b"exceptionclass" => Self::ErrorType,
            b"errcode" | b"errorcode" => Self::ErrorCode,
            b"stack" | b"stacktrace" | b"traceback" | b"backtrace" | b"exceptionstacktrace" => Self::Stack,
            b"errstack" | b"errorstack" | b"errorstacktrace" | b"errorverbose" => Self::Stack,
            b"level" | b"lvl" | b"levelname" | b"loglevel" | b"@l" | b"@level" => Self::Stamp,
            b"ts" | b"time" | b"@t" | b"@timestamp" | b"logger" | b"loggername" | b"caller" => Self::Stamp,
            b"fields" | b"extra" | b"context" | b"properties" | b"meta" | b"metadata" => Self::Group,
            _ => Self::Other,
        }
    }

    pub(super) fn may_hold_error(self) -> bool {
        matches!(self, Self::Error | Self::Stack | Self::Group)
    }
}
