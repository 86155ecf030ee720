//! podfit against real Kubernetes programs. See docs/contributing/testing.md.

#[path = "../support/mod.rs"]
mod support;

mod control_plane;
mod differential;
mod end_to_end;
mod faults;
mod late_watch;
