use std::sync::Arc;

use peacrab_core::{Caller, Effect, Scope, Tool, ToolOutput, TypedTool};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::runtime::Handle;

use super::{
    Memory, blocking,
    search::{read_hit, search},
};

const REMEMBER: &str = "Save one lasting fact about the user, for all later conversations.";
const FORGET: &str = "Remove the note with these exact words, and hide them from search.";
const SEARCH: &str = "Search your notes and past conversations by keywords.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Remember {
    fact: String,
    /// Words of an old fact that this corrects
    replaces: Option<String>,
    /// Only for today's note, which search finds
    today: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Flush {
    fact: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forget {
    text: String,
    all: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    query: Option<String>,
    /// Instead, a hit to read in full
    hit: Option<i64>,
}

impl Memory {
    /// `remember`, `forget` and `search_memory`. Each works on the memory of its caller's scope.
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let remember = |memory: &Self, scope: &Scope, Remember { fact, replaces, today }| {
            memory.notebook(scope).remember(
                &fact,
                replaces.as_deref().filter(|old| !old.is_empty()),
                today == Some(true),
            )
        };
        let forget = |memory: &Self, scope: &Scope, Forget { text, all }| {
            memory.notebook(scope).forget(&text, all == Some(true))
        };
        let mut tools = vec![
            self.tool("remember", REMEMBER, Effect::Changes, remember).build(),
            self.tool("forget", FORGET, Effect::Changes, forget).build(),
        ];
        if cfg!(feature = "search") {
            tools.push(self.search_tool());
        }
        tools
    }

    fn search_tool(self: &Arc<Self>) -> Arc<dyn Tool> {
        let search = |memory: &Self, scope: &Scope, Search { query, hit }| match hit {
            Some(hit) => read_hit(memory, scope, hit),
            None => search(memory, scope, &query.unwrap_or_default(), &Handle::current()),
        };
        self.tool("search_memory", SEARCH, Effect::ReadOnly, search)
            .rule("For anything said before that you no longer see, use search_memory.")
            .build()
    }

    /// A `remember` that can only add.
    pub(crate) fn flush_tool(self: &Arc<Self>) -> Arc<dyn Tool> {
        let flush = |memory: &Self, scope: &Scope, Flush { fact }| {
            memory.notebook(scope).remember(&fact, None, false)
        };
        self.tool("remember", REMEMBER, Effect::Changes, flush).build()
    }

    fn tool<A>(
        self: &Arc<Self>,
        name: &str,
        description: &str,
        effect: Effect,
        run: fn(&Self, &Scope, A) -> anyhow::Result<String>,
    ) -> TypedTool
    where
        A: JsonSchema + DeserializeOwned + Send + 'static,
    {
        let memory = self.clone();
        let call = move |arguments: A, caller: Caller| {
            let memory = memory.clone();
            async move {
                let turn = if effect == Effect::ReadOnly {
                    Some(memory.searching.clone().lock_owned().await)
                } else {
                    None
                };
                let answer = blocking(move || {
                    let _turn = turn;
                    run(&memory, &caller.scope, arguments)
                });
                answer.await.map(ToolOutput::new).map_err(ToolOutput::error)
            }
        };
        TypedTool::new(name, description, effect, call).public().group("memory")
    }
}
