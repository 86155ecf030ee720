//! Rewrites YAML as JSON, one document or List item at a time, with the meaning kubectl gives it.
//!
//! serde-saphyr, on the same parser, is not used: it takes nearly twice as long, cannot limit one
//! object's size, and differs from kubectl on `yEs`, on keys such as `on`, and on a `<<` that
//! follows a key.

mod events;
mod scalar;

use std::ops::Range;

use granit_parser::{Event, ScalarStyle};

use self::events::{Events, Source};
use super::{Document, Error, Input, Location, MAX_DEPTH, MAX_OBJECT_BYTES, Part, Sink};

pub fn read(input: Input, sink: Sink) -> Result<(), Error> {
    let start = input.location.clone();
    let source = Source { input: input.into(), failure: None.into() };
    let mut writer = Writer {
        events: Events::new(&source),
        json: Vec::new(),
        start,
        line: 0,
        members: Vec::new(),
        repeated_keys: Vec::new(),
    };
    loop {
        match writer.events.next()? {
            Event::StreamEnd => return Ok(()),
            event if event.is_node() => writer.document(event, sink)?,
            _ => {}
        }
    }
}

struct Writer<'s, 'a> {
    events: Events<'s, 'a>,
    /// The current object, the place where it starts and the line that its text has reached.
    json: Vec<u8>,
    start: Location,
    line: usize,
    /// The members of every mapping that is still open, outermost first.
    members: Vec<Member>,
    repeated_keys: Vec<(Location, String)>,
}

/// One `"key":value,` in the JSON text.
struct Member {
    key: Range<usize>,
    end: usize,
    /// `None` if a merge key brought it, in which case overriding it is no mistake.
    line: Option<usize>,
}

impl Writer<'_, '_> {
    fn document(&mut self, event: Event, sink: Sink) -> Result<(), Error> {
        self.begin_object();
        if !matches!(event, Event::MappingStart(..)) {
            self.node(event, 0)?;
            return if self.json == b"null" { Ok(()) } else { sink(Part::Whole, self.finish()?) };
        }
        let mut part = Part::Whole;
        self.json.push(b'{');
        while let Some((key, line, value)) = self.entry()? {
            let is_items = matches!(&key, Event::Scalar(name, ..) if name == "items");
            if !is_items || !matches!(value, Event::SequenceStart(..)) {
                self.member(key, line, value, 1)?;
                continue;
            }
            self.close_mapping(0);
            sink(Part::ListHead, self.finish()?)?;
            while let Some(item) = self.element()? {
                self.begin_object();
                self.node(item, 0)?;
                sink(Part::Item, self.finish()?)?;
            }
            self.begin_object();
            self.json.push(b'{');
            part = Part::ListTail;
        }
        self.close_mapping(0);
        sink(part, self.finish()?)
    }

    fn begin_object(&mut self) {
        self.events.begin_object();
        (self.start, self.line) = (self.events.location(), self.events.line);
        self.json.clear();
    }

    fn finish(&mut self) -> Result<Document, Error> {
        let json = str::from_utf8(&self.json).map_err(|e| Error::at(self.start.clone(), e))?;
        let repeated_keys = std::mem::take(&mut self.repeated_keys);
        Ok(Document { repeated_keys, ..Document::new(json.to_owned(), self.start.clone()) })
    }

