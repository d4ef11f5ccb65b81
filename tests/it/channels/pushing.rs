//! What holds for Discord and Slack alike.

use std::{process::Stdio, time::Duration};

use peacrab_core::{Effect, Permission, ToolOutput, TypedTool};
use peacrab_testkit::{
    Gate, Script, Server, Site, Tls,
    pushing::{Call, Discord, Fake, Post, Protocol, Slack, State, Trouble},
};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::harness::{Chat, echoing, eventually, health, soon, whole_path};
use crate::support::{Label, builder, has, label, lacks};

impl<P: Protocol> Chat for Fake<P> {
    fn config(&self) -> String {
        let (name, alice, group) = (P::NAME, P::ALICE, P::GROUP);
        format!("owners = [\"{name}:{alice}\"]\nchannels.{name}.groups = [\"{group}\"]\n{}", self.config())
    }

    async fn write(&self, text: &str) {
        self.write(P::DIRECT, P::ALICE, text);
    }

    async fn shown(&self) -> Vec<String> {
        self.read(|state| state.posts.iter().map(|post| post.text.clone()).collect())
    }
}

/// A connected bot that echoes, and that Alice owns.
pub async fn scene<P: Protocol>() -> (Fake<P>, Site, Server) {
    let fake = Fake::start().await;
    let site = echoing(&Chat::config(&fake));
    let server = connected(&site).await;
    (fake, site, server)
}

pub async fn connected(site: &Site) -> Server {
    let server = site.serve().await;
    eventually("a connection", async || health(&server).await.starts_with("ok").then_some(())).await;
    server
}

/// Serves until the log holds `part`, and returns it.
pub async fn log_until(site: &Site, part: &str) -> String {
    let (mut server, mut log) = (site.command(&["serve"]).spawn().unwrap(), String::new());
    let mut stderr = BufReader::new(server.stderr.take().unwrap());
    while !log.contains(part) {
        assert_ne!(soon(part, stderr.read_line(&mut log)).await.unwrap(), 0, "{log}");
    }
    log
}

pub async fn until<P: Protocol>(fake: &Fake<P>, what: &str, has_happened: impl Fn(&State<P>) -> bool) {
    eventually(what, async || fake.read(&has_happened).then_some(())).await;
}

/// Waits for the first post that holds `part`.
pub async fn post<P: Protocol>(fake: &Fake<P>, part: &str) -> Post {
    let find = |state: &State<P>| state.posts.iter().find(|post| post.text.contains(part)).cloned();
    eventually(part, async || fake.read(find)).await
}

/// Alice writes directly, and is echoed.
pub async fn exchange<P: Protocol>(fake: &Fake<P>, text: &str) -> Vec<String> {
    fake.write(P::DIRECT, P::ALICE, text);
    fake.until_shown(&format!("re: {text}")).await
}

/// What the model was last told.
pub fn told(site: &Site) -> String {
    site.model.requests().last().unwrap().prompt()
}

pub fn once(method: &'static str, trouble: Trouble) -> impl FnMut(&Call) -> Option<Trouble> {
    let mut trouble = Some(trouble);
    move |call| trouble.take_if(|_| call.method == method)
}

macro_rules! for_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn discord() {
                super::$test::<super::Discord>().await;
            }

            #[tokio::test]
            async fn slack() {
                super::$test::<super::Slack>().await;
            }
        }
    )*};
}

for_both!(
    the_whole_path,
    pitfall_27_a_mention_is_answered_once_with_the_chatter_before_it,
    a_thread_is_a_session_that_knows_its_opening,
    a_route_can_name_the_server,
    files_go_in_and_out,
    only_the_owner_s_button_approves,
    pitfall_28_text_that_grows_when_escaped_still_fits,
    pitfall_29_a_429_is_waited_out,
    nothing_pings_everyone_or_is_previewed,
    pitfall_24_a_broken_connection_loses_nothing,
    pitfall_23_a_long_absence_loses_and_repeats_nothing,
    a_history_that_fails_is_waited_for_but_not_for_ever,
    pitfall_38_a_stranger_gets_a_code_and_no_model,
    a_wrong_token_is_named,
);

async fn the_whole_path<P: Protocol>() {
    whole_path(&Fake::<P>::start().await, 24).await;
}

