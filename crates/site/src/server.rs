//! Answers HTTP requests from a [`Site`]. Each connection has a task and a time limit of its own,
//! so a client that stalls holds up no other.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Bytes,
    header::{self, HeaderName, HeaderValue},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::Site;

const REQUEST_TIME: Duration = Duration::from_secs(30);
/// Enough for a language model to reach a busy browser.
const RESPONSE_TIME: Duration = Duration::from_secs(600);

pub struct Server {
    page: Arc<Page>,
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
}

struct Page {
    site: Site,
    policy: String,
}

impl Server {
    pub(crate) fn bind(site: Site, policy: String, port: u16) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
        let address = listener.local_addr()?;
        Ok(Self { page: Arc::new(Page { site, policy }), runtime, listener, address })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Serves for ever, passing `log` a line such as `GET /app.wasm 200` for each request.
    pub fn run(&self, log: impl Fn(&str) + Copy + Send + 'static) {
        let page = self.page.clone();
        std::thread::spawn(move || page.site.files.values().for_each(|file| _ = file.gzipped()));
        self.runtime.block_on(async {
            loop {
                let Ok((stream, _)) = self.listener.accept().await else {
                    // Out of file descriptors, until some connection ends.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let page = self.page.clone();
                let service = service_fn(move |request: Request<_>| {
                    respond(page.clone(), request.into_parts().0, log)
                });
                let connection = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(REQUEST_TIME)
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(stream), service);
                tokio::spawn(tokio::time::timeout(RESPONSE_TIME, connection));
            }
        })
    }
}

async fn respond(
    page: Arc<Page>,
    request: Parts,
    log: impl Fn(&str) + Send + 'static,
) -> Result<Response<Full<Bytes>>, Infallible> {
    // A file's first request may have to wait while it is packed.
    let answer = tokio::task::spawn_blocking(move || {
        let response = page.answer(&request);
        let url = request.uri.to_string();
        log(&format!("{} {} {}", request.method, url.escape_debug(), response.status().as_u16()));
        response
    });
    Ok(answer.await.unwrap_or_else(|_| plain(StatusCode::INTERNAL_SERVER_ERROR, "")))
}

fn plain(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response
}

impl Page {
    fn answer(&self, request: &Parts) -> Response<Full<Bytes>> {
        let header = |name: HeaderName| {
            request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        };
        // Any other name is some web site that has pointed itself at this machine.
        if !matches!(header(header::HOST).split(':').next(), Some("127.0.0.1" | "localhost")) {
            return plain(StatusCode::FORBIDDEN, "This server answers to localhost only.");
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return plain(StatusCode::METHOD_NOT_ALLOWED, "This server only serves files.");
        }
        let path = request.uri.path().trim_start_matches('/');
        let path = if path.is_empty() { "index.html" } else { path };
        let Some(file) = self.site.files.get(path) else {
            return plain(StatusCode::NOT_FOUND, "No such file.");
        };

        let tag = format!("W/\"{}\"", file.tag);
        let mut headers = vec![
            (header::CONTENT_TYPE, media_type(path)),
            (header::CONTENT_SECURITY_POLICY, &self.policy),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
            (header::VARY, "Accept-Encoding"),
            (header::ETAG, &tag),
        ];
        let mut response = if header(header::IF_NONE_MATCH) == tag {
            plain(StatusCode::NOT_MODIFIED, "")
        } else if header(header::ACCEPT_ENCODING).contains("gzip")
            && let Some(gzipped) = file.gzipped()
        {
            headers.push((header::CONTENT_ENCODING, "gzip"));
            plain(StatusCode::OK, gzipped)
        } else {
            plain(StatusCode::OK, file.bytes.clone())
        };
        for (name, value) in headers {
            response.headers_mut().extend(HeaderValue::from_str(value).map(|value| (name, value)));
        }
        response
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

    fn start() -> SocketAddr {
        let mut site = Site::default();
        let page = r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'">"#;
        site.insert("index.html", page.into());
        site.insert("large.wasm", vec![0; 40 << 20]);
        let server = site.listen(0).unwrap();
        let address = server.address;
        std::thread::spawn(move || server.run(|_| {}));
        address
    }

    fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(REQUEST_TIME / 2)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn ask(address: SocketAddr, request: &str, host: &str) -> String {
        io::read_to_string(send(address, &format!("{request} HTTP/1.1\r\nHost: {host}\r\n\r\n")))
            .unwrap()
    }

    #[test]
    fn serves_only_its_files_and_only_to_localhost() {
        let address = start();
        assert!(address.ip().is_loopback());
        assert!(
            ask(address, "GET /?device=cpu", "localhost:1").contains("policy: default-src 'none'")
        );
        for (request, host, status) in [
            ("GET /", "127.0.0.1", "200"),
            ("GET /", "elsewhere.invalid", "403"),
            ("POST /", "localhost", "405"),
            ("GET /../Cargo.toml", "localhost", "404"),
        ] {
            assert_eq!(&ask(address, request, host)[9..12], status, "{request} {host}");
        }
    }

    #[test]
    fn clients_that_stall_hold_up_no_other() {
        let address = start();
        let never_reads = "GET /large.wasm HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(6);
        let never_sends = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n";
        let stalls = [&never_reads, never_sends, "GET / HT", ""].repeat(8);
        let _stalled: Vec<_> = stalls.iter().map(|text| send(address, text)).collect();
        assert_eq!(&ask(address, "GET /", "localhost")[9..12], "200");
    }
}
