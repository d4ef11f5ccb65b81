use peacrab_testkit::telegram::FakeTelegram;
use rusqlite::{Connection, params};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;
use crate::channels::telegram::texts;

fn message(id: &str, parent: &str, role: &str, content: Value) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": content, "toolCallId": "c|1"}})
}

#[tokio::test]
async fn each_chat_goes_on_where_it_was() {
    let (site, telegram) = (site(), FakeTelegram::start().await);
    let account =
        json!({"botToken": FakeTelegram::TOKEN, "apiRoot": telegram.origin, "allowFrom": [7, "tg:8"]});
    let peer = Peer::new(
        &site,
        "openclaw",
        json!({"channels": {"telegram": account}, "commands": {"ownerAllowFrom": ["telegram:7"]}}),
    );
    let database = Connection::open(peer.path("agents/main/agent/openclaw-agent.sqlite")).unwrap();
    database.execute_batch(
        r#"PRAGMA journal_mode = WAL;
        CREATE TABLE session_nodes (session_key, current_session_id, entry_json, updated_at);
        CREATE TABLE session_windows (session_id, session_key, created_at);
        CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
        INSERT INTO session_nodes VALUES
            ('agent:main:main', 'shared', '{"delivery": {"context": {"channel": "telegram", "to": "telegram:8"}}}', 2),
            ('agent:main:telegram:direct:8', 'own', '{}', 1);"#,
    ).unwrap();
    let events = [
        ("shared", message("a", "", "user", json!("Before the reset"))),
        ("shared", json!({"type": "reset", "id": "b", "parentId": "a"})),
        ("shared", message("c", "b", "user", json!("My private list?"))),
        ("shared", message("x", "c", "assistant", json!("An abandoned branch"))),
        (
            "shared",
            message(
                "d",
                "c",
                "assistant",
                json!([{"type": "toolCall", "id": "c|1", "name": "read", "arguments": {}}]),
            ),
        ),
        ("shared", message("e", "d", "toolResult", json!([{"type": "text", "text": "oats"}]))),
        ("own", message("a", "", "user", json!("The guest's question"))),
    ];
    for (seq, (id, event)) in (0..).zip(events) {
        let packed =
            (seq == 5).then(|| compress_to_vec(event.to_string().as_bytes(), CompressionLevel::Fastest));
        let text = packed.is_none().then(|| event.to_string());
        database
            .execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", params![id, seq, text, packed])
            .unwrap();
    }
    drop(database);
    peer.import(&[]).await;

    site.model.otherwise(|_| Script::say("Going on."));
    let _server = site.serve().await;
    for person in [7, 8] {
        telegram.write(person, person, "And now?");
        texts(&telegram, person, 1).await;
    }
    let requests = site.model.requests();
    assert_eq!(requests[0].results(), ["oats"]);
    has(&requests[0].raw, "My private list?");
    lacks(&requests[0].raw, "Before the reset");
    lacks(&requests[0].raw, "abandoned");
    has(&requests[1].raw, "The guest's question");
    lacks(&requests[1].raw, "private list");
}

#[tokio::test]
async fn access_is_never_wider() {
    let site = site();
    let peer = Peer::new(
        &site,
        "openclaw",
        r#"{
        // JSON5, as people write it
        channels: {
            telegram: { botToken: 't', dmPolicy: 'open', allowFrom: ['*', '@ann', '8'],
                        groupAllowFrom: ['8'], groups: { '-1': {}, '*': {} } },
            discord: { token: 'd', dmPolicy: 'disabled', allowFrom: ['5'],
                       guilds: { '1': { channels: { '10': {}, '11': { users: ['5'] } } } } },
        },
        commands: { ownerAllowFrom: ['discord:5'] },
        tools: { profile: 'coding', deny: ['WEB_*'], exec: { mode: 'allowlist' } },
        mcp: { servers: { some: { command: 'x', toolFilter: { include: ['read'] } } } },
        agents: { list: [{ id: 'home', default: true }, { id: 'kids', tools: { allow: ['read'] } }] },
        bindings: [{ agentId: 'kids', match: { channel: 'discord', guildId: '1' } }],
    }"#,
    );
    let report = peer.import(&[]).await;

    let config = config(&site);
    assert_eq!(config["channels"]["telegram"], json!({"token": "t", "allow_from": ["8"]}));
    assert_eq!(config["channels"]["discord"], json!({"token": "d", "groups": ["10"], "pairing": false}));
    assert!(config["owners"].is_null() && config["mcp"].is_null());
    assert_eq!(
        config["agents"]["main"]["tools"]["deny"],
        json!(["group:shell", "send", "web_fetch", "web_search"])
    );
    assert_eq!(config["routes"], json!([{"account": "discord", "server": "1", "agent": "kids"}]));
    has(config["agents"]["kids"]["tools"]["deny"].to_string(), "write_file");
    for left in [
        "open access to telegram",
        "@ann on telegram",
        "groups *, -1 on telegram",
        "groups 11 on",
        "MCP server some",
    ] {
        has(&report, left);
    }
}

