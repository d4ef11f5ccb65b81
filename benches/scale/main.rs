//! Each feature at its usual size and at ten times that, through each interface where users meet it.
//!
//! `cargo bench --bench scale [SCENE…]` prints a table. It needs Linux, bash and GNU `time`.

mod cost;
mod documents;
mod files;
mod history;
mod jobs;
mod market;
mod moving_in;
mod replies;
mod sessions;
mod text;

use peacrab_testkit::{Dialect, Script, Site, scenes};

use crate::cost::{Cost, Rows};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| What, at 1× | Processor, ms | At 10× | Ratio | Clock at 10×, ms | Peak MB | At 10× |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    scenes![
        play(sessions::many),
        play(history::long_session),
        play(history::usage),
        play(files::notes),
        play(files::tools),
        play(files::skills),
        play(documents::formats),
        play(documents::pages),
        play(replies::terminal),
        play(replies::api),
        play(replies::telegram),
        play(replies::page),
        play(moving_in::conversations),
        play(jobs::waiting),
        play(market::analyses),
    ];
}

/// A scene multiplies its sizes by its argument.
async fn play(scene: impl AsyncFn(usize) -> Rows) {
    for ((what, usual), (_, large)) in scene(1).await.into_iter().zip(scene(10).await) {
        let Cost { processor, clock, peak_mb } = large;
        let [before, after, clock] = [usual.processor, processor, clock].map(|it| it.as_secs_f64() * 1000.0);
        let (ratio, peak_before) = (after / before, usual.peak_mb);
        println!(
            "| {what} | {before:.1} | {after:.1} | {ratio:.1} | {clock:.0} | {peak_before:.0} | {peak_mb:.0} |"
        );
    }
}

fn site() -> Site {
    let site = Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat);
    site.model.otherwise(|_| Script::say("Done."));
    site
}
