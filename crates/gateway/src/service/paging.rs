//! The bounds of one page of a listing.

const PAGE_SIZE_DEFAULT: usize = 100;
const PAGE_SIZE_MAX: usize = 1000;
/// A page ends once it has this many bytes, far below the 4 MiB that gRPC clients accept.
pub(super) const PAGE_BYTES: usize = 1 << 20;

/// How many entries a page may have, for a request's `page_size`.
pub(super) fn size(asked: u32) -> usize {
    match asked {
        0 => PAGE_SIZE_DEFAULT,
        size => PAGE_SIZE_MAX.min(size as usize),
    }
}
