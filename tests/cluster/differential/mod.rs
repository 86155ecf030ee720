//! Seeded random cases go to both podfit and real Kubernetes, and the answers must agree.

mod autoscaler;
mod defaults;
mod devices;
mod generate;
mod limits;
mod oracle;
mod pods;
mod run;
mod scenarios;
mod templates;

/// podfit adds nothing of its own and expects no new nodes, so it judges what Kubernetes judges.
const PLAIN: &str = "{defaults: [], otherNodesMayAppear: false}";
