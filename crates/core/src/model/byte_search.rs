//! Looks for a class of bytes, 16 at a time. It takes vector instructions by name, since the release build is
//! optimised for size when it is linked, and the compiler then turns no loop into them.

use std::ops::RangeInclusive;

/// Sixteen bytes of a text, or a mask that has all bits set for each of them that is in a class.
pub(crate) type Block = wide::u8x16;

pub(crate) const BLOCK_BYTES: usize = 16;

#[inline(always)]
pub(crate) fn equal(block: Block, byte: u8) -> Block {
    block.simd_eq(Block::splat(byte))
}

#[inline(always)]
pub(crate) fn within(block: Block, range: RangeInclusive<u8>) -> Block {
    let above_start = block - Block::splat(*range.start());
    let width = Block::splat(range.end() - range.start());
    above_start.min(width).simd_eq(above_start)
}

/// For each of the first 16 bytes a bit, which is set if it is in `class`.
#[inline(always)]
pub(crate) fn bits(bytes: &[u8], class: impl Fn(Block) -> Block) -> u32 {
    if let Some(&block) = bytes.first_chunk() {
        return class(Block::new(block)).to_bitmask();
    }
    let mut padded = [0; BLOCK_BYTES];
    padded[..bytes.len()].copy_from_slice(bytes);
    class(Block::new(padded)).to_bitmask() & ((1 << bytes.len()) - 1)
}

/// The place of the first byte that is in `class`.
#[inline(always)]
pub(crate) fn position(bytes: &[u8], class: impl Fn(Block) -> Block) -> Option<usize> {
    for start in (0..bytes.len()).step_by(BLOCK_BYTES) {
        let found = bits(&bytes[start..], &class);
        if found != 0 {
            return Some(start + found.trailing_zeros() as usize);
        }
    }
    None
}

#[test]
fn it_finds_what_a_plain_search_does_for_every_byte_at_every_place() {
    let in_class = |byte: &u8| byte.is_ascii_control() && *byte != 0x7f || *byte == 0xef;
    let class = |block| within(block, 0..=0x1f) | equal(block, 0xef);
    for length in 0..40 {
        for place in 0..length {
            for byte in 0..=u8::MAX {
                let mut bytes = vec![b'a'; length];
                bytes[place] = byte;
                assert_eq!(position(&bytes, class), bytes.iter().position(in_class));
            }
        }
    }
}
