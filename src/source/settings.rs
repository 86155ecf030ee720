//! The configuration file, read at start-up and again whenever it changes.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use super::manifest::{self, Document, Error, files};
use super::prelude::*;
use crate::config::Config;
use crate::engine;

/// Polling follows the kubelet's symlink swap, which a watch on the file would miss.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Only this many bytes are compared to detect a change. A ConfigMap holds at most 1 MiB.
const MAX_COMPARED_BYTES: u64 = 16 << 20;

pub fn load(path: Option<&Path>) -> Result<Config, Error> {
    let Some(path) = path else { return Ok(Config::default()) };
    parse(manifest::read_settings(&path.to_string_lossy(), files::open(path)?)?.as_ref())
}

pub fn parse(document: Option<&Document>) -> Result<Config, Error> {
    let Some(document) = document else { return Ok(Config::default()) };
    let config: Config = document.parse()?;
    for (index, exception) in config.exceptions.iter().enumerate() {
        engine::check_exception(exception).map_err(|(field, why)| {
            let path = format!("exceptions[{index}].{field}");
            Error::at(document.location_of(&path), format_args!("{path}: {why}"))
        })?;
    }
    Ok(config)
}

/// `None` for a pipe or a device, which has nothing left for a second read.
fn content(path: &Path) -> Option<Vec<u8>> {
    let (file, mut bytes) = (path.is_file().then(|| std::fs::File::open(path))?.ok()?, Vec::new());
    file.take(MAX_COMPARED_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// Refuses an empty file: `command > file` leaves one for a moment, and the default mode denies.
fn reread(path: &Path, content: Option<&[u8]>) -> Result<Config, Error> {
    if content.is_some_and(<[u8]>::is_empty) {
        return Err(files::about(path, "the file is empty; write {} for the defaults"));
    }
    load(Some(path))
}

/// The last good configuration.
pub struct Settings {
    config: RwLock<Arc<Config>>,
    is_valid: AtomicBool,
}

impl Settings {
    /// Loads the file, and follows it for as long as the result lives.
    pub fn follow(path: Option<PathBuf>) -> Result<Arc<Self>, Error> {
        let mut applied = path.as_deref().and_then(content);
        let config = RwLock::new(Arc::new(load(path.as_deref())?));
        let settings = Arc::new(Self { config, is_valid: AtomicBool::new(true) });
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(settings) };

        let weak = Arc::downgrade(&settings);
        std::thread::spawn(move || {
            let mut previous = applied.clone();
            while let Some(settings) = weak.upgrade() {
                let current = content(&path);
                // A half-written file can be valid, so wait until two reads agree.
                if current == previous && current != applied {
                    let loaded = reread(&path, current.as_deref());
                    if content(&path) == current {
                        settings.adopt(loaded);
                        applied.clone_from(&current);
                    }
                }
                previous = current;
                std::thread::sleep(POLL_INTERVAL);
            }
        });
        Ok(settings)
    }

    fn adopt(&self, loaded: Result<Config, Error>) {
        self.is_valid.store(loaded.is_ok(), Ordering::Relaxed);
        match loaded {
            Ok(config) => {
                *self.config.write() = Arc::new(config);
                tracing::info!("reloaded the configuration");
            }
            Err(error) => tracing::error!(%error, "keeping the last good configuration"),
        }
    }

    pub fn current(&self) -> Arc<Config> {
        Arc::clone(&self.config.read())
    }

    /// Whether the file, as it is now, is what is in force.
    pub fn is_valid(&self) -> bool {
        self.is_valid.load(Ordering::Relaxed)
    }
}
