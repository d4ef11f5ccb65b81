//! Tests through the real binary and real sockets, in one program so that it links once.
//!
//! The ignored ones need the corpus, a real model, Python or tmux; `.ci/run` provides those.

mod api;
mod ask;
mod attachments;
mod bus;
mod catalogue;
mod channels;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod compaction;
mod config;
mod corpus;
mod crash;
mod dialects;
mod doctor;
mod documents;
mod eval;
mod fallback;
mod files;
mod guards;
mod hardware;
mod homes;
mod import;
mod init;
mod journal;
mod limits;
mod local;
mod market;
mod mcp;
mod memory;
mod models;
mod operating;
mod overflow;
mod page;
mod projection;
mod prompt;
mod pruning;
mod real;
mod schedule;
mod scheduling;
mod shipping;
mod skills;
mod small_models;
mod spending;
mod sub_agents;
mod support;
mod terminal;
mod tiers;
mod tools;
mod web;
