//! Against a real Synapse.

use peacrab_testkit::{Script, Server, Site};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    harness::{Chat, echoing, eventually, whole_path},
    pushing::{connected, log_until, told},
    synapse::{PASSWORD, Person, Synapse},
};
use crate::support::{has, lacks};

const BOT: &str = "@crab:test";

/// A room that Alice, the owner, has made and invited the bot to.
struct Room<'a> {
    origin: String,
    alice: &'a Person,
    id: String,
}

impl<'a> Room<'a> {
    async fn new(synapse: &Synapse, alice: &'a Person, mut options: Value) -> Self {
        options["invite"] = json!([BOT]);
        Self { origin: synapse.origin.clone(), alice, id: alice.create_room(options).await }
    }

    async fn direct(synapse: &Synapse, alice: &'a Person) -> Self {
        Self::new(synapse, alice, json!({"is_direct": true, "preset": "trusted_private_chat"})).await
    }

    async fn serve(&self, more: &str) -> (Site, Server) {
        let site = echoing(&(self.config() + more));
        let server = connected(&site).await;
        (site, server)
    }

    async fn say(&self, person: &Person, body: &str, mut content: Value) -> String {
        content["body"] = body.into();
        content.as_object_mut().unwrap().entry("msgtype").or_insert("m.text".into());
        person.send(&self.id, "m.room.message", content).await
    }

    async fn exchange(&self, text: &str) -> Vec<String> {
        self.write(text).await;
        self.until_shown(&format!("re: {text}")).await
    }

    async fn posts(&self) -> Vec<Value> {
        let filter = json!({"senders": [BOT], "types": ["m.room.message"]});
        let page =
            self.alice.get(&format!("rooms/{}/messages?dir=f&limit=500&filter={filter}", self.id)).await;
        page["chunk"].as_array().unwrap().clone()
    }

    async fn post(&self, part: &str) -> Value {
        let holds = |post: &Value| post["content"]["body"].as_str().unwrap().contains(part);
        eventually(part, async || self.posts().await.into_iter().find(holds)).await
    }
}

impl Chat for Room<'_> {
    fn config(&self) -> String {
        let account = format!("base_url = \"{}\"\nuser = \"crab\"\npassword = \"{PASSWORD}\"", self.origin);
        let account: String = account.lines().map(|line| format!("channels.matrix.{line}\n")).collect();
        format!("owners = [\"matrix:@alice:test\"]\n{account}")
    }

    async fn write(&self, text: &str) {
        self.say(self.alice, text, json!({})).await;
    }

    async fn shown(&self) -> Vec<String> {
        self.posts().await.iter().map(|post| post["content"]["body"].as_str().unwrap().into()).collect()
    }
}

