//! Tools for a model whose server takes none: they go into the prompt, and calls and results into the text.

use peacrab_core::{Item, Part, Request};
use serde_json::json;

const HOW_TO_CALL: &str = r#"To call one, end your reply with this on a line of its own, and wait for the result:
<tool_call>{"name": "NAME", "arguments": {}}</tool_call>"#;

pub(crate) fn tools_as_text(request: &mut Request) {
    if request.tools.is_empty() {
        return;
    }
    request.system += "\n\n# Tools\n";
    for tool in request.tools.drain(..) {
        request.system +=
            &format!("- {}: {} Arguments: {}\n", tool.name, tool.description, tool.schema()["properties"]);
    }
    request.system += HOW_TO_CALL;
    for item in &mut request.items {
        match item {
            Item::Result { content, .. } => {
                *item = Item::User(format!("<tool_response>\n{content}\n</tool_response>"))
            }
            Item::Assistant(reply) => {
                let calls = reply.calls().map(|call| {
                    format!(
                        "\n<tool_call>{{\"name\": {}, \"arguments\": {}}}</tool_call>",
                        json!(call.name),
                        call.arguments
                    )
                });
                let text = reply.text().trim_end().to_owned() + &calls.collect::<String>();
                reply.parts = vec![Part::Text { text: text.trim_start().into() }];
            }
            Item::User(_) | Item::Image(..) => {}
        }
    }
}
