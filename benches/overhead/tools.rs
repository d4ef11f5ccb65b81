//! Rounds of tools.

use std::time::Duration;

use peacrab_testkit::{
    Script,
    measure::{median, report, time},
};
use serde_json::json;

use crate::site;

/// A round with one command, from the request before it to the one after.
pub async fn commands() {
    for (how, grants) in [("in the sandbox", ""), ("outside it", "'run:*'")] {
        let site = site();
        site.configure(&format!("agents.main.grants = [{grants}]\nagents.main.max_iterations = 200"));
        site.model.will((0..101).map(|n| Script::use_tool("exec", json!({"command": format!("echo {n}")}))));
        site.serve().await.ask("s", "run").await;
        let gaps = site.model.requests().windows(2).map(|pair| pair[1].at - pair[0].at).collect();
        report(&format!("A round of `exec`, {how}"), median(gaps));
    }
}

pub async fn stopping() {
    let site = site();
    site.model.will([Script::use_tool("exec", json!({"command": "sleep 60 & sleep 60"}))]);
    let server = site.serve().await;
    let running = server.send("s", "run").await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    let stop = async |_| _ = (server.ask("s", "/stop").await, server.ask("s", "hi").await);
    time("`/stop` in a command, to the next message's answer", 1, stop).await;
    drop(running);
}

pub async fn streamed_calls() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}

    let (site, half) = (site(), Duration::from_millis(500));
    let wait =
        peacrab::tool("wait", "Takes a second.", peacrab::Effect::ReadOnly, move |Nothing {}| async move {
            tokio::time::sleep(2 * half).await;
            peacrab::ToolOutput::new("waited")
        });
    let builder = peacrab::Home::new(&site.home(), []).and_then(peacrab::Builder::new);
    let peacrab = builder.and_then(|builder| builder.tool(wait).build()).expect("it builds");
    site.model.will([
        (0..3).fold(Script::use_tool("wait", "{}"), |script, _| script.pause(half).call("wait", "{}"))
    ]);
    peacrab.ask("s", "go").await.expect("an answer");
    let requests = site.model.requests();
    report(
        "Four calls of 1 s, 0.5 s apart, from the last",
        median(vec![requests[1].at - requests[0].at - 3 * half]),
    );
}
