//! Writes requests and reads replies in the JSON of OpenAI's chat completions and Anthropic's messages.

use serde_json::{Value, json};

use super::endpoint::{Api, Endpoint};
use super::{BYTES_PER_TOKEN, ChatMessage, GenerationSettings, ModelReply, ModelRequest, StopReason, TokenUsage};

/// The default is large because a model's reasoning counts against it.
const DEFAULT_MAX_TOKENS: u64 = 16_000;
/// A local server usually has a small context, so its default is lower.
const DEFAULT_LOCAL_MAX_TOKENS: u64 = 4096;

const SCHEMA_FIELD: &str = "response_format";

/// The optional request fields that a model accepts. Any fixed list of models would go out of date, so this is learnt
/// from the requests that the server rejects.
#[derive(Clone)]
pub struct SupportedFields {
    api: Api,
    uses_max_completion_tokens: bool,
    refused: Vec<&'static str>,
}

impl SupportedFields {
    pub fn of(endpoint: &Endpoint) -> Self {
        let api = endpoint.api;
        // Only local servers get a schema. Small local models need one to keep to a format, while hosted providers each
        // allow different keywords in it.
        let refused = if api == Api::OpenAi && endpoint.url.is_loopback() { Vec::new() } else { vec![SCHEMA_FIELD] };
        Self { api, uses_max_completion_tokens: api == Api::OpenAi && endpoint.is_provider(), refused }
    }

    /// Drops or renames the field that the server's `complaint` is about. Returns the new set and a description of the
    /// change, or `None` if there is nothing left to try.
    pub fn adapted(mut self, request: &ModelRequest<'_>, complaint: &str) -> Option<(Self, String)> {
        let sampling = request.sampling;
        if self.api == Api::OpenAi && !self.uses_max_completion_tokens && complaint.contains("max_completion_tokens") {
            self.uses_max_completion_tokens = true;
            return Some((self, "with `max_completion_tokens`".into()));
        }
        let sent = [
            ("top_p", sampling.top_p.is_some()),
            ("temperature", sampling.temperature.is_some()),
            ("seed", self.api == Api::OpenAi),
        ];
        let is_blamed = |name| !self.refused.contains(&name) && complaint.contains(name);
        let blamed = sent.into_iter().find(|(name, is_sent)| *is_sent && is_blamed(name)).map(|(name, _)| name);
        // Servers describe an unsupported schema in many ways, so the schema is dropped if no field is named.
        let has_schema = request.schema.is_some() && !self.refused.contains(&SCHEMA_FIELD);
        let name = blamed.or(has_schema.then_some(SCHEMA_FIELD))?;
        self.refused.push(name);
        Some((self, format!("without `{name}`")))
    }
}

/// Builds the JSON body of a request.
pub fn request(endpoint: &Endpoint, model: &str, request: &ModelRequest<'_>, supported: &SupportedFields) -> Value {
    let GenerationSettings { temperature, top_p, max_tokens, reasoning_effort } = request.sampling;
    let system = Some(request.system).filter(|system| !system.is_empty());
    let messages = request.messages.iter().map(|message| match message {
        ChatMessage::User(text) => json!({"role": "user", "content": text}),
        ChatMessage::Assistant(text) => json!({"role": "assistant", "content": text}),
    });
    let mut body = match endpoint.api {
        Api::OpenAi => {
            let system = system.map(|system| json!({"role": "system", "content": system}));
            let messages: Vec<_> = system.into_iter().chain(messages).collect();
            // Some servers hold a seed in a signed 32-bit number.
            json!({"messages": messages, "seed": request.seed >> 1, "reasoning_effort": reasoning_effort})
        }
        Api::Anthropic => {
            let output_config = reasoning_effort.as_ref().map(|effort| json!({"effort": effort}));
            json!({"system": system, "messages": messages.collect::<Vec<_>>(), "output_config": output_config})
        }
    };
    let limit = if supported.uses_max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let default_limit = if endpoint.url.is_loopback() { DEFAULT_LOCAL_MAX_TOKENS } else { DEFAULT_MAX_TOKENS };
    body[limit] = max_tokens.unwrap_or(default_limit).into();
    body["model"] = model.into();
    body["temperature"] = json!(temperature);
    body["top_p"] = json!(top_p);
    let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
    body[SCHEMA_FIELD] = json!(request.schema.map(format));
    if let Value::Object(fields) = &mut body {
        fields.retain(|name, value| !value.is_null() && !supported.refused.contains(&name.as_str()));
    }
    body
}

