//! Lays the Linux binary out so that a feature that is not in use takes no memory.
//!
//! The kernel maps code in 64 KB windows. Left to itself the linker spreads the code of a plain turn
//! over all of them, which makes the whole binary resident. So that code comes first, as `layout/hot.txt`
//! lists it, and the rest of each optional feature is gathered in one place, by words in its symbols' names.

use std::{env, fmt::Write, fs, path::PathBuf, process::Command};

const HOT: &str = include_str!("layout/hot.txt");

const FEATURES: &[&[&str]] = &[
    // Start-up, which a server unmaps once it listens
    &["toml_", "clap_builder6parser", "clap_builder7builder", "schemars"],
    // TLS
    &["rustls", "webpki", "ring_core", "4ring", "untrusted"],
    // Searching and editing files
    &["regex", "aho_corasick", "globset", "cap_tempfile", "files6search", "files4edit", "files5write"],
    // Memory and skills
    &["rusqlite", "saphyr", "granit", "annotate_snippets", "6skills", "memory6search", "memory5index"],
    // Jobs that exist
    &["croner", "schedule3run", "schedule6timing", "schedule8delivery", "cli4cron"],
    // Images
    &["5image", "image..", "zune_", "3png", "png..", "3gif", "webp", "fdeflate", "weezl", "moxcms"],
    // MCP
    &["rmcp", "peacrab_mcp", "sse_stream", "tracing"],
    // Documents
    &[
        "peacrab_documents",
        "lopdf",
        "hayro",
        "read_fonts",
        "brotli",
        "calamine",
        "quick_xml",
        "3zip",
        "zip..",
        "zlib_rs",
        "3nom",
        "nom..",
        "chardetng",
    ],
    // Web pages
    &[
        "html5ever",
        "markup5ever",
        "dom_query",
        "cssparser",
        "9selectors",
        "selectors..",
        "tendril",
        "string_cache",
    ],
    &["peacrab_web", "3aes", "aes..", "3cfb", "cfb..", "flate2", "6sha512"],
    // The web page
    &["peacrab_page", "ammonia", "linkify", "serde_urlencoded", "service4page", "cli4page"],
    // The shell, hooks and approvals
    &[
        "5shell",
        "tools6family",
        "os4unix7process",
        "unix..process..Family",
        "tools4hook",
        "landlock",
        "seccompiler",
        "tokio7process",
        "8timeline",
    ],
    // Hardware
    &["peacrab_hardware", "i2cdev", "spidev", "gpiocdev", "serial2"],
    // The terminal
    &[
        "rustyline",
        "pulldown_cmark",
        "unicode_segmentation",
        "3nix",
        "cli8terminal",
        "cli4chat",
        "cli5trace",
        "cli8sessions",
    ],
    // Chat apps
    &["peacrab_channels", "tokio_websockets", "5prost", "prost..", "5shelf", "files4send", "cli4pair"],
    // The market, and evals
    &[
        "peacrab_market",
        "rust_decimal",
        "3csv",
        "csv_core",
        "fontdb",
        "ab_glyph",
        "ttf_parser",
        "indicatif",
        "7console",
        "cli4eval",
    ],
    // Setting up
    &["dialoguer", "cli4init", "6doctor", "config7unknown"],
    // The cluster
    &[
        "peacrab_cluster",
        "async_nats",
        "5nkeys",
        "25519",
        "signatory",
        "gateway5relay",
        "gateway..relay",
        "gateway6escort",
        "schedule7replica",
        "service4seat",
        "8relocate",
    ],
    // Importing
    &["peacrab_import", "json5", "ruzstd", "dotenvy", "cli6import", "builder6import"],
    // Local models
    &[
        "peacrab_local",
        "candle_",
        "gemm",
        "4pulp",
        "tokenizers",
        "minijinja",
        "fancy_regex",
        "rayon",
        "sysinfo",
    ],
    // Metrics and traces
    &["prometheus", "telemetry7metrics", "telemetry6export", "telemetry5spans", "telemetry6report"],
    // Proxies, and host names that are not ASCII
    &["socks", "6tunnel", "4idna", "icu_"],
    // Generic code, of which a plain turn runs a few instances
    &["5slice4sort", "serde..private", "5serde7private", "serde_path_to_error"],
    &["serde_json..value..de", "serde_json5value2de", "encoding_rs7variant", "11collections5btree4node"],
    // Panics
    &["gimli", "addr2line", "rustc_demangle", "miniz_oxide", "backtrace"],
    // Help and usage errors
    &["clap_builder6output", "clap_builder5error", "clap_builder..output", "clap_builder..error", "strsim"],
    // Installing
    &["clap_complete", "clap_mangen", "4roff", "cli7service"],
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? == "windows" {
        // The limits on nesting assume the 8 MB of stack that Unix gives the main thread.
        let stack = if env::var("CARGO_CFG_TARGET_ENV")? == "msvc" { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={stack}{}", 8 << 20);
    }
    // Only the default linkers are known to read such a script.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_own_linker =
        flags.contains("-fuse-ld") || flags.contains("--ld-path") || env::var("MOLD_PATH").is_ok();
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("PROFILE")? != "release" || has_own_linker {
        return Ok(());
    }
    let hot: Vec<_> = HOT.lines().map(|name| format!(".text.{name}* .text.unlikely.{name}*")).collect();
    let mut script = format!("SECTIONS {{ .text.hot : {{ *({}) }} }} INSERT BEFORE .text;\n", hot.join("\n"));
    script += "SECTIONS { .text.optional : {\n";
    for words in FEATURES {
        let patterns: Vec<_> = words.iter().map(|word| format!(".text.*{word}*")).collect();
        writeln!(script, "  *({})", patterns.join(" "))?;
    }
    script += "  *sqlite3.o(.text .text.*) *libsqlite3.a:*(.text .text.*) *(.text.unlikely.*)\n} } INSERT AFTER .text;\n";
    let path = PathBuf::from(env::var("OUT_DIR")?).join("layout.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    if can_pack_relocations() {
        // Unpacked, the loader reads a megabyte of them at each start.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// That takes glibc 2.36, and only the version of this machine's own is known.
fn can_pack_relocations() -> bool {
    let minor = || {
        let version = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
        str::from_utf8(&version).ok()?.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()
    };
    env::var("HOST") == env::var("TARGET") && minor().is_some_and(|minor| minor >= 36)
}
