//! Large inputs.

use std::time::Instant;

use peacrab_testkit::{
    Dialect, Script, Site,
    measure::{median, processor_time, report, time},
};
use serde_json::json;

use crate::site;

pub async fn long_streams() {
    let site = site();
    let server = site.serve().await;
    for words in [1_000, 100_000] {
        let reply = (0..words).fold(Script::default(), |script, _| script.text("word "));
        site.model.will([reply]);
        let started = Instant::now();
        let response = server.send(&format!("long{words}"), "write").await;
        response.bytes().await.expect("a body");
        report(&format!("Relaying a stream of {words} chunks"), median(vec![started.elapsed()]));
    }
}

pub async fn dialects() {
    for (dialect, bytes) in Dialect::ALL
        .into_iter()
        .flat_map(|dialect| [10_000, 1_000_000, 3_000_000].map(|bytes| (dialect, bytes)))
    {
        let site = Site::new(env!("CARGO_BIN_EXE_peacrab"), dialect);
        site.configure(
            "agents.main.context_window = 100000000\nagents.main.summarise_after_tokens = 50000000",
        );
        site.model.otherwise(|_| Script::say("Done."));
        let server = site.serve().await;
        server.ask("warm", "hi").await;
        // The reply is one call, whose arguments the next request has to carry.
        site.model.will([(0..bytes / 2000)
            .fold(Script::default(), |script, _| script.text("word ".repeat(200)))
            .call("none", json!({"text": "word ".repeat(bytes / 10)}))]);
        let before = processor_time(&server);
        server.ask("s", "write").await;
        report(
            &format!("{dialect:?}: decoding, storing and re-encoding {} KB", bytes / 1000),
            median(vec![processor_time(&server) - before]),
        );
    }
}

pub async fn attachments() {
    let site = site();
    let photo = site.workspace().join("photo.jpg");
    image::RgbImage::from_fn(4000, 3000, |x, y| image::Rgb([x, y, x ^ y].map(|shade| shade as u8)))
        .save(&photo)
        .expect("a writable home");
    let ask = ["ask", "--attach", photo.to_str().expect("a plain path")];
    time("`ask --attach` with a photo of 12 megapixels", 3, async |_| _ = site.run(&ask).await.answer())
        .await;
}

pub async fn file_tools() {
    let site = site();
    let page = "The quick brown fox jumps over the lazy dog.\n".repeat(230);
    (0..10_000).for_each(|n| site.put(format!("tree/{}/{n}.txt", n % 100), &page));
    site.put("large.log", page.repeat(10_000));
    for (what, tool, arguments) in [
        (
            "`search_files` in 10,000 files, 100 MB",
            "search_files",
            json!({"path": "tree", "content": "needle"}),
        ),
        ("`read_file` at the end of 100 MB", "read_file", json!({"path": "large.log", "offset": 2_299_999})),
    ] {
        time(what, 3, async |_| _ = site.run(&["tool", "run", tool, &arguments.to_string()]).await.answer())
            .await;
    }
}

/// Half English and half Chinese, with words drawn as unevenly as a language's are.
pub async fn search() {
    let (site, mut random) = (site(), fastrand::Rng::with_seed(1));
    let mut word = |is_chinese: bool| {
        let rank = 50_000f64.powf(random.f64()) as u32;
        let ideograph = |n: u32| char::from_u32(0x4E00 + n % 3000).expect("an ideograph");
        if is_chinese {
            format!("{}{}", ideograph(rank), ideograph(rank * 7 / 3))
        } else {
            format!("word{rank} ")
        }
    };
    let server = site.serve().await;
    for n in 0..25_000 {
        let text: String = (0..if n % 2 == 0 { 670 } else { 500 }).map(|_| word(n % 2 == 0)).collect();
        server.ask(&format!("s{}", n / 25), &text).await;
        site.model.take_requests();
    }
    let search = async |query: &str| {
        _ = site.run(&["tool", "run", "search_memory", &json!({"query": query}).to_string()]).await.answer()
    };
    time("First search, which indexes 100 MB in 1,000 sessions", 1, async |_| search("word1").await).await;
    for query in ["word40000", "word1 word2 word3 word5 word900 word31000", "丁丂丂丄七万丐严", "丁"]
    {
        time(&format!("`search_memory` for {query}"), 9, async |_| search(query).await).await;
    }
    time("Deleting one of those sessions", 1, async |_| {
        _ = site.run(&["sessions", "delete", "s500"]).await.answer()
    })
    .await;
}
