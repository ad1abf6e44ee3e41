mod banners;
mod calls;
mod conventions;
mod examples;
mod library_errors;
mod log_lines;
mod properties;
mod reach;
mod seal;

use faultgate_proto::v1::{Failure, Flaw, Record, RecordBatch, record::Kind};
use prost::Message;

const JSON: Option<&str> = Some("application/json; charset=utf-8");
const PROTOBUF: Option<&str> = Some("application/x-protobuf");
const TEXT: Option<&str> = Some("Text/Plain");

fn sniffed(payload: impl AsRef<[u8]>) -> Vec<Record> {
    super::records(payload.as_ref(), None).unwrap()
}

fn flaws(records: &[Record]) -> Vec<Flaw> {
    records.iter().map(Record::flaw).collect()
}

fn record(failure: Failure) -> Record {
    Record {
        kind: Some(Kind::Failure(failure)),
        flaw: 0,
    }
}

fn saying(message: &str) -> Record {
    record(Failure {
        message: message.into(),
        ..Failure::default()
    })
}

fn encoded(records: &[Record]) -> Vec<u8> {
    RecordBatch {
        records: records.to_vec(),
    }
    .encode_to_vec()
}

fn only_failure(records: &[Record]) -> &Failure {
    match records {
        [
            Record {
                kind: Some(Kind::Failure(failure)),
                ..
            },
        ] => failure,
        other => panic!("not one failure: {other:?}"),
    }
}
