//! Documents and web pages as text.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/documents/samples.rs"]
mod samples;

use axum::{Router, response::Html};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    cost::{self, Rows},
    site, text,
};

/// Lines with nothing that XML or PDF would have escaped.
fn plain_lines(count: usize) -> impl Iterator<Item = String> {
    text::lines().take(count).map(|line| line.replace(['<', '>', '&', '(', ')', '\\'], " "))
}

pub async fn formats(scale: usize) -> Rows {
    let (site, mut rows, count) = (site(), Rows::new(), 2000 * scale);
    let each =
        |write: &dyn Fn(&str) -> String| String::from_iter(plain_lines(count).map(|line| write(&line)));
    let cell = |line: &str| format!("<w:tc>{}</w:tc>", samples::paragraph(line));
    let inline =
        |line: &str| format!("<row><c t=\"inlineStr\"><is><t>{line}</t></is></c><c><v>1.5</v></c></row>");
    let files = [
        ("a PDF of 2,000 lines", samples::pdf(&each(&|line| format!("0 -12 Td ({line}) Tj\n")))),
        ("a PDF with them side by side", samples::pdf(&each(&|line| format!("900 0 Td ({line}) Tj\n")))),
        ("a docx of 2,000 paragraphs", samples::docx(&each(&samples::paragraph))),
        (
            "a docx with them in one table",
            samples::docx(&format!(
                "<w:tbl>{}</w:tbl>",
                each(&|line| format!("<w:tr>{}</w:tr>", cell(line)))
            )),
        ),
        ("an xlsx of 2,000 rows", samples::xlsx(&each(&inline))),
    ];
    for (what, bytes) in files {
        site.put("document", bytes);
        rows.push((
            format!("`read_file` of {what}"),
            cost::tool(&site, "read_file", json!({"path": "document"})).await,
        ));
    }
    let file = site.workspace().join("document").display().to_string();
    rows.push((
        "`ask --attach` with that xlsx".into(),
        cost::command(&site, &["ask", "--attach", &file, "hi"]).await,
    ));
    rows
}

pub async fn pages(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    site.configure("tools.web.allow_private = ['127.0.0.1']");
    for (shape, markdown) in text::shapes(50_000 * scale) {
        // A page that is nested so deep is refused.
        if shape == "nested emphasis" {
            continue;
        }
        let mut html = String::new();
        let events = pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::ENABLE_TABLES);
        pulldown_cmark::html::push_html(&mut html, events);
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}/", listener.local_addr().expect("it is bound"));
        let server = tokio::spawn(axum::serve(listener, Router::new().fallback(Html(html))).into_future());
        let cost = cost::tool(&site, "web_fetch", json!({"url": url})).await;
        rows.push((format!("`web_fetch` of a page with 50 KB of text: {shape}"), cost));
        server.abort();
    }
    rows
}
