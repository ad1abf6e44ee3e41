//! Drops attachments and other unread payloads as an envelope streams past, so that they count against no limit.

use std::io::{self, BufRead, Read};

use super::framing::item_header;

/// The items whose payloads [`read`](super::read) looks at.
const READ_ITEMS: [&str; 5] = ["event", "log", "client_report", "transaction", "span"];
/// The most that Sentry takes in one envelope. Reading stops once so much has been dropped.
const DROPPED_BYTES_MAX: u64 = 200 << 20;

/// The envelope, with the payloads that nothing reads left empty. It stops one byte past `bytes_max`.
/// Where the framing breaks it stops too, and [`read`](super::read) then refuses the result with the cause.
pub fn trim(mut body: impl BufRead, bytes_max: usize) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    let room = |kept: &Vec<u8>| (bytes_max as u64).saturating_add(1).saturating_sub(kept.len() as u64);
    let keep_line = |body: &mut dyn BufRead, kept: &mut Vec<u8>| body.take(room(kept)).read_until(b'\n', kept);
    let mut droppable = DROPPED_BYTES_MAX;
    keep_line(&mut body, &mut kept)?;
    while droppable > 0 {
        let start = kept.len();
        if keep_line(&mut body, &mut kept)? == 0 || kept.len() > bytes_max {
            break;
        }
        if kept[start..].trim_ascii().is_empty() {
            continue;
        }
        let Ok((kind, length)) = item_header(&kept[start..]) else {
            break;
        };
        if READ_ITEMS.contains(&&*kind) {
            let length = (length.unwrap_or(0) as u64).min(room(&kept));
            body.by_ref().take(length).read_to_end(&mut kept)?;
            keep_line(&mut body, &mut kept)?;
            continue;
        }
        let mut rest = body.by_ref().take(droppable);
        let is_whole = drop_payload(&mut rest, length)?;
        droppable = rest.limit();
        if !is_whole && droppable > 0 {
            // A length that no payload can have.
            kept.truncate(start);
            kept.extend(b"{\"type\":\"attachment\",\"length\":-1}");
            break;
        }
        kept.truncate(start);
        kept.extend(b"{\"type\":\"attachment\"}\n\n");
    }
    Ok(kept)
}

/// Whether the payload was as long as its header said.
fn drop_payload(body: &mut impl BufRead, length: Option<usize>) -> io::Result<bool> {
    let Some(length) = length else {
        return body.skip_until(b'\n').map(|_| true);
    };
    let dropped = io::copy(&mut body.by_ref().take(length as u64), &mut io::sink())?;
    let next = body.bytes().next().transpose()?;
    Ok(dropped == length as u64 && next.is_none_or(|byte| byte == b'\n'))
}
