//! Markdown for a terminal, a line at a time, so that it can follow a stream.

use peacrab_core::shield::{excess_cells, literal_sign, shield, unshield};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

const BOLD: &str = "1";
const DIM: &str = "2";
const ITALIC: &str = "3";
const UNDERLINE: &str = "4";
const STRIKE: &str = "9";
const CYAN: &str = "36";

pub struct Markdown {
    has_colour: bool,
    /// The marks that opened the code block that the stream is in.
    fence: Option<String>,
    /// The lines of a table, held back until its widest cells are known.
    table: String,
}

/// Text with its escape codes, and the width of what shows.
#[derive(Default)]
struct Styled {
    text: String,
    width: usize,
}

impl Markdown {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, fence: None, table: String::new() }
    }

    /// What to print for one more line, which may be nothing yet.
    pub fn line(&mut self, line: &str, columns: usize) -> String {
        let content = line.trim_start();
        if let Some(fence) = &self.fence {
            let closes = content.starts_with(fence) && content.trim_end().chars().all(|c| fence.contains(c));
            self.fence.take_if(|_| closes);
            return self.paint(line, &[if closes { DIM } else { CYAN }]) + "\n";
        }
        if content.starts_with('|') {
            self.table.extend([content, "\n"]);
            return String::new();
        }
        let before = self.finish(columns);
        self.fence = opening_fence(content);
        if self.fence.is_some() {
            return before + &self.paint(line, &[DIM]) + "\n";
        }
        let indent = &line[..line.len() - content.len()];
        let rendered: String = self.render(content).into_iter().flatten().map(|cell| cell.text).collect();
        format!("{before}{indent}{}\n", if rendered.is_empty() { content } else { &rendered })
    }

    /// Ends the text, and returns what was held back.
    pub fn finish(&mut self, columns: usize) -> String {
        self.fence = None;
        let source = std::mem::take(&mut self.table);
        let rows = self.render(&source);
        let width_of =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width).max();
        let widths: Vec<usize> = (0..).map_while(width_of).collect();
        if rows.len() < 2 || widths.iter().map(|width| width + 2).sum::<usize>() > columns {
            return source;
        }
        let pad =
            |(cell, width): (&Styled, &usize)| format!("{}{}", cell.text, " ".repeat(width + 2 - cell.width));
        rows.iter()
            .map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned() + "\n")
            .collect()
    }

    /// Rows of cells. Anything but a table is one cell.
    fn render(&self, source: &str) -> Vec<Vec<Styled>> {
        let (mut rows, mut row, mut cell) = (Vec::new(), Vec::<Styled>::new(), Styled::default());
        let (mut styles, mut links, mut number) = (Vec::new(), Vec::new(), None);
        // Whether each open tag added a style. None is added twice, so deep nesting costs nothing.
        let mut has_added = Vec::new();
        let mut cells_end = 0;
        let source = shield(source);
        let parser = Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
        for (event, range) in parser.into_offset_iter() {
            let sign_of = |tag| match tag {
                TagEnd::Emphasis => literal_sign(&source, range.clone(), 1),
                TagEnd::Strong | TagEnd::Strikethrough => literal_sign(&source, range.clone(), 2),
                _ => None,
            };
            let mut put = |text: &str, extra: Option<&'static str>| {
                let text = unshield(text);
                cell.text += &self.paint(&text, &[&styles, extra.as_slice()].concat());
                cell.width += text.width();
            };
            match event {
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                    put(&super::harmless(&text), None)
                }
                Event::Code(code) => put(&code, Some(CYAN)),
                Event::Rule => put("────────", Some(DIM)),
                Event::Start(tag) => {
                    let sign = sign_of(tag.to_end()).inspect(|sign| put(sign, None));
                    match &tag {
                        Tag::List(first) => number = *first,
                        Tag::Item => put(&number.map_or("• ".into(), |number| format!("{number}. ")), None),
                        Tag::BlockQuote(_) => put("│ ", Some(DIM)),
                        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                            links.push(dest_url.clone())
                        }
                        _ => {}
                    }
                    let style = style_of(&tag).filter(|style| sign.is_none() && !styles.contains(style));
                    has_added.push(style.is_some());
                    styles.extend(style);
                }
                Event::End(tag) => {
                    let ended_style = has_added.pop() == Some(true);
                    sign_of(tag).inspect(|sign| put(sign, None));
                    match tag {
                        TagEnd::Link | TagEnd::Image => {
                            links
                                .pop()
                                .inspect(|url| put(&format!(" ({})", super::harmless(url)), Some(DIM)));
                        }
                        TagEnd::TableCell => {
                            cells_end = range.end.max(cells_end);
                            row.push(std::mem::take(&mut cell));
                        }
                        TagEnd::TableHead | TagEnd::TableRow => {
                            let excess = excess_cells(&source, cells_end..range.end);
                            if let Some((last, excess)) = row.last_mut().zip(excess) {
                                last.width += excess.width();
                                last.text += &excess;
                            }
                            rows.push(std::mem::take(&mut row));
                        }
                        _ => {}
                    }
                    styles.pop_if(|_| ended_style);
                }
                _ => {}
            }
        }
        // A bare `|` ends a table, and what follows it is in no row.
        if rows.is_empty() || !cell.text.is_empty() { vec![vec![cell]] } else { rows }
    }

    fn paint(&self, text: &str, styles: &[&str]) -> String {
        match self.has_colour && !styles.is_empty() {
            true => format!("\x1b[{}m{text}\x1b[0m", styles.join(";")),
            false => text.into(),
        }
    }
}

