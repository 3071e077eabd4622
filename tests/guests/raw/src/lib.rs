//! A candidate without the SDK, which can reply with any bytes at all.

wit_bindgen::generate!({ path: "../../../wit", world: "candidate" });

struct Raw;

impl Guest for Raw {
    /// The arguments are pairs of a text and how often to repeat it.
    fn call(_function: String, input: Vec<u8>) -> Result<Vec<u8>, String> {
        let parts: Vec<(String, usize)> = serde_json::from_slice(&input).map_err(|error| error.to_string())?;
        Ok(parts.iter().map(|(text, times)| text.repeat(*times)).collect::<String>().into_bytes())
    }
}

export!(Raw);
