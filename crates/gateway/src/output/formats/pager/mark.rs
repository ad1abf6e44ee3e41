//! What a receiver has heard of one incident, as a line of text in its position's `told` set.

use faultgate_proto::v1::Tier;

/// The two kinds of receiver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// It shows messages. It hears of an end when the incident ends, so one that flaps makes no more of them.
    Chat,
    /// It holds a page open, for just as long as the incident is loud.
    Page,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Heard {
    Nothing,
    /// A request may have arrived, though no answer said so.
    Maybe,
    Loud {
        tier: Tier,
        reach: usize,
    },
    /// Kept until the cursor has passed the incident, or the next owner would read of it as new.
    Over,
}

/// Such as `page/2:205/ID`, for tier B in 205 services.
pub(super) fn write(kind: Kind, id: &str, heard: Heard) -> String {
    let heard = match heard {
        // A request may be made before the next frame.
        Heard::Nothing | Heard::Maybe => "maybe".into(),
        Heard::Loud { tier, reach } => format!("{}:{reach}", i32::from(tier)),
        Heard::Over => "over".into(),
    };
    format!("{}{heard}/{id}", prefix(kind))
}

/// The incident's id, and what was heard of it. `None` for a mark of another format.
pub(super) fn read(kind: Kind, mark: &str) -> Option<(&str, Heard)> {
    let (heard, id) = mark.strip_prefix(prefix(kind))?.split_once('/')?;
    let heard = match heard {
        "maybe" => Heard::Maybe,
        "over" => Heard::Over,
        _ => {
            let (tier, reach) = heard.split_once(':')?;
            Heard::Loud {
                tier: tier.parse::<i32>().ok()?.try_into().ok()?,
                reach: reach.parse().ok()?,
            }
        }
    };
    Some((id, heard))
}

fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Chat => "chat/",
        Kind::Page => "page/",
    }
}
