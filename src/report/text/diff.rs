//! A fix's patch, as a small diff.

use itertools::Itertools;
use json_patch::PatchOperation;

use super::{DIM, GREEN, Line, RED};
use crate::diagnostic::CheckedPatch;
use crate::report::yaml::flow;

/// A field's place has no spaces to be folded at, so it is cut after this many characters.
const MAX_PLACE: usize = 64;

pub fn lines(patch: &CheckedPatch) -> Vec<Line> {
    let (mut lines, mut place) = (Vec::new(), None);
    for (operation, removed) in patch.operations.iter().zip(&patch.removed) {
        let Some((parent, key)) = operation.path().split_back() else { continue };
        if place.replace(parent) != Some(parent) {
            let steps = parent.tokens().map(|token| token.decoded().into_owned());
            let mut pieces = steps.coalesce(|one, next| match one.len() + next.len() < MAX_PLACE {
                true => Ok(format!("{one}.{next}")),
                false => Err((one, next)),
            });
            lines.push(Line::new().with(DIM, format_args!("  {}:", pieces.join(". "))).hanging(2));
        }
        let label =
            if key.to_index().is_ok() { "-".to_owned() } else { format!("{}:", key.decoded()) };
        let added = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            _ => None,
        };
        for (sign, style, value) in [('-', RED, removed.as_ref()), ('+', GREEN, added)] {
            lines.extend(value.map(|value| {
                Line::new().with(style, format_args!("{sign}   {label} {}", flow(value))).hanging(6)
            }));
        }
    }
    lines
}
