//! `cargo xtask gpu-kit [PHYSIONET]`: packs what a GPU machine needs into `dist/gpu-kit`.
//!
//! PHYSIONET is a folder with the 2019 challenge's `.psv` files. Without it the kit can do all
//! but train `icu`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{command, files_below, output, root, run as execute, target, words};

const MOST_BYTES: u64 = 25_000_000;

pub fn run(args: &[String]) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux") && args.len() <= 1,
        "usage, on Linux: cargo xtask gpu-kit [PHYSIONET]"
    );
    execute(&mut words("cargo build --release -p wardcast --features no-models,no-hub"))?;
    let (binary, kit) = (target().join("release/wardcast"), root().join("dist/gpu-kit"));
    if kit.exists() {
        fs::remove_dir_all(&kit)?;
    }
    fs::create_dir_all(kit.join("lib"))?;
    for (source, name) in [("gpu_kit.py", "run.py"), ("train_torch.py", "train_torch.py")] {
        fs::copy(root().join("bench").join(source), kit.join(name))?;
    }
    fs::copy(vulkan_loader()?, kit.join("lib/libvulkan.so.1"))?;
    execute(command("strip").arg(binary).arg("-o").arg(kit.join("wardcast")))?;
    execute(words("xz --x86 --lzma2=preset=6").arg(kit.join("wardcast")))?;
    // Leaves the usual binary in the build folder.
    crate::build::companion()?;
    match args.first() {
        Some(folder) => {
            join_stays(Path::new(folder), &kit.join("icu.csv"))?;
            execute(words("xz --lzma2=preset=6,pb=0").arg(kit.join("icu.csv")))?;
        }
        None => eprintln!("No PhysioNet folder was given, so this kit cannot train icu."),
    }
    let bytes: u64 =
        files_below(&kit)?.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    ensure!(bytes < MOST_BYTES, "the kit takes {bytes} bytes, and may take {MOST_BYTES}");
    println!(
        "{} holds {:.1} MB. On the GPU machine: python3 run.py --help",
        kit.display(),
        bytes as f64 / 1e6
    );
    Ok(())
}

fn vulkan_loader() -> Result<PathBuf> {
    let libraries = output(command("/sbin/ldconfig").arg("-p"))?;
    let mut paths = libraries.lines().filter_map(|line| Some(line.split_once("=> ")?.1));
    let path = paths.find(|path| path.ends_with("/libvulkan.so.1"));
    Ok(path.context("install the Vulkan loader (libvulkan1 on Debian)")?.into())
}

/// Writes the training and validation stays as one wide table, without what the task leaves out.
fn join_stays(folder: &Path, table: &Path) -> Result<()> {
    // The measurements, and then age and sex.
    const MEASURED: usize = 34;
    const KEPT: usize = MEASURED + 2;
    let mut out = BufWriter::new(File::create(table)?);
    let mut stays = 0;
    for path in files_below(folder)? {
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".psv"));
        let Some(name) = name.filter(|name| !name.ends_with(['0', '9'])) else { continue };
        for (index, line) in
            fs::read_to_string(&path)?.lines().enumerate().skip(usize::from(stays > 0))
        {
            let cells: Vec<&str> =
                line.split('|').map(|cell| if cell == "NaN" { "" } else { cell }).collect();
            ensure!(
                cells.len() == 41,
                "{}, line {}: not a PhysioNet 2019 row",
                path.display(),
                index + 1
            );
            let (patient, hour) =
                if index == 0 { ("patient", "ICULOS") } else { (name, cells[39]) };
            let kept = if index <= 1 { KEPT } else { MEASURED };
            writeln!(
                out,
                "{patient},{hour},{}{}",
                cells[..kept].join(","),
                ",".repeat(KEPT - kept)
            )?;
        }
        stays += 1;
    }
    ensure!(stays > 0, "{} holds no .psv file", folder.display());
    Ok(out.flush()?)
}
