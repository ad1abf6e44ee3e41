//! Puts a gateway together from its parts, and runs it until it is told to stop. This is `faultgate serve`.

pub(crate) mod reload;

use std::{sync::Arc, time::Duration};

use futures_util::future::select_all;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::reload::Live;
use crate::{
    api::{self, listener::Listener, ops},
    bus,
    clock::Clock,
    config::{Api, BusKind, Config, LogFormat, Sources},
    ingest::Ingest,
    lanes::{self, Lane, Replica},
    output::Outputs,
    service::Service,
    telemetry::{Telemetry, logs},
};

// The stages of stopping. Together they stay under 5 s.
const RELEASE_DEADLINE: Duration = Duration::from_millis(2000);
const STREAMS_DEADLINE: Duration = Duration::from_millis(700);
const BUFFERS_DEADLINE: Duration = Duration::from_millis(500);
const EXPORT_DEADLINE: Duration = Duration::from_millis(1500);

pub(crate) async fn run(sources: Sources) -> Result<(), String> {
    let config = sources.load()?;
    logs::init(config.log.level.into(), config.log.format == LogFormat::Json);
    let listen_for = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
    let (mut terminate, mut interrupt) = (
        listen_for(SignalKind::terminate())?,
        listen_for(SignalKind::interrupt())?,
    );
    let hang_up = listen_for(SignalKind::hangup())?;
    let live = Live::load(&config)?;
    let outputs = Arc::new(Outputs::load(&config)?);
    let api = Listener::bind(config.listen, "--listen")
        .await
        .map_err(|error| error.to_string())?;
    let ops = Listener::bind(config.ops_listen, "--ops-listen")
        .await
        .map_err(|error| error.to_string())?;
    let telemetry = Telemetry::start(&config.instance())?;

    let (stop, close) = (CancellationToken::new(), CancellationToken::new());
    let replica = Arc::new(Replica {
        instance: config.instance(),
        follow: config.follow,
        checkpoint_bytes: checkpoint_bytes(&config),
        upgrade_after: Duration::from_millis(config.nats.journal_upgrade_after.0),
        policy: live.policy.subscribe(),
        settings: lanes::Settings::default(),
        clock: Clock::system(),
        random: fastrand::Rng::new().into(),
        owned: 0.into(),
        stop: stop.clone(),
    });
    let lanes: Vec<_> = bus::open(&config)
        .await
        .map_err(|error| error.to_string())?
        .into_iter()
        .map(|bus| Lane::new(bus, Arc::clone(&replica)))
        .collect();
    let mut running: Vec<_> = lanes
        .iter()
        .map(|lane| tokio::spawn(lanes::run(Arc::clone(lane), outputs.clone())))
        .collect();
    running.extend(
        lanes
            .iter()
            .map(|lane| tokio::spawn(lanes::watch_health(Arc::clone(lane)))),
    );
    let gateway = Arc::new(Service {
        config: config.clone(),
        lanes: lanes.clone(),
        policy: live.policy.subscribe(),
        keys: live.keys.subscribe(),
        permits: Default::default(),
        ingest: Ingest::new(&lanes, live.policy.subscribe(), config.api.sdk_buffer_bytes.0),
        stop: stop.clone(),
    });
    info!(api = %api.address, ops = %ops.address, bus = config.bus.name(), version = crate::VERSION, "listening");
    info!("the console is at {}", api::console::url(&config, api.address));
    let serving = tokio::spawn(api.serve(
        api::router(&gateway).map_err(|error| error.to_string())?,
        config.api.clone(),
        live.tls.subscribe(),
        close.clone(),
    ));
    // Plain, and with caps of its own, so that probes get through whatever happens to the API.
    tokio::spawn(ops.serve(
        ops::router(Arc::clone(&gateway), telemetry.clone()),
        Api::default(),
        watch::channel(None).1,
        CancellationToken::new(),
    ));
    tokio::spawn(live.keep_fresh(sources, config, hang_up, lanes));

    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        // Exiting lets a supervisor restart us; a gateway that only looks alive would hide failures.
        _ = select_all(&mut running) => Err("a lane stopped unexpectedly; please report the lines above".into()),
    };

    info!("stopping");
    stop.cancel();
    running.retain(|lane| !lane.is_finished());
    if timeout(RELEASE_DEADLINE, futures_util::future::join_all(&mut running))
        .await
        .is_err()
    {
        warn!("could not release every lane in time; the next owner goes on from the last stored frame");
        running.iter().for_each(|lane| lane.abort());
    }
    close.cancel();
    let _ = timeout(STREAMS_DEADLINE, serving).await;
    gateway.ingest.drain(BUFFERS_DEADLINE).await;
    telemetry.shutdown(EXPORT_DEADLINE).await;
    result
}

/// The journal holds two such stretches of frames, and three checkpoints at worst.
fn checkpoint_bytes(config: &Config) -> u64 {
    let bytes = config.nats.journal_max_bytes.0 / 16;
    if config.bus == BusKind::Jetstream {
        bytes
    } else {
        bytes.min(2 << 20)
    }
}
