//! Downloads a model's files from Hugging Face, into the cache that its own tools use.
//!
//! This is the only code that reaches the network, and it sends only a model's name.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hf_hub::api::sync::ApiBuilder;
use hf_hub::{Cache, Repo, RepoType};

use crate::output;

/// `OWNER/NAME` or `OWNER/NAME@REVISION`. What could be a mistyped path is never sent to the hub.
pub fn repository(name: &str) -> Option<Repo> {
    let (id, revision) = name.split_once('@').unwrap_or((name, "main"));
    let (owner, model) = id.split_once('/')?;
    let is_word = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|own| own.is_ascii_alphanumeric() || "-_.".contains(own))
    };
    let is_local = owner == "runs" || Path::new(owner).exists() || model.ends_with(".safetensors");
    (is_word(owner) && is_word(model) && !is_local)
        .then(|| Repo::with_revision(id.into(), RepoType::Model, revision.into()))
}

/// The folder with what has been downloaded of a model, if its tokenizer has.
pub fn downloaded(repository: &Repo) -> Option<PathBuf> {
    Some(Cache::from_env().repo(repository.clone()).get("tokenizer_config.json")?.parent()?.into())
}

/// Gives each of a model's files, or `None` for one that it does not have.
pub fn files(repository: Repo) -> Result<impl Fn(&str) -> io::Result<Option<Vec<u8>>>> {
    let is_offline = env::var("HF_HUB_OFFLINE").is_ok_and(|value| value != "0");
    ensure!(!is_offline, "it has not been downloaded, and HF_HUB_OFFLINE is set");
    eprintln!("Downloading {} from Hugging Face. None of your data is sent.", repository.url());
    Ok(move |file: &str| {
        let path =
            fetch(&repository, file).map_err(|error| io::Error::other(format!("{error:#}")))?;
        path.map(fs::read).transpose()
    })
}

/// `hf-hub` asks for a file's version with a ranged request, which some mirrors answer without
/// it. So this asks as the Python client does.
fn fetch(repository: &Repo, file: &str) -> Result<Option<PathBuf>> {
    let (cache, url) =
        (Cache::from_env(), ApiBuilder::from_env().build()?.repo(repository.clone()).url(file));
    let token = env::var("HF_TOKEN").ok().or_else(|| cache.token());
    let request = |method: &str, redirects: u32| {
        let agent = ureq::builder().try_proxy_from_env(true).redirects(redirects).build();
        let signed = |request: ureq::Request, token| {
            request.set("Authorization", &format!("Bearer {token}"))
        };
        token.iter().fold(agent.request(method, &url), signed)
    };
    let head = match request("HEAD", 0).call() {
        Err(ureq::Error::Status(404, _)) => return Ok(None),
        head => head?,
    };
    let commit =
        head.header("x-repo-commit").filter(|own| own.bytes().all(|own| own.is_ascii_hexdigit()));
    let commit = commit.context("the hub gives no version for it; it may have been renamed")?;
    let folder = cache.path().join(repository.folder_name()).join("snapshots").join(commit);
    fs::create_dir_all(&folder)?;
    if !folder.join(file).exists() {
        let response = request("GET", 5).call()?;
        let bar = output::progress_bar(
            response.header("content-length").and_then(|own| own.parse().ok()).unwrap_or(0),
        );
        bar.set_message(file.to_owned());
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        io::copy(&mut bar.wrap_read(response.into_reader()), &mut draft)?;
        bar.finish_and_clear();
        draft.persist(folder.join(file))?;
    }
    cache.repo(repository.clone()).create_ref(commit)?;
    Ok(Some(folder.join(file)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_that_is_no_path_goes_to_the_hub() {
        let on_hub = |name| super::repository(name).is_some();
        assert!(["BioMistral/BioMistral-7B", "a/b.1@refs/pr/3"].into_iter().all(on_hub));
        let paths =
            ["icu", "runs/icu", "src/ward-7", "../a", "./a", "/a", "a/b/c", "a/b.safetensors"];
        assert!(!paths.into_iter().any(on_hub));
    }
}
