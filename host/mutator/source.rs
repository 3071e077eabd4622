//! A text file as a model sees it: plain lines, whatever way it was saved.

use crate::tree::Blob;

#[derive(Default)]
pub struct Source {
    pub lines: Vec<String>,
    has_bom: bool,
    has_crlf: bool,
    lacks_last_newline: bool,
}

impl Source {
    /// None unless it is UTF-8 text.
    pub fn read(blob: &Blob) -> Option<Self> {
        let saved = str::from_utf8(blob.bytes()).ok().filter(|text| !text.contains('\0'))?;
        let text = saved.strip_prefix('\u{feff}').unwrap_or(saved);
        Some(Self {
            lines: text.lines().map(str::to_owned).collect(),
            has_bom: text.len() < saved.len(),
            has_crlf: text.matches("\r\n").count() * 2 > text.matches('\n').count(),
            lacks_last_newline: !text.is_empty() && !text.ends_with('\n'),
        })
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// Saved as it was before.
    pub fn blob(&self) -> Blob {
        let newline = if self.has_crlf { "\r\n" } else { "\n" };
        let bom = if self.has_bom { "\u{feff}" } else { "" };
        let end = if self.lacks_last_newline || self.lines.is_empty() { "" } else { newline };
        Blob::new([bom, &self.lines.join(newline), end].concat())
    }
}
