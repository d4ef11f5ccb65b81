//! Rendering and chunking, for any Markdown and any way of splitting its stream.

use peacrab_channels::render::{self, Mark, Sizes, Style, Text, pieces, settled};
use peacrab_testkit::telegram::visible;
use proptest::{collection::vec, prelude::*, sample::select};
use pulldown_cmark::{Event, Options, Parser};

use crate::support::seeded;

struct Html(usize);
struct Markdown(usize);

impl Style for Html {
    fn escape(&self, text: &str, _: bool) -> String {
        render::escape_html(text)
    }
    fn wrap(&self, mark: &Mark, inner: &str) -> String {
        render::html(mark, inner)
    }
    fn limit(&self) -> usize {
        self.0
    }
    fn length(&self, text: &Text) -> usize {
        render::utf16_length(&text.plain)
    }
}

impl Style for Markdown {
    fn escape(&self, text: &str, is_code: bool) -> String {
        render::escape_markdown(text, if is_code { "" } else { "\\`*_~[]<>&#|" })
    }
    fn wrap(&self, mark: &Mark, inner: &str) -> String {
        render::common_mark(mark, inner)
    }
    fn limit(&self) -> usize {
        self.0
    }
}

const FAMILY: &str = "👨‍👩‍👧";
const ADDRESS: &str = "https://a.example/_x_/y";

/// Pieces of Markdown in any order, well formed or not.
fn soup() -> impl Strategy<Value = String> {
    let signs = "W|W|W|W| | | |\n|\n|\n\n|*|**|_|__|~~|`|```|```rust\n|~~~|# |> |- |1. |    |[|]|](|)|![|]: |<|>|<b>|&|\\|---|===|。|. |汉字|\r\n|\t";
    let parts =
        signs.split('|').chain(["|", "\n|-|\n", FAMILY, " https://a.example/b_c "]).collect::<Vec<_>>();
    vec(select(parts), 0..120).prop_map(|parts| numbered(&parts.concat()))
}

/// Markdown as models write it.
fn prose() -> impl Strategy<Value = String> {
    let inline = select(vec![
        "W",
        "W",
        "W W W",
        "W.",
        "**W W**",
        "*W*",
        "~~W~~",
        "`W < W`",
        "**W *W* W**",
        "[W W](https://a.example/a_b)",
        ADDRESS,
        "汉字W，汉字。",
        "**注意：**汉字",
        "~~注意：~~汉字",
        FAMILY,
        "W & W",
        "W_W",
        "2*3",
        "[W]",
    ]);
    let line = vec(inline, 1..14).prop_map(|parts| parts.join(" "));
    let block = (0..8, vec(line, 1..5)).prop_map(|(kind, lines)| {
        let each = |lead: &str| lines.iter().map(|line| format!("{lead}{line}\n")).collect::<String>();
        match kind {
            0 => format!("## {}\n", lines[0]),
            1 => each("- "),
            2 => format!("1. W\n{}", each("   - ")),
            3 => each("> "),
            4 => format!("```rust\n{}```\n", each("  ")),
            5 => format!("| W | 汉字 |\n|---|---|\n{}", each("| W | ")),
            _ => each(""),
        }
    });
    vec(block, 1..8).prop_map(|blocks| numbered(&blocks.join("\n")))
}

/// Makes each `W` a letter that stands nowhere else.
fn numbered(markdown: &str) -> String {
    let mut letters = '\u{AC00}'..;
    markdown.chars().map(|c| if c == 'W' { letters.next().unwrap() } else { c }).collect()
}

fn letters(text: &str) -> std::collections::BTreeSet<char> {
    text.chars().filter(|c| ('\u{AC00}'..'\u{D7A4}').contains(c)).collect()
}

fn sizes() -> impl Strategy<Value = Sizes> {
    prop_oneof![
        Just(Sizes::Full),
        (0..60_usize, 30..200_usize).prop_map(|(min, max)| Sizes::Blocks { min, max })
    ]
}

fn plain(pieces: &[Text]) -> String {
    pieces.iter().map(|piece| piece.plain.as_str()).collect()
}

