//! The protobuf wire format, one field at a time. prost reads whole messages only, allocates for
//! each string, and gives up on all of a message for one bad field.

use prost::encoding::{WireType, encode_key, encode_varint};

#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
    /// No record has a field of this type, so it also marks a JSON value that could not be read.
    Fixed32,
}

/// The fields of a message by number, up to its end or to the first that cannot be framed.
#[derive(Clone, Debug)]
pub(super) struct Fields<'a> {
    rest: &'a [u8],
    broken: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn of(message: &'a [u8]) -> Self {
        Self {
            rest: message,
            broken: false,
        }
    }

    /// Whether iteration stopped short of the end.
    pub(super) fn broken(&self) -> bool {
        self.broken
    }

    pub(super) fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    fn field(&mut self) -> Option<(u32, Value<'a>)> {
        let key = u32::try_from(self.varint()?).ok().filter(|key| key >> 3 != 0)?;
        let value = match key & 7 {
            0 => Value::Varint(self.varint()?),
            1 => Value::Double(f64::from_le_bytes(self.take(8)?.try_into().ok()?)),
            2 => {
                let length = usize::try_from(self.varint()?).ok()?;
                Value::Bytes(self.take(length)?)
            }
            5 => self.take(4).map(|_| Value::Fixed32)?,
            _ => return None,
        };
        Some((key >> 3, value))
    }

    /// Nearly every key and length is one byte.
    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        match *self.rest {
            [byte @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Some(byte.into())
            }
            _ => self.long_varint(),
        }
    }

    fn long_varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let (&byte, rest) = self.rest.split_first()?;
            self.rest = rest;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let field = self.field();
        if field.is_none() {
            self.rest = &[];
            self.broken = true;
        }
        field
    }
}

/// Whether a message ends in the middle of a field, or has one that cannot be framed.
pub(super) fn is_broken(message: &[u8]) -> bool {
    let mut fields = Fields::of(message);
    fields.by_ref().for_each(drop);
    fields.broken()
}

pub(super) fn put_varint(out: &mut Vec<u8>, number: u32, value: u64) {
    encode_key(number, WireType::Varint, out);
    encode_varint(value, out);
}

pub(super) fn put_double(out: &mut Vec<u8>, number: u32, value: f64) {
    prost::encoding::double::encode(number, &value, out);
}

/// Writes a value that fits no field, so that JSON and protobuf with a wrong value are read alike.
pub(super) fn put_unreadable(out: &mut Vec<u8>, number: u32) {
    prost::encoding::fixed32::encode(number, &0, out);
}

pub(super) fn put_bytes(out: &mut Vec<u8>, number: u32, value: &[u8]) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}
