//! `cargo xtask fuzz [SECONDS]`: libFuzzer on each reader and the bundle loader, from their fixtures.

use std::fs;

use anyhow::Result;

use crate::shell::{command, output, root, run as execute, target, words};

/// What `cargo fuzz` would pass, less the sanitizers, which need a nightly Rust.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

pub fn run(seconds: &str) -> Result<()> {
    let (folder, host) = (target().join("fuzz"), output(&mut words("rustc --print host-tuple"))?);
    let mut build = words("cargo build --release --manifest-path fuzz/Cargo.toml --target");
    execute(build.arg(&host).arg("--target-dir").arg(&folder).env("RUSTFLAGS", FLAGS))?;
    let mut failed = Vec::new();
    let seeds = ["crates/record/tests/fixtures", "fuzz/seeds"]
        .map(|folder| fs::read_dir(root().join(folder)));
    for seed in seeds.into_iter().flatten().flatten() {
        let seed = seed?;
        let name = seed.file_name().to_string_lossy().into_owned();
        if name.ends_with(".py") {
            continue;
        }
        let corpus = folder.join("corpus").join(&name);
        fs::create_dir_all(&corpus)?;
        fs::copy(seed.path(), corpus.join("seed"))?;
        let mut fuzz = command(folder.join(&host).join("release/wardcast-fuzz"));
        fuzz.arg(corpus).args([
            format!("-max_total_time={seconds}"),
            format!("-artifact_prefix={}/{name}-", folder.display()),
        ]);
        fuzz.args(["-verbosity=0", "-print_final_stats=1", "-timeout=10"])
            .env("WARDCAST_FUZZ", &name);
        failed.extend(execute(&mut fuzz).err().map(|_| name));
    }
    anyhow::ensure!(
        failed.is_empty(),
        "these found a fault, whose input is in {}: {failed:?}",
        folder.display()
    );
    Ok(())
}
