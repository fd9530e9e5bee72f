//! A run's two files. Each is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bundle::Bundle;
use serde::{Deserialize, Serialize};

use crate::{Error, Job, Progress};

/// The checkpoint with the lowest validation loss.
pub const BEST: &str = "best.safetensors";

/// The latest checkpoint, from which a run resumes.
pub const LAST: &str = "last.safetensors";

/// What a checkpoint's header keeps under `progress`.
#[derive(Serialize, Deserialize)]
struct Record {
    run: Identity,
    #[serde(flatten)]
    progress: Progress,
}

/// What makes two runs the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    start: String,
    recipe: decoder::Recipe,
    /// A digest of the first batch and the validation examples.
    examples: String,
}

pub struct Folder {
    path: PathBuf,
    run: Identity,
}

impl Folder {
    /// Opens a job's folder, with its last checkpoint if it has begun.
    pub fn open(job: &Job) -> Result<(Self, Option<(Bundle, Progress)>), Error> {
        let last = job.folder.join(LAST);
        let unreadable = |cause| Error::Checkpoint { path: last.clone(), cause };
        let (start, recipe) = (job.start.hash().map_err(unreadable)?, job.recipe.clone());
        let folder = Self {
            path: job.folder.into(),
            run: Identity { start, recipe, examples: digest(job) },
        };
        fs::create_dir_all(job.folder)
            .map_err(|cause| Error::File { path: job.folder.into(), cause })?;
        // A folder with only the best model may still be a finished run that must not be overwritten.
        for name in [LAST, BEST] {
            let path = job.folder.join(name);
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                read => read.map_err(|cause| Error::File { path: path.clone(), cause })?,
            };
            let checkpoint =
                Bundle::from_bytes(&bytes).map_err(|cause| Error::Checkpoint { path, cause })?;
            let record = Record::deserialize(&checkpoint.header.progress).ok();
            let record = record.filter(|record| record.run == folder.run);
            let record = record.ok_or_else(|| Error::OtherRun(job.folder.into()))?;
            return Ok((folder, (name == LAST).then_some((checkpoint, record.progress))));
        }
        Ok((folder, None))
    }

    pub fn save(
        &self,
        name: &str,
        mut checkpoint: Bundle,
        progress: &Progress,
    ) -> Result<(), Error> {
        let path = self.path.join(name);
        let record =
            serde_json::to_value(Record { run: self.run.clone(), progress: progress.clone() });
        let bytes = record.map_err(bundle::Error::from).and_then(|record| {
            checkpoint.header.progress = record;
            checkpoint.to_bytes()
        });
        let bytes = bytes.map_err(|cause| Error::Checkpoint { path: path.clone(), cause })?;
        replace(&path, &bytes).map_err(|cause| Error::File { path, cause })
    }
}

/// The scratch file has a fixed name, so one that a kill left behind is simply reused.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let scratch = path.with_extension("partial");
    let written = File::create(&scratch)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    written
        .and_then(|()| fs::rename(&scratch, path))
        .inspect_err(|_| drop(fs::remove_file(&scratch)))
}

fn digest(job: &Job) -> String {
    let (first, mut digest) = (job.curriculum.batch(0), 0);
    for example in first.iter().chain(job.curriculum.validation()) {
        let ids = (0..example.sequence.len()).flat_map(|row| example.sequence.ids(row));
        let classes = example.targets.iter().map(|target| &target.class);
        digest = ids.chain(classes).fold(digest, |digest, &id| decoder::key(digest, id.into()));
    }
    format!("{digest:016x}")
}
