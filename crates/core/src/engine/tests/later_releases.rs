//! What a replica of a later release may send to an owner of this one.

use super::*;

#[test]
fn an_unknown_command_is_passed_over_and_counts_as_no_failure() {
    // Field 100 of a control message, which holds one number.
    let command = b"\xa2\x06\x02\x08\x01";
    let mut lane = Scenario::new();
    let position = lane.next_position();
    lane.engine.handle_control(position, command);
    lane.engine.flush();
    let (frame, _) = lane.engine.take_frame();
    let summary = frame.summary.unwrap();
    assert_eq!(summary.input, Some(position));
    assert_eq!(summary.totals.unwrap_or_default().failures, 0);
    assert_eq!(frame.feed, []);

    // What is no control message at all is still counted.
    let position = lane.next_position();
    lane.engine.handle_control(position, b"\xff\xff\xff");
    lane.engine.flush();
    let (frame, _) = lane.engine.take_frame();
    assert_eq!(frame.summary.unwrap().totals.unwrap().failures, 1);
}
