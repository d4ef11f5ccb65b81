//! One round of everything that a server does. Each answer is checked, so that the work is really done.

use peacrab_testkit::{
    Dialect, Received, Script, Server, Site, answer,
    measure::until,
    pushing::{Discord, Fake, Protocol, Slack},
    telegram::{FakeTelegram, Trouble},
};
use serde_json::{Value, json};

const MCP_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server.py");
const SESSIONS: usize = 4;
const ROUNDS_A_RECONNECT: usize = 20;
const ROUNDS_A_RELOAD: usize = 15;

pub struct Load {
    pub server: Server,
    pub site: Site,
    pub rounds: usize,
    pub requests: usize,
    services: Services,
}

struct Services {
    telegram: FakeTelegram,
    discord: Fake<Discord>,
    slack: Fake<Slack>,
}

impl Load {
    pub async fn start() -> Self {
        let site = Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat);
        site.model.otherwise(obey);
        let (telegram, discord, slack) = tokio::join!(FakeTelegram::start(), Fake::start(), Fake::start());
        let services = Services { telegram, discord, slack };
        services.discord.change(|state| state.service.heartbeat_ms = Some(41_250));
        services.configure(&site, 0);
        let server = site.serve().await;
        until(|| services.discord.read(|state| state.service.is_heard())).await;
        Self { server, site, rounds: 0, requests: 0, services }
    }

    pub async fn round(&mut self) {
        self.rounds += 1;
        tokio::join!(self.tools(), self.stateless(), self.chats(), self.jobs(), self.page(), self.stop());
        if self.rounds.is_multiple_of(ROUNDS_A_RECONNECT) {
            self.services.break_connections();
        }
        if self.rounds.is_multiple_of(ROUNDS_A_RELOAD) {
            let reloads = || self.server.log().matches("reloaded the configuration").count();
            let before = reloads();
            self.services.configure(&self.site, self.rounds);
            until(|| reloads() > before).await;
        }
        self.requests += self.site.model.take_requests().len();
    }

    /// Stored sessions, which grow and are compacted.
    async fn tools(&self) {
        let (session, word) = (format!("s{}", self.rounds % SESSIONS), format!("word{}", self.rounds));
        let text = format!("{word}\n{}", "lorem ipsum\n".repeat(100));
        for (tool, arguments, expected) in [
            ("write_file", json!({"path": "notes.txt", "content": text}), "notes.txt"),
            ("read_file", json!({"path": "notes.txt"}), &word),
            ("search_files", json!({"path": ".", "content": word}), "notes.txt"),
            ("exec", json!({"command": "cat notes.txt | head -1"}), &word),
            ("search_memory", json!({"query": "lorem"}), ""),
            ("notes__add", json!({"a": 40, "b": 2}), "42"),
        ] {
            self.call(&session, tool, arguments, expected).await;
        }
    }

    async fn stateless(&self) {
        for (text, stream) in [("hi".into(), true), (order("sub_agent", json!({"task": "hi"})), false)] {
            let body =
                json!({"model": "main", "stream": stream, "messages": [{"role": "user", "content": text}]});
            has(&answer(self.server.post(&body).send().await.expect("a response")).await, "Done.");
        }
    }

    async fn chats(&self) {
        let Services { telegram, discord, slack } = &self.services;
        let posts = || {
            [
                telegram.read(|it| it.posts.len()),
                discord.read(|it| it.posts.len()),
                slack.read(|it| it.posts.len()),
            ]
        };
        let before = posts();
        telegram.write(7, 7, "hi");
        discord.write(Discord::DIRECT, Discord::ALICE, "hi");
        slack.write(Slack::DIRECT, Slack::ALICE, "hi");
        until(|| posts().into_iter().zip(before).all(|(now, before)| now > before)).await;
    }

    /// Each job runs once, and is then removed.
    async fn jobs(&self) {
        let message = format!("job {}", self.rounds);
        let job =
            json!({"action": "add", "message": message, "at": "1s", "every_seconds": 3600, "run": true});
        self.call("planner", "cron", job, "").await;
        let has_run = |request: &Received| request.prompt().ends_with(&message);
        until(|| self.site.model.requests().iter().any(has_run)).await;
        self.call("planner", "cron", json!({"action": "remove", "message": message}), "Removed").await;
    }

    /// A tab that follows a session, writes in it, and is closed.
    async fn page(&self) {
        let Server { client, origin, .. } = &self.server;
        let url = |path| format!("{origin}/page/{path}?agent=main&session=page");
        let mut feed = client.get(url("feed")).bearer_auth(Site::TOKEN).send().await.expect("a feed");
        let word = format!("word{}", self.rounds);
        let message = json!({"id": word, "text": word}).to_string();
        let post = client.post(url("messages")).header("content-type", "application/json").body(message);
        post.bearer_auth(Site::TOKEN).send().await.and_then(|it| it.error_for_status()).expect("it is taken");
        let mut shown = String::new();
        while !shown.contains(&word) {
            shown += &String::from_utf8_lossy(&feed.chunk().await.ok().flatten().expect("the feed goes on"));
        }
    }

    /// A command with a child of its own is stopped, and its client has gone.
    async fn stop(&self) {
        let sign = self.site.workspace().join("started");
        let command = json!({"command": "sleep 600 & touch started; sleep 600"});
        let request = self.server.send("stopped", &order("exec", command)).await;
        until(|| std::fs::remove_file(&sign).is_ok()).await;
        drop(request);
        has(&self.server.ask("stopped", "/stop").await, "Stopped");
    }

    async fn call(&self, session: &str, tool: &str, arguments: Value, expected: &str) {
        has(&self.server.ask(session, &order(tool, arguments)).await, expected);
    }
}

impl Services {
    /// A new `edition` makes the server replace its agents, an account and the MCP server.
    fn configure(&self, site: &Site, edition: usize) {
        let python =
            std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        let python = String::from_utf8(python.expect("Python").stdout).expect("a plain path");
        let own = format!(
            "channels.telegram.allow_from = ['*', '{edition}']
            channels.discord.allow_from = ['*']
            channels.slack.allow_from = ['*']
            gateway.keep_throwaway_secs = 20
            spending.background_daily_tokens = 1000000000
            mcp.notes = {{ command = {:?}, args = {}, env.EDITION = '{edition}' }}",
            python.trim(),
            json!([MCP_SERVER, site.home().parent()]),
        );
        site.configure(&[self.telegram.config(), self.discord.config(), self.slack.config(), own].concat());
    }

    fn break_connections(&self) {
        self.discord.hang_up();
        self.slack.hang_up();
        let mut trouble = Some(Trouble::Drop);
        self.telegram.trouble(move |call| trouble.take_if(|_| call.method == "getUpdates"));
    }
}

/// A message that makes [`obey`] call a tool.
fn order(tool: &str, arguments: Value) -> String {
    format!("Call: {}", json!([tool, arguments]))
}

/// The model: it makes the call that it is told to, and answers with the result.
fn obey(request: &Received) -> Script {
    if request.messages().last() == Some(&"tool") {
        return Script::say(request.results().last().expect("a result"));
    }
    let prompt = request.prompt();
    match prompt
        .rsplit_once("Call: ")
        .and_then(|(_, call)| serde_json::from_str::<(String, Value)>(call).ok())
    {
        Some((tool, arguments)) => Script::use_tool(&tool, arguments),
        None => Script::say("Done."),
    }
}

#[track_caller]
fn has(answer: &str, part: &str) {
    assert!(answer.contains(part), "expected {part:?} in: {answer}");
}