async fn pitfall_27_a_mention_is_answered_once_with_the_chatter_before_it<P: Protocol>() {
    let (fake, site, _server) = scene::<P>().await;
    fake.write(P::GROUP, P::BOB, "lunch at noon");
    fake.write(P::GROUP, P::ALICE, &format!("<@{}> when is lunch", P::BOT));
    assert_eq!(post(&fake, "re: when is lunch").await.chat, P::GROUP);
    has(told(&site), "lunch at noon");
    has(told(&site), &format!("User {}", P::BOB));
    fake.write(P::GROUP, P::ALICE, &format!("thanks <@{}>", P::BOT));
    assert_eq!(fake.until_shown("re: thanks").await, ["re: when is lunch", "re: thanks"]);
}

async fn a_thread_is_a_session_that_knows_its_opening<P: Protocol>() {
    let (fake, site, _server) = scene::<P>().await;
    fake.write(P::GROUP, P::ALICE, &format!("<@{}> outside", P::BOT));
    assert_eq!(post(&fake, "re: outside").await.thread, None);
    let opening = fake.write(P::GROUP, P::BOB, "The roof leaks");
    let thread = fake.change(|state| P::thread(state, P::GROUP, &opening));
    let ask = |text| fake.write_with(P::GROUP, P::ALICE, &format!("<@{}> {text}", P::BOT), thread.clone());

    ask("what now");
    let answer = post(&fake, "re: what now").await;
    assert_eq!(
        (&*answer.chat, answer.thread.as_deref()),
        (P::GROUP, opening["id"].as_str().or(opening["ts"].as_str()))
    );
    has(told(&site), "The roof leaks");
    lacks(site.model.request(1).await.messages().concat(), "outside");
    ask("and then");
    assert_eq!(post(&fake, "re: and then").await.thread, answer.thread);
    lacks(told(&site), "The roof leaks");
}

fn by_server<P: Protocol>(fake: &Fake<P>) -> String {
    format!(
        "{}agents.team = {{}}\nroutes = [{{ server = '{}', agent = 'team' }}]",
        Chat::config(fake),
        P::SERVER
    )
}

async fn a_route_can_name_the_server<P: Protocol>() {
    let fake = Fake::<P>::start().await;
    let site = echoing(&by_server(&fake));
    let _server = connected(&site).await;
    fake.write(P::GROUP, P::ALICE, &format!("<@{}> /status", P::BOT));
    has(post(&fake, "Agent:").await.text, &format!("team, by route 1 (server {})", P::SERVER));
}

async fn files_go_in_and_out<P: Protocol>() {
    let (fake, site, _server) = scene::<P>().await;
    let bytes: Vec<u8> = b"\x89PNG".iter().copied().chain((0..=255).cycle().take(300_000)).collect();
    site.put("图表.png", &bytes);
    site.model.will([Script::use_tool("send", json!({"path": "图表.png"})), Script::say("There")]);
    fake.write_with(P::DIRECT, P::ALICE, "chart this", fake.hold_file("notes.txt", "seven crabs"));
    fake.until_shown("There").await;
    has(site.model.request(0).await.prompt(), "seven crabs");
    assert!(fake.read(|state| state.posts[0].file == Some(("图表.png".into(), bytes))));
}

async fn only_the_owner_s_button_approves<P: Protocol>() {
    let fake = Fake::<P>::start().await;
    // A press that lacked its server would go to the wrong agent.
    let site = echoing(&by_server(&fake));
    let open = async |_: Label, _| Ok(ToolOutput::new("open").with_for_user("The door is open"));
    let door = TypedTool::new("door", "Opens it.", Effect::Changes, open)
        .needs(|_: Label| vec![Permission::Network]);
    let (_peacrab, channels) = builder(&site).tool(door.build()).build_with_channels().unwrap();
    let _connections = channels.start();
    until(&fake, "a connection", |state| state.service.is_heard()).await;

    site.model.will([Script::use_tool("door", label("@here <!here>")), Script::say("Come in")]);
    let opening = fake.write(P::GROUP, P::BOB, "knock knock");
    let thread = fake.change(|state| P::thread(state, P::GROUP, &opening));
    fake.write_with(P::GROUP, P::ALICE, &format!("<@{}> open up", P::BOT), thread);
    let question = post(&fake, "/approve").await;
    assert!(question.buttons.len() == 3 && !question.has_pinged, "{question:?}");
    fake.press(P::BOB, &question, &question.buttons[0]);
    lacks(fake.until_shown("Only the owner").await.concat(), "The door is open");
    fake.press(P::ALICE, &question, &question.buttons[0]);
    has(fake.until_shown("Come in").await.concat(), "The door is open");
    assert!(fake.read(|state| state.posts.iter().all(|post| post.thread.is_some())));
}

