//! The stage and the scope of a stored operation, which most operations do without.

use faultgate_proto::journal::{Operation, Whereabouts};

/// The hash of the stage that it last failed in, or zero.
pub(super) fn stage(operation: &Operation) -> u64 {
    operation
        .whereabouts
        .as_ref()
        .map_or(0, |whereabouts| whereabouts.stage)
}

/// Its own scope, if its condition is folded.
pub(super) fn scope(operation: &Operation) -> Option<&str> {
    operation.whereabouts.as_ref()?.scope.as_deref()
}

pub(super) fn set(operation: &mut Operation, stage: u64, scope: Option<&str>) {
    let has_any = stage != 0 || scope.is_some();
    operation.whereabouts = has_any.then(|| {
        Box::new(Whereabouts {
            stage,
            scope: scope.map(String::from),
        })
    });
    operation.knows_whereabouts = true;
}
