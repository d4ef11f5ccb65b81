//! Has the binary store one of each thing. Before a release, run
//! `WRITE_FIXTURE=1 cargo test --test it homes::writing`. A released fixture is never written again.

use std::io::Write;

use image::ImageFormat;
use peacrab_testkit::{Gate, Server, pushing::Protocol, telegram::Trouble};

use super::*;
use crate::{
    attachments::picture,
    channels::{
        harness::eventually,
        pushing::{connected, post},
        telegram::{seen, texts},
    },
};

#[tokio::test]
#[ignore = "writes the fixture, if WRITE_FIXTURE is set"]
async fn a_home_with_one_of_each_thing_is_written() {
    let scene @ Scene { site, telegram, slack } = &Scene::new().await;
    site.configure(&format!(
        "timezone = 'UTC'\nowners = ['telegram:{OWNER}', 'slack:{}']\nproviders.fake.max_retries = 0\n\
         models.'fake/m'.price = {{ input = 1, output = 2 }}\n\
         agents.tiered = {{ model = 'fake/m', light_model = 'fake/light' }}\n\
         agents.unlucky = {{ model = 'fake/m', max_iterations = 1, elide_after_bytes = 1 }}\n{}{}",
        Slack::ALICE,
        telegram.config(),
        slack.config(),
    ));
    let buoy = site.home().with_file_name("buoy.png");
    fs::write(&buoy, picture(4, 4, ImageFormat::Png)).unwrap();
    a_skill(site).await;
    a_trip(site, buoy.to_str().unwrap()).await;
    mishaps(site, buoy.to_str().unwrap()).await;
    site.run(&["ask", "-a", "tiered", "-s", "easy", "Good morning!"]).await.answer();
    let server = an_approval_across_a_restart(site).await;
    chats(scene).await;
    jobs(scene).await;
    let pass = server.client.post(format!("{}/page/passes", server.origin)).bearer_auth(Site::TOKEN).send();
    fs::write(site.home().join(PASS_FILE), pass.await.unwrap().json::<String>().await.unwrap()).unwrap();
    a_crash_with_work_in_hand(scene, server).await;

    scene.point_at(["https://model.example", "https://telegram.example", "https://slack.example"]);
    for file in files(&site.home()) {
        lacks(String::from_utf8_lossy(&fs::read(file).unwrap()), buoy.parent().unwrap().to_str().unwrap());
    }
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        _ = fs::remove_dir_all(this_releases());
        copy(&site.home(), &this_releases());
    }
    assert_eq!(kinds_missing_from(&all_events(&site.home())), BTreeSet::new());
}

async fn a_skill(site: &Site) {
    let folder = site.home().with_file_name("tides");
    fs::create_dir(&folder).unwrap();
    fs::write(
        folder.join("SKILL.md"),
        "---\nname: tides\ndescription: Tells the tides.\n---\nAsk the moon.\n",
    )
    .unwrap();
    site.run(&["skills", "add", folder.to_str().unwrap(), "--yes"]).await.answer();
    site.run(&["grants", "add", "env:TIDES_KEY", "--skill", "tides"]).await.answer();
}

async fn a_trip(site: &Site, picture: &str) {
    let remember = Script::use_tool("remember", json!({"fact": "The cat is called Miso."}))
        .call("remember", json!({"fact": "The ferry is booked.", "today": true}));
    site.model.will([remember]);
    site.ask("trip", "Plan our voyage past Svolvaer.").await.answer();
    site.model.will([Script::use_tool("remember", json!({"fact": "The locker code is walrus."}))]);
    site.ask("slip", "The locker code is walrus.").await.answer();
    call(site, "forget", json!({"text": "The locker code is walrus."})).await.unwrap();

    let delegate =
        Script::default().thought("A helper can look.").call("sub_agent", json!({"task": "Name the buoy."}));
    site.model.will([delegate, Script::say("It marks a reef."), Script::say("A reef buoy, 浮标.")]);
    site.run(&["ask", "-s", "trip", "--attach", picture, "What is this?"]).await.answer();
    site.ask("trip", "/compact").await.answer();
    site.ask("trip", "/think low").await.answer();
    call(site, "search_memory", json!({"query": "voyage"})).await.unwrap();
}

