//! How long a review may wait for its confirmations.

use std::sync::OnceLock;

use super::prelude::*;

/// For all the confirmations of one review together.
pub const MAX_CONFIRMATION: Duration = Duration::from_millis(1500);
/// How long the API server waits for a webhook that sets no `timeoutSeconds`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Deadline {
    pub latest: Instant,
    /// Confirmations are timed from here, so that a slow decision does not use up their time.
    first_confirmation: OnceLock<Instant>,
}

impl Deadline {
    /// Half of the time that the API server says it will wait, as in `?timeout=3s`, from now.
    pub fn of(query: &str) -> Self {
        let timeout = query.split('&').find_map(|pair| pair.strip_prefix("timeout="));
        let seconds = timeout.and_then(|timeout| timeout.strip_suffix('s')?.parse().ok());
        let timeout = seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs).min(DEFAULT_TIMEOUT);
        Self { latest: Instant::now() + timeout / 2, first_confirmation: OnceLock::new() }
    }

    /// When a confirmation that begins now has to end.
    pub fn for_confirmation(&self) -> Instant {
        self.latest.min(*self.first_confirmation.get_or_init(Instant::now) + MAX_CONFIRMATION)
    }
}
