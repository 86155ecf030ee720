//! Plays scenarios on a real control plane, many at once.
//!
//! Each has a site: a namespace, and nodes that only its pods select. The scheduler and the
//! controllers are real. The test plays the kubelet, a provisioner and the garbage collector.

mod host;
mod maintain;
mod play;
mod rest;
mod restore;
mod site;

pub use host::Host;
pub use site::Site;

/// Why a play tells nothing about podfit.
#[derive(Debug)]
pub enum Void {
    NeverAtRest,
    /// A recount that races with new pods lets too many in.
    QuotaOverdrawn,
    NotRestored,
}
