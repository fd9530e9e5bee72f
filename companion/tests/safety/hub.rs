//! The hub's client, against a stand-in on loopback that holds a tiny language model.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::common::Scratch;

const MODEL: &str = "../crates/text/tests/fixtures/llama";

/// Gives its address. `ward/old` has been renamed, `ward/silent` never answers, and the very first
/// request meets a 503.
fn start_hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let requests = AtomicUsize::new(0);
    std::thread::spawn(move || {
        std::thread::scope(|scope| {
            for stream in listener.incoming() {
                let is_first = requests.fetch_add(1, Ordering::Relaxed) == 0;
                scope.spawn(move || answer(&stream.unwrap(), is_first));
            }
        });
    });
    address
}

fn answer(mut stream: &TcpStream, is_first: bool) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request = lines.next().unwrap_or_default();
    lines.find(String::is_empty);
    let path = request.split(' ').nth(1).unwrap_or_default();
    let name = path.rsplit('/').next().unwrap();
    let file = std::fs::read(format!("{MODEL}/{name}"));
    let (head, body) = match file {
        _ if path.starts_with("/ward/silent") => return lines.for_each(drop),
        _ if is_first => ("503 Busy".into(), Vec::new()),
        _ if path.starts_with("/ward/old") => {
            (format!("307 Moved\r\nLocation: {}", path.replace("old", "tiny")), Vec::new())
        }
        Ok(bytes) => (format!("200 OK\r\nETag: \"{name}\""), bytes),
        Err(_) => ("404 Not Found\r\nX-Error-Code: EntryNotFound".into(), Vec::new()),
    };
    let (commit, length) = ("a".repeat(40), body.len());
    let _ = write!(
        stream,
        "HTTP/1.1 {head}\r\nX-Repo-Commit: {commit}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    if request.starts_with("GET") {
        let _ = stream.write_all(&body);
    }
}

#[test]
fn a_download_follows_the_hubs_settings_and_survives_its_moods() {
    let (scratch, hub) = (Scratch::new(), start_hub());
    scratch.copy("tests/fixtures/text-task-v1.toml", "task.toml");
    scratch.ok("simulate alzheimers --patients 100 --output in.csv");
    // Nothing listens there once it is dropped.
    let dead_proxy =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let open = |model: &str, settings: &[(&str, &str)]| {
        let mut command = scratch.command(&format!(
            "finetune in.csv --task task.toml --device cpu --steps 1 --from {model}"
        ));
        command
            .env("HF_ENDPOINT", &hub)
            .env("HF_HOME", scratch.path("home"))
            .env("HF_HUB_CACHE", scratch.path("cache"));
        command
            .env("HF_HUB_OFFLINE", "false")
            .env_remove("TRANSFORMERS_OFFLINE")
            .env_remove("HF_TOKEN");
        for (name, value) in [("http_proxy", &*dead_proxy), ("no_proxy", "127.0.0.1")] {
            command.env(name, value).env(name.to_uppercase(), value);
        }
        let output = command.envs(settings.iter().copied()).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    for setting in [("HF_HUB_OFFLINE", "True"), ("TRANSFORMERS_OFFLINE", "1")] {
        let (is_done, said) = open("ward/old", &[setting]);
        assert!(!is_done && said.contains(&format!("{} is set", setting.0)), "{said}");
    }
    let (is_done, said) = open("ward/old", &[]);
    assert!(is_done && scratch.path("cache/models--ward--old").exists(), "{said}");
    let (is_done, said) = open("ward/old", &[("HF_HUB_OFFLINE", "1")]);
    assert!(is_done && !said.contains("Downloading"), "{said}");
    let (is_done, said) = open("ward/silent", &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    assert!(!is_done && said.contains("sent nothing for 1 s"), "{said}");
}
