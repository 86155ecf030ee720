//! The cluster and the configuration that `check` and `why` work with.

use std::error::Error;
use std::path::{Path, PathBuf};

use super::connection::{Connection, ConnectionArgs};
use super::terminal::Progress;
use crate::config::Config;
use crate::model::Text;
use crate::report::Taken;
use crate::simulate::Observed;
use crate::source::live::Listed;
use crate::source::origin::Origin;
use crate::source::{settings, snapshot};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Take the cluster from this file or folder, instead of a live one
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The webhook's configuration file [default: its built-in defaults]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use the installed webhook's configuration, and exempt the namespaces that it does
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    installed: Option<String>,
}

pub struct Opened<'a> {
    args: &'a ClusterArgs,
    pub config: Config,
    /// `None` for a snapshot.
    pub connection: Option<Connection>,
    pub taken: Option<Taken>,
}

impl ClusterArgs {
    pub fn open(&self) -> Result<Opened<'_>, Box<dyn Error>> {
        let mut config = settings::load(self.config.as_deref())?;
        let connection = self.snapshot.is_none().then(|| self.connection.connect()).transpose()?;
        let origin = self.snapshot.as_deref().and_then(Origin::of);
        if let Some(name) = &self.installed {
            let saved = origin.as_ref().and_then(|origin| origin.installed.clone());
            let installed = match &connection {
                Some(connection) => connection.installed(name)?,
                None => saved
                    .ok_or("--installed: take the snapshot with podfit snapshot --installed")?,
            };
            if self.config.is_none() {
                config = installed.config().map_err(|why| format!("--installed: {why}"))?;
            }
            config.reviewed_namespaces = installed.namespace_selector;
        }
        let taken = origin.map(|Origin { taken_at, server, .. }| Taken::new(taken_at, server));
        Ok(Opened { args: self, config, connection, taken })
    }
}

impl Opened<'_> {
    pub fn snapshot(&self) -> Option<&Path> {
        self.args.snapshot.as_deref()
    }

    pub fn default_namespace(&self) -> &str {
        self.connection.as_ref().map_or("default", Connection::namespace)
    }

    /// With `namespaces`, a live cluster's others give only their pods.
    pub fn read(
        &self,
        namespaces: Option<&[Text]>,
        observed: &mut Observed,
    ) -> Result<(), Box<dyn Error>> {
        if let Some(connection) = &self.connection {
            connection.list(namespaces, |listed| observe(observed, listed))?;
        } else if let Some(path) = &self.args.snapshot {
            let progress = Progress::start("reading the snapshot");
            snapshot::read(path, &mut |object| {
                progress.advance();
                observed.observe(object);
            })?;
            observed.end_snapshot();
        }
        Ok(())
    }
}

pub fn observe(observed: &mut Observed, listed: Listed) {
    match listed {
        Listed::Object(object) => observed.observe(object),
        Listed::Unreadable(key, _) => observed.observe_unreadable(key),
        Listed::Forbidden(kind) => observed.observe_forbidden(kind),
    }
}
