//! The fields of `records.proto`, which drive checking, repair and the reading of JSON.
//!
//! They are read once from the compiled descriptors, so a new field in the `.proto` file needs no edit here.

use std::sync::LazyLock;

use prost::Message;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type as ProtoType},
};

pub(super) const BATCH_RECORDS: u32 = 1;
pub(super) const RECORD_FAILURE: u32 = 1;
pub(super) const RECORD_OUTCOME: u32 = 2;
pub(super) const RECORD_QUOTA: u32 = 3;
pub(super) const RECORD_HEARTBEAT: u32 = 4;
pub(super) const RECORD_CALLS: u32 = 5;
/// Holds the real record of a sealed one. The `.proto` file reserves the number.
pub(super) const RECORD_SEALED: u32 = 14;
pub(super) const RECORD_FLAW: u32 = 15;
/// Every kind of record starts with these two.
pub(super) const SERVICE: u32 = 1;
pub(super) const SCOPE: u32 = 2;
pub(super) const FAILURE_MESSAGE: u32 = 8;
pub(super) const FAILURE_ERROR_TYPE: u32 = 14;
pub(super) const FAILURE_ATTRIBUTES: u32 = 17;
pub(super) const FAILURE_DEPENDENCY: u32 = 28;
pub(super) const FAILURE_ENVIRONMENT: u32 = 29;

const RECORDS_PROTO: &str = "faultgate/v1/records.proto";
/// The text fields for which any JSON will do, by message and name. The `.proto` file has no way to say this.
const PROSE: [(&str, &str); 5] = [
    ("Failure", "message"),
    ("Failure", "detail"),
    ("Failure", "log"),
    ("AttributesEntry", "value"),
    ("Outcome", "note"),
];

/// A message's fields, in the order of their numbers.
pub(super) type Schema = &'static [Field];

pub(super) struct Field {
    pub(super) number: u32,
    /// Its name without underscores, which is how the keys of JSON are compared.
    pub(super) key: String,
    pub(super) expected: Type,
}

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    /// Text for which any JSON will do.
    Prose,
    Texts,
    Bool,
    /// A `uint32`.
    Count,
    Double,
    Enum(&'static EnumValues),
    Timestamp,
    Duration,
    Message(Schema),
    Messages(Schema),
    /// An entry of a map.
    Entry(Schema),
}

static RECORD: LazyLock<Schema> = LazyLock::new(|| {
    let file = records_proto();
    let record = file.message_type.iter().find(|message| message.name() == "Record");
    schema_of(&file, record.expect("records.proto declares Record"))
});

/// The fields of the kind of record that has this number in `Record`. A number that is no kind has none.
#[inline]
pub(super) fn of_kind(number: u32) -> Schema {
    match type_of(*RECORD, number) {
        Some(Type::Message(schema)) => schema,
        _ => &[],
    }
}

#[inline]
pub(super) fn failure() -> Schema {
    of_kind(RECORD_FAILURE)
}

/// The service and the scope, with which every kind of record starts.
pub(super) fn origin() -> Schema {
    &failure()[..SCOPE as usize]
}

/// `None` for a field of a later release.
#[inline]
pub(super) fn field(schema: Schema, number: u32) -> Option<&'static Field> {
    // Fields are numbered from 1, and seldom with gaps, so a number is nearly always a position.
    let position = (number as usize).checked_sub(1)?;
    match schema.get(position) {
        Some(field) if field.number == number => Some(field),
        _ => schema.iter().find(|field| field.number == number),
    }
}

/// `None` for a field of a later release.
#[inline]
pub(super) fn type_of(schema: Schema, number: u32) -> Option<Type> {
    field(schema, number).map(|field| field.expected)
}

/// The values of one enum.
pub(super) struct EnumValues(Vec<EnumValue>);

struct EnumValue {
    number: i32,
    /// The letters of its name with and without the enum's prefix: `outcomekindgaveup` and `gaveup`.
    names: [String; 2],
}

