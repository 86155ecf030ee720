//! The live cluster that `check` and `snapshot` read.

use std::error::Error;
use std::path::PathBuf;

use tokio::runtime::{Builder, Runtime};

use super::terminal::{self, Progress};
use crate::model::Text;
use crate::source::live::{self, Api, Listed};

#[derive(clap::Args)]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub struct Connection {
    api: Api,
    runtime: Runtime,
}

impl ConnectionArgs {
    pub fn connect(&self) -> Result<Connection, Box<dyn Error>> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let _entered = runtime.enter();
        let api = live::connect(self.kubeconfig.as_deref(), self.context.as_deref())?;
        Ok(Connection { api, runtime })
    }
}

impl Connection {
    /// The namespace of the kubeconfig context.
    pub fn namespace(&self) -> &str {
        self.api.client.default_namespace()
    }

    /// See [`live::list_once`].
    pub fn list(
        &self,
        namespaces: Option<&[Text]>,
        mut each: impl FnMut(Listed),
    ) -> Result<(), String> {
        let mut warnings = Vec::new();
        let progress = Progress::start("reading the cluster");
        let listed = self.runtime.block_on(live::list_once(&self.api, namespaces, &mut |listed| {
            if let Listed::Unreadable(key, why) = &listed {
                warnings.push(format!("{key} is left out, because it cannot be read: {why}"));
            }
            progress.advance();
            each(listed);
        }));
        drop(progress);
        warnings.into_iter().for_each(terminal::warning);
        listed.map_err(|error| format!("cluster {}: {error}", self.api.url))
    }
}
