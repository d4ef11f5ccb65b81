//! What a model sends: the stream of each dialect, and the thoughts and calls that small models put in their text.

use std::{collections::HashSet, io, sync::LazyLock};

use futures_util::{FutureExt, stream};
use peacrab_core::{
    Delta, Draft, Entry, ErrorKind, Event, Finish, Part, Reply, Request, Sink, Span, Transcript, project,
};
use peacrab_providers::{Api, Sieve, classify, decode};
use peacrab_testkit::FakeClock;
use serde_json::{Map, Value};

use crate::{
    agent::{AGENT, is_name},
    rig::{cuts, dice},
};

/// The reply does not depend on where the bytes are cut, and can be stored and sent back.
pub fn stream(api: Api, input: &[u8]) -> bool {
    classify(Some(400), &String::from_utf8_lossy(input));
    let whole = decoded(api, input, &[0, input.len()]);
    assert_eq!(decoded(api, input, &cuts(input.len(), &mut dice(input))), whole, "the cuts matter");
    whole.is_ok_and(|reply| is_sound(&reply))
}

fn decoded(api: Api, input: &[u8], cuts: &[usize]) -> Result<Reply, ErrorKind> {
    let content_type = if input.starts_with(b"{") { "application/json" } else { "text/event-stream" };
    let body = stream::iter(cuts.windows(2).map(|cut| io::Result::Ok(&input[cut[0]..cut[1]])));
    let mut draft = Draft::default();
    let finish = decode(api, content_type, body, &*FakeClock::new(), &mut draft).now_or_never();
    finish
        .expect("nothing is waited for")
        .map(|it| draft.finish(it, HashSet::new()))
        .map_err(|error| error.kind)
}

/// The same, and text that has no thought or call passes unchanged.
pub fn sieve(input: &[u8]) -> bool {
    let (text, mut dice) = (String::from_utf8_lossy(input), dice(input));
    let starts_in_thought = dice.usize(..8) == 0;
    let whole = sifted(&text, &[0, text.len()], starts_in_thought);
    assert_eq!(sifted(&text, &cuts(text.len(), &mut dice), starts_in_thought), whole, "the cuts matter");
    assert!(whole.calls().all(|call| ["look", "change"].contains(&&*call.name)), "not on offer: {whole:?}");
    if !starts_in_thought && !text.trim_start().starts_with("<think") {
        let is_kept =
            if whole.calls().count() > 0 { text.starts_with(&whole.text()) } else { text == whole.text() };
        assert!(is_kept, "the text changed: {whole:?}");
    }
    is_sound(&whole)
}

fn sifted(text: &str, cuts: &[usize], starts_in_thought: bool) -> Reply {
    static REQUEST: LazyLock<Request> = LazyLock::new(|| project(&AGENT, &Transcript::default()));
    let (mut sieve, mut draft) = (Sieve::new(&REQUEST, starts_in_thought), Draft::default());
    for cut in cuts.windows(2) {
        let piece = &text[text.floor_char_boundary(cut[0])..text.floor_char_boundary(cut[1])];
        sieve.push(Delta::Text(piece), &mut |delta| draft.push(delta));
    }
    sieve.finish(&mut |delta| draft.push(delta));
    draft.finish(Finish::Complete, HashSet::new())
}

/// Panics if vendors or the journal would not take `reply` back. Returns whether it has anything.
fn is_sound(reply: &Reply) -> bool {
    let mut ids = HashSet::new();
    for call in reply.calls() {
        let is_object = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        assert!(
            is_name(&call.id) && ids.insert(&call.id) && is_name(&call.name) && is_object,
            "bad: {call:?}"
        );
    }
    assert!(reply.usage.usd.is_none_or(|usd| usd >= 0.0), "a call earns money: {:?}", reply.usage);
    let at = Default::default();
    let event = Event::Reply {
        reply: reply.clone(),
        span: Span { from: at, to: at },
        estimate: 0,
        retries: Vec::new(),
    };
    let line = serde_json::to_vec(&Entry { n: 1, at, event }).unwrap();
    serde_json::from_slice::<Entry>(&line).expect("its line in the journal can be read");
    reply.parts.iter().any(|part| !matches!(part, Part::Reasoning { seal: Some(_), .. }))
}