    /// The first event of the next node in a collection, or `None` at the collection's end.
    fn element(&mut self) -> Result<Option<Event<'static>>, Error> {
        let event = self.events.next()?;
        Ok((!matches!(event, Event::SequenceEnd | Event::MappingEnd)).then_some(event))
    }

    /// The next key of a mapping, its line and the first event of its value.
    fn entry(&mut self) -> Result<Option<(Event<'static>, usize, Event<'static>)>, Error> {
        let Some(key) = self.element()? else { return Ok(None) };
        Ok(Some((key, self.events.line, self.events.next()?)))
    }

    /// Writes the node that `event` starts, inside `depth` collections.
    fn node(&mut self, event: Event, depth: usize) -> Result<(), Error> {
        match event {
            Event::Scalar(text, style, _, tag) => {
                let literal = scalar::literal(&text, style, tag.as_deref());
                match literal {
                    Some(literal) => self.json.extend_from_slice(literal.as_bytes()),
                    None => self.string(&text),
                }
            }
            _ if depth >= MAX_DEPTH => return Err(Error::too_deep(self.events.location())),
            Event::SequenceStart(..) => {
                self.json.push(b'[');
                while let Some(event) = self.element()? {
                    self.go_to_line(self.events.line);
                    self.node(event, depth + 1)?;
                    self.json.push(b',');
                }
                self.close(b']');
            }
            Event::MappingStart(..) => {
                let first = self.members.len();
                self.json.push(b'{');
                while let Some((key, line, value)) = self.entry()? {
                    self.member(key, line, value, depth + 1)?;
                }
                self.close_mapping(first);
            }
            _ => return Err(self.events.error("invalid YAML: expected a value")),
        }
        if self.json.len() > MAX_OBJECT_BYTES {
            return Err(Error::too_large(self.start.clone()));
        }
        Ok(())
    }

    fn member(&mut self, key: Event, line: usize, value: Event, depth: usize) -> Result<(), Error> {
        self.go_to_line(line);
        let start = self.json.len();
        match key {
            Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<" => {
                return self.merge(value, depth + 1, true);
            }
            Event::Scalar(text, style, _, tag) => {
                match scalar::literal(&text, style, tag.as_deref()) {
                    Some(null) if null == "null" => {
                        return Err(self.events.error("a key must be text"));
                    }
                    literal => self.string(literal.as_deref().unwrap_or(&text)),
                }
            }
            Event::MappingStart(..) => {
                let message = "a key must be text. Is this a {{ template }} that was not rendered?";
                return Err(self.events.error(message));
            }
            _ => return Err(self.events.error("a key must be text")),
        }
        let key = start..self.json.len();
        self.json.push(b':');
        self.node(value, depth)?;
        self.json.push(b',');
        self.members.push(Member { key, end: self.json.len(), line: Some(line) });
        Ok(())
    }

    /// Adds the members of the mapping, or list of mappings, that a `<<` key names.
    fn merge(&mut self, source: Event, depth: usize, may_be_list: bool) -> Result<(), Error> {
        let first = self.members.len();
        match source {
            _ if depth > MAX_DEPTH => return Err(Error::too_deep(self.events.location())),
            Event::MappingStart(..) => {
                while let Some((key, line, value)) = self.entry()? {
                    self.member(key, line, value, depth)?;
                }
                self.members[first..].iter_mut().for_each(|member| member.line = None);
            }
            Event::SequenceStart(..) if may_be_list => {
                // The first source wins, so the sources go in last to first.
                let mut sources = Vec::new();
                while let Some(source) = self.element()? {
                    self.merge(source, depth, false)?;
                    sources.push(self.members.split_off(first));
                }
                self.members.extend(sources.into_iter().rev().flatten());
            }
            _ => return Err(self.events.error("<< needs a mapping, or a list of mappings")),
        }
        Ok(())
    }

    /// Of the members from `first` on that share a key, the last one stays, as in kubectl.
    fn close_mapping(&mut self, first: usize) {
        let members = &mut self.members[first..];
        members.sort_by_key(|member| &self.json[member.key.clone()]);
        for [earlier, later] in members.array_windows() {
            let key = &self.json[later.key.clone()];
            if self.json[earlier.key.clone()] != *key {
                continue;
            }
            if let (Some(_), Some(line)) = (earlier.line, later.line) {
                let key = String::from_utf8_lossy(key).into_owned();
                self.repeated_keys.push((self.start.on_line(line), key));
            }
            // Blanking it out leaves every other member at its offset and on its line.
            let overridden = self.json[earlier.key.start..earlier.end].iter_mut();
            overridden.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        self.members.truncate(first);
        self.close(b'}');
    }

    /// Writes a closing bracket, and blanks out the comma before it.
    fn close(&mut self, bracket: u8) {
        let last = self.json.iter_mut().rfind(|byte| !byte.is_ascii_whitespace());
        if let Some(comma @ b',') = last {
            *comma = b' ';
        }
        self.json.push(bracket);
    }

    fn string(&mut self, text: &str) {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(&mut self.json, text);
    }

    fn go_to_line(&mut self, line: usize) {
        self.json.resize(self.json.len() + line.saturating_sub(self.line), b'\n');
        self.line = self.line.max(line);
    }
}
