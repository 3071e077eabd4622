//! Edits JSON as text, so that its layout, its order and the spelling of its numbers stay.

use std::ops::Range;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// A part of the text, and what takes its place.
pub type Change = (Range<usize>, String);

/// An object or an array, as it is written in `text`.
pub struct Node<'a> {
    text: &'a str,
    inside: Range<usize>,
    pub items: Vec<Item<'a>>,
}

pub struct Item<'a> {
    key: Option<String>,
    pub value: &'a str,
    /// From the key to the end of the value.
    range: Range<usize>,
}

impl<'a> Node<'a> {
    /// `source` is a part of `text` that is valid JSON.
    pub fn parse(text: &'a str, source: &'a str, opening: char, name: &str) -> Result<Self> {
        if !source.starts_with(opening) {
            bail!("{name} must be {}", if opening == '{' { "an object" } else { "an array" });
        }
        let inside = &source[1..source.len() - 1];
        let (mut rest, mut items) = (inside, Vec::new());
        let mut next = || {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
            let value = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok()?.get();
            rest = &rest[value.len()..];
            Some(value)
        };
        while let Some(first) = next() {
            let (key, value) = match opening {
                '{' => (serde_json::from_str(first).ok(), next().unwrap_or(first)),
                _ => (None, first),
            };
            items.push(Item { key, value, range: span(text, first).start..span(text, value).end });
        }
        Ok(Self { text, inside: span(text, inside), items })
    }

    /// Of two equal keys the last counts, as in JavaScript.
    pub fn find(&self, key: &str) -> Option<(usize, &Item<'a>)> {
        self.items.iter().enumerate().rfind(|(_, item)| item.key.as_deref() == Some(key))
    }

    pub fn child(&self, key: &str, opening: char) -> Result<Option<(usize, Self)>> {
        let parse = |(index, item): (_, &Item<'a>)| Ok((index, Self::parse(self.text, item.value, opening, key)?));
        self.find(key).map(parse).transpose()
    }

    pub fn add(&self, key: Option<&str>, value: &Value) -> Change {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let step = self.text.lines().map(indentation).find(|step| !step.is_empty()).unwrap_or("  ");
        let margin_at = |offset: usize| indentation(self.text[..offset].rsplit('\n').next().unwrap_or_default());
        let key = key.map(|key| format!("\"{key}\": ")).unwrap_or_default();
        let on_own_line =
            |margin: &str| format!("\n{key}{}", pretty(value, step)).replace('\n', &[newline, margin].concat());
        let Some(last) = self.items.last() else {
            let margin = margin_at(self.inside.start);
            return (self.inside.clone(), [&on_own_line(&[margin, step].concat()), newline, margin].concat());
        };
        let is_inline = !self.text[self.inside.start..last.range.start].contains('\n');
        let item = if is_inline { format!(" {key}{value}") } else { on_own_line(margin_at(last.range.start)) };
        (last.range.end..last.range.end, format!(",{item}"))
    }

    pub fn remove(&self, index: usize) -> Change {
        let range = match (index, self.items.get(1)) {
            (0, None) => self.inside.clone(),
            (0, Some(second)) => self.items[0].range.start..second.range.start,
            _ => self.items[index - 1].range.end..self.items[index].range.end,
        };
        (range, String::new())
    }
}

/// Where `part`, which is a slice of `text`, lies in it.
pub fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn pretty(value: &Value, step: &str) -> String {
    let (mut bytes, style) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(step.as_bytes()));
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, style)).expect("memory takes any value");
    String::from_utf8_lossy(&bytes).into_owned()
}
