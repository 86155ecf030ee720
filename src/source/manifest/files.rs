//! Finds the files that a path stands for.

use std::collections::HashSet;
use std::fs::File;

use walkdir::{DirEntry, WalkDir};

use super::{Error, Location};
use crate::source::prelude::*;

pub fn open(path: &Path) -> Result<File, Error> {
    File::open(path).map_err(|error| about(path, format_args!("cannot be read: {error}")))
}

/// The path itself, or for a folder the YAML and JSON files in and below it, sorted by name.
pub fn below(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    // Two links may lead to one file or folder.
    let mut seen = HashSet::new();
    let mut is_new = |path: &Path| seen.insert(path.canonicalize().unwrap_or(path.to_owned()));
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let keep =
        |entry: &DirEntry| (entry.depth() == 0 || is_wanted(entry.path())) && is_new(entry.path());
    for entry in walk.filter_entry(keep) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(entry) => return Err(about(entry.path(), "is not a regular file")),
            // A link that loops has no I/O error, and an unwanted link may be broken.
            Err(error) => {
                let at = error.path().unwrap_or(path);
                if let Some(cause) = error.io_error().filter(|_| at == path || is_wanted(at)) {
                    return Err(about(at, format_args!("cannot be read: {cause}")));
                }
            }
        }
    }
    if files.is_empty() {
        return Err(about(path, "this folder holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

/// Hidden entries are left out: `.git`, editors' lock files, and a mounted ConfigMap's `..data`.
fn is_wanted(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_manifest = ["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e));
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && (is_manifest || path.is_dir())
}

pub fn about(path: &Path, message: impl Display) -> Error {
    Error::at(Location::file(&path.to_string_lossy()), message)
}
