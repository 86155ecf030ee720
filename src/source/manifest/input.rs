//! A stream as text, a window at a time, with the current line and the limit on an object's size.

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Error, Location, MAX_OBJECT_BYTES};
use crate::source::prelude::*;

pub const WINDOW_BYTES: usize = 64 << 10;

/// UTF-8 from any text. As in kubectl, a byte order mark selects UTF-16, and bytes that are not
/// valid become U+FFFD.
pub fn decoded(stream: impl Read) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(stream)
}

pub struct Input<'a> {
    stream: Box<dyn Read + 'a>,
    window: String,
    consumed: usize,
    /// Where the unconsumed text starts.
    pub location: Location,
    /// Where the current object starts, and how many of its bytes have been consumed.
    object: (Location, usize),
}

impl<'a> Input<'a> {
    pub fn new(name: &str, stream: impl Read + 'a) -> Self {
        let location = Location::file(name).on_line(1);
        let (stream, object) = (Box::new(decoded(stream)), (location.clone(), 0));
        Self { stream, window: String::new(), consumed: 0, location, object }
    }

    /// Restarts the size limit.
    pub fn begin_object(&mut self, start: Location) {
        self.object = (start, 0);
    }

    /// The unconsumed text: at least `bytes` of it, unless the stream ends first.
    pub fn peek(&mut self, bytes: usize) -> Result<&str, Error> {
        if self.object.1 > MAX_OBJECT_BYTES {
            return Err(Error::too_large(self.object.0.clone()));
        }
        while self.rest().len() < bytes && self.read_more()? {}
        Ok(self.rest())
    }

    /// Moves past the first `bytes` of what was peeked at.
    pub fn consume(&mut self, bytes: usize) {
        let passed = self.rest().as_bytes().get(..bytes).unwrap_or_default();
        self.location.line += memchr::memchr_iter(b'\n', passed).count();
        self.consumed += bytes;
        self.object.1 += bytes;
    }

    fn rest(&self) -> &str {
        self.window.get(self.consumed..).unwrap_or_default()
    }

    fn read_more(&mut self) -> Result<bool, Error> {
        self.window.drain(..std::mem::take(&mut self.consumed));
        // The decoder writes only whole characters to a buffer of this size.
        let mut buffer = [0; 8 << 10];
        let length = self.stream.read(&mut buffer).map_err(|error| {
            Error::at(self.location.on_line(0), format_args!("cannot be read: {error}"))
        })?;
        let text = String::from_utf8_lossy(&buffer[..length]);
        self.window.push_str(&text);
        self.location.templates.lock().scan(&text);
        // The YAML parser would take a NUL for the end, and silently drop the rest.
        if let Some(offset) = text.find('\0') {
            self.consume(self.window.len() - text.len() + offset);
            let message =
                "found a NUL byte: save this as UTF-8, or as UTF-16 with a byte order mark";
            return Err(Error::at(self.location.clone(), message));
        }
        Ok(length > 0)
    }
}
