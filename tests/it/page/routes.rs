use std::collections::HashSet;

use peacrab_testkit::{Gate, Script, Server, Site};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{keep_port, link};
use crate::support::*;

fn request(server: &Server, method: Method, path: &str, credential: &str) -> RequestBuilder {
    server.client.request(method, format!("{}/{path}", server.origin)).bearer_auth(credential)
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn get(server: &Server, path: &str) -> Value {
    let response = request(server, Method::GET, path, Site::TOKEN).send().await.unwrap();
    response.error_for_status().unwrap().json().await.unwrap()
}

async fn pass(server: &Server, link: &str) -> Option<String> {
    let code = link.split_once("#code=").unwrap().1;
    request(server, Method::POST, "page/passes", code).send().await.unwrap().json().await.ok()
}

fn post(server: &Server, message: Value) -> RequestBuilder {
    request(server, Method::POST, "page/messages?agent=main&session=s", Site::TOKEN).json(&message)
}

#[tokio::test]
async fn messages_in_mid_turn_do_as_the_agent_says_and_one_sent_again_does_nothing() {
    for (mode, texts, endings) in [
        ("steer", ["one", "two", "three"], "steered steered answered"),
        ("steer", ["one", "one", "one"], "answered"),
        ("steer", ["one", "/think high", "two"], "answered answered answered"),
        ("follow_up", ["one", "two", "three"], "answered answered answered"),
        ("collect", ["one", "two", "three"], "answered steered answered"),
        ("interrupt", ["one", "two", "two"], "stopped answered"),
    ] {
        let (site, gate) = (site(), Gate::default());
        site.configure(&format!("agents.main.mid_turn = '{mode}'"));
        site.model.will([Script::default().hold(&gate).call("read_file", json!({"path": "a"}))]);
        site.model.otherwise(|_| Script::say("Done."));
        let server = site.serve().await;
        for text in texts {
            assert_eq!(status(post(&server, json!({"id": text, "text": text}))).await, 200);
            site.model.request(0).await;
        }
        gate.open();
        server.ask("s", "/new").await;
        let page = get(&server, "page/earlier?agent=main&session=s&before=1000").await;
        let (_, turns) = page["turns"].as_array().unwrap().split_last().unwrap();
        let statuses = Vec::from_iter(turns.iter().map(|turn| turn["ending"]["status"].as_str().unwrap()));
        assert_eq!(statuses.join(" "), endings, "{mode} {texts:?}");
        let heard = site.model.requests().last().unwrap().texts("user").concat();
        texts.iter().filter(|text| !text.starts_with('/')).for_each(|text| has(&heard, text));
    }
}

#[tokio::test]
async fn stop_drops_what_was_to_steer_and_an_api_request_is_never_steered() {
    let (site, gate) = (site(), Gate::default());
    site.model.will([Script::default().stall(), Script::default().hold(&gate).call("list_dir", "{}")]);
    site.model.otherwise(|_| Script::say("Done."));
    let server = site.serve().await;
    let write = async |text| assert_eq!(status(post(&server, json!({"id": text, "text": text}))).await, 200);
    write("one").await;
    site.model.request(0).await;
    write("two").await;
    server.ask("s", "/stop").await;

    let request = server.send("s", "three").await;
    has(site.model.request(1).await.prompt(), "three");
    write("four").await;
    gate.open();
    assert_eq!(peacrab_testkit::answer(request).await, "Done.");
}

#[tokio::test]
async fn a_crash_just_after_stop_brings_back_neither_the_turn_nor_what_was_to_steer_it() {
    let site = site();
    site.model.will([Script::default().stall(), Script::say("Done.")]);
    let server = site.serve().await;
    for text in ["one", "two"] {
        assert_eq!(status(post(&server, json!({"id": text, "text": text}))).await, 200);
        site.model.request(0).await;
    }
    assert_eq!(server.ask("s", "/stop").await, "Stopped.");
    server.end("KILL").await;
    let mut kept = events(&site, "s");
    kept.truncate(kept.iter().position(|event| event["type"] == "stopped").unwrap() + 1);
    std::fs::write(site.journal("s"), String::from_iter(kept.iter().map(|event| format!("{event}\n"))))
        .unwrap();

    assert_eq!(site.serve().await.ask("s", "three").await, "Done.");
    has(site.model.request(1).await.prompt(), "three");
}

#[tokio::test]
async fn files_that_come_with_a_command_are_refused_and_not_lost() {
    let site = site();
    let server = site.serve().await;
    let message = json!({"id": "1", "text": "/status", "files": [{"name": "a.txt", "data": "aGk="}]});
    has(post(&server, message).send().await.unwrap().text().await.unwrap(), "a command takes no files");
}

#[tokio::test]
async fn a_link_signs_in_once_and_the_pass_lasts_as_long_as_the_token() {
    let site = site();
    let server = site.serve().await;
    let printed = link(&server);
    let kept = pass(&server, &printed).await.unwrap();
    assert_eq!(pass(&server, &printed).await, None);
    keep_port(&site, &server);
    assert!(pass(&server, site.run(&["page"]).await.answer()).await.is_some());
    for (method, path) in [(Method::GET, "v1/models"), (Method::POST, "page/codes")] {
        assert_eq!(status(request(&server, method, path, &kept)).await, 401);
    }
    lacks(server.end("TERM").await.1, Site::TOKEN);
    has(site.run(&["page"]).await.error(), "start `peacrab serve`");

    let server = site.serve().await;
    assert_eq!(status(request(&server, Method::GET, "page/sessions", &kept)).await, 200);
    let config = std::fs::read_to_string(site.home().join("config.toml")).unwrap();
    site.write_config(config.replace(Site::TOKEN, "another-token"));
    server.logged("reloaded").await;
    assert_eq!(status(request(&server, Method::GET, "page/sessions", &kept)).await, 401);
}

#[tokio::test]
async fn pitfall_37_the_page_trusts_neither_loopback_nor_another_origin() {
    let site = site();
    let server = site.serve().await;
    let reads = ["setting", "sessions", "feed", "earlier", "file", "waterfall", "cost", "jobs", "accounts"];
    let writes = ["messages", "accounts", "codes", "passes"].map(|path| (Method::POST, path));
    let routes = reads.map(|path| (Method::GET, path)).into_iter().chain(writes);
    for (method, path) in routes.chain([(Method::DELETE, "jobs/1")]) {
        let path = format!("page/{path}?agent=main&session=s");
        assert_eq!(status(request(&server, method.clone(), &path, "9999999999.guess")).await, 401, "{path}");
        let foreign = request(&server, method, &path, Site::TOKEN).header("origin", "http://127.0.0.1:1");
        assert_eq!(status(foreign).await, 403, "{path}");
    }
    let page = server.client.get(&server.origin).send().await.unwrap();
    has(page.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
}

#[tokio::test]
async fn sessions_come_a_page_at_a_time_and_are_found_by_words_or_name() {
    let site = site();
    site.model.otherwise(|_| Script::say("Noted."));
    let server = site.serve().await;
    for n in 0..45 {
        server.ask(&format!("s{n}"), if n == 3 { "上证指数 and tulips" } else { "hello" }).await;
    }
    let (first, second) = (get(&server, "page/sessions").await, get(&server, "page/sessions?skip=40").await);
    assert_eq!((&first["has_more"], &second["has_more"]), (&json!(true), &json!(false)));
    let all = [&first, &second].into_iter().flat_map(|page| page["sessions"].as_array().unwrap());
    assert_eq!(all.map(|it| it["session"].to_string()).collect::<HashSet<_>>().len(), 45);

    for (query, name) in [("指数", "s3"), ("Tulip", "s3"), ("S44", "s44")] {
        let found = get(&server, &format!("page/sessions?query={query}")).await;
        let names: Vec<_> = found["sessions"].as_array().unwrap().iter().map(|it| &it["session"]).collect();
        assert_eq!(names, [name], "{query}");
    }
    assert_eq!(get(&server, "page/sessions?query=%22(*").await["sessions"], json!([]));
}

#[tokio::test]
async fn paging_back_gives_each_turn_once_though_messages_were_queued_and_compacted() {
    let (site, mut random) = (site(), fastrand::Rng::with_seed(2027));
    site.model.otherwise(|request| Script::say(format!("re {}", request.prompt().len())));
    let server = site.serve().await;
    let mut sent = Vec::new();
    while sent.len() < 120 {
        for _ in 0..random.usize(1..20) {
            sent.push(format!("m{}", sent.len()));
            server.send("s", sent.last().unwrap()).await;
        }
        sent.push("/new".into());
        server.ask("s", "/new").await;
    }
    let (mut shown, mut before) = (Vec::new(), json!(10_000));
    while !before.is_null() {
        let mut page = get(&server, &format!("page/earlier?agent=main&session=s&before={before}")).await;
        let turns = page["turns"].as_array().unwrap();
        assert!(turns.len() <= 20 && turns.iter().all(|turn| turn["ending"]["status"] == "answered"));
        shown.splice(..0, turns.iter().map(|turn| turn["text"].as_str().unwrap().to_owned()));
        before = page["before"].take();
    }
    assert_eq!(shown, sent);
}
