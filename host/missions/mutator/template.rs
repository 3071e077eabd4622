//! The template of a prompt. It has places and no logic, so it can neither read, loop nor grow.

use anyhow::Result;
use evaluation::values::text;

pub const PLACES: [&str; 8] = ["mission", "environment", "others", "recent", "dead_ends", "files", "result", "format"];

const MAX_BYTES: usize = 64 << 10;

/// Each text, and the index of the place that follows it.
pub struct PromptTemplate(Vec<(String, Option<usize>)>);

impl Default for PromptTemplate {
    fn default() -> Self {
        Self((0..PLACES.len()).map(|place| (String::new(), Some(place))).collect())
    }
}

impl PromptTemplate {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err("a template may take 64 KiB; shorten it".into());
        } else if source.contains("{%") {
            return Err("a template has no {% statements %}; use only places such as {{ files }}".into());
        }
        let (mut template, mut rest) = (Self(Vec::new()), source);
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("a {{ is not closed; add its }}")?;
            let name = text::one_line(name, 40);
            let Some(place) = PLACES.iter().position(|place| *place == name) else {
                return Err(format!("there is no place `{name}`; the places are {}", PLACES.join(", ")));
            };
            if template.has(&name) {
                return Err(format!("the place `{name}` stands twice; remove one"));
            }
            template.0.push((before.to_owned(), Some(place)));
            rest = after.trim_start_matches('\n');
        }
        template.0.push((rest.to_owned(), None));
        // This also keeps any other file of the checkout from being sent as a template.
        if template.has("files") { Ok(template) } else { Err("it lacks {{ files }}; add that".into()) }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(_, place)| place.is_some_and(|place| PLACES[place] == name))
    }

    /// The size of its own text.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(text, _)| text.len()).sum()
    }

    pub fn fill<'a>(&self, section: impl Fn(&str) -> &'a str) -> String {
        let mut filled = String::new();
        for (text, place) in &self.0 {
            filled.extend([text.as_str(), place.map_or("", |place| section(PLACES[place]))]);
        }
        filled.trim_end().to_owned() + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_filled_once_and_nothing_else_is_allowed() {
        assert_eq!(PromptTemplate::parse("a {{files}} b").unwrap().fill(|_| "{{ files }}"), "a {{ files }} b\n");
        for source in ["KEY=1", "{{ files }}{{ files }}", "{{ files }}{% include 'x' %}", "{{ files * 9 }}", "{{"] {
            assert!(PromptTemplate::parse(source).is_err(), "{source}");
        }
    }
}
