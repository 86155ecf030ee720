//! Writing a file so that a failure leaves the old one as it was.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Has `write` fill a draft beside the file, and renames that. A link's target is what is replaced.
pub fn replace(path: &Path, write: impl FnOnce(&File) -> Result<(), String>) -> Result<(), String> {
    let failed = |error| cannot_write(&path.to_string_lossy(), &error);
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = target.with_added_extension(format!("{}.tmp", std::process::id()));
    let file = File::create_new(&draft).map_err(failed)?;
    let permissions =
        target.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()));
    permissions
        .map_err(failed)
        .and_then(|()| write(&file))
        .and_then(|()| file.sync_all().and_then(|()| fs::rename(&draft, &target)).map_err(failed))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub fn cannot_write(name: &str, error: &io::Error) -> String {
    format!("cannot write {name}: {error}")
}
