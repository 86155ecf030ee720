//! The cluster and the configuration that `check`, `why` and `pools` work with.

use super::prelude::*;
use super::settings;
use crate::report::{SettingsSource, SettingsUsed, SnapshotAge};
use crate::source::snapshot::{Header, Snapshot};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Take the cluster from this file or folder, instead of a live one
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The webhook's configuration file [default: that of the installed podfit, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Fail unless podfit is installed, and exempt the namespaces that are not sent to it
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    installed: Option<String>,
}

pub struct Opened {
    pub config: Config,
    pub settings: SettingsUsed,
    pub source: Source,
    pub taken: Option<SnapshotAge>,
}

pub enum Source {
    Live(Connection),
    Snapshot(Snapshot),
}

impl Source {
    pub fn header(&self) -> Option<&Header> {
        if let Self::Snapshot(snapshot) = self { snapshot.header.as_ref() } else { None }
    }
}

impl ClusterArgs {
    pub fn open(&self) -> Result<Opened, Box<dyn Error>> {
        let from_file = self.config.as_deref().map(|path| {
            let message = format!("Settings: those of {}.", path.display());
            let used =
                SettingsUsed { source: SettingsSource::File, predicts_mutation: true, message };
            crate::source::settings::load(Some(path)).map(|config| (config, used))
        });
        let from_file = from_file.transpose()?;
        let source = match &self.snapshot {
            Some(path) => Source::Snapshot(Snapshot::open(path)?),
            None => Source::Live(self.connection.connect()?),
        };
        let find = |name| match &source {
            Source::Live(connection) => connection.installed(name),
            Source::Snapshot(snapshot) => Ok(snapshot.installed()),
        };
        let (config, settings) = match (from_file, self.installed.as_deref()) {
            (Some(from_file), None) => from_file,
            (None, None) => settings::of_cluster(&find("")?),
            (from_file, Some(name)) => {
                let installed = settings::require(find(name)?)?;
                if from_file.is_none() && !installed.is_registered_by_url() {
                    installed.config().map_err(|why| format!("--installed: {why}"))?;
                }
                let reviewed_namespaces = installed.namespace_selector.clone();
                let (config, used) =
                    from_file.unwrap_or_else(|| settings::of_cluster(&Ok(installed)));
                (Config { reviewed_namespaces, ..config }, used)
            }
        };
        let taken = source.header().map(|it| SnapshotAge::new(it.taken_at, it.server.clone()));
        Ok(Opened { config, settings, source, taken })
    }
}

impl Opened {
    pub fn connection(&self) -> Option<&Connection> {
        if let Source::Live(connection) = &self.source { Some(connection) } else { None }
    }

    /// For a look at what podfit would do, before it is there to do it.
    pub fn assume_installed(&mut self) {
        if !self.settings.predicts_mutation {
            let Config { defaults, tolerations, .. } = Config::default();
            (self.config.defaults, self.config.tolerations) = (defaults, tolerations);
            self.settings.predicts_mutation = true;
            self.settings.message = "Settings: the stock defaults and tolerations, as if podfit were installed with them.".into();
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.connection().map_or("default", Connection::namespace)
    }

    /// With `namespaces`, a live cluster's others give only their pods.
    pub fn list(
        &self,
        namespaces: Option<&[Text]>,
        mut each: impl FnMut(Listed),
    ) -> Result<(), Box<dyn Error>> {
        match &self.source {
            Source::Live(connection) => Ok(connection.list(namespaces, each)?),
            Source::Snapshot(snapshot) => {
                let progress = Progress::start("reading the snapshot");
                Ok(snapshot.read(&mut |listed| {
                    progress.advance();
                    each(listed);
                })?)
            }
        }
    }
}

/// Without any, as in a snapshot of one namespace, everything would seem fine.
pub fn expect_nodes(cluster: &Cluster) -> Result<(), &'static str> {
    if cluster.nodes().all().is_empty() { Err("the cluster has no nodes") } else { Ok(()) }
}

pub fn observe(observed: &mut Observed, listed: Listed) {
    match listed {
        Listed::Object(object) => observed.observe(object),
        Listed::Event(event) => observed.observe_event(*event),
        other => other.apply_to(&mut observed.cluster),
    }
}
