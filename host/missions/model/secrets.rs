//! Keeps keys out of whatever is stored or shown.

/// A shorter key is a placeholder such as `EMPTY`, and hiding it would garble ordinary text.
const MIN_BYTES: usize = 8;

/// The API keys that must never appear in stored or printed text.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().filter(|key| key.len() >= MIN_BYTES).map(str::to_owned).collect();
        // The longest keys are replaced first, because one key may be a prefix of another.
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        Self(keys)
    }

    /// Returns `text` with every key replaced by `[key]`.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, key| text.replace(key, "[key]"))
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        self.0.iter().any(|key| text.contains(key))
    }
}
