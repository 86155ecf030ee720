//! From the paths and edits of findings, which follow the predicted pod, to the manifest as written.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use crate::diagnostic::{CheckedPatch, Edit, Fix, Path, Safety, Verdict};
use crate::engine::{Decision, Diagnostic};

/// How many further fixes one may bring with it, such as the strategy for fewer replicas.
const MAX_CHAINED: usize = 5;

/// A field that a default or a controller adds is not in the manifest, nor may its parents be.
pub fn clamp_paths(decision: &mut Decision, manifest: &Value) {
    for Diagnostic { path: Path(pointer), .. } in &mut decision.diagnostics {
        while let Some(at) =
            pointer.rfind('/').filter(|at| get(manifest, &pointer[..*at]).is_none())
        {
            pointer.truncate(at);
        }
    }
}

/// Gives a patch to each fix after which `judge` no longer has its finding, and has no new one.
/// For a denial, it is enough that the object is admitted and at worst waits.
pub fn check_fixes(
    decision: &mut Decision,
    manifest: &Value,
    judge: impl Fn(&Value) -> Option<Decision>,
) {
    let before = decision.diagnostics.clone();
    for (diagnostic, own) in decision.diagnostics.iter_mut().zip(&before) {
        for fix in diagnostic.fixes.iter_mut().filter(|fix| !fix.edits.is_empty()) {
            fix.patch = tried(fix, own, &before, manifest, &judge);
        }
    }
}

fn tried(
    fix: &Fix,
    own: &Diagnostic,
    before: &[Diagnostic],
    manifest: &Value,
    judge: impl Fn(&Value) -> Option<Decision>,
) -> Option<CheckedPatch> {
    let is_same = |a: &Diagnostic, b: &Diagnostic| a.rule == b.rule && a.path == b.path;
    let is_old = |after: &Diagnostic| {
        !is_same(after, own)
            && before.iter().any(|old| is_same(old, after) && old.verdict >= after.verdict)
    };
    let mut draft = Draft { manifest: manifest.clone(), patch: CheckedPatch::default() };
    let (mut step, mut admitted) = (fix.clone(), None);
    for _ in 0..=MAX_CHAINED {
        let Some(after) = draft.take(&step).and_then(|()| judge(&draft.manifest)) else { break };
        let is_admitted = after.verdict < Verdict::Unknown;
        let Some(new) = after.diagnostics.into_iter().find(|after| !is_old(after)) else {
            return (!draft.patch.operations.is_empty()).then_some(draft.patch);
        };
        // It ends the denial, and what is left can pass, as when the nodes are full.
        if own.verdict == Verdict::Never && is_admitted && admitted.is_none() {
            admitted = Some(CheckedPatch { leaves: Some(new.reason), ..draft.patch.clone() });
        }
        let Some(next) = new.fixes.into_iter().find(|fix| !fix.edits.is_empty()) else { break };
        draft.patch.also.push(next.message.clone());
        step = next;
    }
    admitted
}

fn get<'a>(manifest: &'a Value, pointer: &str) -> Option<&'a Value> {
    manifest.pointer(pointer).filter(|value| !value.is_null())
}

struct Draft {
    manifest: Value,
    patch: CheckedPatch,
}

impl Draft {
    fn take(&mut self, fix: &Fix) -> Option<()> {
        let earlier = self.patch.removed.len();
        fix.edits.iter().try_for_each(|edit| self.apply(edit))?;
        let overwrites = self.patch.removed.iter().skip(earlier).any(Option::is_some);
        self.patch.is_unsafe |=
            fix.safety == Safety::Unsafe || (fix.safety == Safety::Addition && overwrites);
        Some(())
    }

    /// `None` if the manifest lacks what the edit needs, as when a RuntimeClass brought the rule.
    fn apply(&mut self, edit: &Edit) -> Option<()> {
        match edit {
            Edit::Replace(Path(at), _) if get(&self.manifest, at).is_none() => Some(()),
            Edit::Set(Path(at), value) | Edit::Replace(Path(at), value) => {
                self.set(at, value.clone())
            }
            Edit::Remove(Path(at)) => self.run(json!({"op": "remove", "path": at}), at),
            Edit::Append(Path(list), item) => self.append(list, item.clone()),
            Edit::AppendCopy { list: Path(list), item, field, from: Path(from) } => {
                let mut item = item.clone();
                item.as_object_mut()?.insert((*field).into(), get(&self.manifest, from)?.clone());
                self.append(list, item)
            }
        }
    }

    /// RFC 6902 makes no parents, so the value is wrapped in those that are missing.
    fn set(&mut self, pointer: &str, value: Value) -> Option<()> {
        let (parent, key) = pointer.rsplit_once('/')?;
        if get(&self.manifest, parent).is_none() {
            let key = json_patch::jsonptr::Token::from_encoded(key).ok()?;
            return self.set(parent, json!({key.decoded(): value}));
        }
        let op = if self.manifest.pointer(pointer).is_some() { "replace" } else { "add" };
        self.run(json!({"op": op, "path": pointer, "value": value}), pointer)
    }

    fn append(&mut self, list: &str, item: Value) -> Option<()> {
        match get(&self.manifest, list) {
            Some(_) => {
                self.run(json!({"op": "add", "path": format!("{list}/-"), "value": item}), "/-")
            }
            None => self.set(list, json!([item])),
        }
    }

    fn run(&mut self, operation: Value, replaced: &str) -> Option<()> {
        let operation: PatchOperation = serde_json::from_value(operation).ok()?;
        self.patch.removed.push(get(&self.manifest, replaced).cloned());
        json_patch::patch(&mut self.manifest, std::slice::from_ref(&operation)).ok()?;
        self.patch.operations.0.push(operation);
        Some(())
    }
}
