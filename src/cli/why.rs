use super::cluster::Source;
use super::prelude::*;
use super::{Format, object};
use crate::diagnostic::Verdict;
use crate::report::{Explained, json, text};
use crate::simulate::why::{Case, Quote};
use crate::source::events::Latest;
use crate::source::live::tenant;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 if nothing is stuck, 1 if something is, 2 for bad input or usage.

Examples:
  podfit why deploy/web -n shop
  podfit why pod/db-0 -o json
  podfit why -A")]
pub struct WhyArgs {
    /// A pod or workload, as kubectl names it [default: all that are stuck]
    #[arg(value_name = "KIND/NAME", num_args = 1..=2)]
    object: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = object::namespace)]
    namespace: Option<Text>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "object"])]
    all_namespaces: bool,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &WhyArgs) -> Result<ExitCode, Box<dyn Error>> {
    let target = object::target(&args.object, "for all that is stuck")?;
    let cluster = args.cluster.open()?;
    let own = args.namespace.clone().unwrap_or_else(|| cluster.default_namespace().into());
    let namespace = Some(own.as_str()).filter(|_| !args.all_namespaces);

    let named = target.iter().map(|(_, name)| Key::new(Kind::Pod, &own, name));
    let mut observed =
        Observed::new(Question { release: named.collect(), why: true, ..Question::default() });
    let mut unseen = Vec::new();
    let namespace_scoped = match cluster.connection() {
        Some(it) if namespace.is_some() && it.ask(tenant::is_namespace_scoped)? => Some(it),
        _ => None,
    };
    match namespace_scoped {
        Some(connection) => unseen.push(read_own_namespace(connection, &own, &mut observed)?),
        None => cluster
            .list(namespace.map(|_| std::slice::from_ref(&own)), |it| observe(&mut observed, it))?,
    }
    let mut simulation = Simulation::new(&cluster.config, &observed);
    simulation.prepare(&[]);

    let mut cases = match target {
        Some((kind, name)) => {
            let keys = object::find(simulation.cluster(), kind, &own, name)?;
            keys.iter().filter_map(|key| simulation.state_of(key)).collect()
        }
        None => simulation.stuck(namespace),
    };
    if let Some(namespace) = namespace.filter(|_| cases.is_empty()) {
        super::check::warn_of_missing_namespaces(simulation.cluster(), [namespace]);
    }
    let (progress, config) =
        (Progress::start("looking for causes"), cluster.config.for_explaining());
    for case in cases.iter_mut().filter(|case| case.is_stuck() || case.is_idle) {
        match namespace_scoped {
            Some(connection) => ask_webhook(connection, case),
            None => simulation.find_cause(&config, case),
        }
        progress.advance();
    }
    unseen.extend(quote_events(&cluster, namespace, &mut cases).err());
    drop(progress);

    let explained = Explained {
        cases: &cases,
        is_named: target.is_some(),
        namespace,
        unseen: &unseen,
        taken: cluster.taken.as_ref(),
        settings: namespace_scoped.is_none().then_some(&cluster.settings),
    };
    terminal::print(|out| match args.output {
        Format::Text => text::why::write(&explained, out),
        Format::Json => json::write_explained(&explained, out),
    })?;
    Ok(ExitCode::from(u8::from(cases.iter().any(Case::is_stuck))))
}

/// Returns a sentence that says what the credentials may not list.
fn read_own_namespace(
    connection: &Connection,
    namespace: &Text,
    observed: &mut Observed,
) -> Result<String, String> {
    let mut refused = Kinds::empty();
    connection.ask(async |api| {
        let mut each = |listed| {
            if let Listed::Skipped(kind) = listed {
                refused |= kind;
            }
            observe(observed, listed);
        };
        tenant::list(api, namespace, &mut each).await
    })?;
    observed.cluster.set_unlisted(Kind::Namespace, true);
    observed.cluster.set_unlisted(Kind::StorageClass, true);
    let own = if refused.is_empty() {
        String::new()
    } else {
        format!(", nor this namespace's {}", Few::of(refused.iter().map(Kind::plural)))
    };
    Ok(format!(
        "These credentials may not list the nodes and the other namespaces' pods{own}. So podfit asked the cluster's webhook, by dry runs."
    ))
}

fn ask_webhook(connection: &Connection, case: &mut Case) {
    let workload = Some(&case.source).filter(|key| {
        key.kind != Kind::Pod && (case.is_idle || case.counts.missing + case.counts.pending > 0)
    });
    let pod = case.pod.as_ref().filter(|_| case.counts.pending > 0);
    let (mut said, mut failure) = (Vec::new(), None);
    for key in workload.into_iter().chain(pod) {
        match connection.ask(async |api| tenant::dry_run(api, key).await) {
            Ok(answer) => {
                if !answer.denials.is_empty() {
                    case.decision.verdict = Verdict::Never;
                }
                if !answer.warnings.is_empty() {
                    case.decision.verdict = case.decision.verdict.max(Verdict::Unknown);
                }
                let texts = answer.denials.into_iter().chain(answer.warnings);
                said.extend(texts.map(|text| Quote {
                    from: format!("podfit, on {} {}", key.kind, key.name),
                    text,
                }));
            }
            Err(why) => failure = Some(why),
        }
    }
    if said.is_empty() && (workload.is_some() || pod.is_some()) {
        case.notes.push(match failure {
            Some(why) => format!("The dry run failed: {why}"),
            None => {
                "The dry run brought no word from podfit's webhook, which may not be installed."
                    .into()
            }
        });
    }
    case.quotes.splice(..0, said);
}

/// Where podfit has no cause, adds the latest event of each object in the chain.
fn quote_events(
    cluster: &Opened,
    namespace: Option<&str>,
    cases: &mut [Case],
) -> Result<(), String> {
    if !cases.iter().any(Case::lacks_cause) {
        return Ok(());
    }
    let events = match &cluster.source {
        Source::Live(it) => it.ask(async |api| Latest::list(&api.client, namespace).await),
        Source::Snapshot(snapshot) => Ok(Latest::in_snapshot(&snapshot.path)),
    };
    let events = events.map_err(|why| format!("The events could not be read: {why}"))?;
    for case in cases.iter_mut().filter(|case| case.lacks_cause()) {
        let own = Some(&case.key)
            .filter(|key| key.kind != Kind::Pod && (case.pod.is_none() || case.counts.missing > 0));
        for key in own.into_iter().chain(case.chain.iter().map(|(key, _)| key)) {
            let from = format!("{} {}", key.kind, key.name);
            // The scheduler's event repeats its condition, and a ReplicaSet's too.
            let is_repeat = |text: &&str| {
                let message = text
                    .split_once(": ")
                    .map_or(*text, |it| it.1)
                    .trim_start_matches("Error creating: ");
                case.quotes.iter().any(|quote| quote.text.contains(message))
            };
            if let Some(text) = events.of(key).filter(|text| !is_repeat(text)) {
                case.quotes.push(Quote { from: format!("event of {from}"), text: text.to_owned() });
            }
        }
    }
    Ok(())
}
