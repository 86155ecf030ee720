//! Applies JSON patches to a file's text, and leaves every other byte as it is.
//!
//! The result is read again, and counts only if it gives the patched objects and the same comments.

mod layout;
mod splice;
#[cfg(test)]
mod tests;
mod tree;

use json_patch::{Patch, PatchOperation};
use serde_json::Value;

use self::layout::Layout;
use self::tree::Tree;
use super::Document;
use crate::source::prelude::*;

/// Why a patch was not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfaithful {
    #[error("the value is behind a YAML anchor, and may be used elsewhere")]
    Anchor,
    #[error("a comment would be lost")]
    Comment,
    #[error("podfit cannot edit this layout without changing more")]
    Layout,
}

/// A patch for some of a file's objects, by their place among all of them.
pub type Patches<'a> = BTreeMap<usize, &'a Patch>;

pub struct Edited {
    pub text: String,
    pub documents: Vec<Document>,
    pub refused: BTreeMap<usize, Unfaithful>,
}

pub fn patched(name: &str, text: &str, patches: &Patches) -> Result<Edited, Unfaithful> {
    let mut expected = values(&documents(name, text)?)?;
    let (mut steps, mut results, mut refused) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (at, patch) in patches {
        let mut object = expected.get(*at).ok_or(Unfaithful::Layout)?.clone();
        steps.insert(*at, small_steps(&mut object, patch).ok_or(Unfaithful::Layout)?);
        results.insert(*at, object);
    }
    // An object gets all of its patch or none.
    let edited = loop {
        let (edited, failed) = apply(text, &steps).ok_or(Unfaithful::Layout)?;
        if failed.is_empty() {
            break edited;
        }
        steps.retain(|at, _| !failed.contains_key(at));
        refused.extend(failed);
    };
    for (at, object) in expected.iter_mut().enumerate().filter(|(at, _)| steps.contains_key(at)) {
        *object = results.remove(&at).unwrap_or_default();
    }
    let documents = documents(name, &edited)?;
    let is_faithful = values(&documents)? == expected && comments(&edited) == comments(text);
    if is_faithful {
        Ok(Edited { text: edited, documents, refused })
    } else {
        Err(Unfaithful::Layout)
    }
}

pub fn documents(name: &str, text: &str) -> Result<Vec<Document>, Unfaithful> {
    let mut all = Vec::new();
    let read = super::read_stream(name, text.as_bytes(), &mut |document| {
        all.push(document);
        Ok(())
    });
    read.map_or(Err(Unfaithful::Layout), |()| Ok(all))
}

fn values(documents: &[Document]) -> Result<Vec<Value>, Unfaithful> {
    documents.iter().map(|it| it.parse().or(Err(Unfaithful::Layout))).collect()
}

fn comments(text: &str) -> Option<Vec<&str>> {
    Tree::of(text)?.comments.into_iter().map(|span| text.get(span)).collect()
}

/// Applies `patch` to `object`. In what it returns, a collection is changed only where it differs.
fn small_steps(object: &mut Value, patch: &Patch) -> Option<Vec<PatchOperation>> {
    let mut steps = Vec::new();
    for operation in patch.iter() {
        let before = object.clone();
        json_patch::patch(object, std::slice::from_ref(operation)).ok()?;
        match operation {
            PatchOperation::Replace(_) => steps.extend(json_patch::diff(&before, object).0),
            _ => steps.push(operation.clone()),
        }
    }
    Some(steps)
}

/// Each pass takes one step for every object, so a long file is not parsed once for each.
fn apply(
    text: &str,
    steps: &BTreeMap<usize, Vec<PatchOperation>>,
) -> Option<(String, BTreeMap<usize, Unfaithful>)> {
    let (mut text, mut failed) = (text.to_owned(), BTreeMap::new());
    for pass in 0..steps.values().map(Vec::len).max().unwrap_or(0) {
        let Tree { objects, comments } = Tree::of(&text)?;
        let (mut edited, mut done) = (String::new(), 0);
        for (at, operation) in steps.iter().filter_map(|(at, all)| Some((*at, all.get(pass)?))) {
            let (object, is_json) = objects.get(at)?;
            match splice::of(&Layout::of(&text, object, *is_json), &comments, object, operation) {
                Ok((range, new)) => {
                    edited.extend([text.get(done..range.start)?, &new]);
                    done = range.end;
                }
                Err(why) => drop(failed.entry(at).or_insert(why)),
            }
        }
        text = edited + text.get(done..)?;
    }
    Some((text, failed))
}
