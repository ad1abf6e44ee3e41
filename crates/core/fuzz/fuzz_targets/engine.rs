//! Any payload is classified, redacted and counted, and the frame that follows builds the engine's state.

#![no_main]

use std::sync::{Arc, LazyLock};

use faultgate_core::{engine::Engine, state::State, triage::Policy};

static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let policy = Policy::new(Default::default(), Default::default(), &Default::default());
    Arc::new(policy.expect("the defaults hold"))
});

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let mut engine = Engine::new(State::new(1), Arc::clone(&POLICY));
    engine.advance(1_000_000);
    // The second time, it is judged from what the engine remembers.
    for _ in 0..2 {
        engine.handle_records(Default::default(), "shop", None, payload);
    }
    engine.flush();
    let mut replica = State::new(1);
    replica.apply(&engine.take_frame().0);
    assert_eq!(replica.checkpoint(), engine.checkpoint());
});
