//! `podfit capacity`.

use super::cluster::expect_nodes;
use super::prelude::*;
use super::release::Release;
use super::{Format, object};
use crate::report::{json, text};
use crate::simulate::capacity::Room;

#[derive(clap::Args)]
#[command(after_help = "\
Without a workload: the room in each pool, and whether all autoscalers can reach their maximum together.
Exit status: 1 if they cannot, 2 for bad input or usage, and otherwise 0.

Examples:
  podfit capacity
  podfit capacity deploy/web -n shop
  podfit capacity -f deployment.yaml -o json")]
pub struct CapacityArgs {
    /// How many more replicas of this workload fit
    #[arg(value_name = "KIND/NAME", num_args = 1..=2)]
    object: Vec<String>,
    /// The same for each workload in these files or folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1.., conflicts_with = "object")]
    filenames: Vec<PathBuf>,
    /// The workload's namespace [default: the context's]. Without one, only its autoscalers count
    #[arg(short, long, value_parser = object::namespace)]
    namespace: Option<Text>,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &CapacityArgs) -> Result<ExitCode, Box<dyn Error>> {
    let target = object::target(&args.object, "for the whole cluster")?;
    let cluster = args.cluster.open()?;
    let mut release = Release::read(&args.filenames, &cluster.config)?;
    release.place_in(args.namespace.as_deref(), cluster.default_namespace());
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());

    let named = target.iter().flat_map(|(_, name)| object::keys(namespace, name));
    let is_overview = target.is_none() && args.filenames.is_empty();
    let mut observed = Observed::new(Question {
        release: named.chain(release.objects().map(key_of)).collect(),
        moves_pods: is_overview,
        ..Question::default()
    });
    cluster.list(None, |listed| observe(&mut observed, listed))?;
    expect_nodes(&observed.cluster)?;
    let mut simulation = Simulation::new(&cluster.config, &observed);
    simulation.prepare(&release.manifests);

    if is_overview {
        super::check::warn_of_missing_namespaces(&observed.cluster, args.namespace.as_deref());
        let progress = Progress::start("playing");
        let overview = simulation.overview(args.namespace.as_deref(), &|| progress.advance());
        drop(progress);
        terminal::print(|out| match args.output {
            Format::Text => text::capacity::write_overview(&overview, cluster.taken.as_ref(), out),
            Format::Json => json::capacity::write_overview(&overview, cluster.taken.as_ref(), out),
        })?;
        return Ok(ExitCode::from(u8::from(!overview.at_maximum.short.is_empty())));
    }

    let rooms: Vec<Room> = match target {
        Some((kind, name)) => {
            let keys = object::find(&observed.cluster, kind, namespace, name)?;
            keys.iter().filter_map(|key| simulation.room_for(key)).collect()
        }
        None => {
            release.manifests.iter().filter_map(|it| simulation.room_for_manifest(it)).collect()
        }
    };
    if rooms.is_empty() {
        return Err("there are no replicas to count: name a pod, or a workload that has one \
            template and is neither a DaemonSet nor made by another"
            .into());
    }
    terminal::print(|out| match args.output {
        Format::Text => {
            text::capacity::write_rooms(&rooms, &cluster.settings, cluster.taken.as_ref(), out)
        }
        Format::Json => {
            json::capacity::write_rooms(&rooms, &cluster.settings, cluster.taken.as_ref(), out)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
