//! What the chart renders, and what podfit and a real API server make of it.
//! `tests/install` runs it on a real node.

#[path = "../support/mod.rs"]
mod support;

mod callers;
mod guard;
mod helm;
mod installation;
mod installed;
mod released;
mod render;
mod service;
mod webhooks;
