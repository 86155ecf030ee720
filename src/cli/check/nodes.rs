//! The flags that change the nodes, in the syntax of `kubectl taint` and `kubectl label`.

use crate::cli::prelude::*;
use crate::cli::selector;
use crate::model::taint::{Effect, Taint, Toleration};
use crate::model::{validation, wire};
use crate::simulate::{MAX_ADDED_NODES, NodeAction, NodeChange};

#[derive(clap::Args)]
#[command(next_help_heading = "What if (these combine and repeat; without -f they imply --all)")]
pub struct NodeArgs {
    /// Drain and remove the nodes that match this label selector
    #[arg(long, value_name = "SELECTOR", group = "subject")]
    without_nodes: Vec<String>,
    /// Add copies of the matching nodes, with their DaemonSet pods. COUNT may be auto: the fewest that are enough
    #[arg(long, num_args = 2, value_names = ["SELECTOR", "COUNT"], group = "subject")]
    add_nodes: Vec<String>,
    /// Give the matching nodes a taint (KEY[=VALUE]:EFFECT), or take one away (KEY[:EFFECT]-)
    #[arg(long, num_args = 2, value_names = ["SELECTOR", "TAINT"], group = "subject")]
    taint_nodes: Vec<String>,
    /// Give the matching nodes a label (KEY=VALUE), or take one away (KEY-)
    #[arg(long, num_args = 2, value_names = ["SELECTOR", "LABEL"], group = "subject")]
    label_nodes: Vec<String>,
}

type Parse = fn(&str) -> Result<NodeAction, String>;

impl NodeArgs {
    pub fn changes(&self) -> Result<Vec<NodeChange>, String> {
        let flags: [(&str, _, Parse); 4] = [
            ("--without-nodes", self.without_nodes.chunks(1), |_| Ok(NodeAction::Remove)),
            ("--add-nodes", self.add_nodes.chunks(2), copies),
            ("--taint-nodes", self.taint_nodes.chunks(2), taint),
            ("--label-nodes", self.label_nodes.chunks(2), label),
        ];
        let mut changes = Vec::new();
        for (flag, uses, action) in flags {
            for values in uses {
                let [first, last] =
                    [values.first(), values.last()].map(|it| it.map_or("", |it| it));
                let named = |why| format!("{flag}: {why}");
                let nodes = selector::parse(first).map_err(named)?;
                changes.push(NodeChange { nodes, action: action(last).map_err(named)? });
            }
        }
        match changes.iter().filter(|change| change.action == NodeAction::Copy(None)).count() {
            0 | 1 => Ok(changes),
            _ => Err("--add-nodes: only one count can be auto".into()),
        }
    }
}

fn copies(text: &str) -> Result<NodeAction, String> {
    match text.parse() {
        _ if text == "auto" => Ok(NodeAction::Copy(None)),
        Ok(count @ 1..=MAX_ADDED_NODES) => Ok(NodeAction::Copy(Some(count))),
        _ => Err(format!("{text:?} is not a count from 1 to {MAX_ADDED_NODES}, or auto")),
    }
}

fn taint(text: &str) -> Result<NodeAction, String> {
    let (written, removes) = text.strip_suffix('-').map_or((text, false), |rest| (rest, true));
    let (pair, effect) = written.split_once(':').unwrap_or((written, ""));
    let effect =
        wire::named(effect, Effect::Unknown).filter(|effect| removes || *effect != Effect::Any);
    let effect = effect.ok_or_else(|| {
        format!("{text:?} must end in an effect: :NoSchedule, :PreferNoSchedule or :NoExecute")
    })?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    check(key, value)?;
    Ok(match removes {
        true => NodeAction::Untaint(key.into(), effect),
        false => NodeAction::Taint(Taint { key: key.into(), value: value.into(), effect }),
    })
}

fn label(text: &str) -> Result<NodeAction, String> {
    match (text.split_once('='), text.strip_suffix('-')) {
        (Some((key, value)), _) => {
            check(key, value).map(|()| NodeAction::Label(key.into(), value.into()))
        }
        (None, Some(key)) => check(key, "").map(|()| NodeAction::Unlabel(key.into())),
        (None, None) => Err(format!("{text:?} is not KEY=VALUE, or KEY- to take the label away")),
    }
}

/// Labels, taints and tolerations share their rules for keys and values.
fn check(key: &str, value: &str) -> Result<(), String> {
    let pair = Toleration { key: key.into(), value: value.into(), ..Toleration::default() };
    validation::key(key).and_then(|()| validation::toleration(&pair)).map_err(|(_, why)| why)
}

/// A mistyped selector or key would change nothing, and show that all is well.
pub fn expect_matches(
    changes: &[NodeChange],
    observed: &Observed,
    cluster: &Cluster,
) -> Result<(), String> {
    for change @ NodeChange { nodes, action } in changes {
        let flag = match action {
            NodeAction::Remove => "--without-nodes",
            NodeAction::Copy(_) => "--add-nodes",
            NodeAction::Taint(_) | NodeAction::Untaint(..) => "--taint-nodes",
            NodeAction::Label(..) | NodeAction::Unlabel(_) => "--label-nodes",
        };
        let selected = || observed.selected(change);
        if selected().next().is_none() {
            return Err(format!(
                "{flag}: no node matches {nodes}{}",
                selector::hint(nodes, cluster)
            ));
        } else if selected().any(|node| action.finds_its_target(node)) {
            continue;
        }
        let (what, present): (_, BTreeSet<String>) = match action {
            NodeAction::Unlabel(_) => (
                "label",
                selected()
                    .flat_map(|it| it.metadata.labels.keys())
                    .map(ToString::to_string)
                    .collect(),
            ),
            _ => (
                "taint",
                selected().flat_map(|it| &it.spec.taints).map(ToString::to_string).collect(),
            ),
        };
        let have = if present.is_empty() { "none".into() } else { Few::of(present).to_string() };
        return Err(format!(
            "{flag}: no node that matches {nodes} has that {what} (they have {have})"
        ));
    }
    Ok(())
}
