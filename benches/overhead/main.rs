//! What peacrab itself costs: the real binary against a fake model that takes no time.
//!
//! Run it with `cargo bench --bench overhead [SCENE…]`. Times are medians. It needs Linux, for `/proc`, and
//! Python and OpenSSL, for TLS.

mod chats;
mod crowds;
mod large;
mod tools;
mod turns;

use peacrab_testkit::{Dialect, Script, Site, scenes};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    scenes![
        turns::start_up(),
        turns::turns(),
        crowds::hundred(),
        crowds::five_thousand(),
        large::long_streams(),
        large::dialects(),
        large::file_tools(),
        tools::commands(),
        tools::stopping(),
        tools::streamed_calls(),
        turns::old_sessions(),
        large::search(),
        large::attachments(),
        chats::chats(),
        chats::resting_chats(),
    ];
}

fn site() -> Site {
    let site = Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat);
    site.model.otherwise(|_| Script::say("Done."));
    site
}
