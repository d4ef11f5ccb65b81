//! The arguments of tools, and what they read, run and fetch.

use std::io::Write;

use axum::response::{IntoResponse, Redirect};
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use serde_json::json;

use super::*;
use crate::{documents::samples::*, mcp::Notes};

#[tokio::test]
async fn arguments_and_files() {
    let site = site();
    site.configure("market = { data_dir = 'workspace', sources = ['files'] }");
    sparse(&site.workspace().join("600901.csv"), "date,open,high,low,close\n");
    sparse(&site.workspace().join("big.pdf"), "%PDF-");
    let long = |bytes: usize| "1".repeat(bytes + 1);
    let job = |message: String, cron: String| json!({"action": "add", "message": message, "cron_expr": cron});
    for (input, figure, tool, arguments) in [
        ("A search pattern", "8000 bytes", "search_files", json!({"content": "\\w".repeat(30_000)})),
        ("A search pattern", "8000 bytes", "search_files", json!({"name": "*a".repeat(50_000)})),
        (
            "A file to edit",
            "16 MB",
            "edit_file",
            json!({"path": "600901.csv", "old_text": "a", "new_text": "b"}),
        ),
        ("A document", "32 MB", "read_file", json!({"path": "big.pdf"})),
        ("A fact to remember", "2000 bytes", "remember", json!({"fact": long(2000)})),
        ("A command", "128000 bytes", "exec", json!({"command": long(128_000)})),
        ("A command's output", "256 MB", "exec", json!({"command": "yes"})),
        ("A web search", "400 characters", "web_search", json!({"query": long(400)})),
        ("A job", "8000 bytes", "cron", job(long(8000), "0 9 * * *".into())),
        ("A job", "500 bytes", "cron", job("Tea".into(), "1,".repeat(50_000) + "1 * * * *")),
        ("A market question", "10000", "stock_history", json!({"symbol": "600901", "days": 10_001})),
        ("A market file", "16 MB", "stock_history", json!({"symbol": "600901"})),
    ] {
        refused(input, figure, &tool_said(&site, tool, &arguments).await);
    }
    let search = json!({"content": "((a{1000}){1000}){1000}"});
    has(tool_said(&site, "search_files", &search).await, "exceeds size limit");
}

#[tokio::test]
async fn an_endless_hook() {
    let site = site();
    site.configure("hooks = [{ on = 'tool_call', command = 'yes' }]");
    refused("A hook's output", "16 MB", &tool_said(&site, "list_dir", &json!({"path": "."})).await);
}

#[tokio::test]
async fn documents_that_unpack_to_too_much() {
    let zip_bomb = docx(&" ".repeat(129 << 20));
    let mut liar = zip_bomb.clone();
    let directory = liar.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    for size in [22, directory + 24] {
        liar[size..size + 4].copy_from_slice(&100_u32.to_le_bytes());
    }
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(&vec![b' '; 33 << 20]).unwrap();
    let zlib = zlib.finish().unwrap();
    let wide_rows: String =
        (1..999).map(|n| format!(r#"<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>"#)).collect();
    let site = site();
    let read = async |bytes: Vec<u8>| {
        site.put("f", bytes);
        tool_said(&site, "read_file", &json!({"path": "f"})).await
    };
    for (figure, bytes) in [
        ("128 MB", zip_bomb),
        ("128 MB", pdf(&format!("/Self Do /Self Do /Self Do ({}) Tx", " ".repeat(9999)))),
        ("32 MB", pdf_of("/Filter/FlateDecode", &zlib)),
        ("32 MB", pdf_of("/Type/ObjStm/N 1/First 0/Filter/FlateDecode", &zlib)),
        ("16 MB", xlsx(&wide_rows)),
    ] {
        refused("A document", figure, &read(bytes).await);
    }
    has(read(liar).await, "Cannot read f: it ");
    has(read(docx(&"<w:p>".repeat(100_000))).await, "too deeply nested");
}

#[tokio::test]
async fn pages_that_are_endless_or_deep() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&[0; 1 << 20]).unwrap();
    let bomb = gzip.finish().unwrap().repeat(1000);
    let origin = source(move |path| {
        let page: Body = match path {
            "/endless" => endless_line(),
            "/bomb" => bomb.clone().into(),
            "/long" => "a".repeat(11 << 20).into(),
            "/deep" => "<div>".repeat(1_000_000).into(),
            "/misplaced" => format!("<table>{}", "<div>".repeat(1_000_000)).into(),
            _ => return Redirect::to("/ring").into_response(),
        };
        ([("content-type", "text/html")], page).into_response()
    })
    .await;
    let site = site();
    site.configure("tools.web.allow_private = ['127.0.0.1']");
    for (input, figure, path) in [
        ("A download", "32 MB", "endless"),
        ("A download", "32 MB", "bomb"),
        ("A download", "10 ", "ring"),
        ("A web page", "10 MB", "long"),
        ("A web page", "1000 deep", "deep"),
        ("A web page", "1000 deep", "misplaced"),
    ] {
        refused(
            input,
            figure,
            &tool_said(&site, "web_fetch", &json!({"url": format!("{origin}/{path}")})).await,
        );
    }
}

#[tokio::test]
async fn services_that_never_stop() {
    let origin = source(|_| ([("content-type", "application/json")], endless_line()).into_response()).await;
    let site = site();
    site.configure(&format!(
        "market = {{ sources = ['tencent'], tencent.base_url = '{origin}' }}\n\
         tools.web = {{ search = ['searxng'], searxng.base_url = '{origin}' }}"
    ));
    refused("A market reply", "4 MB", &tool_said(&site, "stock_quote", &json!({"symbol": "600901"})).await);
    refused("A web search", "4 MB", &tool_said(&site, "web_search", &json!({"query": "crabs"})).await);

    site.configure(&format!("mcp.endless.url = '{origin}'"));
    stated("An MCP message", "16 MB");
    has(said(&site, &["tool", "list"]).await, &format!("maximum size of {} bytes", 16 << 20));
}

#[tokio::test]
async fn an_mcp_server_that_lists_too_much() {
    let tools = |count, bytes| {
        let schema = json!({"type": "object", "title": "a".repeat(bytes)});
        Value::from_iter((0..count).map(|n| json!({"name": format!("t{n}"), "inputSchema": schema})))
    };
    for (input, figure, tools) in [
        ("An MCP server's list", "5000 tools", tools(5001, 0)),
        ("An MCP server's list", "16 MB", tools(170, 100_000)),
        ("An MCP tool", "64 KB", tools(1, 65 << 10)),
    ] {
        let site = site();
        Notes::at(&site, "").offer(tools);
        refused(input, figure, &said(&site, &["tool", "list"]).await);
    }
}
