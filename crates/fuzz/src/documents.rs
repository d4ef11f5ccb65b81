//! Documents, from the files of one input. Packing them here lets a change get past checksums and offsets.

use std::io::{Cursor, Write};

use peacrab_documents::read_blocking;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::rig::files;

/// Each file is a part of the archive.
pub fn docx(input: &[u8]) -> bool {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files(input) {
        if zip
            .start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .is_ok()
        {
            zip.write_all(&content).unwrap();
        }
    }
    has_text(&zip.finish().unwrap().into_inner())
}

/// Each file is an object, the first the catalog. Its name is its dictionary, and its content a stream.
pub fn pdf(input: &[u8]) -> bool {
    let (mut pdf, mut table, objects) = (b"%PDF-1.7\n".to_vec(), String::new(), files(input));
    for (number, (entries, stream)) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf.extend(format!("{number} 0 obj\n<<{entries} /Length {}>>\n", stream.len()).bytes());
        if !stream.is_empty() {
            pdf.extend([b"stream\n", &stream[..], b"\nendstream\n"].concat());
        }
        pdf.extend(b"endobj\n");
    }
    let (size, start) = (objects.len() + 1, pdf.len());
    let trailer = format!("trailer\n<</Size {size} /Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n");
    pdf.extend(format!("xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}").bytes());
    has_text(&pdf)
}

/// It gives the same text each time, or the same error.
fn has_text(document: &[u8]) -> bool {
    let read = || read_blocking(document).map_err(|error| error.to_string());
    let text = read();
    assert_eq!(text, read(), "it reads differently");
    text.is_ok_and(|text| !text.is_empty())
}
