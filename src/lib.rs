//! A Kubernetes admission webhook that answers one question when a manifest is applied:
//! can this ever run here?
//!
//! The interface is the `podfit` command. Inside, imports point only downwards:
//!
//! | Module | Job | I/O |
//! |---|---|---|
//! | `cli` | one file per command: flags in, exit status out | yes |
//! | `server` | routes, the review envelope, TLS, metrics, shutdown | yes |
//! | `source` | watches and files, turned into changes to the cluster | yes |
//! | `report` | the ways to show a decision | no |
//! | `simulate` | many decisions over a view: a release, an audit, a node what-if, why | no |
//! | `engine` | one decision: predict, check, waive, conclude | no |
//! | `checks`, `mutate` | one file per check; defaults and tolerations | no |
//! | `diagnostic` | verdict, rule, finding, path and fix | no |
//! | `schedule` | kube-scheduler's filters and the replica bound | no |
//! | `cluster` | the index, and a view that lays changes over it | no |
//! | `kinds` | one file per Kubernetes kind | no |
//! | `config`, `model` | settings; quantities, QoS, selectors, taints and the pod | no |

// Input must never be able to panic the server.
#![cfg_attr(
    not(test),
    warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]

mod checks;
mod cli;
mod cluster;
mod config;
mod diagnostic;
mod engine;
#[cfg(test)]
mod fuzzing;
mod kinds;
mod model;
mod mutate;
mod report;
mod schedule;
mod server;
mod simulate;
mod source;
#[cfg(test)]
mod testing;

pub use cli::run;
