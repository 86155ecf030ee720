//! `podfit check`.

mod nodes;
mod release;
mod selector;

use std::collections::BTreeSet;
use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use self::nodes::NodeArgs;
use self::release::Release;
use super::connection::{Connection, ConnectionArgs};
use super::terminal::{self, Progress};
use crate::cluster::{Cluster, Key};
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::report::{Entry, Report, json, text};
use crate::simulate::{Observed, Outcome, Question, Simulation, key_of};
use crate::source::live::Listed;
use crate::source::{settings, snapshot};

/// Past this many, one list of all namespaces is quicker than one list for each.
const MOST_LISTED_NAMESPACES: usize = 8;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("subject").required(true).multiple(true),
    after_help = "\
Exit status: 0 if nothing would be denied, 1 if something would, 2 for bad input or usage.

Examples:
  podfit check -f deployment.yaml
  helm template shop ./chart | podfit check -n shop -f -
  podfit check --snapshot prod.json -f manifests/ -o json
  podfit check --all
  podfit check --without-nodes topology.kubernetes.io/zone=eu-west-1a
  podfit check --add-nodes pool=new 3 --without-nodes pool=old"
)]
pub struct CheckArgs {
    /// Files or folders of manifests, or - for standard input. Together they are one release
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1.., group = "subject")]
    filenames: Vec<PathBuf>,
    /// Audit what already runs in the cluster
    #[arg(short = 'A', long, group = "subject")]
    all: bool,
    /// Accepted as by kubectl. Folders are always read recursively
    #[arg(short = 'R', long = "recursive", hide = true)]
    _recursive: bool,
    /// The namespace of manifests that name none, and the only one that --all looks at
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Take the cluster from this file or folder, instead of a live one
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The webhook's configuration file [default: its built-in defaults]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    nodes: NodeArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &CheckArgs) -> Result<ExitCode, Box<dyn Error>> {
    let node_changes = args.nodes.changes()?;
    let config = settings::load(args.config.as_deref())?;
    let mut release = Release::read(&args.filenames, &config)?;
    let connection = args.snapshot.is_none().then(|| args.connection.connect()).transpose()?;
    let context_namespace = connection.as_ref().map_or("default", Connection::namespace);
    release.place_in(args.namespace.as_deref(), context_namespace);

    let question = Question {
        release: release.objects().map(key_of).collect(),
        audit: args.all || args.filenames.is_empty(),
        node_changes: node_changes.clone(),
    };
    let namespaces = namespaces_to_list(args, &question);
    let mut observed = Observed::new(question);
    if let Some(connection) = connection {
        connection.list(namespaces.as_deref(), |listed| match listed {
            Listed::Object(object) => observed.observe(object),
            Listed::Unreadable(key, _) => observed.observe_unreadable(key),
            Listed::Forbidden(kind) => observed.observe_forbidden(kind),
        })?;
    } else if let Some(path) = &args.snapshot {
        let progress = Progress::start("reading the snapshot");
        snapshot::read(path, &mut |object| {
            progress.advance();
            observed.observe(object);
        })?;
        observed.end_snapshot();
    }
    let mut simulation = Simulation::new(&config, &observed);
    simulation.prepare(&release.manifests);
    note_unlisted_kinds(simulation.cluster(), args, &release);
    warn_of_missing_namespaces(simulation.cluster(), args, &release);
    nodes::expect_matches(&node_changes, &observed, simulation.cluster())?;

    let is_denied = judge_and_print(args, simulation, &release)?;
    Ok(ExitCode::from(u8::from(is_denied)))
}

/// Returns whether anything would be denied.
fn judge_and_print(
    args: &CheckArgs,
    mut simulation: Simulation,
    release: &Release,
) -> io::Result<bool> {
    let progress = Progress::start("comparing the verdicts");
    let mut what_if =
        simulation.what_if(&release.manifests, args.namespace.as_deref(), &|| progress.advance());
    drop(progress);
    let budgets = std::mem::take(&mut what_if.budgets);
    let manifests: Vec<Entry> = simulation
        .release(&release.manifests)
        .map(|(index, outcome)| Entry {
            outcome,
            source: release.locations.get(index).map(ToString::to_string),
        })
        .collect();
    let explain = |outcome: &Outcome| args.output == Format::Json || !outcome.is_clean();
    let running = simulation.audit(args.namespace.as_deref(), explain).chain(budgets);

    let mut is_denied = false;
    let mut entries = manifests
        .into_iter()
        .chain(running.map(|outcome| Entry { outcome, source: None }))
        .inspect(|entry| is_denied |= entry.outcome.decision.is_denied());
    let report = Report {
        what_if: &what_if,
        applied: release.applied(),
        passed_over: &release.passed_over,
        entries: &mut entries,
    };
    terminal::print(|out| match args.output {
        Format::Text => text::write(report, out),
        Format::Json => json::write(report, out),
    })?;
    // The exit status is about all of them, also if the reader left early.
    entries.for_each(drop);
    Ok(is_denied)
}

/// `None` for all. Asking for less is quicker, and needs fewer permissions.
fn namespaces_to_list(args: &CheckArgs, question: &Question) -> Option<Vec<Text>> {
    if !question.node_changes.is_empty() || (question.audit && args.namespace.is_none()) {
        return None;
    }
    let named = question.release.iter().map(|key| key.namespace.clone());
    let audited = args.namespace.iter().filter(|_| question.audit).map(Text::from);
    let names: BTreeSet<Text> = named.chain(audited).filter(|name| !name.is_empty()).collect();
    (names.len() <= MOST_LISTED_NAMESPACES).then(|| names.into_iter().collect())
}

/// One note for all the checks that had nothing to go on.
fn note_unlisted_kinds(cluster: &Cluster, args: &CheckArgs, release: &Release) {
    let unlisted = cluster.unlisted();
    let names_an_account = |object: &Object| match &object.body {
        Body::Pod(pod) => pod.spec.named_account().is_some(),
        Body::Workload(it) => {
            it.pod_sets(object.kind).iter().any(|set| set.template.spec.named_account().is_some())
        }
        _ => false,
    };
    if args.snapshot.is_none() && !unlisted.is_empty() {
        let kinds: Vec<&str> = unlisted.iter().map(Kind::plural).collect();
        terminal::note(format_args!(
            "skipping the checks that need {}, which these credentials may not list",
            kinds.join(", ")
        ));
    } else if unlisted.contains(Kind::ServiceAccount) && release.objects().any(names_an_account) {
        terminal::note(
            "the snapshot has no ServiceAccounts, so those that pods name are not checked",
        );
    }
}

/// A mistyped namespace has no quota and no workloads, so everything would seem fine.
fn warn_of_missing_namespaces(cluster: &Cluster, args: &CheckArgs, release: &Release) {
    let exists = |name: &str| cluster.holds(&Key::new(Kind::Namespace, "", name));
    // Every cluster has this one, so a snapshot without it does not list them all.
    if !exists("kube-system") {
        return;
    }
    let named = release.objects().map(|object| object.metadata().namespace.as_str());
    let names: BTreeSet<&str> = named.chain(args.namespace.as_deref()).collect();
    for name in names.into_iter().filter(|name| !name.is_empty() && !exists(name)) {
        terminal::warning(format_args!("the namespace {name} does not exist"));
    }
}
