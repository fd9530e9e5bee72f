//! Runs the real binary in a scratch folder.

#![allow(dead_code, reason = "each suite needs only some of it")]

use std::path::PathBuf;
use std::process::{Command, Output};

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies in a file, or a folder's files.
    pub fn copy(&self, source: &str, name: &str) {
        for entry in walkdir::WalkDir::new(source).into_iter().map(Result::unwrap) {
            let below = entry.path().strip_prefix(source).unwrap();
            let copy: PathBuf = self.path(name).join(below).components().collect();
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            if entry.file_type().is_file() {
                std::fs::copy(entry.path(), copy).unwrap();
            }
        }
    }

    /// `wardcast` with these words, quoted as in a shell.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wardcast"));
        command
            .args(shlex::split(words).unwrap())
            .current_dir(self.0.path())
            .env("HF_HUB_OFFLINE", "1");
        command
    }

    /// The exit code, standard output and standard error.
    pub fn run(&self, words: &str) -> (i32, String, String) {
        let Output { status, stdout, stderr } = self.command(words).output().unwrap();
        (
            status.code().unwrap(),
            String::from_utf8(stdout).unwrap(),
            String::from_utf8(stderr).unwrap(),
        )
    }

    /// The standard error of a command that must be refused.
    #[track_caller]
    pub fn refusal(&self, words: &str) -> String {
        let (code, _, errors) = self.run(words);
        assert!(matches!(code, 1 | 2), "wardcast {words} gave {code}\n{errors}");
        errors
    }

    /// Everything in a bundle but its weights.
    pub fn header(&self, name: &str) -> bundle::Header {
        bundle::Bundle::from_bytes(&std::fs::read(self.path(name)).unwrap()).unwrap().header
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        let (code, out, errors) = self.run(words);
        assert_eq!(code, 0, "wardcast {words}\n{errors}");
        out
    }
}
