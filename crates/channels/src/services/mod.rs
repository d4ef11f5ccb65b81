//! The adapters. Each exports one `SERVICE`, and has a cargo feature of its name.

#[cfg(feature = "bridge")]
mod bridge;
#[cfg(feature = "dingtalk")]
mod dingtalk;
#[cfg(feature = "discord")]
mod discord;
#[cfg(feature = "feishu")]
mod feishu;
#[cfg(feature = "matrix")]
mod matrix;
#[cfg(feature = "slack")]
mod slack;
#[cfg(feature = "telegram")]
mod telegram;

#[cfg(any(feature = "dingtalk", feature = "feishu"))]
mod access_token;
#[cfg(any(feature = "discord", feature = "slack"))]
mod bookmarks;
#[cfg(any(feature = "dingtalk", feature = "feishu"))]
mod json_markdown;
#[cfg(any(feature = "discord", feature = "matrix", feature = "slack"))]
mod lookup;
#[cfg(any(feature = "discord", feature = "slack"))]
mod patience;

use crate::Service;

/// The names of all chat services, in this build or not.
pub(crate) const NAMES: [&str; 8] =
    ["bridge", "dingtalk", "discord", "feishu", "lark", "matrix", "slack", "telegram"];

/// The chat services of this build.
pub static SERVICES: &[Service] = &[
    #[cfg(feature = "bridge")]
    bridge::SERVICE,
    #[cfg(feature = "dingtalk")]
    dingtalk::SERVICE,
    #[cfg(feature = "discord")]
    discord::SERVICE,
    #[cfg(feature = "feishu")]
    feishu::SERVICE,
    #[cfg(feature = "feishu")]
    feishu::LARK,
    #[cfg(feature = "matrix")]
    matrix::SERVICE,
    #[cfg(feature = "slack")]
    slack::SERVICE,
    #[cfg(feature = "telegram")]
    telegram::SERVICE,
];