async fn pitfall_28_text_that_grows_when_escaped_still_fits<P: Protocol>() {
    let (fake, site, _server) = scene::<P>().await;
    let (prose, code) = ("**潮汐。**🦀 < | ".repeat(250), "a < b && c\n".repeat(300));
    site.model.will([Script::say(format!("{prose}\n\n```c\n{code}```\n\nThe end"))]);
    fake.write(P::DIRECT, P::ALICE, "show");
    let shown = fake.until_shown("The end").await;
    assert!(shown.iter().all(|text| text.matches("```").count() % 2 == 0), "{shown:#?}");
    assert_eq!(["潮汐", "🦀", " c\n"].map(|part| shown.concat().matches(part).count()), [250, 250, 300]);
}

async fn pitfall_29_a_429_is_waited_out<P: Protocol>() {
    let (fake, _site, _server) = scene::<P>().await;
    fake.trouble(once(P::SEND, Trouble::Flood(2)));
    assert_eq!(exchange(&fake, "one").await, ["re: one"]);
    let sends = fake.read(|state| state.calls_of(P::SEND));
    assert!(sends.len() == 2 && sends[1].at - sends[0].at >= Duration::from_secs(2), "{sends:?}");

    fake.trouble(once(P::SEND, Trouble::Error(403, "<html>a proxy objects</html>")));
    assert_eq!(exchange(&fake, "two").await, ["re: one", "re: two"]);
}

async fn nothing_pings_everyone_or_is_previewed<P: Protocol>() {
    let (fake, site, _server) = scene::<P>().await;
    let (calls, gate) = (
        "@everyone @here @channel <!channel> <!subteam^S1> <@&901> `<!here>` https://example.org/x",
        Gate::default(),
    );
    site.model.will([Script::default()
        .text(format!("{calls}\n\nFirst.\n\n"))
        .hold(&gate)
        .text(format!("{calls} Second."))]);
    fake.write(P::GROUP, P::BOB, &format!("<@{}> wake them", P::BOT));
    let draft = post(&fake, "@everyone").await;
    gate.open();
    let edited = post(&fake, "Second").await;
    assert!(edited.id == draft.id && !edited.has_pinged && !edited.has_previews, "{edited:?}");
}

async fn pitfall_24_a_broken_connection_loses_nothing<P: Protocol>() {
    let (fake, _site, _server) = scene::<P>().await;
    for text in ["one", "two", "three"] {
        fake.hang_up();
        exchange(&fake, text).await;
    }
    assert_eq!(fake.shown().await, ["re: one", "re: two", "re: three"]);
}

async fn pitfall_23_a_long_absence_loses_and_repeats_nothing<P: Protocol>() {
    let (fake, site, server) = scene::<P>().await;
    let opening = fake.write(P::GROUP, P::BOB, "a topic");
    let thread = fake.change(|state| P::thread(state, P::GROUP, &opening));
    let ask = |text| fake.write_with(P::GROUP, P::ALICE, &format!("<@{}> {text}", P::BOT), thread.clone());
    ask("inside");
    fake.until_shown("re: inside").await;
    exchange(&fake, "before").await;
    server.end("TERM").await;

    fake.change(P::forget);
    fake.write(P::DIRECT, P::ALICE, "missed first");
    fake.write(P::DIRECT, P::ALICE, "missed second");
    ask("missed inside");
    fake.change(P::forget);
    let _server = connected(&site).await;
    assert!(post(&fake, "re: missed inside").await.thread.is_some());
    exchange(&fake, "after").await;

    let prompts: String = site.model.requests().iter().map(|request| request.prompt()).collect();
    let at = ["before", "missed first", "missed second", "after"].map(|text| {
        assert_eq!(prompts.matches(text).count(), 1, "{text} in {prompts}");
        prompts.find(text)
    });
    assert!(at.is_sorted(), "{prompts}");
}

