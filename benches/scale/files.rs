//! The workspace: files, notes and skills.

use serde_json::json;

use crate::{
    cost::{self, Rows},
    site, text,
};

pub async fn tools(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    let manual = text::manual(1_000_000 * scale);
    let contents = [
        ("prose", manual.clone()),
        ("one line", manual.replace('\n', " ")),
        ("tiny CRLF lines", text::fill("a\r\n", manual.len())),
    ];
    for (shape, content) in contents {
        site.put("file", format!("{content}NEEDLE"));
        let last_line = content.lines().count();
        for (what, tool, arguments) in [
            ("`read_file` at its end", "read_file", json!({"path": "file", "offset": last_line})),
            (
                "`edit_file`",
                "edit_file",
                json!({"path": "file", "old_text": "NEEDLE", "new_text": "NEEDLE "}),
            ),
            ("`search_files`", "search_files", json!({"path": "file", "content": r"nee\w+le"})),
        ] {
            rows.push((format!("1 MB of {shape}: {what}"), cost::tool(&site, tool, arguments).await));
        }
    }
    text::lines().take(2000 * scale).enumerate().for_each(|(n, line)| site.put(format!("many/{n}.md"), line));
    for (tool, arguments) in [
        ("list_dir", json!({"path": "many"})),
        ("search_files", json!({"path": "many", "content": "needle"})),
    ] {
        rows.push((format!("2,000 files in a folder: `{tool}`"), cost::tool(&site, tool, arguments).await));
    }
    rows
}

pub async fn notes(scale: usize) -> Rows {
    let (site, mut rows, mut lines) = (site(), Rows::new(), text::lines().enumerate());
    let mut row = |what, cost| rows.push((format!("1,000 facts and 100 notes: {what}"), cost));
    let mut facts =
        |count| String::from_iter(lines.by_ref().take(count).map(|(n, line)| format!("- {n} {line}\n")));
    site.put("memory/MEMORY.md", facts(1000 * scale));
    (0..100 * scale).for_each(|n| site.put(format!("memory/topics/{n}.md"), facts(20)));
    let run = async |tool, arguments: serde_json::Value| {
        cost::once(&site, &["tool", "run", tool, &arguments.to_string()]).await
    };
    row("`ask`", cost::command(&site, &["ask", "hi"]).await);
    row("the first search", run("search_memory", json!({"query": "sandbox"})).await);
    row("`search_memory`", cost::tool(&site, "search_memory", json!({"query": "the sandbox 网页"})).await);
    row("`remember`", run("remember", json!({"fact": "Likes quokkas"})).await);
    row("the search after it", run("search_memory", json!({"query": "quokka"})).await);
    row("`forget`", run("forget", json!({"text": "Likes quokkas"})).await);
    rows
}

pub async fn skills(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    let mut row = |what, cost| rows.push((format!("50 skills: {what}"), cost));
    for (n, line) in text::lines().take(50 * scale).enumerate() {
        let manifest = format!("---\nname: s{n}\ndescription: {}\n---\n{}", json!(line), text::manual(4000));
        site.put(format!("skills/s{n}/SKILL.md"), manifest);
        site.put(format!("skills/s{n}/scripts/run.sh"), line);
    }
    row("`skills list`", cost::command(&site, &["skills", "list"]).await);
    row("`ask`", cost::command(&site, &["ask", "hi"]).await);
    let server = site.serve().await;
    row(
        "a turn over the API",
        cost::median(async || cost::during(&server, server.ask("s", "hi")).await).await,
    );
    rows
}
