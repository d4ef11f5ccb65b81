//! From Markdown that anyone may have written to HTML that runs nothing and loads nothing.

use std::ops::Range;

use ammonia::{Url, UrlRelative};
use peacrab_core::shield::{excess_cells, find_address, is_line_break, literal_sign, shield, unshield};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use serde::{Serialize, Serializer};

const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);
const SCHEMES: [&str; 3] = ["http", "https", "mailto"];
/// What lies deeper is laid flat. An HTML parser takes time by the square of the depth.
const MAX_DEPTH: usize = 24;
/// The sanitiser looks through the rest of a text for each `&` in it, so a long one is parted by comments, which it drops.
const MAX_TEXT_BYTES: usize = 4096;

/// It is serialised as HTML.
#[derive(Clone, PartialEq)]
pub struct Markdown(pub String);

impl Serialize for Markdown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&html(&self.0))
    }
}

pub fn html(markdown: &str) -> String {
    let (source, mut html) = (shield(markdown), String::new());
    let mut tamer = Tamer { source: &source, ..Tamer::default() };
    TextMergeWithOffset::new(Parser::new_ext(&source, OPTIONS).into_offset_iter())
        .for_each(|(event, range)| tamer.take(event, range));
    pulldown_cmark::html::push_html(&mut html, tamer.events.into_iter());
    // The page allows no inline style.
    let align = |html: String, cell| {
        html.replace(&format!("<{cell} style=\"text-align: "), &format!("<{cell} align=\""))
    };
    ammonia::Builder::default()
        .rm_tags(["img"])
        .url_schemes(SCHEMES.into())
        .url_relative(UrlRelative::Deny)
        .set_tag_attribute_value("a", "target", "_blank")
        .add_allowed_classes("span", ["remote-image"])
        .clean(&["td", "th"].into_iter().fold(html, align))
        .to_string()
}

/// How many bytes of a text that is still growing lie before its last block.
pub fn settled_length(markdown: &str) -> usize {
    // An unfinished line may yet turn out to belong to the block before it.
    let source = shield(&markdown[..markdown.rfind('\n').map_or(0, |end| end + 1)]);
    let (mut depth, mut last_start) = (0, 0);
    for (event, range) in Parser::new_ext(&source, OPTIONS).into_offset_iter() {
        last_start = if depth == 0 { range.start } else { last_start };
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    markdown.split_inclusive('\n').take(source[..last_start].matches('\n').count()).map(str::len).sum()
}

/// Makes HTML into text, an image into a link to it, and a bare address into a link.
#[derive(Default)]
struct Tamer<'a> {
    source: &'a str,
    events: Vec<Event<'a>>,
    open: Vec<Open<'a>>,
    too_deep: usize,
    /// Where the row's last cell so far ends.
    cell_end: usize,
}

enum Open<'a> {
    Tag(Tag<'a>),
    /// One that is shown as text, with the words that end it.
    Spelt(String),
}

impl<'a> Tamer<'a> {
    fn take(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Start(_) if self.open.len() == MAX_DEPTH => self.too_deep += 1,
            Event::End(_) if self.too_deep > 0 => self.too_deep -= 1,
            Event::Start(tag) => self.start(tag, range),
            Event::End(_) => self.end(range),
            Event::InlineHtml(tag) if is_line_break(&tag) => self.events.push(Event::HardBreak),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&unshield(&text)),
            Event::Code(code) => self.events.push(Event::Code(unshield(&code).into())),
            Event::SoftBreak => self.events.push(Event::HardBreak),
            Event::TaskListMarker(is_done) => self.text(if is_done { "☑ " } else { "☐ " }),
            other => self.events.push(other),
        }
    }

    fn start(&mut self, tag: Tag<'a>, range: Range<usize>) {
        let tag = if tag == Tag::HtmlBlock { Tag::CodeBlock(CodeBlockKind::Indented) } else { tag };
        if let Some((opening, closing)) = self.spelling(&tag, range.clone()) {
            self.events.push(plain(opening));
            return self.open.push(Open::Spelt(closing));
        }
        match &tag {
            Tag::Image { dest_url, .. } => {
                let span = Event::InlineHtml("<span class=\"remote-image\">".into());
                self.events.extend([span, link(LinkType::Inline, dest_url)]);
            }
            Tag::Link { link_type, dest_url, .. } => self.events.push(link(*link_type, dest_url)),
            _ => self.events.push(Event::Start(tag.clone())),
        }
        if tag == Tag::TableCell {
            self.cell_end = self.cell_end.max(range.end);
        }
        self.open.push(Open::Tag(tag));
    }

    /// The words around what is no formatting after all, or a link that leads nowhere from here.
    fn spelling(&self, tag: &Tag<'_>, range: Range<usize>) -> Option<(&'static str, String)> {
        let signs = |width| literal_sign(self.source, range, width).map(|sign| (sign, sign.into()));
        match tag {
            Tag::Emphasis => signs(1),
            Tag::Strong | Tag::Strikethrough => signs(2),
            Tag::Link { link_type: LinkType::Email | LinkType::Autolink, .. } => None,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !dest_url.is_empty() => {
                let address = unshield(dest_url);
                let leads_on = Url::parse(&address).is_ok_and(|url| SCHEMES.contains(&url.scheme()));
                (!leads_on).then(|| ("", format!(" ({address})")))
            }
            _ => None,
        }
    }

    fn end(&mut self, range: Range<usize>) {
        match self.open.pop().expect("tags are balanced") {
            Open::Spelt(closing) => self.events.push(plain(&closing)),
            Open::Tag(Tag::Image { dest_url, .. }) => {
                let host =
                    Url::parse(&unshield(&dest_url)).ok().and_then(|url| Some(url.host()?.to_string()));
                self.events.extend(host.map(|host| Event::Text(format!(" ({host})").into())));
                self.events.extend([Event::End(TagEnd::Link), Event::InlineHtml("</span>".into())]);
            }
            Open::Tag(Tag::TableRow) => {
                if let Some(excess) = excess_cells(self.source, self.cell_end..range.end) {
                    self.events.insert(self.events.len() - 1, plain(&excess));
                }
                self.events.push(Event::End(TagEnd::TableRow));
            }
            Open::Tag(tag) => self.events.push(Event::End(tag.to_end())),
        }
    }

    fn text(&mut self, mut text: &str) {
        let is_verbatim = |open: &Open<'_>| {
            matches!(open, Open::Tag(Tag::CodeBlock(_) | Tag::Link { .. } | Tag::Image { .. }))
        };
        if !self.open.iter().any(is_verbatim) {
            while let Some(found) = find_address(text) {
                let (before, address) = (&text[..found.start], &text[found.clone()]);
                let start = link(LinkType::Autolink, address);
                self.events.extend([plain(before), start, plain(address), Event::End(TagEnd::Link)]);
                text = &text[found.end..];
            }
        }
        while text.len() > MAX_TEXT_BYTES {
            let (part, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES));
            self.events.extend([plain(part), Event::InlineHtml("<!---->".into())]);
            text = rest;
        }
        self.events.push(plain(text));
    }
}

