//! Sessions that nobody comes back to.

use peacrab_testkit::{Script, answer};
use serde_json::{Value, json};

use crate::{channels::harness::eventually, support::*};

#[tokio::test]
async fn pitfall_44_throwaway_sessions_go_and_what_a_person_would_miss_stays() {
    let site = site();
    site.model.otherwise(|_| Script::say("Done."));
    let server = site.serve().await;
    let stateless = async |key: &str| {
        let body = json!({"model": "main", "messages": [{"role": "user", "content": "hi"}]});
        answer(server.post(&body).header("idempotency-key", key).send().await.unwrap()).await
    };
    stateless("carried-on").await;
    for session in ["api-carried-on", "api-design", "job-search"] {
        server.ask(session, "hi").await;
    }
    let mut jobs = Vec::new();
    for message in ["kept", "removed"] {
        let job =
            json!({"action": "add", "message": message, "at": "1s", "every_seconds": 3600, "run": true});
        let added = site.run(&["tool", "run", "cron", &job.to_string(), "--json"]).await;
        jobs.push(
            serde_json::from_str::<Value>(added.answer()).unwrap()["data"]["id"].as_str().unwrap().to_owned(),
        );
    }
    let [kept, removed] = [0, 1].map(|index| format!("job-{}", jobs[index]));
    let exists = |session: &str| site.journal(session).exists();
    let has_run =
        |job: &str| exists(job) && events(&site, job).iter().any(|event| event["type"] == "turn_ended");
    eventually("both runs", async || (has_run(&kept) && has_run(&removed)).then_some(())).await;
    site.run(&["cron", "remove", &jobs[1]]).await.answer();
    site.model.will([Script::use_tool("sub_agent", json!({"task": "help"}))]);
    stateless("plain").await;
    let helpers = || {
        std::fs::read_dir(site.home().join("sessions"))
            .unwrap()
            .flatten()
            .filter(|it| it.file_name() != "main")
    };
    let count_helpers = || {
        helpers()
            .flat_map(|it| it.path().read_dir().unwrap().flatten())
            .filter(|it| it.path().is_file())
            .count()
    };
    assert_eq!(count_helpers(), 1);
    server.end("TERM").await;

    let usage = site.run(&["usage"]).await;
    site.configure("gateway.keep_throwaway_secs = 1");
    let server = site.serve().await;
    let pruned = async || {
        server.ask("busy", "/context").await;
        (!exists("api-plain") && !exists(&removed) && count_helpers() == 0).then_some(())
    };
    eventually("the pruning", pruned).await;
    assert!(["api-carried-on", "api-design", "job-search", &kept].into_iter().all(exists));
    assert_eq!(site.run(&["usage"]).await.answer(), usage.answer());
}
