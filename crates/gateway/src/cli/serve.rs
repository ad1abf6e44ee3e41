//! `faultgate serve`: the life of the process.

use std::{sync::Arc, time::Duration};

use futures_util::future::select_all;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    api::{self, Gateway, listener, ops},
    bus,
    config::{BusKind, Config, LogFormat, Sources, reload},
    lane::{Clock, Lane, Replica},
    telemetry::{Telemetry, logs},
};

// The stages of stopping. Together they stay under 5 s.
const RELEASE_DEADLINE: Duration = Duration::from_millis(2000);
const STREAMS_DEADLINE: Duration = Duration::from_millis(700);
const EXPORT_DEADLINE: Duration = Duration::from_millis(1500);

pub(super) async fn run(sources: Sources) -> Result<(), String> {
    let config = sources.load()?;
    logs::init(config.log.level.into(), config.log.format == LogFormat::Json);
    let listen_for = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
    let (mut terminate, mut interrupt) = (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
    let hang_up = listen_for(SignalKind::hangup())?;
    let (api_listener, api) = listener::bind(config.listen, "--listen").await?;
    let (ops_listener, ops) = listener::bind(config.ops_listen, "--ops-listen").await?;
    let telemetry = Telemetry::start(&config.instance())?;

    let (policy, policies) = watch::channel(Arc::new(config.policy()?));
    let (stop, close) = (CancellationToken::new(), CancellationToken::new());
    let replica = Arc::new(Replica {
        instance: config.instance(),
        follow: config.follow,
        checkpoint_bytes: checkpoint_bytes(&config),
        policy: policies.clone(),
        clock: Clock::system(),
        random: fastrand::Rng::new().into(),
        owned: 0.into(),
        stop: stop.clone(),
    });
    let lanes: Vec<_> = bus::open(&config).await?.into_iter().map(|bus| Lane::new(bus, Arc::clone(&replica))).collect();
    let mut running: Vec<_> = lanes.iter().map(|lane| tokio::spawn(Arc::clone(lane).run())).collect();
    tokio::spawn(reload::watch(sources, config.clone(), hang_up, policy, lanes.clone()));
    let bus = config.bus.name();
    let gateway = Arc::new(Gateway { config, lanes, policy: policies, stop: stop.clone() });
    let serving = tokio::spawn(listener::serve(api_listener, api::router(&gateway)?, close.clone()));
    tokio::spawn(listener::serve(ops_listener, ops::router(gateway, telemetry.clone()), CancellationToken::new()));
    info!(%api, %ops, bus, version = crate::VERSION, "listening");

    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        // Exiting lets a supervisor restart us; a gateway that only looks alive would hide failures.
        _ = select_all(&mut running) => Err("a lane stopped unexpectedly; please report the lines above".into()),
    };

    info!("stopping");
    stop.cancel();
    running.retain(|lane| !lane.is_finished());
    if timeout(RELEASE_DEADLINE, futures_util::future::join_all(&mut running)).await.is_err() {
        warn!("could not release every lane in time; the next owner goes on from the last stored frame");
        running.iter().for_each(|lane| lane.abort());
    }
    close.cancel();
    let _ = timeout(STREAMS_DEADLINE, serving).await;
    telemetry.shutdown(EXPORT_DEADLINE).await;
    result
}

/// The journal holds two such stretches of frames, and three checkpoints at worst.
fn checkpoint_bytes(config: &Config) -> u64 {
    let bytes = config.nats.journal_max_bytes.0 / 16;
    if config.bus == BusKind::Jetstream { bytes } else { bytes.min(2 << 20) }
}
