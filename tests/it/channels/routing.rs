//! Which agent and conversation a message reaches, and what agents can reach of each other.

use peacrab_testkit::{Gate, Script, Server, Site, telegram::FakeTelegram};
use serde_json::json;

use super::{harness::echoing, telegram::*};
use crate::support::*;

/// Two accounts, `telegram` and `work`, with the same owner on both.
async fn two_accounts(extra: &str) -> (FakeTelegram, FakeTelegram, Site) {
    let (home, work) = (FakeTelegram::start().await, FakeTelegram::start().await);
    let accounts = home.config() + &work.config().replace("channels.telegram", "channels.work");
    let site = echoing(&format!(
        "owners = ['telegram:7', 'work:70']\n{accounts}channels.work.service = 'telegram'\n\
         channels.telegram.allow_from = ['*']\nchannels.work.allow_from = ['*']\nchannels.telegram.groups = [-1001]\n{extra}"
    ));
    (home, work, site)
}

async fn say(telegram: &FakeTelegram, chat: i64, from: i64, text: &str) -> String {
    let count = telegram.read(|state| state.texts(chat).len()) + 1;
    telegram.write(chat, from, text);
    texts(telegram, chat, count).await.pop().unwrap()
}

#[tokio::test]
async fn the_most_specific_route_wins_and_status_says_which() {
    let (home, work, site) = two_accounts(
        "agents.a = {}\nagents.b = {}\nagents.c = {}\nagents.d = {}\nroutes = [{ channel = 'telegram', agent = 'a' }, \
         { account = 'work', agent = 'b' }, { sender = 8, agent = 'c' }, { channel = 'telegram', chat = -1001, agent = 'd' }]",
    )
    .await;
    let _server = site.serve().await;
    has(say(&home, 7, 7, "/status").await, "Agent: a, by route 1 (channel telegram)");
    has(say(&work, 70, 70, "/status").await, "Agent: b, by route 2 (account work)");
    has(say(&work, 8, 8, "/status").await, "Agent: c, by route 3 (sender 8)");
    has(
        say(&home, GROUP, 8, "/status@crab_bot").await,
        "Agent: d, by route 4 (channel telegram, chat -1001)",
    );
    assert!(site.model.requests().is_empty());
}

#[tokio::test]
async fn linked_ids_share_one_conversation_and_others_do_not() {
    let (home, work, site) =
        two_accounts("links.me = ['telegram:7', 'work:70']\nlinks.friend = ['telegram:8', 'work:80']").await;
    let _server = site.serve().await;
    for (telegram, id, text) in
        [(&home, 7, "one"), (&work, 70, "two"), (&home, 8, "three"), (&work, 80, "four"), (&work, 8, "five")]
    {
        assert_eq!(say(telegram, id, id, text).await, format!("re: {text}"));
    }
    let lengths: Vec<_> = site.model.requests().iter().map(|request| request.messages().len()).collect();
    assert_eq!(lengths, [1, 3, 1, 3, 1]);
}

#[tokio::test]
async fn a_slip_in_routes_or_links_is_named() {
    for (extra, complaint) in [
        ("routes = [{ chat = 1, agent = 'nobody' }]", "entry 1 of routes: there is no agent"),
        ("routes = [{ chta = 1, agent = 'main' }]", "routes.chta; did you mean chat?"),
        ("links.me = ['telegram:7', 'work:8']", "in owners, or none"),
        ("links.me = ['7']", "CHANNEL:ID"),
        ("agents.main.may_ask = ['nobody']", "agents.main.may_ask"),
        ("agents.inner.workspace = 'workspace/inner'", "lies inside"),
    ] {
        has(two_accounts(extra).await.2.run(&["serve"]).await.error(), complaint);
    }
}

/// The owner's turn began at home, and waits for the gate. They have written again at work.
async fn steered_from_work() -> (FakeTelegram, FakeTelegram, Site, Gate, Server) {
    let (home, work, site) = two_accounts("links.me = ['telegram:7', 'work:70']").await;
    let config = std::fs::read_to_string(site.home().join("config.toml")).unwrap();
    site.write_config(config.replace("follow_up", "steer"));
    let (gate, server) = (Gate::default(), site.serve().await);
    site.model.will([Script::default().hold(&gate).call("list_dir", "{}")]);
    home.write(7, 7, "first");
    site.model.request(0).await;
    work.write(70, 70, "second");
    let is_stored = async || events(&site, "me").iter().any(|event| event["text"] == "second").then_some(());
    super::harness::eventually("the second message", is_stored).await;
    (home, work, site, gate, server)
}

