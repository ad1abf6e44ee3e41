//! Lanes as every test here runs them: with small bounds, and without outputs.

use std::sync::Arc;

use crate::{
    lanes::{self, Lane, Settings},
    output::Outputs,
};

pub(super) const SMALL: Settings = Settings {
    pages_bytes_max: 32 << 10,
    replay_turn_bytes: 8 << 10,
    replays_kept_max: 1,
    checkpoint_frames: 16,
    chunk_bytes: 4 << 10,
    verify_frames: true,
};

pub(super) async fn run_lane(lane: Arc<Lane>) {
    lanes::run(lane, Arc::new(Outputs::default())).await;
}