impl EnumValues {
    fn of(descriptor: &EnumDescriptorProto) -> Self {
        let prefix = letters(descriptor.name());
        let values = descriptor.value.iter().map(|value| {
            let full = letters(value.name());
            let short = full.strip_prefix(&prefix).unwrap_or(&full).to_owned();
            EnumValue {
                number: value.number(),
                names: [full, short],
            }
        });
        Self(values.collect())
    }

    pub(super) fn has(&self, number: i32) -> bool {
        self.0.iter().any(|value| value.number == number)
    }

    /// Finds a value by its short or full name, in any case and with any separators.
    pub(super) fn number_of(&self, name: &str) -> Option<i32> {
        let name = letters(name);
        let value = self.0.iter().find(|value| value.names.contains(&name))?;
        Some(value.number)
    }
}

fn letters(name: &str) -> String {
    let kept = name.chars().filter(|c| c.is_alphanumeric());
    kept.map(|c| c.to_ascii_lowercase()).collect()
}

fn records_proto() -> FileDescriptorProto {
    let set = FileDescriptorSet::decode(faultgate_proto::DESCRIPTORS).expect("the build wrote valid descriptors");
    let file = set.file.into_iter().find(|file| file.name() == RECORDS_PROTO);
    file.expect("the descriptors include records.proto")
}

/// The tables are leaked, since they are built once and used until the process ends.
fn schema_of(file: &FileDescriptorProto, message: &DescriptorProto) -> Schema {
    let mut fields = Vec::new();
    for field in &message.field {
        // A test fails for a field whose type cannot be read yet.
        if let Some(expected) = field_type(file, message, field) {
            fields.push(Field {
                number: field.number().unsigned_abs(),
                key: letters(field.name()),
                expected,
            });
        }
    }
    fields.sort_by_key(|field| field.number);
    fields.leak()
}

fn field_type(file: &FileDescriptorProto, message: &DescriptorProto, field: &FieldDescriptorProto) -> Option<Type> {
    let is_list = field.label() == Label::Repeated;
    let type_name = field.type_name().rsplit('.').next()?;
    let expected = match field.r#type() {
        ProtoType::String if is_list => Type::Texts,
        ProtoType::Message if is_list => match find_message(&message.nested_type, type_name) {
            Some(map_entry) => Type::Entry(schema_of(file, map_entry)),
            None => Type::Messages(schema_of(file, find_message(&file.message_type, type_name)?)),
        },
        _ if is_list => return None,
        ProtoType::String if PROSE.contains(&(message.name(), field.name())) => Type::Prose,
        ProtoType::String => Type::Text,
        ProtoType::Bool => Type::Bool,
        ProtoType::Uint32 => Type::Count,
        ProtoType::Double => Type::Double,
        ProtoType::Enum => {
            let descriptor = file.enum_type.iter().find(|own| own.name() == type_name)?;
            Type::Enum(Box::leak(Box::new(EnumValues::of(descriptor))))
        }
        ProtoType::Message if type_name == "Timestamp" => Type::Timestamp,
        ProtoType::Message if type_name == "Duration" => Type::Duration,
        ProtoType::Message => Type::Message(schema_of(file, find_message(&file.message_type, type_name)?)),
        _ => return None,
    };
    Some(expected)
}

fn find_message<'a>(messages: &'a [DescriptorProto], name: &str) -> Option<&'a DescriptorProto> {
    messages.iter().find(|message| message.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_records_proto_has_a_type_that_can_be_read() {
        let file = records_proto();
        let map_entries = file.message_type.iter().flat_map(|message| &message.nested_type);
        for message in file.message_type.iter().chain(map_entries) {
            let schema = schema_of(&file, message);
            assert_eq!(schema.len(), message.field.len(), "{}", message.name());
        }
    }

    #[test]
    fn every_kind_of_record_starts_with_its_service_and_scope() {
        let kinds = RECORD.iter().filter(|field| field.number != RECORD_FLAW);
        for kind in kinds {
            let keys = [SERVICE, SCOPE].map(|number| &field(of_kind(kind.number), number).unwrap().key);
            assert_eq!(keys, ["service", "scope"], "{}", kind.key);
        }
    }
}