fn plain(text: &str) -> Event<'static> {
    Event::Text(text.to_owned().into())
}

fn link(link_type: LinkType, address: &str) -> Event<'static> {
    Event::Start(Tag::Link { link_type, dest_url: unshield(address).into(), title: "".into(), id: "".into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_models_write_reads_as_they_meant_it() {
        for (markdown, part) in [
            ("**注意：**这很重要", "<strong>注意：</strong>这"),
            ("见https://a.test/_x_/y，然后", "href=\"https://a.test/_x_/y\""),
            ("| a |\n|--:|\n| `x|y` |", "<td align=\"right\"><code>x|y</code>"),
            ("a Vec<String> of `<b>`", "Vec&lt;String&gt; of <code>&lt;b&gt;</code>"),
            ("2*3*4 in src/*/*.rs, __init__ and ~5~", "2*3*4 in src/*/*.rs, __init__ and ~5~"),
            ("见https://a.test/x获取", ">https://a.test/x</a>获取"),
            ("At https://a.test/wiki/指数.", ">https://a.test/wiki/指数</a>."),
            ("[the notes](notes/a.md)", "<p>the notes (notes/a.md)</p>"),
            ("| a |\n|-|\n| x<br>y | z |", "<td>x<br>\ny | z</td>"),
            ("- [x] done", "☑ done"),
            ("![a chart](https://a.test/c.png)", "a chart (a.test)</a>"),
        ] {
            assert!(html(markdown).contains(part), "{}", html(markdown));
        }
    }

    #[test]
    fn no_mixture_of_markup_runs_or_loads_anything() {
        let pieces: Vec<_> =
            "<script>¦</script>¦<img src=x onerror=f()>¦<svg/onload=f()>¦[a](¦![a](¦)¦javascript:f()\
            ¦data:text/html,x¦//a.test¦/page/x¦\"¦<¦>¦\n¦\n\n¦```¦`¦[a]: ¦[a]¦<!--¦|-|¦ ¦&lt;¦<a href=\""
                .split('¦')
                .collect();
        let mut random = fastrand::Rng::with_seed(2027);
        for _ in 0..2000 {
            let markdown: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let html = html(&markdown);
            for tag in html.split('<').skip(1).filter_map(|rest| rest.split('>').next()) {
                let is_active = ["script", "img", "svg", " on", "href"].iter().any(|word| tag.contains(word));
                assert!(!is_active, "{markdown:?} gave {html}");
            }
        }
    }

    #[test]
    fn a_long_text_comes_out_in_one_piece() {
        let code = "甲 && b\n".repeat(2000);
        let wanted = format!("<pre><code>{}</code></pre>\n", code.replace('&', "&amp;"));
        assert!(html(&format!("```\n{code}```")) == wanted);
    }

    #[test]
    fn deep_nesting_is_laid_flat() {
        let html = html(&format!("{}words", "> ".repeat(20_000)));
        assert!(html.contains("words") && html.matches("<blockquote>").count() == MAX_DEPTH);
    }
}
