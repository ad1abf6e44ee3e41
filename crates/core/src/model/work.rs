//! Counts the rows and index entries that the rules touch, so that a test can bound the work that a
//! record causes without timing it. Outside tests it compiles to nothing.

#[cfg(test)]
thread_local! {
    static STEPS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// Notes one look at, or change to, a row or an index entry.
#[inline(always)]
pub(crate) fn step() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}

/// The steps that `action` takes.
#[cfg(test)]
pub(crate) fn steps_of(action: impl FnOnce()) -> u64 {
    let before = STEPS.get();
    action();
    STEPS.get() - before
}
