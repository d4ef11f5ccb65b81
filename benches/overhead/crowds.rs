//! Many sessions at once, and what they leave behind.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use peacrab_testkit::{
    Script, Server, Site, answer,
    measure::{median, memory, processor_time, report},
};

use crate::site;

pub async fn hundred() {
    let site = site();
    at_once(&site, &site.serve().await, 100, Duration::from_millis(500)).await;
}

pub async fn five_thousand() {
    // This process holds both ends of each turn, and the server starts with what a login shell allows.
    peacrab_os::files::allow_many();
    let site = site();
    let mut serve = site.program("sh");
    serve.args(["-c", "ulimit -Sn 1024 && exec \"$0\" serve"]).arg(site.command(&[]).as_std().get_program());
    let server = Server::start(&mut serve).await;
    at_once(&site, &server, 5000, Duration::from_secs(2)).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    report("Memory 10 s after they have gone", memory(&server, "VmRSS"));
    report("Of which not the program's files", memory(&server, "RssAnon"));
}

async fn at_once(site: &Site, server: &Server, sessions: usize, thinking: Duration) {
    site.model.otherwise(move |_| Script::default().pause(thinking).text("Done."));
    let started = Instant::now();
    let turns = (0..sessions).map(|n| {
        let request = server.message(&format!("p{n}"), "hi", false).header("connection", "close");
        tokio::spawn(async { answer(request.send().await.expect("a response")).await })
    });
    let answers = join_all(turns).await;
    let what = format!("{sessions} sessions at once, model takes {thinking:?}");
    report(&what, median(vec![started.elapsed()]));
    assert!(answers.into_iter().all(|answer| answer.is_ok_and(|it| it == "Done.")));
    report("Processor time of the main thread", median(vec![processor_time(server)]));
    report("Peak memory meanwhile", memory(server, "VmHWM"));
}
