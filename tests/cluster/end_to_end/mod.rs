//! podfit behind a real API server, used as a person or a controller would use it.

mod autoscalers;
mod bursts;
mod custom;
mod events;
mod fixes;
mod freshness;
mod harm;
mod never_created;
mod other_webhooks;
mod pods;
mod quota;
mod readme;
mod stage;
mod way_out;
mod why;
mod workloads;
