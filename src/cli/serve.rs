use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::runtime::Builder;

use super::logging::LogArgs;
use super::prelude::*;
use super::tls::TlsArgs;
use crate::server::Server;
use crate::server::gate::Gate;
use crate::server::tls::{Source, Tls};
use crate::source::live::Live;
use crate::source::settings::Settings;
use crate::source::snapshot;

/// A review takes microseconds, so more threads would only hold more memory.
const MAX_THREADS: usize = 4;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podfit serve --snapshot examples/cluster.yaml --config examples/config.yaml
  podfit serve --listen 0.0.0.0:10250 --tls-cert tls.crt --tls-key tls.key")]
pub struct ServeArgs {
    /// Where to answer reviews, over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// The configuration file, which is reloaded when it changes
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Take the cluster from this file or folder, instead of watching a live one
    #[arg(long, value_name = "PATH", conflicts_with = "kubeconfig")]
    snapshot: Option<PathBuf>,
    /// The cluster to watch [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where to serve /metrics, over plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics_listen: Option<SocketAddr>,
    /// How long to go on serving after SIGTERM, with /readyz failing
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    shutdown_delay: u16,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    tls: TlsArgs,
}

/// Also takes `localhost:8443`, and `:8443` for every IPv4 address.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    full.parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:8443")
}

pub fn run(args: ServeArgs) -> Result<ExitCode, Box<dyn Error>> {
    let _log = args.log.install();
    let settings = Settings::follow(args.config)?;
    let cluster = args.snapshot.as_deref().map(snapshot::load).transpose()?.unwrap_or_default();
    let cluster = Arc::new(RwLock::new(cluster));

    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let serving = Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("serve")
        .enable_all()
        .build()?;
    let watching =
        Builder::new_multi_thread().worker_threads(1).thread_name("watch").enable_all().build()?;

    let gate = args.tls.gate();
    let (source, is_live) = (args.tls.source(), args.snapshot.is_none());
    let connect = || watching.block_on(async { live::connect(args.kubeconfig.as_deref(), None) });
    let needs_api = is_live || matches!(source, Source::Managed(_)) || gate.is_some();
    let api = needs_api.then(connect).transpose()?;
    let client = api.as_ref().map(|api| api.client.clone());
    let tls = watching.block_on(Tls::start(source, args.tls.client_ca, client))?;
    let gate = (gate.zip(api.as_ref()))
        .map(|(settings, api)| watching.block_on(async { Gate::start(&settings, &api.client) }));
    let live =
        api.filter(|_| is_live).map(|api| Live::start(&api, &cluster, watching.handle().clone()));

    let shutdown_delay = Duration::from_secs(args.shutdown_delay.into());
    let server = Server::new(cluster, live, settings, tls, gate);
    let served = serving.block_on(server.run(args.listen, args.metrics_listen, shutdown_delay));
    [serving, watching].into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    Ok(served.map(|()| ExitCode::SUCCESS)?)
}
