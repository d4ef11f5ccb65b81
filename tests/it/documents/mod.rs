//! Documents, pictures and text in older encodings, through `read_file` and as attachments.

mod producers;
pub mod samples;

use std::io::Cursor;

use peacrab_testkit::{Script, Site};
use samples::*;
use serde_json::json;

use crate::support::*;

async fn read_file(site: &Site, path: &str) -> Result<String, String> {
    call(site, "read_file", json!({"path": path})).await
}

async fn read_bytes(bytes: Vec<u8>) -> Result<String, String> {
    let site = site();
    site.put("f", bytes);
    read_file(&site, "f").await
}

#[tokio::test]
async fn text_in_an_older_encoding_is_read_and_the_guess_is_named() {
    for (encoding, text) in [
        (encoding_rs::GBK, "日期,收盘\n2024-01-02,2962.28\n"),
        (encoding_rs::BIG5, "今天天氣很好，我們去公園散步。\n"),
        (encoding_rs::SHIFT_JIS, "今日は天気がいいですね。\n"),
        (encoding_rs::WINDOWS_1252, "Le café coûte 2 €.\n"),
    ] {
        let read = read_bytes(encoding.encode(text).0.into()).await.unwrap();
        has(read, &format!("{text}\n[Read as {}, a guess.", encoding.name()));
    }
}

#[tokio::test]
async fn a_pdf_gets_its_words_columns_and_lines_from_the_gaps() {
    let content = "[(Ke) 30 (rned) -300 (caf\\351)] TJ 200 0 Td (12) Tj 9 4 Td /Helv 7 Tf (3) Tj /Helv 10 Tf 0 -12 TD (next) Tj (line) ' \
                   0 -40 Td /Sim 10 Tf [<C9CF> -200 <D6A4>] TJ <3530> Tj";
    assert_eq!(
        read_bytes(pdf(content)).await.unwrap(),
        "[Page 1]\nKerned café\t12^3\nnext\nline\n\n上证50\n\n"
    );
}

#[tokio::test]
async fn a_pdf_is_read_after_a_blank_line_and_with_glyphs_that_have_no_text() {
    assert_eq!(
        read_bytes([b"\r\n", &pdf("(a\\1) Tj")[..]].concat()).await.unwrap(),
        "[Page 1]\na\u{FFFD}\n\n"
    );
}

#[tokio::test]
async fn a_pdf_glyph_of_an_unknown_name_spoils_no_other() {
    let content = r"/Own 10 Tf (\1\2\3ABC\216) Tj /Bare 10 Tf (\341'x) Tj";
    assert_eq!(read_bytes(pdf(content)).await.unwrap(), "[Page 1]\n\u{FFFD}ff上€aCéÆ’x\n\n");
}

#[tokio::test]
async fn a_docx_reads_with_its_changes_accepted_and_is_paged() {
    let text_box = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("Boxed"));
    let body = format!(
        "<w:p><w:r><w:t>Pay &lt;</w:t></w:r><w:del><w:r><w:delText>5</w:delText><w:tab/></w:r></w:del><w:ins><w:r><w:t>&#55;</w:t></w:r><w:r><w:rPr><w:vertAlign w:val='superscript'/></w:rPr><w:t>2</w:t></w:r></w:ins>\
         <w:r><w:instrText>PAGE</w:instrText><mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback></w:r></w:p>"
    );
    assert_eq!(read_bytes(docx(&body)).await.unwrap(), "Pay <7^2\nBoxed\n\n");

    let site = site();
    site.put("f", docx(&(1..=1500).map(|n| paragraph(&n.to_string())).collect::<String>()));
    has(read_file(&site, "f").await.unwrap(), "1000\n\n\n[Lines 1-2000. Read on with offset=2001.]");
    assert_eq!(call(&site, "read_file", json!({"path": "f", "offset": 2999})).await.unwrap(), "1500\n\n");
}

#[tokio::test]
async fn a_sheet_with_cells_in_its_far_corners_is_read() {
    let rows = r#"<row r="1"><c r="A1"><v>0.30000000000000004</v></c></row><row r="1048576"><c r="ZZ1048576"><v>2</v></c></row>"#;
    assert_eq!(
        read_bytes(xlsx(rows)).await.unwrap(),
        format!("## Sheet S\n1 | 0.3 |\n1048576 |{} 2 |\n\n", "  |".repeat(701))
    );
}

#[tokio::test]
async fn broken_files_are_refused_with_the_cause() {
    let whole = docx(&paragraph("a"));
    for (bytes, why) in [
        (docx("<w:p>&lol9;</w:p>"), "it is damaged"),
        (whole[..whole.len() / 2].into(), "it is damaged"),
        (b"%PDF-1.7\nnothing".into(), "it is damaged"),
        (pdf(""), "needs OCR"),
        (zip(&[("a.txt", "a")]), "an archive"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0".into(), "old Office file or has a password"),
    ] {
        has(read_bytes(bytes).await.expect_err(why), why);
    }
}

#[test]
fn damage_anywhere_gives_text_or_an_error_and_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(2027);
    let mut damage = |text: &[u8], alphabet: &[u8]| {
        let mut bytes = text.to_vec();
        (0..3).for_each(|_| bytes[random.usize(..text.len())] = alphabet[random.usize(..alphabet.len())]);
        bytes
    };
    let row = r#"<row r="2"><c r="B2" t="s"><v>0</v></c><c r="C2" s="1"><f>A1</f></c></row>"#;
    let mut read = 0;
    for _ in 0..300 {
        let [rows, body] = [row, &paragraph("a &amp; b")]
            .map(|xml| String::from_utf8(damage(xml.as_bytes(), b"<>&\"09Z")).unwrap());
        for bytes in [
            damage(&pdf("[(a) 9 (b)] TJ /Sim 9 Tf <C9CF35> Tj"), b"09 -/<>[]()R\xFF"),
            xlsx(&rows),
            docx(&body),
        ] {
            read += usize::from(peacrab_documents::read_blocking(&bytes).is_ok());
        }
    }
    assert!((1..900).contains(&read));
}

#[tokio::test]
async fn a_picture_that_is_read_is_shown_to_the_model() {
    let (site, mut png) = (site(), Cursor::new(Vec::new()));
    image::RgbImage::new(3, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
    site.put("chart", png.get_ref());
    site.model.will([read("chart"), Script::say("ok")]);
    site.ask("s", "look").await.answer();
    assert_eq!(site.model.request(1).await.images().len(), 1);
}

#[tokio::test]
async fn an_attached_document_reaches_the_model_as_text() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.prompt()));
    let attach = async |bytes: Vec<u8>| {
        site.put("f", bytes);
        site.run(&["ask", "--attach", site.workspace().join("f").to_str().unwrap()]).await
    };
    for (bytes, text) in [
        (pdf("(Invoice) Tj"), "[File f]\n[Page 1]\nInvoice"),
        (docx(&paragraph("合同")), "[File f]\n合同"),
        (xlsx(r#"<row r="1"><c r="A1"><v>7</v></c></row>"#), "1 | 7 |"),
        (encoding_rs::GBK.encode("今天下午三点开会\r\n").0.into(), "[File f]\n今天下午三点开会"),
    ] {
        has(attach(bytes).await.answer(), text);
    }
    has(attach(pdf("")).await.error(), "cannot attach f: it has no text");
}
