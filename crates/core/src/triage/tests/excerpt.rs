use faultgate_proto::v1::Failure;

use super::configured;

#[test]
fn a_long_trace_keeps_its_start_and_its_root_cause() {
    let java = "\n\tat com.example.shop.Pipeline.step(Pipeline.java:10)".repeat(60);
    let python = "\n  File \"/srv/shop/pipeline.py\", line 10, in step\n    step()".repeat(60);
    let wrappers = format!("\nCaused by: Wrapper: {}{java}", "passed on ".repeat(40)).repeat(8);
    let root = "Root: shelf is gone";
    let triage = configured("");
    for detail in [
        format!("Start: failed{java}\nCaused by: {root}{java}"),
        format!("Start: failed{java}{wrappers}\nCaused by: {root}{java}"),
        format!("Start: failed{java}\nCaused by: {root} {}", "and more ".repeat(400)),
        format!("Start: failed{java} {{\n  [cause]: {root}{java}\n}}"),
        format!("Start:{python}\n{root}\n\nDuring handling of the above exception:\n{python}\nOuter: failed"),
        format!(
            "Start: {}\n\nCaused by:\n    0: a\n    1: {root}\n\nStack backtrace:{java}",
            "é ".repeat(900)
        ),
        format!("Start: {}{root}", "one more layer: ".repeat(200)),
    ] {
        let mut sample = Failure {
            detail,
            ..Failure::default()
        };
        triage.sanitize(&mut sample);
        let kept = sample.detail.clone();
        assert!(
            kept.len() <= 2048 && kept.starts_with("Start:") && kept.contains(root),
            "{kept}"
        );
        triage.sanitize(&mut sample);
        assert_eq!(sample.detail, kept);
    }
}
