//! The manifests that `-f` names, read and checked for mistakes.

use std::collections::BTreeMap;
use std::path::Component;

use crate::cli::prelude::*;
use crate::kinds::group_of;
use crate::model::prose::counted;
use crate::report::{Entry, Place};
use crate::simulate::references::{self, Provided, Reference};
use crate::simulate::{Manifest, Role, role};
use crate::source::manifest::{self, Document, Error, Location};

/// A generated file can repeat one mistake thousands of times.
const MAX_SHOWN_ERRORS: usize = 50;

#[derive(Default)]
pub struct Release {
    pub manifests: Vec<Manifest>,
    /// Where each of the objects is.
    pub locations: Vec<Location>,
    /// How many objects come before each in its file.
    pub places_in_file: Vec<usize>,
    /// How many objects of each kind podfit has no use for.
    pub passed_over: BTreeMap<String, usize>,
    provided: Provided,
    errors: Vec<Error>,
    unshown_errors: usize,
}

impl Release {
    /// Reads on after a mistake, to name them all. The last error is returned, the others printed.
    pub fn read(paths: &[PathBuf], config: &Config) -> Result<Self, String> {
        let mut release = Self::default();
        for path in paths {
            let mut counts = BTreeMap::<_, usize>::new();
            manifest::read_all(path, &mut |read| match read {
                Ok(document) => {
                    let count = counts.entry(document.location().file).or_default();
                    release.add(&document, *count, config);
                    *count += 1;
                }
                Err(error) => release.report(error),
            });
        }
        let mut errors: Vec<String> = release.errors.iter().map(Error::to_string).collect();
        if release.unshown_errors > 0 {
            errors.push(format!("and {}", counted(release.unshown_errors, "more error")));
        }
        if let Some(last) = errors.pop() {
            errors.iter().for_each(terminal::error);
            return Err(last);
        }
        // In a pipe, this is what a failed `helm template` looks like, and it must not pass.
        if !paths.is_empty() && release.manifests.is_empty() && release.passed_over.is_empty() {
            return Err("the input holds no Kubernetes objects".to_owned());
        }
        Ok(release)
    }

    fn add(&mut self, document: &Document, place_in_file: usize, config: &Config) {
        let mistakes = manifest::mistakes(document);
        mistakes.warnings.iter().for_each(terminal::warning);
        if !mistakes.errors.is_empty() {
            return mistakes.errors.into_iter().for_each(|error| self.report(error));
        }
        let kind = Kind::of_manifest(&document.api_version, &document.kind);
        let group = group_of(&document.api_version);
        let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
        self.provided.add(&document.kind, is_custom && kind.is_none(), &document.json);
        let Some(read) = object_of(document, config) else {
            *self.passed_over.entry(document.kind.to_owned()).or_default() += 1;
            return;
        };
        match read {
            Ok(object) if object.metadata().shown_name().is_empty() => {
                let message = format_args!("the {} has no metadata.name", document.kind);
                self.report(Error::at(document.location_of("metadata"), message));
            }
            Ok(object) => {
                self.manifests.push(Manifest { object, json: document.json.to_owned() });
                self.locations.push(document.location());
                self.places_in_file.push(place_in_file);
            }
            Err(error) => self.report(error),
        }
    }

    /// Takes a file's objects as they are after an edit, which has kept their names and order.
    pub fn reread(&mut self, file: &str, documents: &[Document], config: &Config) {
        let all = self.manifests.iter_mut().zip(&mut self.locations).zip(&self.places_in_file);
        for ((manifest, location), place) in all.filter(|((_, it), _)| &*it.file == file) {
            if let Some(document) = documents.get(*place)
                && let Some(Ok(mut object)) = object_of(document, config)
            {
                object.metadata_mut().namespace = manifest.object.metadata().namespace.clone();
                *manifest = Manifest { object, json: document.json.clone() };
                *location = document.location();
            }
        }
    }

