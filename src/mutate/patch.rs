//! RFC 6902 operations for what was added. Each touches one field that podfit knows, and no other.

use itertools::izip;
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::{Value, json};

use super::Mutation;
use super::injected::{self, Injected, LeftOut};
use crate::checks::prelude::*;

#[derive(Default)]
pub struct Builder {
    operations: Vec<PatchOperation>,
    added: Vec<Injected>,
    taken_back: Vec<Injected>,
}

/// `received` shows which parents exist, since adding under a missing one fails the whole request.
/// `before` is the same pod with the API server's defaults.
pub fn between(received: &Pod, before: &Pod, after: &Pod, namespace: &ObjectMeta) -> Builder {
    let mut builder = Builder::default();
    let [apps, inits] = [
        [received, before, after].map(|pod| &pod.spec.containers),
        [received, before, after].map(|pod| &pod.spec.init_containers),
    ];
    for (field, [received, before, after]) in [("containers", apps), ("initContainers", inits)] {
        for (at, containers) in izip!(received, before, after).enumerate() {
            builder.resources(&["spec", field, &at.to_string(), "resources"], containers.into());
        }
    }
    builder.tolerations(&received.spec.tolerations, &after.spec.tolerations, namespace);
    builder
}

fn pointer(base: &[&str], rest: &[&str]) -> PointerBuf {
    PointerBuf::from_tokens(base.iter().chain(rest).copied())
}

impl Builder {
    fn add(&mut self, path: PointerBuf, value: Value) {
        self.operations.push(PatchOperation::Add(AddOperation { path, value }));
    }

    fn resources(&mut self, path: &[&str], [received, before, after]: [&Container; 3]) {
        let [requests, limits] = Side::BOTH.map(|side| {
            let mut added = after.amounts(side).clone();
            added.retain(|name, amount| before.amounts(side).get(name) != Some(amount));
            for (name, amount) in
                before.amounts(side).iter().filter(|(n, a)| after.amounts(side).get(n) != Some(a))
            {
                self.taken_back.push(Injected::amount(&after.name, side, name, *amount));
                if !added.contains(name) && received.amounts(side).contains(name) {
                    let path = pointer(path, &[side.field(), name]);
                    self.operations.push(PatchOperation::Remove(RemoveOperation { path }));
                }
            }
            added
        });
        let added = Requirements { requests, limits };
        for side in Side::BOTH.into_iter().filter(|side| !added.side(*side).is_empty()) {
            let (field, amounts) = (side.field(), added.side(side));
            self.added.extend(
                amounts
                    .iter()
                    .map(|(name, amount)| Injected::amount(&after.name, side, name, *amount)),
            );
            match &received.resources {
                None => {}
                Some(own) if own.side(side).is_empty() => {
                    self.add(pointer(path, &[field]), json!(amounts))
                }
                Some(_) => amounts.iter().for_each(|(name, amount)| {
                    self.add(pointer(path, &[field, name]), json!(amount))
                }),
            }
        }
        if received.resources.is_none() && added != Requirements::default() {
            self.add(pointer(path, &[]), json!(added));
        }
    }

    /// `after` keeps the order of `before`, with some replaced or removed, and some
    /// added at the end.
    fn tolerations(&mut self, before: &[Toleration], after: &[Toleration], namespace: &ObjectMeta) {
        const PATH: &[&str] = &["spec", "tolerations"];
        let written = |toleration: &Toleration| {
            let mut value = json!(toleration);
            // A namespace's allow list does not take an omitted operator for `Equal`.
            if !namespace.annotations().allowed_tolerations.is_empty() {
                value["operator"] = json!(toleration.operator);
            }
            value
        };
        let mut kept = 0;
        for old in before {
            let path = pointer(PATH, &[&kept.to_string()]);
            match after.get(kept) {
                Some(new) if new == old => kept += 1,
                Some(new) if new.key == old.key && !before.contains(new) => {
                    self.operations.push(PatchOperation::Replace(ReplaceOperation {
                        path,
                        value: written(new),
                    }));
                    kept += 1;
                }
                _ => self.operations.push(PatchOperation::Remove(RemoveOperation { path })),
            }
        }
        if before.is_empty() && !after.is_empty() {
            self.add(pointer(PATH, &[]), after.iter().map(written).collect());
        } else {
            after.iter().skip(kept).for_each(|new| self.add(pointer(PATH, &["-"]), written(new)));
        }

        let gone = before.iter().filter(|old| !after.contains(old));
        self.taken_back.extend(gone.cloned().map(Injected::Toleration));
        let new = after
            .iter()
            .filter(|new| !before.contains(new) && **new != Toleration::stock(&new.key));
        self.added.extend(new.cloned().map(Injected::Toleration));
    }

    /// Ends with the annotation, which keeps what an earlier call wrote and still holds.
    pub fn annotated(mut self, metadata: &ObjectMeta, mut left_out: Vec<LeftOut>) -> Mutation {
        let mut entries: Vec<String> = injected::entries(metadata).map(str::to_owned).collect();
        for gone in self.taken_back.iter().map(Injected::to_string) {
            entries.retain(|entry| *entry != gone);
        }
        for added in &self.added {
            if let Injected::Amount { side, resource, .. } = added {
                entries.retain(|entry| !entry.starts_with(&injected::left_out(*side, resource)));
            }
        }
        left_out.retain(|new| {
            let start = injected::left_out(new.side, &new.resource);
            !entries.iter().any(|entry| entry.starts_with(&start))
        });
        entries.extend(left_out.iter().map(LeftOut::to_string));
        entries.extend(self.added.iter().map(Injected::to_string));
        let has_news = !self.operations.is_empty() || !left_out.is_empty();
        // An object that has no metadata at all did not come from an API server.
        let text =
            (has_news && *metadata != ObjectMeta::default()).then(|| injected::text(entries));
        let annotation_bytes = text.map(|text| self.annotate(metadata, &text));
        Mutation {
            patch: Patch(self.operations),
            added: self.added,
            left_out,
            annotation_bytes,
            ..Mutation::default()
        }
    }

    /// Ends by putting the annotation of `old` back, if an update drops that too.
    pub fn restoring(mut self, new: &ObjectMeta, old: &ObjectMeta) -> Mutation {
        let is_dropped = !self.operations.is_empty() && new.annotations().injected.is_empty();
        let annotation_bytes = is_dropped.then(|| self.annotate(new, &old.annotations().injected));
        Mutation { patch: Patch(self.operations), annotation_bytes, ..Mutation::default() }
    }

    /// Returns the size of the annotation.
    fn annotate(&mut self, metadata: &ObjectMeta, text: &str) -> usize {
        const PATH: &[&str] = &["metadata", "annotations"];
        match metadata.annotations {
            Some(_) => self.add(pointer(PATH, &[injected::KEY]), json!(text)),
            None => self.add(pointer(PATH, &[]), json!({injected::KEY: text})),
        }
        injected::KEY.len() + text.len()
    }
}
