//! Converts between a text file's bytes and the plain lines that a model sees.

use evaluation::files::tree::Blob;
use evaluation::values::encoding;

/// The lines of a text file, with the encoding and line endings that are needed to save it in the same form.
#[derive(Default)]
pub struct SourceText {
    pub lines: Vec<String>,
    bom: Vec<u8>,
    has_crlf: bool,
    lacks_last_newline: bool,
}

impl SourceText {
    /// Returns `None` for a file that is not text.
    pub fn read(blob: &Blob) -> Option<Self> {
        let text = encoding::decode(blob.bytes()).filter(|text| !text.contains('\0'))?;
        Some(Self {
            lines: text.lines().map(str::to_owned).collect(),
            bom: encoding::bom(blob.bytes()).into(),
            has_crlf: text.matches("\r\n").count() * 2 > text.matches('\n').count(),
            lacks_last_newline: !text.is_empty() && !text.ends_with('\n'),
        })
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// Encodes the lines with the file's original encoding and line endings.
    pub fn blob(&self) -> Blob {
        let newline = if self.has_crlf { "\r\n" } else { "\n" };
        let end = if self.lacks_last_newline || self.lines.is_empty() { "" } else { newline };
        Blob::new(encoding::encode_like(&self.bom, &(self.lines.join(newline) + end)))
    }
}