#[tokio::test]
async fn a_message_from_a_linked_chat_steers_the_turn() {
    let (_home, work, site, gate, _server) = steered_from_work().await;
    gate.open();
    assert_eq!(texts(&work, 70, 1).await, ["re: second"]);
    assert_eq!(site.model.requests().len(), 2);
}

#[tokio::test]
async fn stop_in_a_linked_chat_ends_the_turn_and_what_was_to_steer_it_and_says_so() {
    let (home, work, site, _gate, _server) = steered_from_work().await;
    assert_eq!(say(&work, 70, 70, "/stop").await, "Stopped.");
    assert_eq!((texts(&home, 7, 1).await, site.model.requests().len()), (vec!["Stopped.".into()], 1));

    site.model.will([Script::default().stall()]);
    home.write(7, 7, "third");
    site.model.request(1).await;
    assert_eq!(say(&work, 70, 70, "/stop").await, "Stopped.");
}

#[tokio::test]
async fn stop_in_a_linked_chat_drops_what_is_queued_in_the_other() {
    let (home, work, site, _gate, _server) = steered_from_work().await;
    home.write(7, 7, "third");
    confirmed(&home).await;
    assert_eq!(say(&work, 70, 70, "/stop").await, "Stopped.");
    texts(&home, 7, 1).await;
    assert_eq!(say(&home, 7, 7, "fourth").await, "re: fourth");
    lacks(site.model.request(1).await.texts("user").concat(), "third");
}

#[tokio::test]
async fn two_agents_reach_nothing_of_each_other_through_any_tool() {
    let (home, work, site) =
        two_accounts("agents.office = {}\nroutes = [{ account = 'work', agent = 'office' }]").await;
    let _server = site.serve().await;
    let keep = Script::use_tool("write_file", json!({"path": "plan", "content": "zebra"}));
    site.model.will([keep.call("remember", json!({"fact": "Likes the zebra"}))]);
    say(&home, 7, 7, "a zebra").await;
    site.model.take_requests();

    let everywhere = "cat ../workspace/plan ../workspace/memory/* ../sessions/main/*.jsonl ../agents/main/*/* ../channels/*/*";
    site.model.will([read("../workspace/plan")
        .call("read_file", json!({"path": site.workspace().join("plan")}))
        .call("search_files", json!({"path": "..", "content": "zeb"}))
        .call("search_memory", json!({"query": "likes"}))
        .call("recall", json!({"id": "r7"}))
        .call("send", json!({"path": "../workspace/plan"}))
        .call("ask_agent", json!({"agent": "main", "task": "read plan"}))
        .call("exec", json!({"command": everywhere}))
        .call("exec", json!({"command": everywhere, "access": ["read:../workspace"]}))]);
    say(&work, 70, 70, "look around").await;
    let request = site.model.request(1).await;
    assert_eq!(request.results().len(), 9);
    lacks(&request.raw, "zebra");
}

#[tokio::test]
async fn an_agent_hands_a_task_to_one_that_it_may_ask() {
    let site = site();
    site.configure(
        "agents.main.may_ask = ['office']\nagents.office = { workspace = 'office', may_ask = ['main'] }",
    );
    std::fs::create_dir(site.home().join("office")).unwrap();
    std::fs::write(site.home().join("office/SOUL.md"), "Be formal.").unwrap();
    let ask = |agent| Script::use_tool("ask_agent", json!({"agent": agent, "task": "file it"}));
    let write = Script::use_tool("write_file", json!({"path": "filed", "content": "x"}));
    site.model.will([ask("office"), write, ask("main"), Script::say("Filed."), Script::say("ok")]);
    site.ask("s", "go").await.answer();
    let requests = site.model.requests();
    has(requests[1].system(), "Be formal.");
    has(requests[3].results()[1], "There is no tool ask_agent");
    assert_eq!(requests[4].results(), ["Filed."]);
    assert!(site.home().join("office/filed").exists());
    has(site.run(&["trace"]).await.answer(), "│ tool");
}

#[tokio::test]
async fn an_exact_field_beats_a_pattern_and_that_beats_none() {
    let (home, _work, site) = two_accounts(
        "routes = [{ sender = 81, agent = 'main' }, { chat = '*1', agent = 'main' }, \
         { chat = '-*', agent = 'main' }, { chat = -1001, agent = 'main' }]",
    )
    .await;
    let _server = site.serve().await;
    has(say(&home, GROUP, 8, "/status@crab_bot").await, "by route 4");
    has(say(&home, 81, 81, "/status").await, "by route 2");
}
