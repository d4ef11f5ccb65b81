//! Inputs: the project's own manual and code, which nobody wrote to be quick, and awkward shapes.

use std::{fs, path::Path, sync::LazyLock};

const CHINESE: &str = include_str!("../../README.zh-CN.md");
const CODE: &str = include_str!("../../crates/core/src/text.rs");

static MANUAL: LazyLock<String> = LazyLock::new(|| {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).expect("the manual");
    let mut pages: Vec<_> = folder.flatten().map(|entry| entry.path()).collect();
    pages.sort();
    pages.iter().filter_map(|page| fs::read_to_string(page).ok()).collect::<String>() + CHINESE
});

/// Lines of prose in English and Chinese, without end.
pub fn lines() -> impl Iterator<Item = &'static str> {
    MANUAL.lines().filter(|line| line.len() > 40).cycle()
}

/// `part` again and again, to about `bytes`.
pub fn fill(part: &str, bytes: usize) -> String {
    let mut text = part.repeat(bytes.div_ceil(part.len()));
    text.truncate(text.floor_char_boundary(bytes));
    text
}

pub fn manual(bytes: usize) -> String {
    fill(&MANUAL, bytes)
}

/// Markdown of each shape, with its name.
pub fn shapes(bytes: usize) -> [(&'static str, String); 11] {
    let stairs: String = (0..30).map(|depth| format!("{}- step\n", "  ".repeat(depth))).collect();
    [
        ("the manual", manual(bytes)),
        ("Chinese", fill(CHINESE, bytes)),
        ("one line", manual(bytes).replace('\n', " ").replacen('#', "", 1)),
        ("tiny items", fill("- a\n", bytes)),
        ("deep lists", fill(&stairs, bytes)),
        ("one code block", format!("```rust\n{}\n```", fill(CODE, bytes))),
        ("one table", format!("| a | b |\n|-|-|\n{}", fill("| 上证指数 | **1** |\n", bytes))),
        (
            "a table with a long title",
            format!("| {} |\n|-|\n{}", fill("title ", bytes / 2), fill("| a |\n", bytes / 2)),
        ),
        ("nested emphasis", fill("*a ", bytes / 2) + &fill("b* ", bytes / 2)),
        ("signs to escape", fill("&", bytes)),
        ("unclosed signs", fill("*a [b _c <d http://e.test/( ", bytes)),
    ]
}
