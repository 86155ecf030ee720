//! `podfit pools`.

use std::error::Error;
use std::process::ExitCode;

use super::cluster::{ClusterArgs, Source};
use super::terminal;
use crate::cluster::{Cluster, Record};
use crate::kinds::Kind;
use crate::kinds::object::Object;
use crate::schedule::Context;
use crate::source::live::Listed;
use crate::{report, simulate};

#[derive(clap::Args)]
#[command(after_help = "\
The output is a configuration file. Its comments say where each pool came from, and what could not
be seen: read them before you use it.

Examples:
  podfit pools > podfit.yaml
  podfit check --all --config podfit.yaml")]
pub struct PoolsArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &PoolsArgs) -> Result<ExitCode, Box<dyn Error>> {
    let opened = args.cluster.open()?;
    let mut cluster = Cluster::default();
    let keep = |cluster: &mut Cluster, object: Object| {
        if object.kind != Kind::Pod {
            cluster.apply(object.into());
        }
    };
    match &opened.source {
        Source::Snapshot(snapshot) => snapshot.read(&mut |object| keep(&mut cluster, object))?,
        Source::Live(connection) => connection.list(Some(&[]), |listed| match listed {
            Listed::Object(object) => keep(&mut cluster, object),
            Listed::Unreadable(key, _) => cluster.apply(Record::unreadable(key)),
            Listed::Forbidden(kind) => cluster.set_unlisted(kind, true),
        })?,
    }
    let cx = Context::new(&cluster, &opened.config, jiff::Timestamp::now().as_second());
    let mut survey = simulate::pools::survey(&cx);
    survey.cautions.insert(0, opened.settings.message.clone());
    terminal::print(|out| report::pools::write(&survey, out))?;
    for gap in &survey.gaps {
        terminal::warning(format_args!("otherNodesMayAppear is set to true: {gap}"));
    }
    Ok(ExitCode::SUCCESS)
}
