//! A web server for the built page. It listens on loopback only, and serves from memory, so no
//! request can reach a file that was not put in the [`Site`].

mod server;

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    path::Path,
    sync::OnceLock,
};

use hyper::body::Bytes;
pub use server::Server;

pub const DEFAULT_PORT: u16 = 8080;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the site: {0}")]
    Read(#[from] io::Error),
    #[error("the site has no index.html with a content security policy")]
    NoPolicy,
    #[error("cannot listen on port {port} ({cause}); choose another with --port")]
    Listen { port: u16, cause: io::Error },
}

/// Files by their path in a URL, without the first slash.
#[derive(Default)]
pub struct Site {
    files: BTreeMap<String, File>,
}

struct File {
    bytes: Bytes,
    tag: String,
    gzipped: OnceLock<Option<Bytes>>,
}

impl Site {
    pub fn from_folder(folder: &Path) -> Result<Self, Error> {
        let mut site = Self::default();
        for entry in walkdir::WalkDir::new(folder) {
            let entry = entry.map_err(io::Error::from)?;
            if let Ok(path) = entry.path().strip_prefix(folder)
                && entry.file_type().is_file()
            {
                site.insert(&path.to_string_lossy(), std::fs::read(entry.path())?);
            }
        }
        Ok(site)
    }

    pub fn insert(&mut self, path: &str, bytes: Vec<u8>) {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let tag = format!("{:016x}", hasher.finish());
        self.files.insert(
            path.replace('\\', "/"),
            File { bytes: bytes.into(), tag, gzipped: OnceLock::new() },
        );
    }

    /// Each file's path, and a tag that changes with its content.
    pub fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, file)| (path.as_str(), file.tag.as_str()))
    }

    /// Opens `port` on loopback. Port 0 is any free one.
    pub fn listen(self, port: u16) -> Result<Server, Error> {
        let policy = self.policy().ok_or(Error::NoPolicy)?;
        Server::bind(self, policy, port).map_err(|cause| Error::Listen { port, cause })
    }

    /// The policy that the page declares, so that the header cannot drift from it.
    fn policy(&self) -> Option<String> {
        let page = str::from_utf8(&self.files.get("index.html")?.bytes).ok()?;
        let (_, rest) = page.split_once("Content-Security-Policy")?.1.split_once("content=\"")?;
        Some(rest.split_once('"')?.0.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl File {
    fn gzipped(&self) -> Option<Bytes> {
        let pack = || {
            let mut packed = Vec::new();
            let mut encoder =
                flate2::read::GzEncoder::new(&*self.bytes, flate2::Compression::default());
            encoder.read_to_end(&mut packed).ok().map(|_| packed.into())
        };
        // A language model takes far longer to pack than to send over loopback.
        let is_small = self.bytes.len() < 32 << 20;
        self.gzipped.get_or_init(|| is_small.then(pack).flatten()).clone()
    }
}