fn dense(text: &str) -> String {
    text.split_whitespace().collect()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn pieces_hold_all_the_text_fit_and_are_valid_alone(markdown in prop_oneof![soup(), prose()], limit in 100..400_usize, sizes in sizes()) {
        let whole = pieces(&markdown, &Html(limit), Sizes::Blocks { min: 9999, max: 9999 });
        prop_assert_eq!(letters(&plain(&whole)), letters(&markdown));
        let shown = |pieces: &[Text]| dense(&pieces.iter().map(|piece| visible(&piece.markup).unwrap()).collect::<String>());
        prop_assert_eq!(shown(&pieces(&markdown, &Html(limit), sizes)), shown(&whole));
        for style in [&Html(limit) as &dyn Style, &Markdown(limit)] {
            let pieces = pieces(&markdown, style, sizes);
            prop_assert_eq!(letters(&plain(&pieces)), letters(&markdown));
            for piece in &pieces {
                prop_assert!(style.length(piece) <= limit && !piece.plain.trim().is_empty(), "{piece:?}");
                prop_assert_eq!(piece.plain.matches('👨').count(), piece.plain.matches(FAMILY).count());
            }
        }
    }

    #[test]
    fn markdown_pieces_read_back_as_their_text_with_links_whole(markdown in prose(), limit in 100..400_usize, sizes in sizes()) {
        let pieces = pieces(&markdown, &Markdown(limit), sizes);
        for piece in &pieces {
            // A fence that was left open would show this rule as text.
            let followed = format!("{}\n\n___", piece.markup);
            let read = Parser::new_ext(&followed, Options::ENABLE_STRIKETHROUGH).filter_map(|event| match event {
                Event::Text(text) | Event::Code(text) => Some(text.to_string()),
                _ => None,
            });
            let unmarked = |text: &str| dense(text).replace("(https://a.example/a_b)", "").replace(|c: char| c.is_ascii_digit() || c == '.', "");
            prop_assert_eq!(unmarked(&read.collect::<String>()), unmarked(&piece.plain), "{:?}", piece);
        }
        let whole_links = pieces.iter().map(|piece| piece.markup.matches(&format!("<{ADDRESS}>")).count()).sum::<usize>();
        prop_assert_eq!(whole_links, plain(&render::pieces(&markdown, &Html(9999), Sizes::Full)).matches(ADDRESS).count() - in_code(&markdown));
    }

    #[test]
    fn wherever_the_stream_is_split_the_pieces_so_far_are_those_of_the_whole(
        markdown in prose(), splits in vec(any::<prop::sample::Index>(), 12), limit in 100..400_usize, sizes in sizes(),
    ) {
        let whole = pieces(&markdown, &Html(limit), sizes);
        for split in splits {
            let so_far = &markdown[..markdown.floor_char_boundary(split.index(markdown.len()))];
            let mut early = pieces(&settled(so_far), &Html(limit), sizes);
            early.pop();
            for (index, piece) in early.iter().enumerate() {
                prop_assert_eq!(Some(piece), whole.get(index), "after {:?}", so_far);
            }
        }
    }

    #[test]
    fn any_start_of_any_text_can_be_shown(markdown in soup(), split in any::<prop::sample::Index>(), sizes in sizes()) {
        let so_far = &markdown[..markdown.floor_char_boundary(split.index(markdown.len() + 1))];
        let settled = settled(so_far);
        prop_assert!(so_far.starts_with(&settled));
        prop_assert!(pieces(&settled, &Html(100), sizes).iter().all(|piece| visible(&piece.markup).is_ok()));
    }
}

fn in_code(markdown: &str) -> usize {
    markdown.split("```").skip(1).step_by(2).map(|code| code.matches(ADDRESS).count()).sum()
}

#[test]
fn a_long_title_is_not_repeated_for_each_of_many_rows() {
    let markdown = format!("| {} | b |\n|-|-|\n{}", "title ".repeat(100), "| 1 | 2 |\n".repeat(100));
    let shown = plain(&pieces(&markdown, &Html(4096), Sizes::Full));
    assert_eq!((shown.matches("title").count(), shown.matches("\n1 | 2").count()), (100, 100));
}

