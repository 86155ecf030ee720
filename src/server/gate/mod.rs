//! Secret paths, so that only the API server gets an answer.
//!
//! A verdict tells of a namespace's quotas, and on a managed cluster the API server cannot be given
//! a client certificate. So podfit writes a random path into each of its webhook configurations,
//! and answers only there. The API server quotes the path when a call fails, so it changes often.
//!
//! - [`paths`] has the three paths that a replica answers at, and how they move on.
//! - [`keeper`] keeps them in the configuration, where the replicas agree on them.
//! - [`rollout`] says whether a replica that knows only the plain path may still be called.

mod keeper;
mod paths;
mod rollout;

use tokio::sync::watch;

use self::keeper::Keeper;
use self::paths::Paths;
use super::prelude::*;

/// Helm can change a path unannounced, and the API server may hear of that before podfit does.
const WATCH_LAG: Duration = Duration::from_millis(500);

pub struct Settings {
    /// The name of both the mutating and the validating webhook configuration.
    pub webhook_configuration: String,
    /// How long the API server is sent to one path.
    pub path_lifetime: Duration,
}

/// What the API server wants, going by the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    To(Webhook),
    /// A configuration has just been made or replaced, and podfit is about to give it a path.
    WithoutPath,
}

/// What is known of one webhook configuration.
#[derive(Default)]
struct Door {
    paths: Option<Paths>,
    /// Whether this replica has ever been in step with the configuration.
    is_ready: bool,
}

/// The doors are in the order of [`Webhook::ALL`].
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<[Door; 2]>);

impl Gate {
    /// Spawns the tasks that keep the paths. It needs a Tokio runtime.
    pub fn start(settings: &Settings, client: &kube::Client) -> Self {
        let gate = Self::default();
        for webhook in Webhook::ALL {
            tokio::spawn(Keeper::new(gate.clone(), webhook, settings, client.clone()).run());
        }
        gate
    }

    pub(super) fn is_ready(&self) -> bool {
        self.0.borrow().iter().all(|door| door.is_ready)
    }

    /// `None` for a caller that is not the API server. Such a caller causes no read of the cluster.
    pub(super) async fn admit(&self, path: &str) -> Option<Call> {
        let (mut doors, mut call) = (self.0.subscribe(), None);
        let opened = doors.wait_for(|doors| {
            call = call_at(doors, path);
            call.is_some()
        });
        let _ = timeout(WATCH_LAG, opened).await;
        call
    }

    fn update(&self, webhook: Webhook, change: impl FnOnce(&mut Door)) {
        self.0.send_modify(|doors| change(&mut doors[webhook as usize]));
    }
}

fn call_at(doors: &[Door; 2], path: &str) -> Option<Call> {
    let is_open = |door: &Door| door.paths.as_ref().is_some_and(|paths| paths.contains(path));
    let (webhook, _) = Webhook::ALL.into_iter().zip(doors).find(|(_, door)| is_open(door))?;
    Some(if path == "/" { Call::WithoutPath } else { Call::To(webhook) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(gate: &Gate, webhook: Webhook, previous: &str) -> Paths {
        let paths = Paths { previous: previous.into(), ..Paths::generate(webhook).unwrap() };
        gate.update(webhook, |door| door.paths = Some(paths.clone()));
        paths
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_whole_path_opens_and_only_its_own_webhook() {
        let gate = Gate::default();
        let path = open(&gate, Webhook::Validate, "/validate/0").current;
        assert_eq!(gate.admit(&path).await, Some(Call::To(Webhook::Validate)));
        let near_misses =
            [&path[..path.len() - 1], &format!("{path}/"), &path.replace("/validate", "/mutate")];
        for path in near_misses.into_iter().chain(["", "/", "/validate", "/validate/", "/mutate"]) {
            assert_eq!(gate.admit(path).await, None, "{path}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_is_ahead_of_the_watch_waits_for_it() {
        let gate = Gate::default();
        let watch = async {
            tokio::time::sleep(WATCH_LAG / 2).await;
            open(&gate, Webhook::Mutate, "/mutate");
            open(&gate, Webhook::Validate, "/");
        };
        let (plain, bare, ()) = tokio::join!(gate.admit("/mutate"), gate.admit("/"), watch);
        assert_eq!([plain, bare], [Some(Call::To(Webhook::Mutate)), Some(Call::WithoutPath)]);
    }
}
