//! Whole turns through `peacrab ask`, in each dialect.

use std::{collections::HashSet, time::Duration};

use peacrab_testkit::{Ran, Script, signal};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    for site in sites() {
        site.put("a.txt", "forty-two");
        site.model.will([
            Script::say("Let me look.").call("read_file", json!({"path": "a.txt"})),
            Script::say("42"),
        ]);
        let ran = site.run(&["ask", "what", "is", "it?"]).await;
        assert_eq!(ran.answer(), "42");
        has(&ran.stderr, "read_file");
        assert!(site.model.requests()[0].prompt().ends_with("]\nwhat is it?"));
        assert_eq!(site.model.requests()[1].results(), ["forty-two"]);
    }
}

#[tokio::test]
async fn a_named_session_remembers_until_new_and_an_unnamed_one_does_not() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.messages().len()));
    assert_eq!(site.ask("s", "one").await.answer(), "1");
    assert_eq!(site.ask("s", "two").await.answer(), "3");
    assert_eq!(site.run(&["ask", "three"]).await.answer(), "1");
    has(site.ask("s", "/new idea").await.answer(), "nothing was done");
    assert_eq!(site.ask("s", "/tmp is full").await.answer(), "5");
    has(site.ask("s", " /NEW ").await.answer(), "fresh");
    assert_eq!(site.ask("s", "four").await.answer(), "1");
    has(site.ask("s", "/help").await.answer(), "/stop");
    has(site.ask("s", "/nwe").await.answer(), "no command /nwe");
    assert_eq!(site.ask("s", "/stop").await.answer(), "This process has no turn to stop.");
    assert_eq!(site.model.requests().len(), 5);
}

#[tokio::test]
async fn piped_input_joins_the_message_however_it_was_saved() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.prompt().split_once('\n').unwrap().1));
    let utf16: Vec<u8> = "\u{feff}上证\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["上证\nb\n".as_bytes(), "\u{feff}上证\r\nb\r\n".as_bytes(), &utf16] {
        assert_eq!(site.pipe(&["ask", "sum up"], input).await.answer(), "sum up\n\n上证\nb");
    }
    assert_eq!(site.pipe(&["ask"], "alone").await.answer(), "alone");
    has(site.pipe(&["ask", "x"], b"\xc9\xcf\xd6\xa4\xd6\xb8").await.error(), "not UTF-8");
}

