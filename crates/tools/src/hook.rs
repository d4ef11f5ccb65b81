//! A `[[hooks]]` entry: the owner's own command, which reads JSON and may print some.

use std::{process::Stdio, sync::Arc, time::Duration};

use async_trait::async_trait;
use peacrab_core::{
    Caller, Hook, Rule, ToolOutput, ToolSpec, Verdict,
    config::{Seconds, Surroundings},
    text::preview,
    within,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::family::{self, Family};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: u64 = 16 << 20;

/// A command of the owner's that sees tool calls or replies, and may change them.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct HookConfig {
    /// When it runs.
    on: Occasion,
    /// A shell command, which reads JSON and may print some.
    command: String,
    /// The tools that it watches, as policy names them. Default: all.
    pub tools: Option<Vec<String>>,
    /// How long it may take.
    #[schemars(extend("default" = TIMEOUT.as_secs()))]
    timeout_secs: Option<Seconds>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Occasion {
    ToolCall,
    Reply,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    refuse: Option<String>,
    arguments: Option<Map<String, Value>>,
    text: Option<String>,
}

struct CommandHook {
    config: HookConfig,
    agent: String,
    surroundings: Surroundings,
}

impl HookConfig {
    /// The hook, for one agent.
    pub fn hook(&self, agent: &str, surroundings: &Surroundings) -> Arc<dyn Hook> {
        Arc::new(CommandHook {
            config: self.clone(),
            agent: agent.into(),
            surroundings: surroundings.clone(),
        })
    }
}

#[async_trait]
impl Hook for CommandHook {
    async fn tool_call(&self, tool: &ToolSpec, arguments: &str, caller: &Caller) -> Verdict {
        let is_watched =
            self.config.tools.as_ref().is_none_or(|tools| tools.iter().any(|entry| Rule::names(entry, tool)));
        if self.config.on != Occasion::ToolCall || !is_watched {
            return Verdict::Allow;
        }
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        match self.ask(json!({"event": "tool_call", "tool": tool.name, "arguments": arguments}), caller).await
        {
            Ok(answer) => {
                answer.arguments.map_or(Verdict::Allow, |new| Verdict::Change(Value::from(new).to_string()))
            }
            Err(why) => Verdict::Answer(
                ToolOutput::error(format!("One of the owner's [[hooks]] refused this call: {why}")).into(),
            ),
        }
    }

    fn reads_replies(&self) -> bool {
        self.config.on == Occasion::Reply
    }

    async fn reply(&self, text: String, caller: &Caller) -> String {
        match self.ask(json!({"event": "reply", "text": text}), caller).await {
            Ok(answer) => answer.text.unwrap_or(text),
            Err(why) => format!("[One of the owner's hooks withheld this reply: {why}]"),
        }
    }
}

impl CommandHook {
    /// A hook that fails has refused, since it may be all that stands in the way.
    async fn ask(&self, mut event: Value, caller: &Caller) -> Result<Answer, String> {
        event["agent"] = self.agent.as_str().into();
        event["is_owner"] = caller.is_owner().into();
        event["origin"] = json!(caller.origin);
        let timeout = self.config.timeout_secs.map_or(TIMEOUT, Into::into);
        let too_slow = || format!("it gave no answer in {} s", timeout.as_secs_f64());
        let printed = within(self.surroundings.clock.sleep(timeout), self.run(format!("{event}\n")))
            .await
            .ok_or_else(too_slow)??;
        let mut answer: Answer = match printed.trim_ascii() {
            [] => Answer::default(),
            json => serde_json::from_slice(json)
                .map_err(|error| format!("its output is not the JSON of an answer: {error}"))?,
        };
        answer.refuse.take().map_or(Ok(answer), Err)
    }

    /// It runs in peacrab's folder: in the workspace, the model could replace a script that it names.
    async fn run(&self, input: String) -> Result<Vec<u8>, String> {
        let mut command = family::command(family::shell(), &self.surroundings.environment);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut family = family::give_script(&mut command, &self.config.command, &self.surroundings.home)
            .and_then(|()| Family::start(&mut command))
            .map_err(|error| format!("it did not start: {error}"))?;
        let (stdin, stdout, stderr) =
            (family.leader.stdin.take(), family.leader.stdout.take(), family.leader.stderr.take());
        // It need not read what it is told.
        let tell = async { stdin?.write_all(input.as_bytes()).await.ok() };
        let finish = async { (family.leader.wait().await, family.end()).0 };
        let (_, printed, complaint, status) = tokio::join!(tell, read(stdout), read(stderr), finish);
        match (status.map_err(|error| error.to_string())?, preview(&String::from_utf8_lossy(&complaint), 500))
        {
            _ if printed.len() as u64 > MAX_ANSWER_BYTES => {
                Err(format!("it printed over {} MB", MAX_ANSWER_BYTES >> 20))
            }
            (status, _) if status.success() => Ok(printed),
            (status, complaint) if complaint.is_empty() => Err(status.to_string()),
            (_, complaint) => Err(complaint),
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        _ = pipe.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut bytes).await;
    }
    bytes
}