async fn mishaps(site: &Site, picture: &str) {
    let (workspace, no) = (site.home().join("workspace-unlucky"), || Script::refuse(400, "No."));
    fs::create_dir(&workspace).unwrap();
    let reads = ["a", "b", "c", "d"].into_iter().fold(Script::default(), |script, name| {
        fs::write(workspace.join(name), "Waves. ".repeat(20)).unwrap();
        script.call("read_file", json!({"path": name}))
    });
    let ask = async |words: &[&str], scripts: Vec<Script>| {
        site.model.will(scripts);
        site.run(&[&["ask", "-a", "unlucky", "-s", "mishaps"], words].concat()).await
    };
    ask(&["Read them."], vec![reads]).await;
    ask(&["Go on."], vec![no()]).await;
    ask(&["--attach", picture], vec![Script::refuse(400, "This model takes no image.")]).await;
    ask(&["/compact"], vec![no(), no()]).await;
    ask(&["Once more."], vec![Script::refuse(400, "prompt is too long")]).await;
    let journal = fs::File::options().append(true).open(site.home().join("sessions/unlucky/mishaps.jsonl"));
    journal.unwrap().write_all(br#"{"n":99,"at":"20"#).unwrap();
    ask(&["Are you there?"], Vec::new()).await;
}

async fn an_approval_across_a_restart(site: &Site) -> Server {
    let server = connected(site).await;
    site.model.will([Script::use_tool("exec", json!({"command": "echo charts", "network": true}))]);
    server.ask("errand", "Fetch the charts.").await;
    let question = written(site, "errand", "approval_asked", 1).await;
    server.end("TERM").await;
    let server = connected(site).await;
    written(site, "errand", "turn_resumed", 1).await;
    server.ask("errand", &format!("/approve {} always", question["id"].as_str().unwrap())).await;
    written(site, "errand", "turn_ended", 1).await;

    let asked = site.model.requests().len();
    site.model.will([Script::default().stall()]);
    let _waiting = server.send("errand", "Count the stars.").await;
    site.model.request(asked).await;
    server.ask("errand", "/stop").await;
    written(site, "errand", "turn_ended", 2).await;
    server
}

async fn chats(Scene { site, telegram, slack }: &Scene) {
    for person in [GUEST, STRANGER] {
        telegram.write(person, person, "May I?");
    }
    let invitation = texts(telegram, GUEST, 1).await.remove(0);
    site.run(&["pair", "approve", &invitation.split_once("code is ").unwrap().1[..8]]).await.answer();
    site.model.will([Script::use_tool("remember", json!({"fact": "The guest likes kelp."}))]);
    telegram.write(GUEST, GUEST, "I bring my own boat.");
    texts(telegram, GUEST, 2).await;
    telegram.write(GUEST, GUEST, "/new");
    texts(telegram, GUEST, 3).await;

    let (gate, asked) = (Gate::default(), site.model.requests().len());
    site.model.will([Script::default().hold(&gate).call("list_dir", "{}")]);
    telegram.write(OWNER, OWNER, "Count the waves.");
    site.model.request(asked).await;
    telegram.write(OWNER, OWNER, "Only the big ones.");
    written(site, "telegram%3A7", "overtaken", 1).await;
    gate.open();
    written(site, "telegram%3A7", "turn_ended", 2).await;

    slack.write(Slack::DIRECT, Slack::ALICE, "Ahoy.");
    post(slack, "Very well.").await;
}

async fn jobs(Scene { site, telegram, .. }: &Scene) {
    for job in [
        ["--at", "2999-01-01T09:00", "Water the oak"],
        ["--cron", "0 9 * * 1", "Air the sails"],
        ["--at", "1s", "Tea"],
    ] {
        site.run(&[&["cron", "add", "--chat", "telegram:7"], &job[..]].concat()).await.answer();
    }
    seen(telegram, |state| state.texts(OWNER).iter().any(|text| text.contains("Tea"))).await;
    eventually("its run", async || {
        (!site.run(&["cron", "list"]).await.answer().contains("Tea")).then_some(())
    })
    .await;
}

async fn a_crash_with_work_in_hand(Scene { site, telegram, .. }: &Scene, server: Server) {
    telegram.trouble(|call| (call.method == "sendMessage").then_some(Trouble::Drop));
    let sent = telegram.read(|state| state.calls_of("sendMessage").len());
    site.model.will([Script::say("Low tide at noon.")]);
    telegram.write(GUEST, GUEST, "Any news?");
    seen(telegram, |state| state.calls_of("sendMessage").len() > sent + 1).await;

    let (write, asked) = (json!({"path": "log.txt", "content": "Day one."}), site.model.requests().len());
    site.model.will([Script::use_tool("write_file", write), Script::default().stall()]);
    let _waiting = server.send("unfinished", "Start the log.").await;
    site.model.request(asked + 1).await;
    server.end("KILL").await;
}

/// Waits until a session has `count` events of a kind, and returns the last of those.
async fn written(site: &Site, session: &str, kind: &str, count: usize) -> Value {
    eventually(kind, async || {
        events(site, session).into_iter().filter(|it| it["type"] == kind).nth(count - 1)
    })
    .await
}
