//! Reads manifests, snapshots and settings as people save them.
//!
//! ```text
//! files ─▶ input ─▶ json ─┬─▶ objects ─▶ Document
//!                └▶ yaml ─┘
//! ```
//!
//! Everything streams: only one object is in memory at a time, also inside a List, so the limits
//! below are per object. YAML is rewritten as JSON that breaks its lines where the source does.
//! That leaves one fast deserializer for both formats, and a field's line costs nothing until an
//! error asks for it.

mod document;
pub mod edit;
mod error;
pub mod files;
mod input;
mod json;
mod objects;
mod strict;
mod templates;
mod yaml;

#[cfg(test)]
mod tests;

pub use document::Document;
pub use error::STDIN;
pub use error::{Error, Location};
use input::Input;

use super::prelude::*;
pub use input::decoded;
pub use strict::mistakes;

/// The API server stops at 3 MiB; the rest is room for indentation and comments.
const MAX_OBJECT_BYTES: usize = 16 << 20;

/// Below serde_json's own limit of 128, so that whatever is read can also be parsed.
const MAX_DEPTH: usize = 100;

/// Receives each object that is read. An error stops the reading.
pub type Each<'a> = &'a mut dyn FnMut(Document) -> Result<(), Error>;

/// A document with a list of `items` is read in parts, so that it need not fit in memory.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    /// The fields before the items.
    ListHead,
    Item,
    /// The fields after the items.
    ListTail,
}

type Sink<'a> = &'a mut dyn FnMut(Part, Document) -> Result<(), Error>;

/// Reads the Kubernetes objects in a file, or in a folder and those below it. Lists are flattened.
pub fn read_path(path: &Path, each: Each) -> Result<(), Error> {
    for file in files::below(path)? {
        read_stream(&file.to_string_lossy(), files::open(&file)?, each)?;
    }
    Ok(())
}

/// Reads the Kubernetes objects in a stream, which errors call `name`. Lists are flattened.
pub fn read_stream(name: &str, stream: impl Read, each: Each) -> Result<(), Error> {
    let mut list = objects::List::default();
    read(Input::new(name, stream), &mut |part, document| list.take(part, document, each))
}

/// Like [`read_path`], or [`read_stream`] for `-`. It goes on after a document that is no object, and
/// after a file that cannot be read, so that one run names every mistake.
pub fn read_all(path: &Path, each: &mut dyn FnMut(Result<Document, Error>)) {
    let mut read_on = |input: Result<Input, Error>| {
        let mut list = objects::List::default();
        let ended = input.and_then(|input| {
            read(input, &mut |part, document| {
                let mut pass_on = |document| {
                    each(Ok(document));
                    Ok(())
                };
                list.take(part, document, &mut pass_on).unwrap_or_else(|error| each(Err(error)));
                Ok(())
            })
        });
        ended.unwrap_or_else(|error| each(Err(error)));
    };
    if path == Path::new("-") {
        return read_on(Ok(Input::new(STDIN, std::io::stdin().lock())));
    }
    match files::below(path) {
        Ok(files) => files.iter().for_each(|file| {
            read_on(files::open(file).map(|it| Input::new(&file.to_string_lossy(), it)))
        }),
        Err(error) => read_on(Err(error)),
    }
}

/// Reads one document that need not have a kind. `None` if it holds only comments.
pub fn read_settings(name: &str, stream: impl Read) -> Result<Option<Document>, Error> {
    let mut settings = None;
    read(Input::new(name, stream), &mut |part, document| {
        document.expect_mapping("settings")?;
        if part != Part::Whole {
            return Err(Error::at(document.location(), "expected settings, found a List"));
        } else if settings.is_some() {
            return Err(Error::at(document.location(), "expected one document, found a second"));
        } else if let Some((location, key)) = document.repeated_keys.first() {
            return Err(Error::at(location.clone(), format_args!("{key} is given twice")));
        }
        settings = Some(document);
        Ok(())
    })?;
    Ok(settings)
}

/// The first document or, of a List, the fields before its items. The rest is not read.
pub fn read_first(name: &str, stream: impl Read) -> Result<Option<Document>, Error> {
    let mut first = None;
    let ended = read(Input::new(name, stream), &mut |_, document| {
        Err(Error::at(first.insert(document).location(), "stop"))
    });
    if first.is_some() { Ok(first) } else { ended.map(|()| None) }
}

fn read(mut input: Input, sink: Sink) -> Result<(), Error> {
    // Like kubectl, take it as JSON for as long as it is JSON, and the rest as YAML.
    while json::comes_next(&mut input)? {
        json::read_document(&mut input, sink)?;
    }
    yaml::read(input, sink)
}
