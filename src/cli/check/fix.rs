//! `--fix` and `--diff`: patch the files, judge again, and go on while that finds more.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use itertools::Itertools;

use crate::cli::file;
use crate::cli::prelude::*;
use crate::cli::release::Release;
use crate::report::{Fixed, text};
use crate::source::manifest::edit::{self, Patches};
use crate::source::manifest::{Location, STDIN};

/// An object gets one patch in a round, since the next was checked without it.
const MAX_ROUNDS: usize = 10;

#[derive(Default)]
pub struct Fixes {
    pub all: Vec<Fixed>,
    /// Each file as it was, and as it is to be.
    files: BTreeMap<Arc<str>, [String; 2]>,
    /// How many objects have a patch that only `--unsafe-fixes` applies.
    pub unsafe_left: usize,
}

impl Fixes {
    /// Leaves `release` as the fixed files would give it. Nothing is written.
    pub fn find(
        release: &mut Release,
        config: &Config,
        observed: &Observed,
        takes_unsafe: bool,
    ) -> Self {
        let (mut fixes, mut left_alone) = (Self::default(), BTreeSet::new());
        for _ in 0..MAX_ROUNDS {
            let mut next =
                fixes.next_patches(release, Simulation::new(config, observed), takes_unsafe);
            next.retain(|index, _| !left_alone.contains(index));
            if next.is_empty() {
                break;
            }
            let indices = next.keys().map(|index| (release.locations[*index].file.clone(), *index));
            for (file, indices) in indices.into_group_map() {
                let patches = indices.iter().map(|index| (*index, &next[index].patch.operations));
                for (index, why) in fixes.edit(release, config, &file, patches.collect()) {
                    next.entry(index).and_modify(|it| it.left_alone = Some(why));
                    left_alone.insert(index);
                }
            }
            fixes.all.extend(next.into_values());
        }
        fixes
    }

    /// For each manifest, the patch of its worst finding that has one.
    fn next_patches(
        &mut self,
        release: &Release,
        mut simulation: Simulation,
        takes_unsafe: bool,
    ) -> BTreeMap<usize, Fixed> {
        simulation.prepare(&release.manifests);
        self.unsafe_left = 0;
        let next = simulation.release(&release.manifests).filter_map(|(index, outcome)| {
            let fixes = outcome.decision.diagnostics.iter().flat_map(|it| &it.fixes);
            let patched = fixes.filter_map(|fix| Some((fix, fix.patch.as_ref()?))).collect_vec();
            let taken = patched.iter().find(|(_, patch)| takes_unsafe || !patch.is_unsafe);
            self.unsafe_left += usize::from(taken.is_none() && !patched.is_empty());
            let (message, patch) = taken.map(|(fix, patch)| (fix.in_full(), (*patch).clone()))?;
            let source = release.locations[index].to_string();
            Some((index, Fixed { key: outcome.key, source, message, patch, left_alone: None }))
        });
        next.collect()
    }

    /// `patches` go by the manifest's index. Returns those that were left alone, each with why.
    fn edit(
        &mut self,
        release: &mut Release,
        config: &Config,
        file: &Arc<str>,
        mut patches: Patches,
    ) -> Vec<(usize, String)> {
        let is_rendered = |index: &usize, _: &mut _| release.locations[*index].template().is_some();
        let rendered = patches.extract_if(.., is_rendered);
        let mut refused = rendered
            .map(|(index, _)| (index, "Helm has rendered it from a template".into()))
            .collect_vec();
        let edited = self.current(release, file).and_then(|text| {
            let by_place =
                patches.iter().map(|(index, patch)| (release.places_in_file[*index], *patch));
            let edited =
                edit::patched(file, text, &by_place.collect()).map_err(|why| why.to_string())?;
            *text = edited.text;
            release.reread(file, &edited.documents, config);
            Ok(edited.refused)
        });
        refused.extend(patches.into_keys().filter_map(|index| match &edited {
            Ok(refused) => Some((index, refused.get(&release.places_in_file[index])?.to_string())),
            Err(why) => Some((index, why.clone())),
        }));
        refused
    }

    /// The text of a file, with the patches so far.
    fn current(&mut self, release: &Release, file: &Arc<str>) -> Result<&mut String, String> {
        if !self.files.contains_key(file) {
            let text = editable_text(release, file)?;
            self.files.insert(file.clone(), [text.clone(), text]);
        }
        Ok(&mut self.files.entry(file.clone()).or_default()[1])
    }

    fn changed(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let all = self.files.iter().map(|(file, [old, new])| (&**file, &**old, &**new));
        all.filter(|(_, old, new)| old != new)
    }

    pub fn write(&self) -> Result<(), String> {
        self.changed().try_for_each(|(name, old, new)| {
            if std::fs::read(name).is_ok_and(|now| now != old.as_bytes()) {
                return Err(format!("{name} has changed in the meantime, and was not fixed"));
            }
            file::replace(Path::new(name), |mut file| {
                file.write_all(new.as_bytes()).map_err(|error| file::cannot_write(name, &error))
            })
        })
    }

    /// Returns whether there is any change.
    pub fn print_diff(&self) -> io::Result<bool> {
        for Fixed { key, source, patch, left_alone, .. } in &self.all {
            if let Some(why) = left_alone {
                let patch = serde_json::json!(patch.operations);
                terminal::warning(format_args!(
                    "{source}: {key} is left alone, since {why}. Its patch is {patch}"
                ));
            }
        }
        terminal::print(|out| {
            self.changed()
                .try_for_each(|(file, old, new)| text::fixed::write_diff(file, old, new, out))
        })?;
        Ok(self.changed().next().is_some())
    }
}

fn editable_text(release: &Release, file: &str) -> Result<String, String> {
    let metadata = Path::new(file).metadata().ok().filter(|it| it.is_file() && file != STDIN);
    let metadata = metadata.ok_or("it comes from standard input or a pipe")?;
    if metadata.permissions().readonly() {
        return Err("the file is read-only".into());
    }
    let text = std::fs::read_to_string(file).or(Err("the file is not UTF-8"))?;
    let documents = edit::documents(file, &text).unwrap_or_default();
    let is_as_judged = |(index, _): (usize, &Location)| {
        let now = documents.get(release.places_in_file[index]);
        now.is_some_and(|it| it.json == release.manifests[index].json)
    };
    let mut own = release.locations.iter().enumerate().filter(|(_, it)| &*it.file == file);
    if own.all(is_as_judged) {
        Ok(text)
    } else {
        Err("the file has changed in the meantime".into())
    }
}
