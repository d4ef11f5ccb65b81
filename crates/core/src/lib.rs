//! The agent loop, and the journal that it runs on.
//!
//! A session is a list of [`Event`]s. Folding them gives a [`Transcript`]; both the next step of a
//! turn and the conversation sent to the model are pure functions of that. Start reading at
//! [`run_turn`].
//!
//! This crate knows no HTTP, file, vendor or channel. Those come in through [`Model`], [`Tool`],
//! [`Notes`], [`Store`], [`Observer`] and [`Clock`].

mod agent;
mod attachment;
pub mod bounded;
mod choices;
mod clock;
mod cluster;
pub mod config;
mod context;
mod journal;
mod model;
mod progress;
mod reply;
mod secrets;
mod shelf;
pub mod shield;
mod spending;
pub mod text;
pub mod timeline;
mod tools;
mod turn;

pub use agent::{Agent, Scope};
pub use attachment::{Attachment, File, Senses};
pub use choices::{Catalogue, Choices, Effort, MidTurn};
pub use clock::{Clock, SystemClock, within};
pub use cluster::{Cluster, Feed, Folders, Frames, Peers, Responder, Update};
pub use context::{
    breakdown::breakdown,
    clear,
    limits::ContextLimits,
    project,
    prompt::{IsForgotten, Notes, Pin, Section},
    summary::{Occasion, summarise, summary_is_due},
};
pub use journal::{
    archive::{Turns, read_recent, turns_before},
    checkpoint::{Anchor, Cause, Checkpoint, LearntWindow},
    event::{Earlier, Ending, Entry, Event, Message, Origin, Repair, Retry, Span, Status, ToolResult},
    key::SessionKey,
    session::Session,
    store::{Journal, JournalError, Listing, Log, Position, Record, Store},
    transcript::Transcript,
    turn::{Aside, CallState, Round, Tripped, Turn},
};
pub use model::{Delta, ErrorKind, Facts, Item, Model, ModelError, Request, Sink};
pub use progress::{Observer, Outcome, Progress};
pub use reply::{Finish, Part, Reply, ToolCall, Usage};
pub use secrets::Secrets;
pub use shelf::{Change, Entries, Shelf, part_of};
pub use spending::{
    Charge, Ledger, Price, Reckoning, Tally, Totals, charges_of_last,
    meter::{Caps, Metered},
};
pub use tools::{
    compact::compact_tool,
    hook::{Hook, Hooks, Verdict},
    output::{Enclosure, Spent, ToolOutput},
    permission::{Grants, Permission},
    policy::{Layer, Policy, Rule, When, fits},
    recall::recall_tool,
    sub_agent::{
        Background, Helper, delete_with_helpers, hand_off_tool, sub_agent_family, sub_agent_key,
        sub_agent_keys, sub_agent_tool,
    },
    tool::{Caller, Effect, MAX_NAME_BYTES, Offer, Offered, Tool, ToolSource, ToolSpec, is_name_char},
    toolbox::Toolbox,
    typed::{TypedTool, tool},
};
pub use turn::{
    approval::{Answer, Approval},
    draft::Draft,
    guards::{Guards, Limit},
    interrupt::Signal,
    run_turn,
    step::CONTINUE,
    trigger::Trigger,
};
