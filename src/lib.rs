//! A Kubernetes admission webhook that answers one question when a manifest is applied:
//! can this ever run here?
//!
//! The interface is the `podfit` command. Inside, imports point only downwards:
//!
//! | Module | Job | I/O |
//! |---|---|---|
//! | `cli` | `serve`, `check` and `snapshot`; terminal output | yes |
//! | `server` | routes, TLS and certificates, metrics, shutdown | yes |
//! | `source` | watches and files, turned into changes to the cluster | yes |
//! | `admission` | the review envelope; one entry point from object to decision | no |
//! | `mutate`, `checks` | one file per rule | no |
//! | `cluster` | the indexed state | no |
//! | `config`, `model` | settings; Kubernetes' objects and their semantics | no |

// Input must never be able to panic the server.
#![cfg_attr(
    not(test),
    warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]

mod admission;
mod checks;
mod cli;
mod cluster;
mod config;
#[cfg(test)]
mod fuzzing;
mod kinds;
mod model;
mod mutate;
mod server;
mod source;
#[cfg(test)]
mod testing;

pub use cli::run;
