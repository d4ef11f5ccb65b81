//! What must hold of each parser, whatever its input.
//!
//! A [`Target`] gives bytes to a part of the product and panics if a property fails. `cargo test` plays
//! each on the files in `seeds/NAME` and on seeded changes to them; the script `run` has libFuzzer do so.

mod agent;
mod documents;
mod import;
mod journal;
mod markdown;
mod market;
mod mutator;
mod replies;
mod rig;

use std::{fs, path::Path};

pub use mutator::Mutator;
use peacrab_import::Peer;
use peacrab_providers::Api;

/// A parser with its properties.
#[derive(Clone, Copy)]
pub struct Target {
    /// Also the name of its folder of seeds.
    pub name: &'static str,
    /// How many changed seeds `cargo test` has time for.
    pub rounds: usize,
    check: fn(&[u8]) -> bool,
}

/// All of them.
pub const TARGETS: &[Target] = &[
    Target { name: "anthropic", rounds: 500, check: |input| replies::stream(Api::Anthropic, input) },
    Target { name: "gemini", rounds: 500, check: |input| replies::stream(Api::Gemini, input) },
    Target { name: "openai-chat", rounds: 500, check: |input| replies::stream(Api::OpenaiChat, input) },
    Target {
        name: "openai-responses",
        rounds: 500,
        check: |input| replies::stream(Api::OpenaiResponses, input),
    },
    Target { name: "sieve", rounds: 2000, check: replies::sieve },
    Target { name: "journal", rounds: 100, check: journal::resume },
    Target { name: "chunker", rounds: 200, check: markdown::in_chats },
    Target { name: "terminal", rounds: 500, check: markdown::in_a_terminal },
    Target { name: "market-replies", rounds: 100, check: market::replies },
    Target { name: "market-files", rounds: 100, check: market::files },
    Target { name: "nanobot", rounds: 10, check: |input| import::home(Peer::Nanobot, input) },
    Target { name: "openclaw", rounds: 10, check: |input| import::home(Peer::OpenClaw, input) },
    Target { name: "picoclaw", rounds: 10, check: |input| import::home(Peer::PicoClaw, input) },
    Target { name: "docx", rounds: 200, check: documents::docx },
    Target { name: "pdf", rounds: 200, check: documents::pdf },
];

impl Target {
    /// Panics with the list of names if there is none of this one.
    pub fn named(name: &str) -> Self {
        let names = || TARGETS.iter().map(|target| target.name).collect::<Vec<_>>().join(", ");
        *TARGETS.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("the targets are: {}", names()))
    }

    /// Panics if a property fails. Returns whether the parser took the input, as it must take each seed.
    pub fn check(&self, input: &[u8]) -> bool {
        (self.check)(input)
    }

    /// Its well-formed inputs, in the order of their names.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(self.name);
        let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| fs::read(path).unwrap()).collect()
    }
}
