//! `podfit drain` and `podfit outage`.

use std::num::NonZeroUsize;

use super::cluster::expect_nodes;
use super::prelude::*;
use super::{Format, selector};
use crate::cluster::NodeId;
use crate::model::label_keys::ZONE;
use crate::model::near_miss::closest;
use crate::model::selector::LabelSelector;
use crate::report::{json, text};
use crate::simulate::maintenance::{Operation, Target};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("which").required(true),
    after_help = "\
Nothing in the cluster is changed.
Exit status: 0 if all is well, 1 if a drain would hang or a workload be short, 2 for bad input or usage.

Examples:
  podfit drain worker-3
  podfit drain --each
  podfit drain -l pool=general --replace --at-once 2"
)]
pub struct DrainArgs {
    /// The nodes to drain together
    #[arg(value_name = "NODE", group = "which")]
    nodes: Vec<String>,
    /// The nodes that match this label selector
    #[arg(short = 'l', long, group = "which", value_parser = selector::parse)]
    selector: Option<LabelSelector>,
    /// Every node, each on its own
    #[arg(long, group = "which")]
    each: bool,
    /// An upgrade: in name order, add a copy of each node, drain the node, and delete it
    #[arg(long, group = "upgrade")]
    replace: bool,
    /// An upgrade: in name order, drain each node, and uncordon it
    #[arg(long, group = "upgrade")]
    in_place: bool,
    /// How many nodes an upgrade takes together [default: 1]
    #[arg(long, value_name = "N", requires = "upgrade", conflicts_with = "each")]
    at_once: Option<NonZeroUsize>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Without a flag: each node, and then each zone. Nothing in the cluster is changed.
Exit status: 0 if no workload would be short, 1 if one would, 2 for bad input or usage.

Examples:
  podfit outage
  podfit outage -l topology.kubernetes.io/zone=eu-west-1a
  podfit outage --each example.com/rack")]
pub struct OutageArgs {
    /// Lose the nodes that match this label selector
    #[arg(short = 'l', long, conflicts_with = "each", value_parser = selector::parse)]
    selector: Option<LabelSelector>,
    /// Lose the nodes of each value of this label, each on its own
    #[arg(long, value_name = "LABEL_KEY")]
    each: Option<String>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn drain(args: &DrainArgs) -> Result<ExitCode, Box<dyn Error>> {
    let at_once = args.at_once.map_or(1, usize::from);
    let operation = match (args.replace, args.in_place) {
        (true, _) => Operation::Replace(at_once),
        (_, true) => Operation::InPlace(at_once),
        _ => Operation::Drain,
    };
    run(&args.common, operation, |cluster| match &args.selector {
        Some(selector) => matching(cluster, selector),
        None if args.each => Ok(each_node(cluster)),
        None => named(cluster, &args.nodes),
    })
}

pub fn outage(args: &OutageArgs) -> Result<ExitCode, Box<dyn Error>> {
    run(&args.common, Operation::Outage, |cluster| match (&args.selector, &args.each) {
        (Some(selector), _) => matching(cluster, selector),
        (_, Some(key)) if cluster.nodes().topology(key).is_none() => Err(format!(
            "--each: no node has the label {key}{}",
            selector::similar_key(key, cluster)
        )),
        (_, Some(key)) => Ok(each_value(cluster, key)),
        (None, None) => {
            // Nothing outlasts the loss of the only zone.
            let zones = Some(each_value(cluster, ZONE)).filter(|zones| zones.len() > 1);
            Ok([each_node(cluster), zones.unwrap_or_default()].concat())
        }
    })
}

fn run(
    args: &CommonArgs,
    operation: Operation,
    targets: impl FnOnce(&Cluster) -> Result<Vec<Target>, String>,
) -> Result<ExitCode, Box<dyn Error>> {
    let cluster = args.cluster.open()?;
    let mut observed = Observed::new(Question { moves_pods: true, ..Question::default() });
    cluster.list(None, |listed| observe(&mut observed, listed))?;
    expect_nodes(&observed.cluster)?;
    let targets = targets(&observed.cluster)?;
    let mut simulation = Simulation::new(&cluster.config, &observed);
    simulation.prepare(&[]);

    let progress = Progress::counting("playing", targets.len());
    let assessment = simulation.maintenance().assess(operation, targets, &|| progress.advance());
    drop(progress);
    terminal::print(|out| match args.output {
        Format::Text => text::maintenance::write(&assessment, cluster.taken.as_ref(), out),
        Format::Json => json::maintenance::write(&assessment, cluster.taken.as_ref(), out),
    })?;
    Ok(ExitCode::from(u8::from(assessment.fails())))
}

fn target(cluster: &Cluster, is_in: impl Fn(NodeId) -> bool) -> Target {
    let nodes = cluster.nodes().by_name().filter(|node| is_in(*node));
    Target { nodes: nodes.map(|node| cluster.nodes().name(node).clone()).collect(), label: None }
}

/// Takes `node/NAME` too, as `kubectl get -o name` prints it.
fn named(cluster: &Cluster, names: &[String]) -> Result<Vec<Target>, String> {
    let find = |written: &String| {
        let name = written.strip_prefix("node/").unwrap_or(written);
        cluster.nodes().find(name).ok_or_else(|| {
            let hint = match closest(name, cluster.names(Kind::Node, "")) {
                _ if name.contains('=') => format!(". Did you mean -l {name}?"),
                meant => meant.map(|it| format!(". Did you mean {it}?")).unwrap_or_default(),
            };
            format!("there is no node {name}{hint}")
        })
    };
    let nodes = names.iter().map(find).collect::<Result<BTreeSet<_>, _>>()?;
    Ok(vec![target(cluster, |node| nodes.contains(&node))])
}

fn matching(cluster: &Cluster, selector: &LabelSelector) -> Result<Vec<Target>, String> {
    let label = |node, key: &str| cluster.nodes().label(node, key);
    let matches = |node| selector.requirements().all(|it| it.admits(label(node, &it.key)));
    match target(cluster, matches) {
        none if none.nodes.is_empty() => {
            Err(format!("no node matches {selector}{}", selector::hint(selector, cluster)))
        }
        some => Ok(vec![some]),
    }
}

fn each_node(cluster: &Cluster) -> Vec<Target> {
    let names = cluster.names(Kind::Node, "");
    names.map(|name| Target { nodes: vec![name.into()], label: None }).collect()
}

fn each_value(cluster: &Cluster, key: &str) -> Vec<Target> {
    let (nodes, mut by_value) = (cluster.nodes(), std::collections::BTreeMap::<_, Vec<_>>::new());
    for (node, value) in nodes.by_name().filter_map(|it| Some((it, nodes.label(it, key)?))) {
        by_value.entry(value).or_default().push(nodes.name(node).clone());
    }
    let target =
        |(value, nodes): (&str, _)| Target { nodes, label: Some((key.into(), value.into())) };
    by_value.into_iter().map(target).collect()
}
