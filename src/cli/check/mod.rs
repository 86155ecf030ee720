mod fix;
mod nodes;

use self::fix::Fixes;
use self::nodes::NodeArgs;
use super::prelude::*;
use super::release::Release;
use crate::diagnostic::Verdict;
use crate::engine::{Diagnostic, NodeList};
use crate::model::prose::counted;
use crate::report::{Entry, Fixed, Report, github, json, sarif, text};
use crate::simulate::Turns;

/// Past this many, one list of all namespaces is quicker than one list for each.
const MAX_LISTED_NAMESPACES: usize = 8;

/// Results wait for the spinner to end. Each can name every node, so past this many they stream.
const MAX_BUFFERED_RESULTS: usize = 64;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("subject").required(true).multiple(true),
    after_help = "\
Exit status: 0 if nothing would be denied, 1 if something would, 2 for bad input or usage.

Examples:
  podfit check -f deployment.yaml
  helm template shop ./chart | podfit check -n shop -f -
  podfit check --snapshot prod.json -f manifests/ -o sarif --fail-on waits
  podfit check --fix -f manifests/
  podfit check --all --changes
  podfit check --without-nodes topology.kubernetes.io/zone=eu-west-1a
  podfit check --add-nodes pool=new 3 --without-nodes pool=old"
)]
pub struct CheckArgs {
    /// Files or folders of manifests, or - for standard input. Together they are one release
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1.., group = "subject")]
    filenames: Vec<PathBuf>,
    /// As pre-commit passes them
    #[arg(value_name = "PATH", hide = true, group = "subject")]
    paths: Vec<PathBuf>,
    /// Audit what already runs in the cluster
    #[arg(short = 'A', long, group = "subject")]
    all: bool,
    /// With --all: say what an enforcing podfit would add to each workload, reserve and deny
    #[arg(long, requires = "all", conflicts_with_all = ["filenames", "paths"])]
    changes: bool,
    /// Apply the checked fixes that keep the author's purpose to the files, and judge again
    #[arg(long, conflicts_with = "all")]
    fix: bool,
    /// Print what --fix would change and write nothing. Exit 1 if there is any change
    #[arg(long, conflicts_with_all = ["all", "output"])]
    diff: bool,
    /// Also apply the fixes that give something up, such as replicas, requests or a rule
    #[arg(long)]
    unsafe_fixes: bool,
    /// Accepted as by kubectl. Folders are always read recursively
    #[arg(short = 'R', long = "recursive", hide = true)]
    _recursive: bool,
    /// The namespace of manifests that name none, and the only one that --all looks at
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Text for people, JSON for programs, SARIF for code scanning, or GitHub Actions annotations
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit 1 also for this verdict, and for those listed before it
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    /// Print only the findings
    #[arg(short, long)]
    quiet: bool,
    /// Leave out the names of the nodes that each object could run on
    #[arg(long)]
    no_node_lists: bool,
    /// In an audit too, list every node that each object could run on, and not only ten
    #[arg(long, conflicts_with = "no_node_lists")]
    all_nodes: bool,
    /// The folder of the chart that was rendered, so that sarif and github point into it
    #[arg(long, value_name = "DIR")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    nodes: NodeArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

/// Each is stricter than the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
enum FailOn {
    Never,
    Waits,
    Unknown,
}

impl CheckArgs {
    fn fails(&self, finding: &Diagnostic) -> bool {
        let least = match finding.verdict {
            _ if finding.denies => return true,
            Verdict::Fits => return false,
            Verdict::Never => FailOn::Never,
            Verdict::Waits => FailOn::Waits,
            Verdict::Unknown => FailOn::Unknown,
        };
        self.fail_on >= Some(least)
    }
}

