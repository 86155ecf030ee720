use super::prelude::*;
use crate::schedule::Context;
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
    opened.list(Some(&[]), |listed| match listed {
        Listed::Object(object) if object.kind == Kind::Pod => {}
        other => other.apply_to(&mut cluster),
    })?;
    let cx = Context::new(&cluster, &opened.config, jiff::Timestamp::now().as_second());
    let mut survey = simulate::pools::survey(&cx);
    survey.cautions.insert(0, opened.settings.message.clone());
    terminal::print(|out| report::pools::write(&survey, out))?;
    for gap in &survey.gaps {
        terminal::warning(format_args!("otherNodesMayAppear is set to true: {gap}"));
    }
    Ok(ExitCode::SUCCESS)
}