/// The server, Alice and the bot's account.
async fn homeserver(burst: u32) -> (Synapse, Person, Person) {
    let synapse = Synapse::start(burst).await;
    let (alice, bot) = (synapse.register("alice").await, synapse.register("crab").await);
    (synapse, alice, bot)
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn pitfall_29_the_whole_path_under_a_rate_limit() {
    let (synapse, alice, _) = homeserver(1).await;
    whole_path(&Room::direct(&synapse, &alice).await, 24).await;
    assert!(synapse.log().lines().any(|line| line.contains("{@crab:test}") && line.contains(" 429 \"PUT")));
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn files_go_in_and_out_and_markdown_becomes_html() {
    let (synapse, alice, _) = homeserver(1000).await;
    let room = Room::direct(&synapse, &alice).await;
    let (site, _server) = room.serve("").await;
    site.put("图表.gif", "GIF89a picture");
    let answer = "**a** <b>\nnext [docs](https://example.org/a_b)\n\n```\n1 < 2\n3\n```";
    site.model.will([Script::use_tool("send", json!({"path": "图表.gif"})), Script::say(answer)]);
    let file =
        json!({"msgtype": "m.file", "filename": "notes.txt", "url": alice.upload("seven crabs").await});
    let notes = room.say(&alice, "chart this", file).await;

    let html = room.post("next").await["content"]["formatted_body"].clone();
    assert_eq!(
        html,
        "<b>a</b> &lt;b&gt;<br>next <a href=\"https://example.org/a_b\">docs</a><br><br><pre><code>1 &lt; 2\n3</code></pre>"
    );
    let prompt = site.model.request(0).await.prompt();
    ["chart this", "notes.txt", "seven crabs"].iter().for_each(|part| has(&prompt, part));
    let picture = room.post("图表.gif").await["content"].clone();
    assert_eq!(picture["msgtype"], "m.image");
    let path = picture["url"].as_str().unwrap().replace("mxc://", "client/v1/media/download/");
    assert_eq!(
        alice.request(Method::GET, &path).send().await.unwrap().text().await.unwrap(),
        "GIF89a picture"
    );

    site.model.will([Script::say("Seven")]);
    room.say(&alice, "how many", json!({"m.relates_to": {"m.in_reply_to": {"event_id": notes}}})).await;
    room.post("Seven").await;
    has(told(&site), "seven crabs");
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn a_group_needs_a_mention_keeps_its_threads_and_is_never_pinged() {
    let (synapse, alice, bot) = homeserver(1000).await;
    let options =
        json!({"preset": "public_chat", "power_level_content_override": {"notifications": {"room": 0}}});
    let (room, bob) = (Room::new(&synapse, &alice, options).await, synapse.register("bob").await);
    bob.post(&format!("rooms/{}/join", room.id), json!({})).await;
    let (site, _server) = room.serve(&format!("channels.matrix.groups = [\"{}\"]", room.id)).await;
    let mention = json!({"user_ids": [BOT]});

    let root = room.say(&bob, "The roof leaks", json!({})).await;
    room.say(&bob, "beep", json!({"msgtype": "m.notice", "m.mentions": mention})).await;
    room.say(
        &bob,
        "* edited",
        json!({"m.relates_to": {"rel_type": "m.replace", "event_id": root}, "m.mentions": mention}),
    )
    .await;
    let pill = format!("<a href=\"https://matrix.to/#/{BOT}\">Crab</a>: tell @room and bob");
    room.say(&alice, "Crab: tell @room and bob", json!({"formatted_body": pill})).await;
    let answer = room.post("re: tell @room and bob").await;
    has(told(&site), "The roof leaks");

    let reply = json!({"m.relates_to": {"m.in_reply_to": {"event_id": answer["event_id"]}}});
    room.say(&bob, "> <@crab:test> re: tell\n\nwhy", reply).await;
    room.post("re: why").await;
    has(told(&site), "[In reply to \"@crab:test\": \"re: tell @room and bob\"]\nwhy");

    let thread = json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": root}});
    room.say(&alice, "what now", json!({"m.relates_to": thread, "m.mentions": mention})).await;
    assert_eq!(room.post("re: what now").await["content"]["m.relates_to"], thread);
    has(told(&site), "The roof leaks");
    lacks(site.model.request(2).await.messages().concat(), "why");
    assert_eq!(room.shown().await.len(), 3);

    // Without this, older servers look for `@room` in the words.
    assert_eq!(answer["content"]["m.mentions"], json!({}));
    // The same account can ping, if it asks to.
    let meant = room.say(&bot, "@room", json!({"m.mentions": {"room": true}})).await;
    let pings = bob.get("notifications?only=highlight").await["notifications"].clone();
    let from_bot = pings.as_array().unwrap().iter().filter(|ping| ping["event"]["sender"] == BOT);
    assert_eq!(from_bot.map(|ping| &ping["event"]["event_id"]).collect::<Vec<_>>(), [&json!(meant)]);
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn pitfall_23_restarts_of_either_side_lose_and_repeat_nothing() {
    let (mut synapse, alice, bot) = homeserver(1000).await;
    let room = Room::direct(&synapse, &alice).await;
    let (site, server) = room.serve("").await;
    room.exchange("one").await;
    server.end("KILL").await;

    // More events than a sync returns, with some of no usable shape.
    room.write("two").await;
    for n in 0..60 {
        alice.send(&room.id, "org.example.noise", json!({"n": n})).await;
    }
    room.say(&alice, "", json!({"m.relates_to": 5, "m.mentions": {}, "url": []})).await;
    let late = Room::direct(&synapse, &alice).await;
    late.write("before it joined").await;
    let _server = site.serve().await;
    assert_eq!(late.until_shown("re: ").await, ["re: before it joined"]);
    room.until_shown("re: two").await;

    synapse.restart().await;
    room.exchange("three").await;
    bot.post("logout/all", json!({})).await;
    assert_eq!(room.exchange("four").await, ["re: one", "re: two", "re: three", "re: four"]);
    assert_eq!(site.model.requests().len(), 5);
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn pitfall_38_only_a_room_of_two_is_direct_and_history_is_not_answered() {
    let (synapse, alice, bot) = homeserver(1000).await;
    let (room, bob) = (Room::direct(&synapse, &alice).await, synapse.register("bob").await);
    bot.post(&format!("rooms/{}/join", room.id), json!({})).await;
    room.write("before the first start").await;
    let (site, _server) = room.serve("").await;
    assert_eq!(room.exchange("hello").await, ["re: hello"]);

    let old = Room { id: alice.create_room(json!({})).await, origin: synapse.origin.clone(), alice: &alice };
    old.write("before the invitation").await;
    alice.post(&format!("rooms/{}/invite", old.id), json!({"user_id": BOT})).await;
    assert_eq!(old.exchange("welcome").await, ["re: welcome"]);

    alice.post(&format!("rooms/{}/invite", room.id), json!({"user_id": bob.id})).await;
    room.write("@crab:test my secrets").await;
    Room::new(&synapse, &alice, json!({"preset": "public_chat"})).await.write("@crab:test in public").await;
    let stranger = Room::direct(&synapse, &bob).await;
    stranger.write("hello").await;
    has(&stranger.until_shown("pairing code").await[0], "matrix:@bob:test");
    old.exchange("still here").await;
    assert_eq!(site.model.requests().len(), 3);
    lacks(site.model.request(1).await.prompt(), "before the invitation");

    old.alice
        .send(&old.id, "m.room.encrypted", json!({"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "x"}))
        .await;
    old.until_shown("I cannot read encrypted messages").await;
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn doctor_signs_in_beside_a_running_server_and_leaves_no_device() {
    let (synapse, alice, bot) = homeserver(1000).await;
    let room = Room::direct(&synapse, &alice).await;
    let (site, server) = room.serve("").await;
    has(site.run(&["doctor"]).await.answer(), &format!("signed in as {BOT}"));
    room.exchange("hello").await;
    lacks(bot.get("devices").await.to_string(), "peacrab-check");
    lacks(server.end("TERM").await.1, "warning");
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn a_token_serves_for_a_password_and_a_wrong_one_of_either_is_named() {
    let (synapse, alice, bot) = homeserver(1000).await;
    let room = Room::direct(&synapse, &alice).await;
    let with_token = |token: &str| format!("{}channels.matrix.token = \"{token}\"", room.config());
    for (config, key) in
        [(room.config().replace(PASSWORD, "mistyped"), "password"), (with_token("mistyped"), "token")]
    {
        let log = log_until(&echoing(&config), &format!("check channels.matrix.{key}")).await;
        lacks(log, "mistyped");
    }
    let site = echoing(&with_token(&bot.token).replace(PASSWORD, ""));
    let _server = connected(&site).await;
    room.exchange("hello").await;
}
