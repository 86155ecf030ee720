//! Cluster state from the API server: a watch for each kind, and live reads to confirm a denial.

mod api;
mod client;
mod confirm;
mod kubeconfig;
mod names;
mod oidc;
mod once;
pub mod tenant;
mod token;
mod watch;

use tokio::runtime::Handle;

pub use self::api::{Api, Error};
pub use self::client::connect;
pub use self::names::names;
pub use self::once::list_once;
pub use self::watch::Progress;
use self::watch::Watch;
use super::prelude::*;

pub struct Live {
    pub client: kube::Client,
    watches: Vec<Arc<Watch>>,
    /// Lists are parsed here, away from the threads that answer reviews.
    pub runtime: Handle,
}

impl Live {
    pub fn start(api: &Api, cluster: &SharedCluster, runtime: Handle) -> Arc<Self> {
        let watched = Kind::ALL.iter().filter(|kind| kind.is_watched());
        let watches: Vec<_> =
            watched.map(|kind| Watch::new(*kind, api.clone(), Arc::clone(cluster))).collect();
        watches.iter().for_each(|watch| drop(runtime.spawn(Arc::clone(watch).run())));
        Arc::new(Self { client: api.client.clone(), watches, runtime })
    }

    /// Whether every kind has been listed once. It stays true through later outages.
    pub fn has_synced(&self) -> bool {
        self.progress().all(|(_, progress)| progress.has_synced)
    }

    pub fn progress(&self) -> impl Iterator<Item = (Kind, Progress)> {
        self.watches.iter().map(|watch| (watch.kind, *watch.progress.borrow()))
    }
}
