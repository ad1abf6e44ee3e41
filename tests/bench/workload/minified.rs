//! Errors that quote one very long line. No two are the same.

use fastrand::Rng;
use serde_json::json;

/// An error that quotes a response body of about `bytes`.
pub(super) fn json(bytes: usize, random: &mut Rng) -> String {
    let mut items = String::new();
    while items.len() < bytes {
        let item = json!({
            "id": format!("{:016x}", random.u64(..)),
            "status": "pending",
            "price": { "cents": random.u32(100..90_000), "currency": "EUR" },
            "url": format!("https://shop.example.com/items/{}?ref=list", random.u32(..)),
            "updated_at": format!("2025-03-{}T09:{}:00Z", random.u8(10..29), random.u8(10..60)),
            "error": null,
        });
        items += &format!("{item},");
    }
    let items = items.trim_end_matches(',');
    format!("the catalogue gave an answer without a cursor: {{\"items\":[{items}]}}")
}

/// What Node prints for an uncaught error in a bundle of about `bytes`, which starts with the line of source.
pub(super) fn javascript(bytes: usize, random: &mut Rng) -> String {
    let mut source = String::new();
    while source.len() < bytes {
        let [f, a, b] = [(); 3].map(|()| random.alphabetic());
        let number = random.u16(..);
        source += &match random.u8(..4) {
            0 => format!("function {f}({a},{b}){{return {a}&&{a}.key==={b}.key?{a}.value:{number}}}"),
            1 => format!("var {f}={a}({number}),{b}={{timeout:3e4,retries:2,token:{f}.token}};"),
            2 => format!("if(!{a}.ok)throw new Error(\"bad state \"+{a}.status);"),
            _ => format!(
                "for(let {a}=0;{a}<{b}.length;{a}++){f}.push({b}[{a}]>>>{});",
                number % 32
            ),
        };
    }
    let column = random.usize(..bytes);
    format!(
        "/app/dist/main.js:1\n{source}\n\nTypeError: t.render is not a function\n    at o (/app/dist/main.js:1:{column})\n"
    )
}
