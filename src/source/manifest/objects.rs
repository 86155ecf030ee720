//! Turns documents into Kubernetes objects: finds their kinds and flattens Lists.

use super::{Document, Each, Error, Location, Part};
use crate::source::prelude::*;

/// How much of a typed List may wait for a `kind` that comes after the items.
const MAX_WAITING_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeMeta {
    api_version: Option<String>,
    kind: Option<String>,
}

/// The List that is being read.
#[derive(Default)]
pub struct List {
    start: Option<Location>,
    api_version: String,
    kind: String,
    /// Items without a kind, met before the List's own.
    waiting: Vec<Document>,
    waiting_bytes: usize,
}

impl List {
    /// Takes the next part of the input, and calls `each` with the objects that it completes.
    pub fn take(&mut self, part: Part, mut document: Document, each: Each) -> Result<(), Error> {
        document.expect_mapping("a Kubernetes object")?;
        let TypeMeta { api_version, kind } = document.parse()?;
        if matches!(part, Part::ListHead | Part::ListTail) {
            self.api_version = api_version.unwrap_or(std::mem::take(&mut self.api_version));
            self.kind = kind.unwrap_or(std::mem::take(&mut self.kind));
            self.start.get_or_insert(document.start);
            return if part == Part::ListTail { std::mem::take(self).end(each) } else { Ok(()) };
        }
        document.api_version = api_version.unwrap_or_default();
        document.kind = kind.unwrap_or_default();
        // A List inside a List, or one whose `items` is null, arrives whole.
        if document.kind.ends_with("List") {
            if let Some(items) = document.items() {
                let Document { api_version, kind, .. } = document;
                let mut inner = Self { api_version, kind, ..Self::default() };
                items.into_iter().try_for_each(|item| inner.take(Part::Item, item, each))?;
                return inner.end(each);
            } else if document.kind == "List" {
                let message = "a List needs a list of items";
                return Err(Error::at(document.location_of("items"), message));
            }
        }
        let lacks_type = |api_version: &str, kind: &str| api_version.is_empty() || kind.is_empty();
        self.lend_type(&mut document);
        if part == Part::Whole
            || !lacks_type(&document.api_version, &document.kind)
            || !lacks_type(&self.api_version, &self.kind)
        {
            return pass_on(document, each);
        }
        self.waiting_bytes += document.json.capacity() + size_of::<Document>();
        if self.waiting_bytes > MAX_WAITING_BYTES {
            let message = "too many items without a kind: put the List's kind before its items";
            return Err(Error::at(document.location(), message));
        }
        self.waiting.push(document);
        Ok(())
    }

    /// Fills in an item's kind and version from its List: the items of a PodList have neither.
    fn lend_type(&self, item: &mut Document) {
        let kind = self.kind.strip_suffix("List").unwrap_or_default();
        if item.kind.is_empty() {
            kind.clone_into(&mut item.kind);
        }
        if item.api_version.is_empty() && item.kind == kind {
            item.api_version.clone_from(&self.api_version);
        }
    }

    fn end(mut self, each: Each) -> Result<(), Error> {
        // kubectl prints the kind last, so this is how a YAML file that was cut short looks.
        if let Some(start) = self.start.take().filter(|_| self.kind.is_empty()) {
            return Err(Error::at(start, "this List has no kind. Was the file cut short?"));
        }
        std::mem::take(&mut self.waiting).into_iter().try_for_each(|mut item| {
            self.lend_type(&mut item);
            pass_on(item, each)
        })
    }
}

fn pass_on(object: Document, each: Each) -> Result<(), Error> {
    let missing = match (object.api_version.is_empty(), object.kind.is_empty()) {
        (false, false) => return expect_one_kind(&object).and_then(|()| each(object)),
        (true, true) => "apiVersion and kind are",
        (true, false) => "apiVersion is",
        (false, true) => "kind is",
    };
    let is_kustomization = object.location().to_string().contains("kustomization.y");
    let hint = if is_kustomization { ". Pipe in what kubectl kustomize prints." } else { "" };
    let message = format_args!("not a Kubernetes object: {missing} missing{hint}");
    Err(Error::at(object.location(), message))
}

/// Refuses two objects with no `---` between them, and a kind with stray characters in it.
fn expect_one_kind(object: &Document) -> Result<(), Error> {
    let repeated =
        |name: &str| object.repeated_keys.iter().find(|(_, key)| key.trim_matches('"') == name);
    if let (Some((location, _)), Some(_)) = (repeated("apiVersion"), repeated("kind")) {
        let message = "apiVersion and kind are given twice. Is a --- missing above?";
        return Err(Error::at(location.clone(), message));
    }
    for (field, name, signs) in
        [("apiVersion", &object.api_version, "-./"), ("kind", &object.kind, "-")]
    {
        if let Some(odd) = name.chars().find(|c| !c.is_ascii_alphanumeric() && !signs.contains(*c))
        {
            let message = format_args!("{field}: {name:?} cannot have {odd:?} in it");
            return Err(Error::at(object.location_of(field), message));
        }
    }
    Ok(())
}