#[tokio::test]
async fn json_output_has_the_outcome_even_of_a_failure() {
    let site = site();
    site.model.will([Script::say("hi"), Script::refuse(400, "no thanks")]);
    let answered: Value =
        serde_json::from_str(site.run(&["ask", "--json", "-s", "j", "x"]).await.answer()).unwrap();
    assert_eq!([&answered["answer"], &answered["status"], &answered["session"]], ["hi", "answered", "j"]);
    assert_eq!(answered["usage"]["output"], 7);
    let failed = site.run(&["ask", "--json", "x"]).await;
    has(failed.error(), "no thanks");
    has(&failed.stdout, r#""status":"failed""#);
}

#[tokio::test]
async fn ctrl_c_stops_the_turn_and_the_session_goes_on() {
    let site = site();
    site.model.will([Script::default().stall(), Script::say("fine")]);
    let child = site.command(&["ask", "-s", "s", "long job"]).spawn().unwrap();
    site.model.request(0).await;
    signal(&child, "INT").await;
    assert_eq!(Ran::wait(child).await.code, Some(130));
    assert_eq!(site.ask("s", "next").await.answer(), "fine");
    has(site.model.request(1).await.prompt(), "stopped that work");
}

#[tokio::test]
async fn pitfall_2_nothing_empty_is_ever_sent() {
    for site in sites() {
        let silent = peacrab::tool("silent", "Says nothing.", peacrab::Effect::ReadOnly, async |_: Label| {
            Default::default()
        });
        let (peacrab, _) = embed(&site, [silent]);
        site.model.will([
            Script::say(" \n").call("silent", label("a")),
            Script::default(),
            Script::say("ok"),
        ]);
        assert_eq!(peacrab.ask("s", "go").await.unwrap().answer, "ok");
        assert_eq!(site.model.requests()[2].results(), ["(no output)"]);

        site.model.will([
            Script::say(""),
            Script::say("  "),
            Script::refuse(400, "boom"),
            Script::say("back"),
        ]);
        has(site.ask("s", "again").await.error(), "empty reply");
        has(site.ask("s", "and again").await.error(), "boom");
        has(site.ask("s", " \n").await.error(), "nothing to ask");
        assert_eq!(site.ask("s", "last").await.answer(), "back");
        lacks(&site.model.requests()[6].raw, "boom");
        has(site.model.requests()[6].prompt(), "and again");
    }
}

#[tokio::test]
async fn pitfall_5_call_ids_are_made_unique_and_legal_streamed_or_not() {
    for (site, is_streamed) in sites().map(|site| (site, true)).chain(sites().map(|site| (site, false))) {
        let ids = ["dup", "dup", "functions.read_file:0", "", &"x".repeat(46)];
        for turn in 0..2 {
            let calls = ids.iter().enumerate().fold(Script::default(), |script, (n, id)| {
                site.put(format!("{turn}{n}"), format!("file {turn}{n}"));
                script.call_as(id, "read_file", json!({"path": format!("{turn}{n}")}))
            });
            site.model.will([if is_streamed { calls } else { calls.unstreamed() }, Script::say("ok")]);
            assert_eq!(site.ask("s", "go").await.answer(), "ok");
        }
        let expected: Vec<_> = (0..10).map(|n| format!("file {}{}", n / 5, n % 5)).collect();
        assert_eq!(site.model.requests()[3].results(), expected);
        let stored: HashSet<_> =
            events(&site, "s").iter().filter_map(|event| event["call"].as_str().map(String::from)).collect();
        assert_eq!(stored.len(), 10);
    }
}

#[tokio::test]
async fn pitfall_12_each_request_begins_with_the_one_before() {
    for site in sites() {
        site.configure("timezone = \"Asia/Shanghai\"");
        site.put("a", "A");
        let (peacrab, clock) = embed(&site, []);
        let thinking = Script::default().thought("hmm").call("read_file", r#"{ "path" : "a" }"#);
        site.model.will([thinking, Script::say("one"), Script::say("two"), Script::say("three")]);
        peacrab.ask("s", "first").await.unwrap();
        clock.advance(Duration::from_secs(60));
        peacrab.ask("s", "second").await.unwrap();
        // Another process, another zone.
        site.configure("timezone = \"UTC\"");
        site.ask("s", "third").await.answer();

        let requests = site.model.requests();
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{requests:#?}");
        assert_eq!(requests[2].prompt(), "[Fri 2027-01-01 17:31 +08:00]\nsecond");
        assert!(requests[3].raw.contains("hmm") || requests[3].raw.contains("signed:call"));
        lacks(requests[3].system(), "2027");
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_made_it() {
    for site in sites() {
        site.model.will([Script::default().thought("secret plan").text("one"), Script::say("two")]);
        assert_eq!(site.ask("s", "a").await.answer(), "one");
        site.run(&["ask", "-s", "s", "--model", "fake/other", "b"]).await.answer();
        lacks(&site.model.requests()[1].raw, "secret plan");
    }
}

#[tokio::test]
async fn pitfall_20_bad_or_cut_off_arguments_never_run() {
    let cases = [
        (
            Script::use_tool("write_file", r#"{"path":"x","content":"half a sen"#).cut_off(),
            "cut off at the output limit",
        ),
        (Script::use_tool("list_dir", "").cut_off(), "cut off at the output limit"),
        (
            Script::use_tool("write_file", r#"{"path":"x","content":oops}"#),
            "expected value at line 1 column 23",
        ),
        (Script::use_tool("write_file", r#"["x","y"]"#), "not a valid JSON object"),
        (Script::use_tool("list_dir", r#"{}{"path":"x"}"#), "trailing characters"),
        (Script::use_tool("write_file", r#"{"path":"x"}"#), "missing field `content`"),
        (Script::use_tool("write_file", r#"{"path":"x","content":7}"#), "content: invalid type: integer `7`"),
        (
            Script::use_tool("write_file", r#"{"path":"x","content":"","append":true}"#),
            "unknown field `append`",
        ),
        (Script::use_tool("rm_rf", "{}"), "The tools are: "),
        (Script::use_tool("write file!", r#"{"path":"x","content":""}"#), "no tool \"write file!\""),
    ];
    // Gemini parses arguments itself, and reports a bad call as an error of the stream.
    for site in sites().take(3) {
        for (script, error) in cases.clone() {
            site.model.will([script, Script::say("sorry")]);
            assert_eq!(site.ask("s", "go").await.answer(), "sorry");
            has(site.model.requests().last().unwrap().results().last().unwrap(), error);
        }
        assert!(!site.workspace().join("x").exists());
    }
}

#[tokio::test]
async fn pitfall_22_characters_survive_a_stream_of_single_bytes() {
    for site in sites() {
        let text = "上证指数 🦀 e\u{301}";
        let write = Script::use_tool("write_file", json!({"path": "笔记.md", "content": text}));
        site.model.will([write.byte_by_byte(), Script::say(text).byte_by_byte()]);
        assert_eq!(site.ask("会话", &text.repeat(40)).await.answer(), text);
        assert_eq!(site.get("笔记.md"), text.as_bytes());
        lacks(site.run(&["trace", "会话"]).await.answer(), "\u{fffd}");
    }
}

#[tokio::test]
async fn an_answer_that_hits_the_output_limit_says_so() {
    let site = site();
    site.model.will([Script::say("Once upon").cut_off(), Script::default().thought("hmm").cut_off()]);
    let ran = site.ask("s", "story").await;
    assert_eq!(ran.answer(), "Once upon");
    has(&ran.stderr, "max_output_tokens");
    has(site.ask("s", "continue").await.error(), "Raise max_output_tokens");
}

#[tokio::test]
async fn trace_shows_times_tokens_repeats_and_failures() {
    let site = site();
    has(site.run(&["trace"]).await.error(), "no sessions yet");
    site.put("a", "A");
    let busy = Script::refuse(503, "busy").header("retry-after", 0);
    site.model.will([Script::say("first"), busy, read("a"), read("a"), read("gone"), Script::say("done")]);
    site.ask("s", "earlier").await.answer();
    site.ask("s", "look at a").await.answer();

    let ran = site.run(&["trace"]).await;
    let kinds: Vec<_> =
        ran.answer().lines().filter_map(|line| line.split_once(" s  ")?.1.split(' ').next()).collect();
    assert_eq!(kinds, ["model", "retry", "tool", "model", "tool", "model", "tool", "model"]);
    for part in [
        "look at a",
        "REPEAT",
        "FAILED: gone does not exist",
        "7 out",
        "4 model calls, 3 tool calls (1 repeated, 1 failed)",
    ] {
        has(&ran.stdout, part);
    }
    lacks(&ran.stdout, "earlier");
    has(site.run(&["trace", "s", "--all"]).await.answer(), "earlier");
    has(site.run(&["trace", "nope"]).await.error(), "no session main/nope");
}