#[test]
fn what_chat_text_means_survives() {
    for (markdown, html) in [
        ("# Title\n- a\n  1. b\n- c", "<b>Title</b>\n\n• a\n  1. b\n• c"),
        ("2*3*4 in __init__.py, ~5~ Vec<String>", "2*3*4 in __init__.py, ~5~ Vec&lt;String&gt;"),
        ("**注意：**这是**“引号”**吗", "<b>注意：</b>这是<b>“引号”</b>吗"),
        ("~~旧价：~~新价，~~“甲”~~乙", "<s>旧价：</s>新价，<s>“甲”</s>乙"),
        ("**价格:**100，**50%**的人说**\"好\"**吗", "<b>价格:</b>100，<b>50%</b>的人说<b>\"好\"</b>吗"),
        ("好，**(注意)**这是**50%**，*10%*。", "好，<b>(注意)</b>这是<b>50%</b>，<i>10%</i>。"),
        ("用**[它](https://a.example)**看", "用<b><a href=\"https://a.example\">它</a></b>看"),
        ("价格*(1+税率)*数量, (a+b)**2 + (c+d)**2", "价格*(1+税率)*数量, (a+b)**2 + (c+d)**2"),
        ("rm *.txt and *.md, src/*/a/*/b", "rm *.txt and *.md, src/*/a/*/b"),
        ("src/**/a/**/b, **/help**/*new*", "src/**/a/**/b, <b>/help</b>/<i>new</i>"),
        (r"C:\Users\me\.ssh\_x, D:\\a\\b, \*", r"C:\Users\me\.ssh\_x, D:\a\b, *"),
        ("见https://a.example/x获取", "见<a href=\"https://a.example/x\">https://a.example/x</a>获取"),
        ("https://a.example看", "<a href=\"https://a.example\">https://a.example</a>看"),
        ("见 https://a.example/C语言", "见 <a href=\"https://a.example/C语言\">https://a.example/C语言</a>"),
        ("|a|b|\n|-|-|\n|`x|y`|z|more|\n|c|", "<pre>a   | b\n----+---------\nx|y | z | more\nc   |</pre>"),
        ("[Note]: keep\n\n[x](javascript:go) [y](a.txt)", "[Note]: keep\n\nx (javascript:go) y (a.txt)"),
        (
            "(https://a.example/a_(b))。",
            "(<a href=\"https://a.example/a_%28b%29\">https://a.example/a_(b)</a>)。",
        ),
        ("> **a** `b`\n\n---\nc", "<blockquote><b>a</b> <code>b</code></blockquote>\n\n———\n\nc"),
        ("|名称|n|\n|-|-|\n|a|10|", "<pre>名称 | n\n-----+---\na    | 10</pre>"),
        (
            "|Name|Use|\n|-|-|\n|a|The first of two rows that are too wide for a phone|\n|b|**c**|",
            "Name: a\nUse: The first of two rows that are too wide for a phone\n\nName: b\nUse: <b>c</b>",
        ),
    ] {
        assert_eq!(pieces(markdown, &Html(4096), Sizes::Full)[0].markup, html);
    }
}

#[test]
fn a_cut_is_at_a_paragraph_else_a_line_a_sentence_or_a_space() {
    let first = |text: &str| pieces(text, &Html(4096), Sizes::Blocks { min: 3, max: 16 }).remove(0).plain;
    assert_eq!(first("aaaa\n\nb\nc. d eeeeeeeee"), "aaaa");
    assert_eq!(first("aaaa b\nc. d eeeeeeeee"), "aaaa b");
    assert_eq!(first("aaaa b c. d eeeeeeeee"), "aaaa b c.");
    assert_eq!(first("他说：“好吗？”然后走了很远很远很远的路"), "他说：“好吗？”");
    assert_eq!(first("aaaa b c d eeeeeeeeee"), "aaaa b c d");
    assert_eq!(first(&format!("{ADDRESS} more")), ADDRESS);
}

#[test]
fn long_streams_show_their_words_as_they_come() {
    assert_eq!(settled("One two thr"), "One two ");
    assert_eq!(settled("一二三。四"), "一二三。四");
    assert_eq!(settled("a_b is **very "), "a_b is ");
    assert_eq!(settled("Text\n\n| a |\n|-|\n| b |\n"), "Text\n\n");
    assert_eq!(settled("```\na * b\n``"), "```\na * b\n");
}
