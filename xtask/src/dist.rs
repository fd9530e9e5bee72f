//! Builds what is released: the static site, and one binary with the site inside.

use std::{env::consts::EXE_SUFFIX, fs};

use anyhow::Result;

use crate::{
    build::{self, Finish},
    shell::{root, run as run_command, target, words},
};

pub fn run() -> Result<()> {
    let site = build::site(Finish::Optimised)?;
    run_command(&mut words("cargo build --release -p wardcast --features embedded-site"))?;
    let name = format!("wardcast{EXE_SUFFIX}");
    let binary = root().join("dist").join(&name);
    fs::copy(target().join("release").join(name), &binary)?;
    println!("Site: {}\nBinary: {}", site.display(), binary.display());
    Ok(())
}