    fn report(&mut self, error: Error) {
        match self.errors.len() < MAX_SHOWN_ERRORS {
            true => self.errors.push(error),
            false => self.unshown_errors += 1,
        }
    }

    /// Gives a namespace to each object that names none: the one asked for, or the context's.
    pub fn place_in(&mut self, asked: Option<&str>, of_context: &str) {
        let mut seen = BTreeSet::new();
        for (Manifest { object, .. }, location) in self.manifests.iter_mut().zip(&self.locations) {
            let (kind, key) = (object.kind, key_of(object));
            let namespace = &mut object.metadata_mut().namespace;
            if !kind.api().is_namespaced {
                *namespace = Default::default();
            } else if namespace.is_empty() {
                *namespace = asked.unwrap_or(of_context).into();
            } else if let Some(asked) = asked.filter(|asked| asked != namespace) {
                // kubectl refuses this and Helm does not, and the input may be meant for either.
                let message = format!(
                    "this {} stays in its namespace {}, not {asked}",
                    key.shown().0,
                    key.namespace
                );
                terminal::warning(Error::at(location.clone(), message));
            }
            let key = key_of(object);
            if !object.metadata().name.is_empty() && !seen.insert(key.clone()) {
                terminal::warning(Error::at(
                    location.clone(),
                    format_args!("{key} is given twice"),
                ));
            }
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.manifests.iter().map(|manifest| &manifest.object)
    }

    /// For each manifest, the Secrets and ConfigMaps that it needs and that are known to be absent.
    pub fn missing_references(&self, connection: &Connection) -> Vec<Vec<Reference>> {
        let mut listed = BTreeMap::new();
        let missing = self.manifests.iter().map(|manifest| {
            let namespace = &manifest.object.metadata().namespace;
            let mut needed = references::needed_by(manifest);
            needed.retain(|it| {
                let list =
                    || connection.ask(async |api| live::names(api, it.kind, namespace).await);
                !self.provided.has(it)
                    && (listed.entry((it.kind, namespace)).or_insert_with(list).as_ref())
                        .is_ok_and(|names| !names.contains(&it.name))
            });
            needed
        });
        missing.collect()
    }

    /// The verdict of the manifest at `index`, with the place of each finding's field.
    pub fn entry(&self, index: usize, outcome: Outcome, chart: Option<&Path>) -> Entry {
        let (start, json) = (&self.locations[index], &self.manifests[index].json);
        let findings = outcome.decision.diagnostics.iter();
        let places = findings.map(|it| place(&start.of_field(json, &it.path.0), chart)).collect();
        Entry { outcome, source: Some(start.to_string()), places }
    }

    /// How many objects were applied for the others' sake, and not judged.
    pub fn applied(&self) -> usize {
        self.objects().filter(|object| role(object.kind) == Role::Applied).count()
    }
}

/// `None` for a kind that podfit has no use for.
fn object_of(document: &Document, config: &Config) -> Option<Result<Object, Error>> {
    let Document { api_version, kind, json, .. } = document;
    match Kind::of_manifest(api_version, kind).filter(|kind| role(*kind) != Role::PassedOver) {
        Some(kind) => Some(Object::read(kind, document)),
        None => Object::read_custom(config, api_version, kind, json).map(Ok),
    }
}

/// Code hosts match a path as it is written from the root of the repository, where CI runs.
fn place(location: &Location, chart: Option<&Path>) -> Place {
    let (file, line) = match (location.template(), chart) {
        (Some(name), Some(chart)) => {
            (chart.join(name.split_once('/').map_or(&*name, |it| it.1)), None)
        }
        (Some(name), None) => (PathBuf::from(&*name), None),
        (None, _) => (PathBuf::from(&*location.file), Some(location.line)),
    };
    let here = std::env::current_dir().unwrap_or_default();
    let parts = file.strip_prefix(here).unwrap_or(&file).components();
    let file: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    Place { file: file.to_string_lossy().into_owned(), line }
}
