//! What comes from the terminal and the disk.

use peacrab_testkit::Script;

use super::*;

#[tokio::test]
async fn endless_input_from_the_terminal() {
    for (input, figure, arguments) in [
        ("A message", "4 MB", &["ask", "x"][..]),
        ("A message", "4 MB", &[]),
        ("An eval file", "16 MB", &["eval", "/dev/zero"]),
    ] {
        let site = site();
        refused(
            input,
            figure,
            &said_by(capped(&site, arguments).stdin(File::open("/dev/zero").unwrap())).await,
        );
    }
}

#[tokio::test]
async fn attachments() {
    let site = site();
    site.put("note", "a");
    site.put(
        "vast.gif",
        b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
    );
    for (input, figure, files) in [
        ("Attachments", "25 MB", &["/dev/zero"][..]),
        ("Attachments", "10 files", &["note"; 11]),
        ("An image", "320 MB", &["vast.gif"]),
    ] {
        let mut ask = capped(&site, &["ask", "x"]);
        ask.current_dir(site.workspace()).args(files.iter().flat_map(|file| ["--attach", file]));
        refused(input, figure, &said_by(&mut ask).await);
    }
    assert!(site.model.requests().is_empty());
}

#[tokio::test]
async fn huge_files_are_named_and_left_as_they_are() {
    let (ask, notes) = (&["ask", "-s", "s", "x"][..], "A prompt, memory or skill file");
    for (input, figure, path, arguments) in [
        ("`config.toml`", "1 MB", "config.toml", ask),
        (notes, "16 MB", "workspace/AGENTS.md", ask),
        (notes, "16 MB", "workspace/memory/MEMORY.md", ask),
        (notes, "16 MB", "workspace/skills/s/SKILL.md", &["skills", "list"]),
        ("An imported file", "16 MB", "../.nanobot/config.json", &["import", "nanobot"]),
        ("An imported file", "256 MB", "../.picoclaw/workspace/sessions/s.jsonl", &["import", "picoclaw"]),
    ] {
        let site = site();
        site.model.otherwise(|_| Script::say("ok"));
        site.put("../../.picoclaw/config.json", "{}");
        sparse(&site.home().join(path), "");
        refused(input, figure, &said(&site, arguments).await);
        assert_eq!(site.home().join(path).metadata().unwrap().len(), 1 << 30);
    }
}

#[tokio::test]
async fn a_journal_with_a_huge_line_is_not_opened_but_can_be_deleted() {
    let site = site();
    sparse(&site.journal("s"), "");
    // It is searched from its end, so its length would only cost time.
    File::options().write(true).open(site.journal("s")).unwrap().set_len(66 << 20).unwrap();
    refused("A journal's line", "64 MB", &said(&site, &["ask", "-s", "s", "x"]).await);
    assert_eq!(site.journal("s").metadata().unwrap().len(), 66 << 20);
    let deleted = said(&site, &["sessions", "delete", "s"]).await;
    assert!(!site.journal("s").exists(), "{deleted}");
}

#[tokio::test]
async fn deep_configurations() {
    let site = site();
    site.put("../../.openclaw/openclaw.json", "[".repeat(100_000));
    refused("An imported file", "100 deep", &said(&site, &["import", "openclaw"]).await);

    stated("`config.toml`", "80 deep");
    let nested = |depth| format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
    for (config, why) in [
        (nested(80), "unknown key"),
        (nested(81), "max recursion depth"),
        (format!("a{} = 1", ".a".repeat(100_000)), "max recursion depth"),
    ] {
        site.write_config(config);
        let refusal = said(&site, &["ask", "x"]).await;
        has(&refusal, why);
        assert!(refusal.len() < 1000);
    }
}

#[tokio::test]
async fn skills() {
    let aliases = |first: String| {
        let levels = (1..12).map(|n| format!("\na{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9)));
        format!("a0: &a0 {first}{}", String::from_iter(levels))
    };
    let site = site();
    for (figure, front) in [
        ("64 KB", format!("a: {}", "x".repeat(65 << 10))),
        ("10000 values", aliases("x".into())),
        ("1 MB", aliases("x".repeat(30_000))),
    ] {
        site.put("skills/s/SKILL.md", format!("---\ndescription: d\n{front}\n---\n"));
        refused("A skill's front matter", figure, &said(&site, &["skills", "list"]).await);
    }
    site.put("new/SKILL.md", "---\ndescription: d\n---\n");
    sparse(&site.workspace().join("new/data"), "");
    let refusal =
        said(&site, &["skills", "add", site.workspace().join("new").to_str().unwrap(), "--yes"]).await;
    for figure in ["2000 files", "32 MB"] {
        refused("A skill to add or import", figure, &refusal);
    }
}
