//! Starting, and one turn at a time.

use std::time::Duration;

use peacrab_testkit::{
    Received, Script,
    measure::{median, memory, report, time},
};
use serde_json::json;

use crate::site;

pub async fn start_up() {
    let site = site();
    time("`ask`, new process to answer", 21, async |_| _ = site.run(&["ask", "hi"]).await.answer()).await;
    time("`serve`, start to first answer", 21, async |n| {
        _ = site.serve().await.ask(&format!("s{n}"), "hi").await
    })
    .await;
    report("First request to the model", format!("{} bytes", site.model.requests()[0].raw.len()));
}

pub async fn turns() {
    let site = site();
    let server = site.serve().await;
    time("A turn over HTTP", 101, async |n| _ = server.ask(&format!("s{}", n % 10), "hi").await).await;

    site.model.take_requests();
    for n in 0..9 {
        site.put(n.to_string(), "lorem ipsum\n".repeat(500));
        site.model.will([Script::use_tool("read_file", json!({"path": n.to_string()}))]);
    }
    server.ask("tools", "read").await;
    let gaps =
        site.model.take_requests().windows(2).map(|pair: &[Received]| pair[1].at - pair[0].at).collect();
    report("A tool round, request to request", median(gaps));
    report("Memory right after those", memory(&server, "VmRSS"));
    report("Of which not the program's files", memory(&server, "RssAnon"));
    tokio::time::sleep(Duration::from_secs(3)).await;
    report("Memory at rest", memory(&server, "VmRSS"));
    time("The first turn after a rest", 1, async |_| _ = server.ask("s0", "hi").await).await;
}

pub async fn old_sessions() {
    for turns in [25, 25_000] {
        let site = site();
        let server = site.serve().await;
        for n in 0..turns {
            server.ask("s", &format!("Message {n}")).await;
            site.model.take_requests();
        }
        server.end("TERM").await;
        let what = format!("Session of {} events", turns * 4);
        // Both runs span whole cycles of summaries, so they send prompts of the same sizes.
        time(&format!("{what}: start to answer"), 82, async |_| {
            let server = site.serve().await;
            server.ask("s", "hi").await;
            server.end("TERM").await;
        })
        .await;
        let server = site.serve().await;
        time(&format!("{what}: a turn"), 82, async |_| _ = server.ask("s", "hi").await).await;
        report(&format!("{what}: memory, not files"), memory(&server, "RssAnon"));
    }
}
