//! `wardcast serve`: the page, on this machine only.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use site::Site;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast serve --model my-ward.safetensors")]
pub struct Args {
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = site::DEFAULT_PORT)]
    port: u16,
    /// A bundle for the page to offer beside the shipped models; may be repeated
    #[arg(long = "model", value_name = "FILE")]
    models: Vec<PathBuf>,
    /// A folder with the built page, in place of the one inside a released binary
    #[arg(long, value_name = "FOLDER")]
    site: Option<PathBuf>,
    /// Print each request to standard error
    #[arg(long)]
    log: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut site = match &args.site {
        Some(folder) => Site::from_folder(folder)?,
        None => embedded()?,
    };
    let mut named = Vec::new();
    for (index, path) in args.models.iter().enumerate() {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let bundle =
            bundle::Bundle::from_bytes(&bytes).with_context(|| path.display().to_string())?;
        let url = format!("models/named-{index}.safetensors");
        named.push(serde_json::json!({ "name": bundle.header.card.name, "url": url }));
        site.insert(&url, bytes);
    }
    site.insert("models/named.json", serde_json::to_vec(&named)?);
    let server = site.listen(args.port)?;
    println!("Wardcast is at {} (Ctrl-C stops it)", server.url());
    server.run(|line| {
        if args.log {
            eprintln!("{line}");
        }
    });
    Ok(())
}

#[cfg(feature = "embedded-site")]
fn embedded() -> Result<Site> {
    static FILES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/../dist/site");
    let (mut site, mut folders) = (Site::default(), vec![&FILES]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            site.insert(&file.path().to_string_lossy(), file.contents().to_vec());
        }
    }
    Ok(site)
}

#[cfg(not(feature = "embedded-site"))]
fn embedded() -> Result<Site> {
    anyhow::bail!(
        "this binary was built without the page: use `cargo xtask serve`, build a release with \
         `cargo xtask dist`, or give --site"
    )
}
