//! `podfit serve` from the outside, with no cluster. See docs/contributing/testing.md.

#[path = "../support/mod.rs"]
mod support;

mod api_faults;
mod bad_input;
mod clients;
mod connections;
mod fixture;
mod freshness;
mod kubeconfig;
mod large_bodies;
mod lifecycle;
mod logs;
mod metrics;
mod modes;
mod scripted_api;
