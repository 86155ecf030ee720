//! Where each value of a file is written.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};
use serde::de::IgnoredAny;

use crate::source::manifest::json::BLANKS;

pub struct Node {
    pub span: Range<usize>,
    pub body: Body,
    /// Whether it has an anchor or is an alias, so that it may stand for more than one value.
    pub is_shared: bool,
}

pub enum Body {
    Scalar(String, ScalarStyle),
    Collection(Collection),
}

pub struct Collection {
    pub is_mapping: bool,
    /// In brackets, as all of JSON is.
    pub is_flow: bool,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    /// Empty in a sequence.
    pub key: String,
    /// From the key or the dash, up to and with the colon or the dash.
    pub head: Range<usize>,
    pub value: Node,
}

#[derive(Default)]
pub struct Tree {
    /// The Kubernetes objects in the order of reading, each with whether it is written as JSON.
    pub objects: Vec<(Node, bool)>,
    pub comments: Vec<Range<usize>>,
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        if let Body::Collection(it) = &self.body { &it.entries } else { &[] }
    }

    pub fn has_an_anchor_in_it(&self) -> bool {
        self.is_shared || self.entries().iter().any(|it| it.value.has_an_anchor_in_it())
    }
}

impl Tree {
    /// `text` has been read as manifests already, so its size and depth are within their limits.
    pub fn of(text: &str) -> Option<Self> {
        let (mut tree, mut start) =
            (Self::default(), text.len() - text.trim_start_matches('\u{feff}').len());
        while let rest = text.get(start..)?.trim_start_matches(BLANKS)
            && let mut json = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>()
            && rest.starts_with('{')
            && let Some(Ok(_)) = json.next()
        {
            let from = text.len() - rest.len();
            start = from + json.byte_offset();
            tree.read(text, from..start, true)?;
        }
        tree.read(text, start..text.len(), false)?;
        Some(tree)
    }

    fn read(&mut self, text: &str, part: Range<usize>, is_json: bool) -> Option<()> {
        let mut events = Vec::new();
        for event in Parser::new_from_str(text.get(part.clone())?) {
            let (event, span) = event.ok()?;
            let span = span.byte_range().map(|it| part.start + it.start..part.start + it.end)?;
            match event {
                Event::Comment(..) => self.comments.push(span),
                Event::SequenceEnd | Event::MappingEnd | Event::Alias(_) => {
                    events.push((event, span))
                }
                _ if event.is_node() => events.push((event, span)),
                _ => {}
            }
        }
        let mut events = events.into_iter();
        while let Some(first) = events.next() {
            self.add(node(text, first, &mut events)?, is_json);
        }
        Some(())
    }

    fn add(&mut self, mut node: Node, is_json: bool) {
        let is_items = |it: &Entry| it.key == "items" && !matches!(it.value.body, Body::Scalar(..));
        let Body::Collection(Collection { entries, .. }) = &mut node.body else { return };
        match entries.extract_if(.., |it| is_items(it)).last().map(|it| it.value.body) {
            Some(Body::Collection(items)) if !items.is_mapping => {
                items.entries.into_iter().for_each(|item| self.add(item.value, is_json));
            }
            _ => self.objects.push((node, is_json)),
        }
    }
}

type Spanned<'a> = (Event<'a>, Range<usize>);

fn node<'a>(
    text: &str,
    (event, span): Spanned<'a>,
    events: &mut impl Iterator<Item = Spanned<'a>>,
) -> Option<Node> {
    let is_shared = event.anchor_id().is_some() || matches!(event, Event::Alias(_));
    let is_mapping = match event {
        Event::MappingStart(..) => true,
        Event::SequenceStart(..) => false,
        _ => {
            let body = match event {
                Event::Scalar(value, style, ..) => Body::Scalar(value.into(), style),
                _ => Body::Scalar(String::new(), ScalarStyle::Plain),
            };
            let end = span.start + text.get(span.clone())?.trim_end().len();
            return Some(Node { span: span.start..end, body, is_shared });
        }
    };
    let is_flow = text.get(span.start..)?.starts_with(if is_mapping { '{' } else { '[' });
    let (mut entries, mut end) = (Vec::<Entry>::new(), span.start);
    let closing = loop {
        let first = match events.next()? {
            (Event::MappingEnd | Event::SequenceEnd, closing) => break closing.start,
            first => node(text, first, events)?,
        };
        let mut entry = if is_mapping {
            let colon = first.span.end + text.get(first.span.end..)?.find(':')?;
            let key = if let Body::Scalar(key, _) = first.body { key } else { String::new() };
            Entry {
                key,
                head: first.span.start..colon + 1,
                value: node(text, events.next()?, events)?,
            }
        } else if is_flow {
            Entry { key: String::new(), head: first.span.start..first.span.start, value: first }
        } else {
            let dash = dash_before(text, first.span.start)?;
            Entry { key: String::new(), head: dash..dash + 1, value: first }
        };
        // Nothing is written of an empty value, so the parser may place it anywhere.
        if entry.value.span.is_empty() {
            entry.value.span = entry.head.end..entry.head.end;
        }
        end = entry.value.span.end;
        entries.push(entry);
    };
    let span = match entries.first() {
        Some(first) if !is_flow => first.head.start..end,
        _ => span.start..closing + 1,
    };
    Some(Node {
        span,
        body: Body::Collection(Collection { is_mapping, is_flow, entries }),
        is_shared,
    })
}

/// The dash of the item at `at`, which starts that line or one above.
fn dash_before(text: &str, at: usize) -> Option<usize> {
    let mut end = at;
    for line in text.get(..at)?.rsplit('\n') {
        let item = line.trim_start();
        if item.starts_with('-') {
            return Some(end - item.len());
        }
        end = end.checked_sub(line.len() + 1)?;
    }
    None
}
