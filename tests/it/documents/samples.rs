//! The least that each format needs, around content that a test gives.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

pub fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn relation(kind: &str, target: &str) -> String {
    let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
    format!(r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#)
}

pub fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

pub fn docx(body: &str) -> Vec<u8> {
    zip(&[
        ("word/document.xml", &format!("<w:document><w:body>{body}</w:body></w:document>")),
        ("_rels/.rels", &relation("officeDocument", "word/document.xml")),
    ])
}

pub fn xlsx(rows: &str) -> Vec<u8> {
    zip(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#,
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

/// One page, in 10-point Helvetica. `/Sim` is a Chinese font in GBK, `/Own` renames some glyphs, `/Bare` names no
/// encoding, and `/Self` draws the content again.
pub fn pdf(content: &str) -> Vec<u8> {
    pdf_of("", format!("BT /Helv 10 Tf {content} ET").as_bytes())
}

pub fn pdf_of(entries: &str, stream: &[u8]) -> Vec<u8> {
    let page = "<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</XObject<</Self 4 0 R>>/Font<<\
        /Helv<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>\
        /Own<</Type/Font/Subtype/Type1/Encoding<</BaseEncoding/MacRomanEncoding/Differences[1/g7/f_f/uni4E0A 65/Euro/a.sc]>>>>\
        /Bare<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>\
        /Sim<</Type/Font/Subtype/Type0/Encoding/GBK-EUC-H/DescendantFonts[<</CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)>>>>]>>>>>>>>";
    let stream = [
        format!("<</Subtype/Form{entries}/Length {}>>stream\n", stream.len()).as_bytes(),
        stream,
        b"\nendstream",
    ]
    .concat();
    let objects: [&[u8]; 4] =
        [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[3 0 R]/Count 1>>", page.as_bytes(), &stream];
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), String::from("xref\n0 5\n0000000000 65535 f \n"));
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    file.extend(format!("{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{}\n%%EOF", file.len()).bytes());
    file
}
