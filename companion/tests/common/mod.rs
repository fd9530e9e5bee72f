//! Runs the real binary in a scratch folder.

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

    /// `wardcast` with these words, which hold no spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wardcast"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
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

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        let (code, out, errors) = self.run(words);
        assert_eq!(code, 0, "wardcast {words}\n{errors}");
        out
    }
}