async fn a_history_that_fails_is_waited_for_but_not_for_ever<P: Protocol>() {
    let (fake, site, server) = scene::<P>().await;
    exchange(&fake, "before").await;
    server.end("TERM").await;

    fake.change(P::forget);
    fake.write(P::DIRECT, P::ALICE, "missed");
    fake.change(P::forget);
    fake.trouble(once(P::HISTORY, Trouble::Error(500, "")));
    let server = connected(&site).await;
    fake.until_shown("re: missed").await;
    server.end("TERM").await;

    fake.change(P::forget);
    fake.trouble(|call| (call.method == P::HISTORY).then_some(Trouble::Flood(0)));
    let server = connected(&site).await;
    exchange(&fake, "after").await;
    server.logged(&format!("going on without a look-up in {}", P::DIRECT)).await;
}

async fn pitfall_38_a_stranger_gets_a_code_and_no_model<P: Protocol>() {
    let fake = Fake::<P>::start().await;
    let site = echoing(&fake.config());
    let _server = connected(&site).await;
    fake.write(P::GROUP, P::ALICE, &format!("<@{}> hello", P::BOT));
    fake.write(P::DIRECT, P::ALICE, "hello");
    has(post(&fake, "pairing code").await.text, &format!("`{}:{}`", P::NAME, P::ALICE));
    assert_eq!((fake.shown().await.len(), site.model.requests().len()), (1, 0));
}

async fn a_wrong_token_is_named<P: Protocol>() {
    let (fake, (key, token)) = (Fake::<P>::start().await, P::CREDENTIALS[0]);
    let site = echoing(&fake.config().replace(token, "xoxb-mistyped"));
    lacks(log_until(&site, &format!("check channels.{}.{key}", P::NAME)).await, "mistyped");
    fake.change(|state| state.refusals.clear());
}

#[tokio::test]
#[ignore = "needs Python and OpenSSL"]
async fn three_services_are_served_at_once_over_tls() {
    let site = echoing("");
    let mut tls = Tls::new(&site).await;
    let (telegram, discord, slack) = tls.chats().await;
    let owners = format!("owners = ['telegram:7', 'discord:{}', 'slack:{}']\n", Discord::ALICE, Slack::ALICE);
    site.configure(&[owners, telegram.config(), discord.config(), slack.config()].concat());
    let server = Server::start(site.command(&["serve"]).env("SSL_CERT_FILE", &tls.certificate)).await;
    eventually("connections", async || health(&server).await.starts_with("ok").then_some(())).await;
    telegram.write(7, 7, "one");
    assert_eq!(telegram.until_shown("re: one").await, ["re: one"]);
    assert_eq!(exchange(&discord, "two").await, ["re: two"]);
    assert_eq!(exchange(&slack, "three").await, ["re: three"]);
}

/// Runs an echoing bot from `tests/clients` against the fake, in peacrab's place.
pub async fn a_library_accepts<P: Protocol>(script: &str) -> Fake<P> {
    let (fake, site) = (Fake::<P>::start().await, crate::support::site());
    let mut bot = site.program(std::env::var("PEACRAB_CHATS_PYTHON").expect("see .ci/needs/matrix.sh"));
    bot.arg(format!("{}/tests/clients/{script}", env!("CARGO_MANIFEST_DIR"))).arg(fake.base_url());
    let mut bot =
        bot.args(P::CREDENTIALS.iter().map(|(_, token)| token)).stderr(Stdio::inherit()).spawn().unwrap();
    let mut lines = BufReader::new(bot.stdout.take().unwrap()).lines();
    assert_eq!(soon("the bot", lines.next_line()).await.unwrap().as_deref(), Some("ready"));

    fake.write_with(P::DIRECT, P::ALICE, "a file", fake.hold_file("notes.txt", "seven crabs"));
    let question = post(&fake, "re: a file").await;
    assert_eq!(
        fake.read(|state| state.posts[0].file.clone()),
        Some(("notes.txt".into(), "seven crabs".into()))
    );
    fake.press(P::ALICE, &question, "yes");
    fake.until_shown(&format!("{} pressed yes", P::ALICE)).await;
    fake.trouble(once(P::SEND, Trouble::Flood(1)));
    fake.hang_up();
    exchange(&fake, "again").await;
    fake.write(P::GROUP, P::BOB, "@here");
    assert!(post(&fake, "re: @here").await.has_pinged);
    fake
}