/// Parses a response's body, or returns `None` if it is not a model's reply. `request_bytes` is used to estimate the
/// input tokens if the server does not count them.
pub fn reply(api: Api, body: &[u8], request_bytes: usize) -> Option<ModelReply> {
    let body: Value = serde_json::from_str(&String::from_utf8_lossy(body)).ok()?;
    let count = |name: &str| body["usage"][name].as_u64();
    let (text, reasoning, stop, input, output) = match api {
        Api::OpenAi => {
            let choice = &body["choices"][0];
            let message = choice.get("message").filter(|_| choice["finish_reason"] != "error")?;
            let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
            let reasoning = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
            let text = refusal.map_or_else(|| joined(&message["content"], "text"), str::to_owned);
            let stop = if refusal.is_some() { StopReason::Refused } else { stop(&choice["finish_reason"]) };
            // Some servers count reasoning only in the total.
            let rest = count("total_tokens").zip(count("prompt_tokens")).map(|(all, input)| all.saturating_sub(input));
            let output = count("completion_tokens").max(rest);
            (text, reasoning.unwrap_or_default().to_owned(), stop, count("prompt_tokens"), output)
        }
        Api::Anthropic => {
            let content = body.get("content").filter(|content| content.is_array())?;
            let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
            let input = inputs.into_iter().filter_map(count).reduce(u64::saturating_add);
            let (text, reasoning) = (joined(content, "text"), joined(content, "thinking"));
            (text, reasoning, stop(&body["stop_reason"]), input, count("output_tokens"))
        }
    };
    let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    let usage = TokenUsage {
        input_tokens: input.filter(|count| *count > 0).unwrap_or(estimate(request_bytes)),
        output_tokens: output.filter(|count| *count > 0).unwrap_or(estimate(text.len() + reasoning.len())),
        cost: body["usage"]["cost"].as_f64().filter(|cost| (0.0..1e9).contains(cost)),
    };
    let (thought, text) = split_reasoning(&text);
    Some(ModelReply { text: text.to_owned(), reasoning: reasoning + thought, stop, usage })
}

fn stop(reason: &Value) -> StopReason {
    match reason.as_str() {
        Some("length" | "max_tokens" | "model_context_window_exceeded") => StopReason::CutShort,
        Some("content_filter" | "refusal") => StopReason::Refused,
        _ => StopReason::Finished,
    }
}

/// Returns the text of `content`, which is either a string or a list of parts. Only parts of this `kind` are joined.
fn joined(content: &Value, kind: &str) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part[kind].as_str()).collect(),
        _ => content.as_str().unwrap_or_default().to_owned(),
    }
}

/// Splits a reply into the reasoning in `<think>` tags, which open models write first, and the answer. The opening tag
/// may be missing, because some chat templates put it in the prompt.
fn split_reasoning(text: &str) -> (&str, &str) {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").unwrap_or((rest, "")),
        None => text.split_once("\n</think>").filter(|(before, _)| !before.contains("<think>")).unwrap_or(("", text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(api: Api, body: Value) -> ModelReply {
        reply(api, body.to_string().as_bytes(), 30).unwrap()
    }

    #[test]
    fn thoughts_are_not_part_of_the_text() {
        for (content, text) in
            [("<think>a</think>b", "b"), ("a\n</think>b", "b"), (" <think>a", ""), ("x = '</think>'", "x = '</think>'")]
        {
            assert_eq!(read(Api::OpenAi, json!({"choices": [{"message": {"content": content}}]})).text, text);
        }
    }

    #[test]
    fn stops_and_usage_are_read_from_both_apis() {
        let refusal = read(Api::OpenAi, json!({"choices": [{"message": {"content": null, "refusal": "No way"}}]}));
        assert_eq!(
            (refusal.stop, refusal.usage.input_tokens, refusal.usage.output_tokens),
            (StopReason::Refused, 10, 2)
        );
        let content = json!([{"type": "thinking", "thinking": "a"}, {"type": "text", "text": "b"}]);
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 2, "output_tokens": 4});
        let cut = read(Api::Anthropic, json!({"content": content, "stop_reason": "max_tokens", "usage": usage}));
        assert_eq!((&*cut.text, cut.stop, cut.usage.input_tokens), ("b", StopReason::CutShort, 3));
    }

    #[test]
    fn openai_itself_gets_max_completion_tokens() {
        let endpoint = Endpoint { api: Api::OpenAi, url: Api::OpenAi.provider_url(), key_variable: None, key: None };
        let (sampling, timeout) = (&GenerationSettings::default(), Default::default());
        let asked = ModelRequest { system: "", messages: &[], sampling, seed: 2, timeout, schema: None };
        let expected = json!({"model": "m", "messages": [], "seed": 1, "max_completion_tokens": 16_000});
        assert_eq!(request(&endpoint, "m", &asked, &SupportedFields::of(&endpoint)), expected);
    }
}