pub fn run(args: &CheckArgs) -> Result<ExitCode, Box<dyn Error>> {
    let node_changes = args.nodes.changes()?;
    let paths = [&args.filenames[..], &args.paths].concat();
    let is_fixing = args.fix || args.diff;
    if args.unsafe_fixes && !is_fixing {
        return Err("--unsafe-fixes needs --fix or --diff".into());
    } else if (is_fixing || args.changes) && !node_changes.is_empty() {
        return Err("--fix, --diff and --changes are about the nodes as they are".into());
    } else if args.changes && !matches!(args.output, Format::Text | Format::Json) {
        return Err("--changes is shown only as text or JSON".into());
    }
    // Mistakes in the manifests are worth naming also where there is no cluster to ask.
    let (cluster, built_in) = (args.cluster.open(), Config::default());
    let mut release = Release::read(&paths, cluster.as_ref().map_or(&built_in, |it| &it.config))?;
    let mut cluster = cluster?;
    if args.changes {
        cluster.assume_installed();
    }
    release.place_in(args.namespace.as_deref(), cluster.default_namespace());

    let question = Question {
        release: release.objects().map(key_of).collect(),
        audit: args.all || paths.is_empty(),
        why: args.all && node_changes.is_empty() && !args.changes,
        node_changes: node_changes.clone(),
        moves_pods: false,
        restarts: args.changes,
    };
    let namespaces = namespaces_to_list(args, &question);
    let mut observed = Observed::new(question);
    cluster.list(namespaces.as_deref(), |listed| observe(&mut observed, listed))?;
    let fixes =
        is_fixing.then(|| Fixes::find(&mut release, &cluster.config, &observed, args.unsafe_fixes));
    if let Some(fixes @ Fixes { unsafe_left, .. }) = &fixes {
        if *unsafe_left > 0 {
            terminal::note(format_args!(
                "--unsafe-fixes has a fix for {}",
                counted(*unsafe_left, "more object")
            ));
        }
        if args.diff {
            return Ok(ExitCode::from(u8::from(fixes.print_diff()?)));
        }
        fixes.write()?;
    }
    let mut simulation = Simulation::new(&cluster.config, &observed);
    simulation.node_list = match args.no_node_lists {
        true => NodeList::None,
        false if args.all_nodes || !(args.all || paths.is_empty()) => NodeList::All,
        false => NodeList::Few,
    };
    simulation.prepare(&release.manifests);
    note_unlisted_kinds(simulation.cluster().unlisted(), &cluster, &release);
    let named = release.objects().map(|object| object.metadata().namespace.as_str());
    warn_of_missing_namespaces(simulation.cluster(), named.chain(args.namespace.as_deref()));
    nodes::expect_matches(&node_changes, &observed, simulation.cluster())?;

    let has_failed =
        judge_and_print(args, simulation, &release, &cluster, fixes.as_ref().map(|it| &*it.all))?;
    Ok(ExitCode::from(u8::from(has_failed)))
}

/// Returns whether any finding fails the check.
fn judge_and_print(
    args: &CheckArgs,
    mut simulation: Simulation,
    release: &Release,
    cluster: &Opened,
    fixed: Option<&[Fixed]>,
) -> io::Result<bool> {
    let progress = Progress::start("judging");
    let (mut stuck, config) =
        (simulation.stuck(args.namespace.as_deref()), cluster.config.for_explaining());
    let live = cluster.connection().filter(|_| !stuck.is_empty());
    let events = live.and_then(|it| it.events(args.namespace.as_deref()).ok());
    for case in &mut stuck {
        simulation.find_cause(&config, events.as_ref().unwrap_or(simulation.events()), case);
        progress.advance();
    }
    let restarts = args
        .changes
        .then(|| simulation.restarts(args.namespace.as_deref(), &|| progress.advance()));
    let mut what_if =
        simulation.what_if(&release.manifests, args.namespace.as_deref(), &|| progress.advance());
    let mut budgets = std::mem::take(&mut what_if.budgets).into_iter();
    let explain = |outcome: &Outcome| match args.output {
        Format::Json => !args.quiet || !outcome.is_clean(),
        Format::Text => !args.quiet && !outcome.is_clean(),
        Format::Sarif | Format::Github => false,
    };

    let missing = cluster.connection().map(|it| release.missing_references(it)).unwrap_or_default();
    let (mut turns, mut audited) = (Turns::of(&release.manifests, simulation.cluster()), None);
    let judged = std::iter::from_fn(|| {
        if let Some((index, mut outcome)) = simulation.next_of(&mut turns) {
            missing.get(index).into_iter().flatten().for_each(|it| it.warn(&mut outcome.decision));
            return Some(release.entry(index, outcome, args.chart.as_deref()));
        }
        let audited = audited.get_or_insert_with(|| simulation.to_audit(args.namespace.as_deref()));
        let outcome = simulation.next_audited(audited, explain).or_else(|| budgets.next())?;
        Some(Entry { outcome, source: None, places: Vec::new() })
    });

    let (mut judged, mut first, mut held) = (judged.fuse(), Vec::new(), 0);
    while held < MAX_BUFFERED_RESULTS
        && let Some(entry) = judged.next()
    {
        held += usize::from(entry.outcome.decision.explanation.is_some());
        first.push(entry);
        progress.advance();
    }
    drop(progress);

    let is_audit = release.manifests.is_empty() || args.all;
    let mut has_failed =
        is_audit && !what_if.short.is_empty() && args.fail_on >= Some(FailOn::Waits);
    let mut entries = first.into_iter().chain(judged).inspect(|entry| {
        has_failed |= entry.outcome.decision.diagnostics.iter().any(|it| args.fails(it))
    });
    let report = Report {
        what_if: &what_if,
        applied: release.applied(),
        passed_over: &release.passed_over,
        entries: &mut entries,
        stuck: &stuck,
        restarts: restarts.as_ref(),
        fixed,
        taken: cluster.taken.as_ref(),
        settings: &cluster.settings,
        is_quiet: args.quiet,
        has_node_lists: !args.no_node_lists,
    };
    terminal::print(|out| match args.output {
        Format::Text => text::write(report, out),
        Format::Json => json::write(report, out),
        Format::Sarif => sarif::write(report, out),
        Format::Github => github::write(report, out),
    })?;
    // The exit status is about all of them, also if the reader left early.
    entries.for_each(drop);
    Ok(has_failed)
}

