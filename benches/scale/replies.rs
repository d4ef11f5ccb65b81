//! A long reply of each shape, streamed to each interface.

use std::time::Duration;

use peacrab_testkit::{Script, Site, answer, telegram::FakeTelegram};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    cost::{self, Cost, Rows},
    text,
};

const CHUNK_BYTES: usize = 50;
/// Long enough for a draft to be shown in a chat, and a frame in the page.
const CHAT_PAUSE: Duration = Duration::from_millis(450);
const PAGE_PAUSE: Duration = Duration::from_millis(45);

/// The reply comes in `bursts`, with `pause` after each.
async fn each_shape(
    interface: &str,
    scale: usize,
    (bursts, pause): (usize, Duration),
    measure: impl AsyncFn(&Site) -> Cost,
) -> Rows {
    let mut rows = Rows::new();
    for (shape, markdown) in text::shapes(20_000 * scale) {
        let (site, mut script, mut rest) = (crate::site(), Script::default(), markdown.as_str());
        for left in (0..bursts).rev() {
            while rest.len() > markdown.len() * left / bursts {
                let chunk;
                (chunk, rest) = rest.split_at(rest.ceil_char_boundary(CHUNK_BYTES));
                script = script.text(chunk);
            }
            script = script.pause(pause);
        }
        site.model.will([script]);
        rows.push((format!("A reply of 20 KB {interface}: {shape}"), measure(&site).await));
    }
    rows
}

pub async fn terminal(scale: usize) -> Rows {
    each_shape("in the terminal", scale, (1, Duration::ZERO), async |site| {
        let mut ask = cost::timed(site, &["ask", "write"]);
        cost::run(ask.env("TERM", "xterm").stdout(screen())).await
    })
    .await
}

/// A pseudo-terminal whose output is thrown away.
fn screen() -> std::fs::File {
    cfg_select! {
        unix => {
            use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
            let far = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).expect("a terminal");
            let name = grantpt(&far).and_then(|()| unlockpt(&far)).and_then(|()| ptsname(&far, []));
            let near = std::fs::File::create(name.expect("a name").to_str().expect("a plain name"));
            std::thread::spawn(|| std::io::copy(&mut std::fs::File::from(far), &mut std::io::sink()));
            near.expect("it opens")
        }
        _ => panic!("it needs Linux"),
    }
}

pub async fn api(scale: usize) -> Rows {
    each_shape("over the API", scale, (1, Duration::ZERO), async |site| {
        let server = site.serve().await;
        cost::during(&server, async { answer(server.send("s", "write").await).await }).await
    })
    .await
}

/// Until all its messages are in the outbox. They leave it at the service's pace.
pub async fn telegram(scale: usize) -> Rows {
    each_shape("on Telegram", scale, (1, CHAT_PAUSE), async |site| {
        let telegram = FakeTelegram::start().await;
        site.configure(&(telegram.config() + "telemetry.log_format = 'json'\nowners = ['telegram:7']\nchannels.telegram.debounce_ms = 0"));
        let server = site.serve().await;
        let queued = async {
            telegram.write(7, 7, "write");
            server.logged("turn ended").await;
            while cost::during(&server, sleep(Duration::from_millis(50))).await.processor.as_millis() > 2 {}
        };
        cost::during(&server, queued).await
    })
    .await
}

/// The server's share, with a reply that takes as much longer to come as it is longer.
pub async fn page(scale: usize) -> Rows {
    each_shape("in the page", scale, (3 * scale, PAGE_PAUSE), async |site| {
        let (server, names) = (site.serve().await, "agent=main&session=s");
        let mut feed = cost::get(&server, &format!("feed?{names}")).await;
        let post = server.client.post(format!("{}/page/messages?{names}", server.origin));
        let shown = async {
            let message = json!({"id": "m", "text": "write"}).to_string();
            post.bearer_auth(Site::TOKEN).body(message).send().await.expect("a response");
            let mut updates = String::new();
            while !updates.contains("\"status\":\"answered\"") {
                updates.drain(..updates.floor_char_boundary(updates.len().saturating_sub(20)));
                updates += &String::from_utf8_lossy(&feed.chunk().await.ok().flatten().expect("it goes on"));
            }
        };
        cost::during(&server, shown).await
    })
    .await
}
