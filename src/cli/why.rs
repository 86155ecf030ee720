use super::prelude::*;
use super::{Format, object};
use crate::diagnostic::Verdict;
use crate::model::meta::OwnerReference;
use crate::report::{Explained, json, text};
use crate::simulate::why::{Case, Quote};
use crate::source::live::tenant;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 if nothing is stuck, 1 if something is, 2 for bad input or usage.

Examples:
  podfit why deploy/web -n shop
  podfit why pod/db-0 -o json
  podfit why -A")]
pub struct WhyArgs {
    /// A pod, a workload or a custom object that owns some, as kubectl names it [default: all that are stuck]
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
    let custom = object::custom(&args.object);
    let target = match custom {
        Some(_) => None,
        None => object::target(&args.object, "for all that is stuck")?,
    };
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
        None if let Some(custom) = custom => of_custom_kind(&simulation, &own, custom)?,
        None => simulation.stuck(namespace),
    };
    if let Some(namespace) = namespace.filter(|_| cases.is_empty()) {
        super::check::warn_of_missing_namespaces(simulation.cluster(), [namespace]);
    }
    let (progress, config) =
        (Progress::start("looking for causes"), cluster.config.for_explaining());
    let needs_cause = |case: &Case| case.is_stuck() || case.is_idle;
    let live = cluster.connection().filter(|_| cases.iter().any(needs_cause));
    let events = live.and_then(|it| {
        it.events(namespace)
            .map_err(|why| unseen.push(format!("The events could not be read: {why}")))
            .ok()
    });
    let events = events.as_ref().unwrap_or(simulation.events());
    for case in cases.iter_mut().filter(|case| needs_cause(case)) {
        if let Some(connection) = namespace_scoped {
            ask_webhook(connection, case);
            simulation.read_status(events, case);
        } else {
            simulation.find_cause(&config, events, case);
        }
        progress.advance();
    }
    drop(progress);

    let explained = Explained {
        cases: &cases,
        is_named: !args.object.is_empty(),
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
                    reason: Text::default(),
                    message: text.into(),
                    is_from_the_webhook: true,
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

/// A custom object stands for the pods and workloads that it owns: the stuck ones, if there are any.
fn of_custom_kind(
    simulation: &Simulation,
    namespace: &str,
    (kind, name): (&str, &str),
) -> Result<Vec<Case>, String> {
    let word = kind.split('.').next().unwrap_or(kind).to_lowercase();
    let is_it = |owner: &OwnerReference| {
        let singular = owner.kind.to_lowercase();
        let plurals =
            [format!("{singular}s"), format!("{singular}es"), singular.replace('y', "ies")];
        owner.name == name && (word == singular || plurals.contains(&word))
    };
    let mut cases = simulation.owned_by(namespace, is_it);
    if cases.is_empty() {
        let unknown = object::kind(kind).err().unwrap_or_default();
        return Err(format!(
            "{unknown}. Nor does a {kind} {name} own a pod or workload in the namespace {namespace}"
        ));
    } else if cases.iter().any(Case::is_stuck) {
        cases.retain(Case::is_stuck);
    }
    Ok(cases)
}
