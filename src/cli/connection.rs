//! The live cluster that the commands other than `serve` read.

use std::fmt::Display;

use tokio::runtime::{Builder, Runtime};

use super::prelude::*;
use crate::simulate::why::Events;
use crate::source::events;
use crate::source::installed::{Found, Installed};
use crate::source::live::Api;

const TIMEOUT: Duration = Duration::from_secs(60);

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

    /// The API server's host and port, without any credentials in its address.
    pub fn server(&self) -> &str {
        let authority = self.api.url.authority().map_or("", |authority| authority.as_str());
        authority.rsplit('@').next().unwrap_or_default()
    }

    /// Makes a few calls, within a time limit.
    pub fn ask<T, E: Display>(
        &self,
        calls: impl AsyncFnOnce(&Api) -> Result<T, E>,
    ) -> Result<T, String> {
        let answer =
            self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, calls(&self.api)).await });
        let answer = answer.map_err(|_| "the API server did not answer in time".to_owned());
        let answer = answer.and_then(|answer| answer.map_err(|error| error.to_string()));
        answer.map_err(|why| format!("cluster {}: {why}", self.api.url))
    }

    /// See [`Installed::find`].
    pub fn installed(&self, name: &str) -> Result<Found, String> {
        self.ask(async |api| Installed::find(&api.client, name).await)
    }

    pub fn events(&self, namespace: Option<&str>) -> Result<Events, String> {
        let mut all = Events::default();
        self.ask(async |api| events::list(&api.client, namespace, &mut |it| all.add(it)).await)?;
        Ok(all)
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
