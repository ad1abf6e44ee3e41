//! A nats-server that can come back on its port, with its store.

use tempfile::TempDir;

use super::*;

pub(crate) struct Server {
    pub name: String,
    pub url: String,
    /// Taking it away is `kill -9`.
    pub running: Option<Nats>,
    port: u16,
    home: TempDir,
}

impl Server {
    /// `jetstream` goes into that block of the server's config.
    pub(crate) async fn single(jetstream: &str) -> Self {
        Self::start("single", &format!("jetstream {{ {jetstream} }}")).await
    }

    /// Three servers, and their URLs as a list.
    pub(crate) async fn cluster() -> (Vec<Self>, String) {
        let addresses = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let routes = json!(addresses.each_ref().map(|address| format!("nats://{address}")));
        let mut servers = Vec::new();
        for (index, address) in addresses.iter().enumerate() {
            let cluster = format!("cluster {{ name: test, listen: {address:?}, routes: {routes} }}");
            let lame_duck = "lame_duck_grace_period: \"1s\"\nlame_duck_duration: \"30s\"";
            servers.push(Self::start(&format!("node-{index}"), &format!("{cluster}\n{lame_duck}")).await);
        }
        let urls = servers
            .iter()
            .map(|server| server.url.as_str())
            .collect::<Vec<_>>()
            .join(",");
        (servers, urls)
    }

    async fn start(name: &str, config: &str) -> Self {
        let (port, home) = (free_port(), TempDir::new().unwrap());
        std::fs::write(home.path().join("nats.conf"), config).unwrap();
        let mut server = Self {
            name: name.into(),
            url: format!("nats://127.0.0.1:{port}"),
            running: None,
            port,
            home,
        };
        server.run().await;
        server
    }

    pub(crate) async fn run(&mut self) {
        let (home, port) = (self.home.path().to_str().unwrap(), self.port.to_string());
        let flags = [
            "-js",
            "-n",
            &self.name,
            "-p",
            &port,
            "-sd",
            home,
            "-c",
            &format!("{home}/nats.conf"),
        ];
        self.running = Some(Nats::with(&flags).await);
    }

    /// Sends a signal by its name, and waits for the server to end.
    pub(crate) async fn stop(&mut self, signal: &str) {
        self.running.take().unwrap().stop(signal).await;
    }
}

/// Below the ports that the kernel hands out, so that nobody is given it while the server is down.
fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
    candidates
        .take(100)
        .find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}
