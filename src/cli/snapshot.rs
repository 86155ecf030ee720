use std::fs::File;
use std::io::{BufWriter, Write};

use jiff::Timestamp;

use super::file::{self, cannot_write};
use super::prelude::*;
use super::settings;
use crate::report::Escaped;
use crate::source::snapshot::{FORMAT_VERSION, Header};

#[derive(clap::Args)]
#[command(after_help = "\
The snapshot is a JSON List. It holds the settings of an installed podfit, and no env values,
commands or Secrets.

Examples:
  podfit snapshot --context prod -o prod.json
  podfit check --snapshot prod.json -f manifests/")]
pub struct SnapshotArgs {
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE", value_parser = file_name)]
    output: Option<PathBuf>,
    /// Fail unless podfit is installed and its settings can be saved. NAME picks one of several
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    installed: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

fn file_name(text: &str) -> Result<PathBuf, &'static str> {
    match text {
        "json" | "yaml" => {
            Err("this names a file, such as cluster.json; the format is always JSON")
        }
        _ => Ok(text.into()),
    }
}

pub fn run(args: &SnapshotArgs) -> Result<ExitCode, Box<dyn Error>> {
    let connection = args.connection.connect()?;
    let found = connection.installed(args.installed.as_deref().unwrap_or_default())?;
    let installed = match args.installed {
        Some(_) => Some(settings::require(found)?),
        None => {
            found.map_err(|why| terminal::note(format!("no settings are saved, since {why}"))).ok()
        }
    };
    let header = Header {
        format_version: FORMAT_VERSION,
        taken_at: Timestamp::from_second(Timestamp::now().as_second())?,
        server: connection.server().to_owned(),
        kinds: Kind::in_api().map(|kind| kind.name().to_owned()).collect(),
        installed,
    };
    match args.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => save(&connection, header, path)?,
        None => write(&connection, header, io::stdout().lock(), "standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A run that fails must leave the last snapshot as it was, so a file is replaced only at the end.
fn save(connection: &Connection, header: Header, path: &Path) -> Result<(), String> {
    let name = path.to_string_lossy();
    let failed = |error| cannot_write(&name, &error);
    if path.metadata().is_ok_and(|target| !target.is_file()) {
        return write(connection, header, File::create(path).map_err(failed)?, &name);
    }
    file::replace(path, |file| write(connection, header, file, &name))
}

/// One object to a line, so that two snapshots can be compared with `diff`.
fn write(
    connection: &Connection,
    header: Header,
    out: impl Write,
    name: &str,
) -> Result<(), String> {
    let mut out = Escaped::new(BufWriter::new(out));
    let (mut header, mut pending, mut separator) = (Some(header), String::new(), "");
    let mut flush = |header: Option<Header>, pending: &mut String| {
        if let Some(header) = header {
            let metadata = serde_json::to_string(&header)?;
            write!(out, r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":["#)?;
        }
        out.write_all(std::mem::take(pending).as_bytes())
    };
    let mut add = |listed| -> io::Result<()> {
        match (listed, &mut header) {
            (Listed::Skipped(kind), Some(header)) => header.kinds.retain(|it| it != kind.name()),
            (Listed::Object(mut object), header) => {
                drop_free_text(&mut object);
                pending += &format!("{separator}\n{}", serde_json::to_string(&object)?);
                separator = ",";
                // The header is complete only once the optional kinds, which come first, are done.
                if !object.kind.is_optional() {
                    flush(header.take(), &mut pending)?;
                }
            }
            _ => {}
        }
        Ok(())
    };
    let mut written = Ok(());
    connection.list(None, |listed| {
        if written.is_ok() {
            written = add(listed);
        }
    })?;
    let events = connection.events(None);
    let events = events.map_err(|why| terminal::note(format!("no events are saved: {why}")));
    for mut event in events.unwrap_or_default().into_all() {
        event.drop_free_text();
        let mut event = serde_json::json!(event);
        (event["apiVersion"], event["kind"]) = ("v1".into(), "Event".into());
        pending += &format!("{separator}\n{event}");
        separator = ",";
    }
    pending += "\n]}\n";
    written
        .and_then(|()| flush(header, &mut pending))
        .and_then(|()| out.flush())
        .map_err(|error| cannot_write(name, &error))
}

fn drop_free_text(object: &mut Object) {
    match &mut object.body {
        Body::Pod(pod) => pod.status.drop_free_text(),
        Body::Workload(workload) => {
            workload.status.conditions.iter_mut().for_each(|it| it.message = Default::default());
        }
        _ => {}
    }
}
