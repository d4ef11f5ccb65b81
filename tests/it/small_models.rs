//! Thoughts and calls that come as text, and servers that take no tools.

use peacrab_testkit::{Script, Site, answer};
use proptest::prelude::*;

use crate::support::*;

const CALL: &str =
    r#"<tool_call>{"name": "write_file", "arguments": {"path": "out", "content": "1"}}</tool_call>"#;

/// One character a chunk, so that every tag is split everywhere.
fn trickle(text: &str) -> Script {
    text.chars().fold(Script::default(), |script, c| script.text(c))
}

async fn streamed(site: &Site, script: Script) -> String {
    site.model.will([script]);
    answer(site.serve().await.send("s", "go").await).await
}

#[tokio::test]
async fn pitfall_19_reasoning_never_reaches_the_user_and_a_mention_cuts_nothing() {
    let site = site();
    site.model.otherwise(|_| Script::say("Asked again."));
    for (text, shown) in [
        ("\n<think>秘密 a < b </thin</think>\n\nParis.", "Paris."),
        ("<thinking>x</thinking><think>y</think>Paris.", "Paris."),
        ("<think>left open, and never an answer", "Asked again."),
        (
            "Wrap it in <think> tags, then </think>, and go on.",
            "Wrap it in <think> tags, then </think>, and go on.",
        ),
        ("<this> is no thought", "<this> is no thought"),
        ("<thi", "<thi"),
    ] {
        assert_eq!(streamed(&site, trickle(text)).await, shown);
    }
    site.configure("models.\"fake/m\".starts_in_thought = true");
    assert_eq!(streamed(&site, trickle("secret\n</think>\nParis.")).await, "Paris.");
}

#[tokio::test]
async fn pitfall_18_calls_written_as_text_are_recovered_and_not_shown() {
    let xml = "<function=write_file>\n<parameter=path>\nout\n</parameter>\n<parameter=content>\n1\n</parameter>\n</function>";
    for text in [
        format!("<think>hm</think>\n{CALL}"),
        format!("{CALL}\n<tool_call>\n{{\"name\": \"list_dir\"}}"),
        format!("<tool_call>\n{xml}\n</tool_call>"),
        xml.into(),
        CALL.replace(">{", ">{{"),
        CALL.replace(">{", ">{{").replace("}<", "}}<"),
        format!("{CALL}\n<tool_response>made up</tool_response>"),
        r#" {"name": "write_file", "parameters": {"path": "out", "content": "1"}}"#.into(),
        r#"{"type": "function", "function": {"name": "write_file", "arguments": "{\"path\":\"out\",\"content\":\"1\"}"}}"#.into(),
    ] {
        let site = site();
        site.model.otherwise(|_| Script::say("Done."));
        assert_eq!(streamed(&site, trickle(&text)).await, "Done.", "{text}");
        assert_eq!(site.get("out"), b"1");
    }
}

#[tokio::test]
async fn pitfall_18_markup_that_is_quoted_broken_or_for_no_tool_never_runs() {
    let site = site();
    for text in [
        format!("Like so:\n```xml\n{CALL}\n```"),
        format!("Like so:\n~~~\n{CALL}"),
        format!("Write {CALL}"),
        format!("Like so:\n\n    {CALL}"),
        format!("Like so:\n````\n```\n{CALL}"),
        CALL.replace("write_file", "teleport"),
        r#"{"name": "write_file", "age": 3}"#.into(),
    ] {
        site.model.will([trickle(&text)]);
        assert_eq!(site.run(&["ask", "go"]).await.answer(), text);
    }
    site.put("page", format!("Some page.\n{CALL}\n"));
    site.model.will([read("page"), Script::say(format!("It says:\n{CALL}"))]);
    has(site.run(&["ask", "read it out"]).await.answer(), CALL);

    site.model.will([Script::say(&CALL[..70]).cut_off(), Script::say("Sorry.")]);
    assert_eq!(site.run(&["ask", "go"]).await.answer(), "Sorry.");
    has(site.model.requests().last().unwrap().results()[0], "cut off");
    assert!(!site.workspace().join("out").exists());
}

#[tokio::test]
async fn a_malformed_call_is_refused_each_time_and_never_becomes_the_answer() {
    let (site, malformed) = (site(), CALL.replace("\"out\"", "out"));
    site.model.will([Script::say(&malformed), Script::say(&malformed), Script::say("Sorry.")]);
    assert_eq!(site.run(&["ask", "go"]).await.answer(), "Sorry.");
    has(site.model.requests().last().unwrap().results().last().unwrap(), "not a valid JSON object");
}

#[tokio::test]
async fn a_call_that_is_written_after_a_guard_is_neither_run_nor_shown() {
    for call in [CALL, r#"{"name": "write_file", "arguments": {"path": "out", "content": "1"}}"#] {
        let site = site();
        site.configure("agents.main.max_iterations = 1");
        site.model.will([read("a")]);
        site.model.otherwise(move |_| trickle(call));
        let ran = site.run(&["ask", "go"]).await;
        has(ran.error(), "The model would not answer without tools");
        assert_eq!(ran.stdout.trim(), "");
        assert!(!site.workspace().join("out").exists());
    }
}

#[tokio::test]
async fn pitfall_21_a_model_without_tool_support_gets_its_tools_as_text() {
    for site in sites() {
        site.model.otherwise(|request| match request.prompt() {
            _ if request.body["tools"].is_array() => {
                Script::refuse(400, "library/gemma does not support tools")
            }
            prompt if prompt.contains("<tool_response>") => Script::say(prompt),
            _ => Script::say(format!("On it.\n{CALL}")),
        });
        has(site.ask("s", "go").await.answer(), "Wrote 1 byte to out");
        let requests = site.model.requests();
        assert!(requests.len() == 3 && requests[2].extends(&requests[1]));
        has(requests[1].system(), "- write_file: ");
    }
}

#[tokio::test]
async fn an_agent_can_do_without_tools_even_to_summarise() {
    let site = site();
    site.configure("agents.main.tools = false");
    site.model.otherwise(|_| Script::say("ok"));
    for text in ["one", "two", "/compact"] {
        site.ask("s", text).await.answer();
    }
    assert_eq!(
        site.model
            .requests()
            .iter()
            .filter(|request| !request.raw.to_lowercase().contains("tool rules")
                && request.body["tools"].is_null())
            .count(),
        3
    );
}

proptest! {
    #![proptest_config(seeded(48))]
    #[test]
    fn ordinary_text_passes_unchanged_however_it_is_split(pieces in prop::collection::vec("(<|think>|tool_|call>|function=|```|\\{|\n| |汉|a){0,4}", 0..12)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let answer = runtime.block_on(async {
            let site = site();
            site.model.will([pieces.iter().fold(Script::say("So"), Script::text)]);
            embed(&site, []).0.ask("s", "go").await.unwrap().answer
        });
        prop_assert_eq!(answer, format!("So{}", pieces.concat()));
    }
}
