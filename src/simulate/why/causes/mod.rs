//! The causes that an object's status and events show. Each family is one file, listed once.

mod evidence;

use itertools::Itertools;

pub use self::evidence::Evidence;
use self::prelude::*;

/// What nearly every family needs.
mod prelude {
    pub use super::{Cause, Evidence, Family};
    pub use crate::checks::prelude::*;
    pub use crate::model::status::{ContainerStatus, Terminated};
}

pub trait Family {
    const RULES: &[&Rule];

    fn find(evidence: &Evidence) -> Option<Cause>;
}

pub struct Entry {
    pub rules: &'static [&'static Rule],
    find: fn(&Evidence) -> Option<Cause>,
}

macro_rules! families {
    ($($file:ident::$family:ident,)*) => {
        $(pub mod $file;)*

        pub const ALL: &[Entry] = &[$(Entry { rules: $file::$family::RULES, find: $file::$family::find }),*];
    };
}

// From the root of a failure to its symptoms, since a cause may end the search.
families! {
    queue::Queues,
    cron_job::CronJobs,
    preemption::Preemption,
    autoscaler::Autoscalers,
    resize::Resizes,
    node::Nodes,
    kubelet::KubeletRefusals,
    operating_system::OperatingSystem,
    image::Images,
    setup::Setup,
    out_of_memory::OutOfMemory,
    probe::Probes,
    exit::Exits,
    sidecar::Sidecars,
    readiness_gate::ReadinessGates,
    controller::Controllers,
}

pub struct Cause {
    pub rule: &'static Rule,
    /// One sentence.
    pub reason: String,
    pub fix: String,
    /// What holds only for this object, of a cause that many may share.
    pub note: Option<String>,
    /// Whether the later families may have more to say.
    pub is_partial: bool,
    /// Whether it is normal unless something else holds the pods up.
    is_consequence: bool,
    pub overrides: Overrides,
}

/// What it makes wrong or needless in the findings of the checks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overrides {
    #[default]
    Nothing,
    /// Their guesses at what the cluster could do.
    Cures,
    All,
}

impl Cause {
    fn new(rule: &'static Rule, reason: impl Into<String>, fix: impl Into<String>) -> Self {
        let (reason, fix) = (reason.into(), fix.into());
        Self {
            rule,
            reason,
            fix,
            note: None,
            is_partial: false,
            is_consequence: false,
            overrides: Overrides::Nothing,
        }
    }

    fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }

    fn overriding(self, overrides: Overrides) -> Self {
        Self { overrides, ..self }
    }
}

pub fn find(evidence: &Evidence) -> Vec<Cause> {
    let found = ALL.iter().filter_map(|family| {
        (family.find)(evidence).inspect(|cause| debug_assert!(family.rules.contains(&cause.rule)))
    });
    let found = found.take_while_inclusive(|cause| cause.is_partial).collect_vec();
    let has_root = evidence.case.has_cause() || found.iter().any(|it| !it.is_consequence);
    if has_root { found } else { Vec::new() }
}

/// `: the message.`, or only the full stop.
fn quoting(message: &str) -> String {
    match message.trim().trim_end_matches('.') {
        "" => ".".into(),
        words => format!(": {words}."),
    }
}
