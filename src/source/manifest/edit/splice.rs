//! One operation of a patch, as a change to the text.

use std::ops::Range;

use granit_parser::ScalarStyle;
use json_patch::PatchOperation;
use json_patch::jsonptr::Token;
use serde_json::Value;

use super::Unfaithful;
use super::layout::Layout;
use super::tree::{Body, Collection, Entry, Node};

/// The text to put in place of a range.
pub type Splice = (Range<usize>, String);

/// A collection that is being edited.
struct Parent<'a> {
    layout: &'a Layout<'a>,
    comments: &'a [Range<usize>],
    span: Range<usize>,
    own: &'a Collection,
    /// Where its own key ends.
    colon: Option<usize>,
}

pub fn of(
    layout: &Layout,
    comments: &[Range<usize>],
    object: &Node,
    operation: &PatchOperation,
) -> Result<Splice, Unfaithful> {
    let (above, last) = operation.path().split_back().ok_or(Unfaithful::Layout)?;
    let (mut node, mut colon) = (object, None);
    for token in above.tokens() {
        let entry = find(unshared(node)?, &token)?.1;
        (node, colon) = (&entry.value, (!entry.key.is_empty()).then_some(entry.head.end));
    }
    let own = unshared(node)?;
    let parent = Parent { layout, comments, span: node.span.clone(), own, colon };
    let target = || match find(own, &last)? {
        (_, entry) if entry.value.has_an_anchor_in_it() => Err(Unfaithful::Anchor),
        found => Ok(found),
    };
    match operation {
        PatchOperation::Add(add) => {
            Ok(parent.add(own.is_mapping.then(|| last.decoded()).as_deref(), &add.value))
        }
        PatchOperation::Replace(replace) => parent.replace(target()?.1, &replace.value),
        PatchOperation::Remove(_) if merges(own) => Err(Unfaithful::Anchor),
        PatchOperation::Remove(_) => target().and_then(|(at, entry)| parent.remove(at, entry)),
        _ => Err(Unfaithful::Layout),
    }
}

fn unshared(node: &Node) -> Result<&Collection, Unfaithful> {
    match &node.body {
        _ if node.is_shared => Err(Unfaithful::Anchor),
        Body::Collection(collection) => Ok(collection),
        Body::Scalar(..) => Err(Unfaithful::Layout),
    }
}

fn merges(mapping: &Collection) -> bool {
    mapping.entries.iter().any(|entry| entry.key == "<<")
}

fn find<'a>(own: &'a Collection, token: &Token) -> Result<(usize, &'a Entry), Unfaithful> {
    let name = token.decoded();
    let is_it = |(at, entry): &(usize, &Entry)| {
        if own.is_mapping { entry.key == name } else { name.parse() == Ok(*at) }
    };
    let found = own.entries.iter().enumerate().rfind(is_it);
    found.ok_or(if merges(own) { Unfaithful::Anchor } else { Unfaithful::Layout })
}

impl Parent<'_> {
    /// At the end.
    fn add(&self, key: Option<&str>, value: &Value) -> Splice {
        let layout = self.layout;
        let Some(last) = self.own.entries.last() else {
            let inside = self.span.start + 1;
            return (inside..inside, layout.flow(key, value, None));
        };
        let (end, indent) = (last.value.span.end, layout.indent_of(last.head.start));
        let line_end = layout.end_of_line(end);
        if !self.own.is_flow {
            return (line_end..line_end, layout.block(key, value, &indent));
        } else if !layout.starts_line(last.head.start) || self.span.end <= line_end {
            return (end..end, format!(", {}", layout.flow(key, value, None)));
        }
        // The rest of the line, which may be a comment, stays with its entry.
        let rest = layout.slice(end..line_end);
        let comma = if rest.trim_start().starts_with(',') { "" } else { "," };
        let entry = layout.flow(key, value, Some(&indent));
        (end..line_end, format!("{comma}{rest}{}{indent}{entry}", layout.newline))
    }

    fn replace(
        &self,
        Entry { head, value: old, .. }: &Entry,
        new: &Value,
    ) -> Result<Splice, Unfaithful> {
        let (layout, span) = (self.layout, old.span.clone());
        let written = match (&old.body, new) {
            (Body::Scalar(..), _)
                if span.is_empty() && self.own.is_mapping && !self.own.is_flow =>
            {
                let value = layout.after_colon(new, &layout.indent_of(head.start));
                let at =
                    if value.starts_with(' ') { head.end } else { layout.end_of_line(head.end) };
                return Ok((at..at, value));
            }
            (Body::Scalar(..), _) if span.is_empty() => {
                format!(" {}", layout.flow(None, new, None))
            }
            (Body::Scalar(_, ScalarStyle::DoubleQuoted), Value::String(_)) => new.to_string(),
            (Body::Scalar(_, ScalarStyle::SingleQuoted), Value::String(text))
                if !text.contains(char::is_control) =>
            {
                format!("'{}'", text.replace('\'', "''"))
            }
            (Body::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded), _)
            | (Body::Collection(Collection { is_flow: false, .. }), _) => {
                return Err(Unfaithful::Layout);
            }
            _ => layout.flow(None, new, None),
        };
        self.without_comments(span, written)
    }

    fn remove(&self, at: usize, Entry { head, value, .. }: &Entry) -> Result<Splice, Unfaithful> {
        let (layout, entries) = (self.layout, &self.own.entries);
        let (previous, next) =
            (at.checked_sub(1).and_then(|at| entries.get(at)), entries.get(at + 1));
        let empty = if self.own.is_mapping { "{}" } else { "[]" };
        if self.own.is_flow || !layout.starts_line(head.start) {
            return match (previous, next) {
                (_, Some(next)) => {
                    self.without_comments(head.start..next.head.start, String::new())
                }
                (Some(it), _) => {
                    self.without_comments(it.value.span.end..value.span.end, String::new())
                }
                _ => self.without_comments(self.span.clone(), empty.into()),
            };
        }
        // Its lines go, with the break before them. Their comments stay, each on a line.
        let above = layout.slice(0..head.start - layout.before(head.start).len());
        let start = above
            .strip_suffix("\r\n")
            .or(above.strip_suffix('\n'))
            .ok_or(Unfaithful::Layout)?
            .len();
        let (lines, indent) =
            (start..layout.end_of_line(value.span.end), layout.indent_of(head.start));
        let comments = self.comments_in(lines.clone());
        let kept: String = comments.map(|it| format!("{}{indent}{it}", layout.newline)).collect();
        match self.colon {
            _ if entries.len() > 1 => Ok((lines, kept)),
            Some(colon) => {
                Ok((colon..lines.end, format!(" {empty}{}{kept}", layout.slice(colon..start))))
            }
            None => Ok((lines, format!("{kept}{}{indent}{empty}", layout.newline))),
        }
    }

    fn comments_in(&self, range: Range<usize>) -> impl Iterator<Item = &str> {
        let from = self.comments.partition_point(|it| it.start < range.start);
        let inside = self.comments.iter().skip(from).take_while(move |it| it.start < range.end);
        inside.map(|it| self.layout.slice(it.clone()))
    }

    fn without_comments(&self, range: Range<usize>, text: String) -> Result<Splice, Unfaithful> {
        match self.comments_in(range.clone()).next() {
            Some(_) => Err(Unfaithful::Comment),
            None => Ok((range, text)),
        }
    }
}
