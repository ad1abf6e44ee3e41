//! Cuts a failing history down to one that a person can read.

/// Leaves out ever shorter runs of steps for as long as the rest still `fails`.
pub(crate) fn shrink<Step: Clone>(history: &[Step], fails: impl Fn(&[Step]) -> bool) -> Vec<Step> {
    let mut history = history.to_vec();
    let mut run_length = history.len().div_ceil(2).max(1);
    loop {
        let length_before = history.len();
        let mut start = 0;
        while start < history.len() {
            let end = history.len().min(start + run_length);
            let shorter = [&history[..start], &history[end..]].concat();
            if fails(&shorter) {
                history = shorter;
            } else {
                start = end;
            }
        }
        if run_length == 1 && history.len() == length_before {
            return history;
        }
        run_length = run_length.div_ceil(2);
    }
}
