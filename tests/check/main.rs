//! `podfit check` and `podfit snapshot`, run as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod capacity;
mod causes;
mod changes;
mod command;
mod docs;
mod fix;
mod guard;
mod input;
mod live;
mod maintenance;
mod messages;
mod pull_requests;
mod release;
mod settings;
mod snapshots;
mod terminal;
mod what_if;
mod whole_release;
mod why;
