//! Words for what podfit cannot see of a cluster's growth.

use crate::kinds::config_map::Flaw;
use crate::model::prose::{Few, counted, one_line};
use crate::schedule::growth::HiddenGrowth;
use crate::schedule::growth::drift::Drift;

/// Why nodes of unknown shape may appear, and how to get denials back.
pub fn unseen_nodes(growth: &HiddenGrowth) -> String {
    const SETTING: &str = "set otherNodesMayAppear: false in podfit's configuration";
    const HELP: &str = "; `podfit pools` prints a start";
    let cure = match growth {
        HiddenGrowth::MissingNodePool(_) | HiddenGrowth::Uninitialized => {
            return why_unseen(growth);
        }
        HiddenGrowth::Configured | HiddenGrowth::ComputeClass => SETTING.to_owned(),
        HiddenGrowth::Untrusted => {
            format!("list that namespace under autoscalerNamespaces, or {SETTING}")
        }
        HiddenGrowth::Groups(_) | HiddenGrowth::Zones(_) | HiddenGrowth::InstanceTypes(_) => {
            format!("describe each group under nodePools in podfit's configuration{HELP}")
        }
        HiddenGrowth::Unread(_) => format!("let podfit read them, or {SETTING}"),
        _ => format!("list nodePools or {SETTING}{HELP}"),
    };
    format!("{}; for denials, {cure}", why_unseen(growth))
}

pub fn why_unseen(growth: &HiddenGrowth) -> String {
    let groups = |names: &[_]| {
        let names = one_line(&Few::of(names).joined_by(" or ").to_string(), 256);
        format!("cluster-autoscaler's group {names}")
    };
    match growth {
        HiddenGrowth::Configured => "other nodes may appear".into(),
        HiddenGrowth::Detected(sign) => format!("{sign} may add other nodes"),
        HiddenGrowth::Status(flaw) => {
            let flaw = match flaw {
                Flaw::Missing => return "cluster-autoscaler may add other nodes".into(),
                Flaw::Unreadable => "cannot be read",
                Flaw::Initializing => "says Initializing",
                Flaw::NoGroups => "lists no groups",
                Flaw::Stale => "is stale",
            };
            format!("its status {flaw}, so cluster-autoscaler may add other nodes")
        }
        // The log names the namespace. A warning must not, since any tenant can read it.
        HiddenGrowth::Untrusted => {
            "cluster-autoscaler may add other nodes: it seems to run in an untrusted namespace"
                .into()
        }
        HiddenGrowth::Unread(kind) => {
            format!("podfit cannot read the {}, which may add other nodes", kind.plural())
        }
        HiddenGrowth::Groups(names) => {
            format!("{} has no Ready, uncordoned node to show what it would add", groups(names))
        }
        HiddenGrowth::Zones(names) => {
            format!("{} may span zones in which it has no node yet", groups(names))
        }
        HiddenGrowth::InstanceTypes(names) => {
            format!("{} has unlike nodes, and may add other instance types", groups(names))
        }
        HiddenGrowth::MissingNodePool(name) => {
            format!(
                "the NodePool {} does not exist yet, and may be applied next",
                one_line(name, 63)
            )
        }
        HiddenGrowth::Uninitialized => "the cloud provider has yet to label a new node".into(),
        HiddenGrowth::ComputeClass => "GKE may add other nodes for its ComputeClass".into(),
    }
}

/// How a configured pool's nodes contradict it.
pub fn why_outdated(drift: &Drift) -> String {
    match drift {
        Drift::Label(requirement) => format!("a node does not meet {requirement}"),
        Drift::MissingTaint(taint) => format!("a node lacks the taint {taint}"),
        Drift::Larger(resource, amount) => format!("a node has {resource}={amount}"),
        Drift::TooMany(count) => format!("it has {}, above maxNodes", counted(*count, "node")),
    }
}
