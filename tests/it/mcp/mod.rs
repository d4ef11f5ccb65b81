//! The MCP client, against a server that misbehaves on request and against the official ones.

mod http;
mod lifecycle;
mod official;
mod tools;

use std::{fs, path::PathBuf, time::Duration};

use peacrab_testkit::{Received, Site};
use serde_json::{Value, json};

/// `server.py`, as the site's server `notes`.
pub struct Notes(PathBuf);

impl Notes {
    pub fn at(site: &Site, settings: &str) -> Self {
        let folder = site.home().with_file_name("notes");
        fs::create_dir_all(&folder).unwrap();
        // The interpreter itself: a version manager's shim needs variables, and a second to start.
        let python =
            std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        let python = String::from_utf8(python.unwrap().stdout).unwrap();
        let args = json!([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server.py"), folder]);
        site.configure(&format!("[mcp.notes]\ncommand = {:?}\nargs = {args}\n{settings}", python.trim()));
        Self(folder)
    }

    /// How it behaves from its next start on.
    fn be(&self, mode: &str) {
        fs::write(self.0.join("mode"), mode).unwrap();
    }

    pub fn offer(&self, tools: Value) {
        fs::write(self.0.join("tools.json"), tools.to_string()).unwrap();
    }

    /// The rest of each line of its log that starts with `start`.
    pub fn logged(&self, start: &str) -> Vec<String> {
        let log = fs::read_to_string(self.0.join("log")).unwrap_or_default();
        log.lines().filter_map(|line| Some(line.strip_prefix(start)?.trim().into())).collect()
    }

    pub async fn until_logged(&self, start: &str, times: usize) {
        eventually(|| self.logged(start).len() >= times).await;
    }

    /// How many of its processes and their children are running.
    pub fn running(&self) -> usize {
        let is_running = |id: &&String| {
            let state =
                std::process::Command::new("ps").args(["-o", "state=", "-p", id]).output().unwrap().stdout;
            state.first().is_some_and(|state| *state != b'Z')
        };
        [self.logged("start"), self.logged("child")].concat().iter().filter(is_running).count()
    }
}

/// Waits for something that happens in another process.
pub async fn eventually(is_so: impl Fn() -> bool) {
    for _ in 0..3000 {
        if is_so() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

fn offers(request: &Received, tool: &str) -> bool {
    request.body["tools"].to_string().contains(&format!("\"name\":\"{tool}\""))
}

fn last_result(site: &Site) -> String {
    site.model.requests().last().unwrap().results().last().unwrap().to_string()
}
