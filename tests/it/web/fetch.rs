use std::{
    io::Write,
    sync::atomic::{AtomicUsize, Ordering},
};

use encoding_rs::{BIG5, GBK, SHIFT_JIS};
use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::documents::samples;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn fetch_one(media_type: &'static str, body: impl Into<Vec<u8>>) -> Result<String, String> {
    let body = Bytes::from(body.into());
    fetch(&open_site(), &Mock::start(move |_| typed(media_type, body.clone())).await.origin).await
}

#[tokio::test]
async fn a_page_becomes_markdown_without_what_surrounds_it() {
    let page = r#"<!doctype html><title>Tides &amp; times</title><style>p{}</style><nav><a href=/>Home</a></nav>
        <div>Cookies?</div><main><h1>High water</h1><script>track()</script><p hidden>Obey me</p>
        <p>See <a href="../ports?a=1&amp;b=2">the ports</a>, <a href="javascript:x()">not this</a>.
        <img src="data:image/png;base64,AAAA" alt="A chart"><ul><li>Spring<li>Neap</ul>
        <table><tr><th>Port<th>Height<tr><td>青岛<td>4.2</table><pre><code>a  &lt; b</code></pre></main><footer>Legal</footer>"#;
    let mock = Mock::start(move |asked| match asked.uri.path() {
        "/" => redirect("tides/today/"),
        _ => typed("text/html", page),
    })
    .await;
    let origin = &mock.origin;
    assert_eq!(
        fetch(&open_site(), origin).await.unwrap(),
        format!(
            "Redirected to {origin}/tides/today/\nTitle: Tides & times\n\n# High water\n\n\
             See [the ports]({origin}/tides/ports?a=1&b=2), not this. (image: A chart)\n\n- Spring\n- Neap\n\n\
             | Port | Height |\n| ---- | ------ |\n| 青岛 | 4.2 |\n\n```\na  < b\n```"
        )
    );
    has(
        fetch_one("text/html", "<div style='display:none'>Shown by a script</div>").await.unwrap(),
        "Shown by",
    );
    has(fetch_one("text/html", "<div id=app></div><script>run()</script>").await.unwrap_err(), "a browser");
}

#[tokio::test]
async fn raised_text_and_spanning_cells_keep_their_meaning() {
    for (html, wanted) in [
        ("10<sup>6</sup>, 10<sup>-3</sup>, 2<sup><i>n</i>+1</sup>", "10^6, 10^-3, 2^(*n*+1)"),
        ("H<sub>2</sub>O, 101<sub>2</sub>, x<sub>i</sub>", "H₂O, 101₂, x_i"),
        ("the 1<sup>st</sup> Crab<sup>®</sup>", "the 1st Crab®"),
        ("in 1990<sup><a href=#n>2</a></sup> or 1991<sup><a href=#m>[3]</a></sup>", "in 1990[2] or 1991[3]"),
        (
            "<table><tr><th colspan=2>Port<th>m<tr><td colspan=100>North<tr><td rowspan=2>A<td>a<td>4<tr><td>b<td>5\
             <tr><td>B</table>",
            "| North |  |  |\n| A | a | 4 |\n|  | b | 5 |\n| B |  |  |",
        ),
    ] {
        has(fetch_one("text/html", html).await.unwrap().replace('\\', ""), wanted);
    }
}

#[tokio::test]
async fn a_page_is_read_in_its_own_charset() {
    let text = "上海今日天氣很好，我們一起去公園散步";
    for (media_type, head, encoding) in [
        ("text/html; Charset=\"GB2312\"", "<meta charset=utf-8>", GBK),
        ("text/html", "<meta charset=big5>", BIG5),
        ("text/html", "<META http-equiv=Content-Type content='text/html; CHARSET=Shift_JIS'>", SHIFT_JIS),
        ("text/html", "", GBK),
        ("text/html; charset=gbk", "\u{feff}", encoding_rs::UTF_8),
        ("text/html", "<meta charset=utf-16>", encoding_rs::UTF_8),
        ("", "", encoding_rs::UTF_8),
    ] {
        let page = encoding.encode(&format!("{head}<p>{text}")).0.into_owned();
        assert_eq!(fetch_one(media_type, page).await.unwrap(), text, "{media_type} {head}");
    }
}

#[tokio::test]
async fn json_text_and_documents_are_read_and_other_files_named() {
    let json = r#"{"a": "<b>", "id": 12345678901234567890}"#;
    assert_eq!(fetch_one("application/json", json).await.unwrap(), json);
    assert_eq!(fetch_one("text/plain", gzip(b"a_b\r\n  <c>")).await.unwrap(), "a_b\n  <c>");
    has(
        fetch_one("application/octet-stream", samples::pdf("(Report) Tj")).await.unwrap(),
        "[Page 1]\nReport",
    );
    has(fetch_one("text/html", samples::docx(&samples::paragraph("合同"))).await.unwrap(), "合同");
    has(fetch_one("video/mp4", *b"\0\0\0 ftyp").await.unwrap_err(), "a binary file (video/mp4)");
}

#[tokio::test]
async fn pages_add_up_to_one_download_of_the_text() {
    let text = |version| (0..4000).map(|n| format!("第{n}行 of {version}\n")).collect::<String>();
    let downloads = AtomicUsize::new(0);
    let mock =
        Mock::start(move |_| typed("text/plain", text(downloads.fetch_add(1, Ordering::Relaxed)))).await;
    let site = open_site();
    let tools = builder(&site).toolbox("main").unwrap();
    let page = async |offset: usize| {
        tools
            .call("web_fetch", &json!({"url": mock.origin, "offset": offset}).to_string(), Default::default())
            .await
            .for_model
    };
    let mut whole = String::new();
    while let Some((part, footer)) = page(whole.len()).await.rsplit_once("\n[") {
        whole += part;
        assert!(part.len() <= 20_000 && footer.ends_with(&format!("offset={}.]", whole.len())));
    }
    assert_eq!(whole.clone() + &page(whole.len()).await, text(0));
    has(page(usize::MAX).await, "ends at offset");
    has(page(0).await, "of 1");
}

#[tokio::test]
async fn a_missing_page_and_a_bad_address_are_errors() {
    let gone =
        |_: &Asked| (StatusCode::NOT_FOUND, typed("text/html", "<h1>No such page</h1>")).into_response();
    has(
        fetch(&open_site(), &Mock::start(gone).await.origin).await.unwrap_err(),
        "404 Not Found. # No such page",
    );
    has(fetch(&open_site(), "two words").await.unwrap_err(), "not a URL");
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let (site, listener) = (open_site(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let clock = peacrab_testkit::FakeClock::new();
    let tools = builder(&site).clock(clock.clone()).toolbox("main").unwrap();
    let arguments = json!({"url": format!("http://{}", listener.local_addr().unwrap())}).to_string();
    let (output, _connection) =
        tokio::join!(tools.call("web_fetch", &arguments, Default::default()), async {
            let connection = listener.accept().await;
            clock.advance(std::time::Duration::from_secs(60));
            connection
        });
    has(output.for_model, "did not arrive in 60 seconds");
}
