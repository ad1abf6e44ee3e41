//! How the client commands reach a gateway, and what they say when they cannot.

use std::{error::Error, path::PathBuf, time::Duration};

use faultgate_proto::v1::gateway_service_client::GatewayServiceClient;
use tonic::{
    Code, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri},
};

use crate::config::{Secret, read_file};

/// The gateway that a command talks to unless told otherwise.
pub(super) const ADDRESS_DEFAULT: &str = "127.0.0.1:7477";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a call's answer, or the start of a stream.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const MESSAGE_BYTES_MAX: usize = 64 << 20;

pub(super) type Client = GatewayServiceClient<InterceptedService<Channel, Credentials>>;

/// The flags that every client command takes.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Connection and output")]
pub(super) struct Connection {
    /// The gateway's API; the scheme is optional
    #[arg(
        long,
        value_name = "URL",
        env = "FAULTGATE_GATEWAY",
        default_value = "http://127.0.0.1:7477"
    )]
    pub(super) gateway: String,
    /// The lane, where the gateway serves several
    #[arg(long)]
    lane: Option<String>,
    /// Print canonical proto3 JSON, one value a line
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    credentials: Credentials,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct Credentials {
    /// A token. Prefer the variable or --token-file, since others can see a command line
    #[arg(long, env = "FAULTGATE_TOKEN", hide_env_values = true, value_parser = |text: &str| Ok::<_, String>(Secret(text.into())))]
    token: Option<Secret>,
    /// A file with a token, read again for each call
    #[arg(long, env = "FAULTGATE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The CA of an https:// gateway, in PEM [default: the system's]
    #[arg(long, env = "FAULTGATE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, env = "FAULTGATE_CERT_FILE", value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "FAULTGATE_KEY_FILE", value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
}

impl Credentials {
    fn tls(&self) -> Result<ClientTlsConfig, String> {
        let tls = match &self.ca_file {
            Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_file(ca, "--ca-file")?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        Ok(match self.cert_file.as_ref().zip(self.key_file.as_ref()) {
            Some((cert, key)) => tls.identity(Identity::from_pem(
                read_file(cert, "--cert-file")?,
                read_file(key, "--key-file")?,
            )),
            None => tls,
        })
    }
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        let from_file = self
            .token_file
            .as_ref()
            .map(|file| read_file(file, "--token-file"))
            .transpose();
        let from_file = from_file
            .map_err(Status::unauthenticated)?
            .and_then(|bytes| faultgate_core::ingest::text(&bytes));
        if let Some(token) = from_file
            .or(self.token.clone().map(|token| token.0))
            .filter(|token| !token.is_empty())
        {
            let value = format!("Bearer {}", token.trim()).parse();
            request.metadata_mut().insert(
                "authorization",
                value.map_err(|_| Status::unauthenticated("the token is not one line of text"))?,
            );
        }
        Ok(request)
    }
}

impl Connection {
    /// The same output, from the only lane of another gateway.
    pub(super) fn redirect(&self, gateway: String) -> Self {
        Self {
            gateway,
            lane: None,
            json: self.json,
            credentials: Credentials::default(),
        }
    }

    pub(super) fn lane(&self) -> String {
        self.lane.clone().unwrap_or_default()
    }

    /// A client that connects on its first call, and again whenever the connection is lost.
    pub(super) fn client(&self) -> Result<Client, String> {
        let uri = parse(&self.gateway).ok_or_else(|| {
            format!(
                "{:?} is not a gateway's address; give --gateway as HOST:PORT or an http(s) URL",
                self.gateway
            )
        })?;
        let secure = uri.scheme_str() == Some("https");
        let mut endpoint = Endpoint::from(uri)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(ANSWER_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        if secure {
            endpoint = endpoint.tls_config(self.credentials.tls()?).map_err(|error| {
                format!(
                    "cannot set up TLS: {}; check --ca-file, --cert-file and --key-file",
                    root_cause(&error)
                )
            })?;
        }
        Ok(
            GatewayServiceClient::with_interceptor(endpoint.connect_lazy(), self.credentials.clone())
                .max_decoding_message_size(MESSAGE_BYTES_MAX),
        )
    }

    /// The answer to `call`, or why none came within `patience`.
    pub(super) async fn call_within<T>(
        &self,
        patience: Duration,
        call: impl AsyncFnOnce(Client) -> Result<tonic::Response<T>, Status>,
    ) -> Result<T, String> {
        match tokio::time::timeout(patience, call(self.client()?)).await {
            Ok(answer) => answer
                .map(tonic::Response::into_inner)
                .map_err(|status| self.explain(&status)),
            Err(_) => Err(format!(
                "the gateway at {} did not answer within {:.0} s",
                self.gateway,
                patience.as_secs_f32()
            )),
        }
    }

    /// Why a call failed, and the way out.
    pub(super) fn explain(&self, status: &Status) -> String {
        let (gateway, cause) = (&self.gateway, cause(status));
        // tonic has no code of its own for an answer in plain HTTP, such as the ops port's, or for one without TLS.
        let foreign = ["while receiving response with status", "corrupt message"]
            .iter()
            .any(|sign| cause.contains(sign));
        if status.source().is_some() && cause.to_lowercase().contains("certificate") {
            format!("TLS with {gateway} failed: {cause}. Check --ca-file, and --cert-file if it asks for one")
        } else if !foreign && status.source().is_some() && status.code() == Code::Unavailable {
            format!(
                "cannot reach a gateway at {gateway}: {cause}. Start one with `faultgate serve` or `faultgate demo`, \
                 or name another with --gateway"
            )
        } else if foreign || status.source().is_some() || status.code() == Code::Unimplemented {
            format!(
                "no faultgate API answered at {gateway}: {cause}. Check that --gateway names the API port \
                 (7477 by default), with https:// only if it has TLS"
            )
        } else {
            format!("the gateway at {gateway} says: {cause}")
        }
    }
}

/// Whether the same call could succeed later.
pub(super) fn is_transient(status: &Status) -> bool {
    use Code::{Aborted, Cancelled, DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown};
    matches!(
        status.code(),
        Aborted | Cancelled | DeadlineExceeded | Internal | ResourceExhausted | Unavailable | Unknown
    )
}

/// The gateway's own words, or else what the network said.
pub(super) fn cause(status: &Status) -> String {
    let cause = match (status.source(), status.message()) {
        (Some(source), _) => root_cause(source),
        (None, "") => status.code().description().to_lowercase(),
        (None, message) => message.into(),
    };
    super::render::plain(&cause)
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn parse(address: &str) -> Option<Uri> {
    let address = address.trim();
    let uri: Uri = if address.contains("://") {
        address.parse()
    } else {
        format!("http://{address}").parse()
    }
    .ok()?;
    let (host, authority) = (uri.host()?, uri.authority()?.as_str());
    // `Uri` takes a port that is no number for none at all, which would mean port 80.
    let port_is_sound = uri.port_u16().is_some() || authority == host;
    (matches!(uri.scheme_str()?, "http" | "https") && !host.is_empty() && port_is_sound).then_some(uri)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_is_optional_but_the_address_must_be_whole() {
        assert_eq!(parse("localhost:7477").unwrap(), "http://localhost:7477");
        assert_eq!(parse("https://[::1]:7477").unwrap(), "https://[::1]:7477");
        for bad in ["", ":7477", "nats://localhost:4222", "localhost:99999", "local host"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
