//! A web server for the built page. It listens on loopback only, and serves from memory, so no
//! request can reach a file that was not put in the [`Site`].

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Cursor, Read},
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::OnceLock,
};

use tiny_http::{Header, Method, Request, Response};

pub const DEFAULT_PORT: u16 = 8080;
const THREADS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the site: {0}")]
    Read(#[from] io::Error),
    #[error("the site has no index.html with a content security policy")]
    NoPolicy,
    #[error("cannot listen on port {port} ({cause}); choose another with --port")]
    Listen { port: u16, cause: String },
}

/// Files by their path in a URL, without the first slash.
#[derive(Default)]
pub struct Site {
    files: BTreeMap<String, File>,
}

struct File {
    bytes: Vec<u8>,
    tag: String,
    gzipped: OnceLock<Option<Vec<u8>>>,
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
        self.files.insert(path.replace('\\', "/"), File { bytes, tag, gzipped: OnceLock::new() });
    }

    /// Each file's path, and a tag that changes with its content.
    pub fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, file)| (path.as_str(), file.tag.as_str()))
    }

    /// Opens `port` on loopback. Port 0 is any free one.
    pub fn listen(self, port: u16) -> Result<Server, Error> {
        let policy = self.policy().ok_or(Error::NoPolicy)?;
        let refuse = |cause: String| Error::Listen { port, cause };
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port));
        let http = http.map_err(|error| refuse(error.to_string()))?;
        let address = http.server_addr().to_ip().ok_or_else(|| refuse("no address".into()))?;
        Ok(Server { site: self, policy, http, address })
    }

    /// The policy that the page declares, so that the header cannot drift from it.
    fn policy(&self) -> Option<String> {
        let page = str::from_utf8(&self.files.get("index.html")?.bytes).ok()?;
        let (_, rest) = page.split_once("Content-Security-Policy")?.1.split_once("content=\"")?;
        Some(rest.split_once('"')?.0.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

pub struct Server {
    site: Site,
    policy: String,
    http: tiny_http::Server,
    address: SocketAddr,
}

impl Server {
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Serves for ever, passing `log` a line such as `GET /app.wasm 200` for each request.
    pub fn run(&self, log: impl Fn(&str) + Sync) {
        std::thread::scope(|scope| {
            scope.spawn(|| self.site.files.values().for_each(|file| _ = file.gzipped()));
            for _ in 0..THREADS {
                scope.spawn(|| {
                    for request in self.http.incoming_requests() {
                        let response = self.answer(&request);
                        let status = response.status_code().0;
                        log(&format!(
                            "{} {} {status}",
                            request.method(),
                            request.url().escape_debug()
                        ));
                        // A browser that has gone away needs no answer.
                        let _ = request.respond(response);
                    }
                });
            }
        });
    }

    fn answer(&self, request: &Request) -> Response<Cursor<Vec<u8>>> {
        let header = |name| {
            let found = request.headers().iter().find(|header| header.field.equiv(name));
            found.map_or("", |header| header.value.as_str())
        };
        let refuse = |status: u16, text| Response::from_string(text).with_status_code(status);
        // Any other name is some web site that has pointed itself at this machine.
        if !matches!(header("Host").split(':').next(), Some("127.0.0.1" | "localhost")) {
            return refuse(403, "This server answers to localhost only.");
        }
        if !matches!(request.method(), Method::Get | Method::Head) {
            return refuse(405, "This server only serves files.");
        }
        let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
        let path = if path.is_empty() { "index.html" } else { path };
        let Some(file) = self.site.files.get(path) else { return refuse(404, "No such file.") };

        let tag = format!("W/\"{}\"", file.tag);
        let mut headers = vec![
            ("Content-Type", media_type(path)),
            ("Content-Security-Policy", &self.policy),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "no-cache"),
            ("Vary", "Accept-Encoding"),
            ("ETag", &tag),
        ];
        let response = if header("If-None-Match") == tag {
            Response::from_data([]).with_status_code(304)
        } else if let Some(gzipped) =
            file.gzipped().filter(|_| header("Accept-Encoding").contains("gzip"))
        {
            headers.push(("Content-Encoding", "gzip"));
            Response::from_data(gzipped)
        } else {
            Response::from_data(&*file.bytes)
        };
        let headers = headers.into_iter().flat_map(|(name, value)| Header::from_bytes(name, value));
        headers.fold(response.with_chunked_threshold(usize::MAX), Response::with_header)
    }
}

impl File {
    fn gzipped(&self) -> Option<&[u8]> {
        let pack = || {
            let mut packed = Vec::new();
            let mut encoder =
                flate2::read::GzEncoder::new(&*self.bytes, flate2::Compression::default());
            encoder.read_to_end(&mut packed).ok().map(|_| packed)
        };
        // A language model takes far longer to pack than to send over loopback.
        let is_small = self.bytes.len() < 32 << 20;
        self.gzipped.get_or_init(|| is_small.then(pack).flatten()).as_deref()
    }
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("wasm") => "application/wasm",
        Some("json" | "webmanifest") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Write, net::TcpStream};

    use super::*;

    #[test]
    fn serves_only_its_files_and_only_to_localhost() {
        let mut site = Site::default();
        let page = r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'">"#;
        site.insert("index.html", page.into());
        let server = site.listen(0).unwrap();
        let address = server.address;
        assert!(address.ip().is_loopback());
        std::thread::spawn(move || server.run(|_| {}));
        let ask = |request: &str, host: &str| {
            let mut stream = TcpStream::connect(address).unwrap();
            write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")
                .unwrap();
            io::read_to_string(stream).unwrap()
        };
        assert!(ask("GET /?device=cpu", "localhost:1").contains("Policy: default-src 'none'"));
        for (request, host, status) in [
            ("GET /", "127.0.0.1", "200"),
            ("GET /", "elsewhere.invalid", "403"),
            ("POST /", "localhost", "405"),
            ("GET /../Cargo.toml", "localhost", "404"),
        ] {
            assert_eq!(&ask(request, host)[9..12], status, "{request} {host}");
        }
    }
}