#[tokio::test]
async fn the_files_of_an_older_version_are_read() {
    let site = site();
    site.write_config("");
    let peer = Peer::new(
        &site,
        "openclaw",
        json!({"agents": {"$include": "agents.json5"}, "channels": {"discord": {}}}),
    );
    peer.put(
        "agents.json5",
        "{defaults: {model: {primary: 'anthropic/claude-x', fallbacks: ['google/g', 'openai-codex/c']}}}",
    );
    peer.put(".env", "GEMINI_API_KEY=gemini-secret\nDISCORD_BOT_TOKEN=discord-secret\n");
    peer.put(
        "agents/main/agent/auth-profiles.json",
        json!({"profiles": {
            "a": {"type": "api_key", "provider": "anthropic", "key": "anthropic-secret"},
            "b": {"type": "oauth", "provider": "openai-codex", "access": "oauth-secret"},
        }}),
    );
    peer.put("credentials/discord-allowFrom.json", json!({"allowFrom": ["5"]}));
    let entry = json!({"sessionId": "s", "deliveryContext": {"channel": "discord", "to": "user:5"}});
    peer.put("agents/main/sessions/sessions.json", json!({"agent:main:main": entry}));
    peer.put_lines("agents/main/sessions/s.jsonl", [message("a", "", "user", json!("Hello"))]);
    let schedule = json!({"kind": "at", "at": "2099-01-01T09:00:00Z"});
    peer.put("cron/jobs.json", json!({"jobs": [{"id": "j", "schedule": schedule, "payload": {"kind": "systemEvent", "text": "Call"}}]}));
    let report = peer.import(&[]).await;

    lacks(&report, "secret");
    has(&report, "a sign-in to openai-codex");
    has(&report, "as the session main/discord-5");
    let config = config(&site);
    assert_eq!(
        config["providers"],
        json!({"anthropic": {"api_key": "anthropic-secret"}, "gemini": {"api_key": "gemini-secret"}})
    );
    assert_eq!(config["agents"]["main"], json!({"model": "anthropic/claude-x", "fallbacks": ["gemini/g"]}));
    assert_eq!(
        (&config["owners"], &config["links"]),
        (&json!(["discord:5"]), &json!({"discord-5": ["discord:5"]}))
    );
    assert_eq!(jobs(&site).await[0]["next_run"], "2099-01-01T09:00:00Z");
}

#[tokio::test]
async fn a_key_for_another_server_never_goes_to_the_vendor() {
    let site = site();
    site.write_config("");
    let providers = json!({"anthropic": {"baseUrl": "https://own.test", "api": "bedrock-converse-stream"}});
    let model = json!({"primary": "openai/a", "fallbacks": ["anthropic/b"]});
    let peer = Peer::new(
        &site,
        "openclaw",
        json!({"models": {"providers": providers}, "agents": {"defaults": {"model": model}}}),
    );
    peer.put(".env", "ANTHROPIC_API_KEY=one\nOPENAI_API_KEY=two\nOPENAI_BASE_URL=https://proxy.test/v1\n");
    has(peer.import(&[]).await, "model anthropic/b: its provider is not carried over");
    let openai = json!({"api": "openai-chat", "base_url": "https://proxy.test/v1", "api_key": "two"});
    assert_eq!(config(&site)["providers"], json!({"openai": openai}));
    assert_eq!(config(&site)["agents"]["main"], json!({"model": "openai/a"}));
}

#[tokio::test]
async fn two_names_for_one_vendor_share_keys_only_at_one_address() {
    let site = site();
    site.write_config("");
    let at =
        |host: &str| json!({"baseUrl": format!("https://{host}.test/v1"), "apiKey": format!("for-{host}")});
    let providers = json!({"dashscope": at("a"), "qwen": at("b"), "qwen-portal": {"apiKey": "for-the-vendor"},
        "glm": {"apiKey": "one"}, "zhipu": {"apiKey": "two"}});
    let model = json!({"primary": "qwen/x", "fallbacks": ["dashscope/y", "qwen-portal/z"]});
    let theirs = json!({"models": {"providers": providers}, "agents": {"defaults": {"model": model}}});
    let peer = Peer::new(&site, "openclaw", theirs);
    let profile = json!({"type": "api_key", "provider": "qwen", "key": "also-for-b"});
    peer.put("agents/main/agent/auth-profiles.json", json!({"profiles": {"qwen:default": profile}}));

    has(peer.import(&[]).await, "provider qwen-portal: another address has its name");
    assert_eq!(
        config(&site)["providers"],
        json!({
            "qwen": {"api": "openai-chat", "base_url": "https://a.test/v1", "api_key": "for-a"},
            "qwen-2": {"api": "openai-chat", "base_url": "https://b.test/v1", "api_keys": ["for-b", "also-for-b"]},
            "zhipu": {"api_keys": ["one", "two"]},
        })
    );
    assert_eq!(config(&site)["agents"]["main"], json!({"model": "qwen-2/x", "fallbacks": ["qwen/y"]}));
}

#[tokio::test]
async fn conversations_out_of_reach_are_listed() {
    let site = site();
    let peer = Peer::new(&site, "openclaw", "{}");
    peer.put("agents/gone/sessions/sessions.json", "{}");
    let closed = peer.path("agents/main/sessions/sessions.json").with_file_name("");
    let allow =
        |mode| fs::set_permissions(&closed, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
    allow(0o000);
    // Root may read anything.
    let as_user = ["--map-user=1000", "--map-group=1000", BINARY, "import", "openclaw"];
    let ran = peacrab_testkit::Ran::of(site.program("unshare").args(as_user)).await;
    allow(0o700);
    has(ran.answer(), "agents/gone: its agent is not in the configuration");
    has(ran.answer(), "agents/main/sessions: you may not read it");
}
