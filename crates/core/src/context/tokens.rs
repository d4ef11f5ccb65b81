//! Token counts: the server's for what it has seen, and a guess for what is new.

use crate::{Item, Part, Request, ToolSpec, Usage};

/// What a role, an id and their marks add to a message.
const PER_MESSAGE: usize = 5;

/// About what vendors charge for an image of the size that is stored.
const PER_IMAGE: usize = 1600;

/// About four ASCII characters make a token, and any other character, such as a Chinese one, is one.
pub fn of_text(text: &str) -> usize {
    let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|byte| *byte >= 0xC0).count() };
    (text.chars().count() - wide).div_ceil(4) + wide
}

pub fn of_item(item: &Item) -> usize {
    let of_part = |part: &Part| match part {
        Part::Text { text } | Part::Reasoning { text, .. } => of_text(text),
        Part::Call(call) => PER_MESSAGE + of_text(&call.name) + of_text(&call.arguments),
    };
    PER_MESSAGE
        + match item {
            Item::User(text) | Item::Result { content: text, .. } => of_text(text),
            Item::Image(..) => PER_IMAGE,
            Item::Assistant(reply) => reply.parts.iter().map(of_part).sum(),
        }
}

pub fn of_tool(tool: &ToolSpec) -> usize {
    2 * PER_MESSAGE + of_text(&tool.name) + of_text(&tool.description) + of_text(tool.parameters.get())
}

pub fn of_request(request: &Request) -> usize {
    let tools = request.tools.iter().map(|tool| of_tool(tool));
    of_text(&request.system) + tools.chain(request.items.iter().map(of_item)).sum::<usize>()
}

/// One request, as guessed and as the server counted it.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub estimate: usize,
    pub counted: usize,
}

impl Measure {
    /// `None` if the server gave no count.
    pub fn new(estimate: usize, usage: Usage) -> Option<Self> {
        (estimate > 0 && usage.input > 0)
            .then(|| Self { estimate, counted: usage.input.min(u32::MAX.into()) as usize })
    }

    /// The size of a later request that is guessed at `estimate`.
    pub fn correct(self, estimate: usize) -> usize {
        match estimate.checked_sub(self.estimate) {
            Some(new) => self.counted.saturating_add(new),
            None => (self.counted as f64 * estimate as f64 / self.estimate as f64) as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chinese_character_counts_as_much_as_four_letters() {
        assert_eq!([of_text("上证指数"), of_text("sixteen letters."), of_text("买 100 股")], [4, 4, 4]);
    }
}