fn style_of(tag: &Tag<'_>) -> Option<&'static str> {
    match tag {
        Tag::Heading { .. } | Tag::Strong | Tag::TableHead => Some(BOLD),
        Tag::Emphasis => Some(ITALIC),
        Tag::Strikethrough => Some(STRIKE),
        Tag::Link { .. } => Some(UNDERLINE),
        _ => None,
    }
}

fn opening_fence(line: &str) -> Option<String> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let fence = &line[..line.len() - info.len()];
    (fence.len() >= 3 && !info.contains('`')).then(|| fence.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(source: &str) -> String {
        let mut markdown = Markdown::new(false);
        source.lines().map(|line| markdown.line(line, 80)).collect::<String>() + &markdown.finish(80)
    }

    #[test]
    fn marks_become_styles_and_links_keep_their_address() {
        assert_eq!(
            plain("# Hi\n- **a** [b](http://x/a_b_c)\n  2. `c*`"),
            "Hi\n• a b (http://x/a_b_c)\n  2. c*\n"
        );
        assert_eq!(Markdown::new(true).line("a **b**", 80), "a \x1b[1mb\x1b[0m\n");
    }

    #[test]
    fn cells_without_a_title_stay() {
        assert_eq!(plain("| a | b |\n|-|-|\n| c | d | more |"), "a  b\nc  d | more\n");
    }

    #[test]
    fn a_table_that_breaks_off_is_shown_as_it_was_written() {
        assert_eq!(plain("|a|\n|-|\n|b|\n|\n|c"), "|a|\n|-|\n|b|\n|\n|c\n");
    }

    #[test]
    fn signs_that_are_no_formatting_stay() {
        for line in ["2*3*4", "src/*/*.rs", "__init__.py", "~5~", r"C:\Users\me\.ssh", "http://x/_a_/"] {
            assert_eq!(Markdown::new(true).line(line, 80), format!("{line}\n"));
        }
        assert_eq!(plain("**注意：**这\n|a|\n|-|\n|`x|y`|"), "注意：这\na\nx|y\n");
    }

    #[test]
    fn a_style_is_set_once_however_deep() {
        assert_eq!(
            Markdown::new(true).line("*a *b* c* d", 80),
            "\x1b[3ma \x1b[0m\x1b[3mb\x1b[0m\x1b[3m c\x1b[0m d\n"
        );
    }

    #[test]
    fn code_is_left_alone() {
        let source = "````md\n# **x**\n```\n| a |\n````\n";
        assert_eq!(plain(&format!("{source}**y**")), format!("{source}y\n"));
    }

    #[test]
    fn tables_line_up_in_chinese_too() {
        assert_eq!(
            plain("|名称|n|\n|-|-|\n|上证指数|1|\n|ab|22|"),
            "名称      n\n上证指数  1\nab        22\n"
        );
    }

    #[test]
    fn an_entity_cannot_smuggle_an_escape_code() {
        assert_eq!(plain("a&#27;[2Jb"), "a[2Jb\n");
    }
}
