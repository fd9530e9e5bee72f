//! Lists the bundles in `public/models` and `public/adapters`, which the binary carries inside it.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).map_err(io::Error::other);
    let mut entries = Vec::new();
    for folder in ["../public/models", "../public/adapters"] {
        println!("cargo::rerun-if-changed={folder}");
        let folder = Path::new(&variable("CARGO_MANIFEST_DIR")?).join(folder);
        for file in fs::read_dir(folder)?.filter(|_| !cfg!(feature = "no-models")) {
            let file = file?;
            if let Some(name) = file.file_name().to_string_lossy().strip_suffix(".safetensors") {
                entries.push(format!("({name:?}, include_bytes!({:?}))", file.path()));
            }
        }
    }
    entries.sort();
    fs::write(
        Path::new(&variable("OUT_DIR")?).join("shipped.rs"),
        format!("&[{}]", entries.join(",")),
    )
}
