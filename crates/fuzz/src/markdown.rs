//! A model's Markdown on its way to a chat app or a terminal. Each `W` in the input stands for a letter that
//! occurs nowhere else, so that one which is lost shows.

#[path = "../../../src/cli/terminal/markdown.rs"]
mod terminal;

use std::{
    collections::BTreeSet,
    ops::RangeInclusive,
    sync::{Arc, LazyLock},
};

use peacrab_channels::{
    ChannelsConfig, SERVICES,
    render::{Mark, Sizes, Style, Text, pieces, settled},
};
use peacrab_core::{Clock, config::Environment};
use peacrab_testkit::{FakeClock, telegram::visible};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::rig::dice;

const LETTERS: RangeInclusive<char> = '\u{AC00}'..='\u{D7A3}';

/// The style of each service. Making an adapter connects to nothing.
static STYLES: LazyLock<Vec<(&str, &dyn Style)>> = LazyLock::new(|| {
    let setting = |key| match key {
        "base_url" => "http://127.0.0.1",
        "user" => "@crab:example.org",
        "app_token" => "xapp-made-up",
        _ => "xoxb-made-up-and-long-enough",
    };
    let (environment, clock) = (Environment::default(), FakeClock::new() as Arc<dyn Clock>);
    let styles = SERVICES.iter().map(|service| {
        let keys = service.keys.iter().filter(|key| key.is_usual).map(|key| (key.name, setting(key.name)));
        let config: ChannelsConfig =
            serde_json::from_value(json!({service.name: Value::from_iter(keys)})).unwrap();
        (service.name, config.adapter(service.name, &environment, &clock).unwrap().profile().style)
    });
    styles.collect()
});

/// Pieces fit, lose no text, and are valid alone. None holds a tag, an image or a ping that the service would obey.
pub fn in_chats(input: &[u8]) -> bool {
    let (markdown, mut dice) = (numbered(input), dice(input));
    let (service, style) = STYLES[dice.usize(..STYLES.len())];
    let style = Narrow(style, dice.usize(150..600));
    let sizes = if dice.bool() {
        Sizes::Full
    } else {
        Sizes::Blocks { min: dice.usize(..60), max: dice.usize(30..200) }
    };
    let pieces = pieces(&markdown, &style, sizes);
    for piece in &pieces {
        assert!(style.length(piece) <= style.limit(), "too long for {service}: {piece:?}");
        assert!(!piece.plain.trim().is_empty() && !piece.markup.trim().is_empty(), "blank: {piece:?}");
        match service {
            "telegram" => _ = visible(&piece.markup).expect("Telegram takes it"),
            "slack" => {
                assert!(!piece.markup.contains("<!") && !piece.markup.contains("<@"), "a ping: {piece:?}")
            }
            "dingtalk" | "feishu" => {
                assert!(!has_tag_or_image(&piece.markup), "{service} would obey {piece:?}")
            }
            _ => {}
        }
    }
    let plain: String = pieces.iter().map(|piece| &*piece.plain).collect();
    assert_nothing_is_lost(&markdown, &plain);
    let so_far = &markdown[..markdown.floor_char_boundary(dice.usize(..=markdown.len()))];
    assert!(so_far.starts_with(&settled(so_far)), "what is shown early was not written: {so_far:?}");
    !pieces.is_empty()
}

/// No text is lost, at any width.
pub fn in_a_terminal(input: &[u8]) -> bool {
    let (markdown, mut dice) = (numbered(input), dice(input));
    let (mut screen, columns) = (terminal::Markdown::new(dice.bool()), dice.usize(1..120));
    let shown =
        markdown.lines().map(|line| screen.line(line, columns)).collect::<String>() + &screen.finish(columns);
    assert_nothing_is_lost(&markdown, &shown);
    !shown.is_empty()
}

/// Stands in for what the binary gives [`terminal`], which only drops control characters.
fn harmless(text: &str) -> String {
    text.into()
}

/// Unicode keeps the two characters that are dropped for a program's own use, and the renderers use them.
fn numbered(input: &[u8]) -> String {
    let (text, mut letters) =
        (String::from_utf8_lossy(input).replace(['\u{FDD0}', '\u{FDD1}'], ""), LETTERS.cycle());
    text.chars().filter_map(|c| if c == 'W' { letters.next() } else { Some(c) }).collect()
}

/// The title of a link shows only under a mouse, so it may go.
fn assert_nothing_is_lost(markdown: &str, shown: &str) {
    let mut kept: BTreeSet<char> = shown.chars().collect();
    for event in [markdown].into_iter().chain(markdown.lines().map(str::trim)).flat_map(Parser::new) {
        if let Event::Start(Tag::Link { title, .. } | Tag::Image { title, .. }) = event {
            kept.extend(title.chars());
        }
    }
    let lost: String = markdown.chars().filter(|c| LETTERS.contains(c) && !kept.contains(c)).collect();
    assert!(lost.is_empty(), "{lost} of {markdown:?} is not in {shown:?}");
}

fn has_tag_or_image(markup: &str) -> bool {
    Parser::new_ext(markup, Options::ENABLE_STRIKETHROUGH)
        .any(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })))
}

/// A service's style with a lower limit, so that short inputs are cut too.
struct Narrow(&'static dyn Style, usize);

impl Style for Narrow {
    fn escape(&self, text: &str, is_code: bool) -> String {
        self.0.escape(text, is_code)
    }

    fn wrap(&self, mark: &Mark, inner: &str) -> String {
        self.0.wrap(mark, inner)
    }

    fn limit(&self) -> usize {
        self.1
    }

    fn length(&self, text: &Text) -> usize {
        self.0.length(text)
    }
}