/// `None` for all. Asking for less is quicker, and needs fewer permissions.
fn namespaces_to_list(args: &CheckArgs, question: &Question) -> Option<Vec<Text>> {
    let edits_a_node = question.release.iter().any(|key| key.kind == Kind::Node);
    if edits_a_node
        || !question.node_changes.is_empty()
        || (question.audit && args.namespace.is_none())
    {
        return None;
    }
    let named = question.release.iter().map(|key| key.namespace.clone());
    let audited = args.namespace.iter().filter(|_| question.audit).map(Text::from);
    let names: BTreeSet<Text> = named.chain(audited).filter(|name| !name.is_empty()).collect();
    (names.len() <= MAX_LISTED_NAMESPACES).then(|| names.into_iter().collect())
}

/// Prints one note about the checks that are skipped because a kind was not listed.
fn note_unlisted_kinds(unlisted: Kinds, cluster: &Opened, release: &Release) {
    let names_an_account = |object: &Object| match &object.body {
        Body::Pod(pod) => pod.spec.named_account().is_some(),
        Body::Workload(it) => {
            it.pod_sets(object.kind).iter().any(|set| set.template.spec.named_account().is_some())
        }
        _ => false,
    };
    let is_live = cluster.connection().is_some();
    if !unlisted.is_empty()
        && (is_live || cluster.source.header().is_some_and(|it| it.format_version > 0))
    {
        let kinds = unlisted.iter().map(Kind::plural).collect::<Vec<_>>().join(", ");
        let why = if is_live { "these credentials may not" } else { "the snapshot does not" };
        terminal::note(format_args!("skipping the checks that need {kinds}, which {why} list"));
    } else if unlisted.contains(Kind::StorageClass) {
        terminal::note("the snapshot lacks provisioners, so storage is only partly checked");
    } else if unlisted.contains(Kind::ServiceAccount) && release.objects().any(names_an_account) {
        terminal::note(
            "the snapshot has no ServiceAccounts, so those that pods name are not checked",
        );
    }
}

/// A mistyped namespace has no quota and no workloads, so everything would seem fine.
pub(super) fn warn_of_missing_namespaces<'a>(
    cluster: &Cluster,
    names: impl IntoIterator<Item = &'a str>,
) {
    let exists = |name: &str| cluster.holds(&Key::new(Kind::Namespace, "", name));
    if cluster.unlisted().contains(Kind::Namespace) {
        return;
    }
    let names = BTreeSet::from_iter(names);
    for name in names.into_iter().filter(|name| !name.is_empty() && !exists(name)) {
        terminal::warning(format_args!("the namespace {name} does not exist"));
    }
}
