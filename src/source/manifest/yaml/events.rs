//! The YAML parser's events, each with its line, and with aliases replaced by what they name.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, FallibleBufferedInput, Parser, ScanError};

use crate::source::manifest::{Error, Input, Location, MAX_DEPTH};

/// Aliases may repeat this much, plus [`ALIAS_FACTOR`] times the text read so far.
const ALIAS_BYTES: usize = 4 << 20;
const ALIAS_FACTOR: usize = 50;
/// The most that the anchors of one document may hold.
const MAX_ANCHORED_BYTES: usize = 64 << 20;

/// The input, shared between this reader and the parser, which owns its iterator over it.
pub struct Source<'a> {
    pub input: RefCell<Input<'a>>,
    pub failure: Cell<Option<Error>>,
}

struct Chars<'s, 'a> {
    source: &'s Source<'a>,
    window: String,
    offset: usize,
}

impl Chars<'_, '_> {
    #[cold]
    fn refill(&mut self) -> Result<(), Error> {
        let mut input = self.source.input.borrow_mut();
        let text = input.peek(1)?;
        let length = text.len();
        // Joining files leaves their byte order marks at the start of a line.
        let text =
            text.strip_prefix('\u{feff}').filter(|_| self.window.ends_with('\n')).unwrap_or(text);
        (self.window, self.offset) = (text.replace("\n\u{feff}", "\n"), 0);
        input.consume(length);
        if self.window.is_empty() && length > 0 {
            drop(input);
            return self.refill();
        }
        Ok(())
    }
}

impl Iterator for Chars<'_, '_> {
    type Item = Result<char, ErrorKind>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // Nearly every character is ASCII, and this runs once for each.
        if let Some(&byte @ ..0x80) = self.window.as_bytes().get(self.offset) {
            self.offset += 1;
            return Some(Ok(byte.into()));
        }
        if self.offset == self.window.len()
            && let Err(failure) = self.refill()
        {
            self.source.failure.set(Some(failure));
            return Some(Err(ErrorKind::UnexpectedEof));
        }
        let next = self.window.get(self.offset..)?.chars().next()?;
        self.offset += next.len_utf8();
        Some(Ok(next))
    }
}

pub struct Events<'s, 'a> {
    parser: Parser<'static, FallibleBufferedInput<Chars<'s, 'a>>>,
    source: &'s Source<'a>,
    /// Where the parser's line 1 is: JSON documents may have come first.
    origin: Location,
    /// The line of the parser's last event, and the number of characters before it.
    pub line: usize,
    offset: usize,
    anchors: Anchors,
    /// What is left to repeat for each alias that is being expanded, innermost last.
    replays: Vec<Range<usize>>,
    replayed_bytes: usize,
}

/// The anchored nodes of one document, as ranges of `events`.
#[derive(Default)]
struct Anchors {
    events: Vec<Event<'static>>,
    bytes: usize,
    closed: HashMap<usize, Range<usize>>,
    /// The id, first event and depth of each anchored node that has not ended yet.
    open: Vec<(usize, usize, usize)>,
    depth: usize,
}

impl Anchors {
    fn record(&mut self, event: &Event<'static>) {
        match event.anchor_id() {
            Some(id) => self.open.push((id, self.events.len(), self.depth)),
            None if self.open.is_empty() => return,
            None => {}
        }
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => self.depth += 1,
            Event::MappingEnd | Event::SequenceEnd => self.depth -= 1,
            _ => {}
        }
        self.bytes += size_of::<Event>() + text_bytes(event);
        self.events.push(event.clone());
        if let Some((id, start, _)) = self.open.pop_if(|(.., depth)| *depth == self.depth) {
            self.closed.insert(id, start..self.events.len());
        }
    }
}

fn text_bytes(event: &Event) -> usize {
    if let Event::Scalar(text, ..) = event { text.len() + 2 } else { 2 }
}

impl<'s, 'a> Events<'s, 'a> {
    pub fn new(source: &'s Source<'a>) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            block_scalar_eof_without_line_feed: true,
            flow_nesting_limit: 2 * MAX_DEPTH,
        };
        let chars = Chars { source, window: String::new(), offset: 0 };
        Self {
            parser: Parser::new_from_fallible_iter_with_options(chars, options),
            source,
            origin: source.input.borrow().location.clone(),
            line: 0,
            offset: 0,
            anchors: Anchors::default(),
            replays: Vec::new(),
            replayed_bytes: 0,
        }
    }

    pub fn next(&mut self) -> Result<Event<'static>, Error> {
        loop {
            let event = match self.replays.last_mut().map(Range::next) {
                Some(Some(index)) => self.replay(index)?,
                Some(None) => {
                    self.replays.pop();
                    continue;
                }
                None => self.parse()?,
            };
            let Event::Alias(id) = event else { return Ok(event) };
            let node = self.anchors.closed.get(&id).cloned();
            self.replays.push(node.ok_or_else(|| self.error("an alias is inside its own anchor"))?);
        }
    }

    fn parse(&mut self) -> Result<Event<'static>, Error> {
        let Some(next) = self.parser.next_event() else { return Ok(Event::StreamEnd) };
        let (event, span) = next.map_err(|error| self.explain(&error))?;
        self.line = self.origin.line + span.start.line().saturating_sub(1);
        self.offset = span.start.index();
        match event {
            Event::DocumentEnd => self.anchors = Anchors::default(),
            _ => self.anchors.record(&event),
        }
        if self.anchors.bytes > MAX_ANCHORED_BYTES {
            let limit = MAX_ANCHORED_BYTES >> 20;
            return Err(self.error(&format!("anchors hold more than the limit of {limit} MiB")));
        }
        Ok(event)
    }

    fn replay(&mut self, index: usize) -> Result<Event<'static>, Error> {
        let event = self.anchors.events.get(index).cloned().unwrap_or(Event::StreamEnd);
        self.replayed_bytes += text_bytes(&event);
        if self.replayed_bytes > ALIAS_BYTES + ALIAS_FACTOR * self.offset {
            return Err(self.error(&format!(
                "aliases expand past the limit of {} MiB plus {ALIAS_FACTOR} times the file's size",
                ALIAS_BYTES >> 20
            )));
        }
        Ok(event)
    }

    pub fn location(&self) -> Location {
        self.origin.on_line(self.line)
    }

    pub fn error(&self, message: &str) -> Error {
        Error::at(self.location(), message)
    }

    /// Restarts the size limit, for an object that begins at the last event.
    pub fn begin_object(&self) {
        self.source.input.borrow_mut().begin_object(self.location());
    }

    fn explain(&self, error: &ScanError) -> Error {
        let location = self.origin.lines_down(error.marker().line().saturating_sub(1));
        let hint = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return Error::too_deep(location),
            ErrorKind::ExpectedBlockMappingKey
            | ErrorKind::ExpectedBlockSequenceEntry
            | ErrorKind::MappingValueNotAllowed
            | ErrorKind::BlockSequenceEntryNotAllowed => {
                ". Check the indentation of this line and the one above"
            }
            _ => "",
        };
        let syntax = Error::at(location, format_args!("invalid YAML: {}{hint}", error.info()));
        self.source.failure.take().unwrap_or(syntax)
    }
}
