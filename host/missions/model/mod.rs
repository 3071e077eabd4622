//! A client of language models: messages in; text, usage and why it stopped out.

mod catalog;
mod endpoint;
mod failure;
mod secrets;
mod transport;
mod typed_url;
mod wire;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
pub use catalog::{ModelCatalog, ModelChoice, ModelEntries};
pub use endpoint::BaseUrl;
use endpoint::Endpoint;
use evaluation::control::cancel::Cancel;
use evaluation::control::error::{ErrorKind, usage};
use evaluation::control::sync::lock;
use failure::RequestFailure;
pub use secrets::Secrets;
use transport::HttpClient;
pub use typed_url::TypedUrlProof;
use wire::SupportedFields;

/// Code takes about this much for a token. It stands in wherever no server has counted.
pub const BYTES_PER_TOKEN: usize = 3;

const MAX_RETRIES: u32 = 8;
const MAX_BACK_OFF: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(900);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u64>,
    pub reasoning_effort: Option<String>,
}

pub enum ChatMessage {
    User(String),
    Assistant(String),
}

pub struct ModelRequest<'a> {
    pub system: &'a str,
    pub messages: &'a [ChatMessage],
    pub sampling: &'a Sampling,
    /// For servers that can repeat a reply.
    pub seed: u32,
    /// A JSON Schema for the reply, which only some servers are held to.
    pub schema: Option<&'a serde_json::Value>,
    /// For each try.
    pub timeout: Duration,
}

#[derive(Debug, Default)]
pub struct ModelReply {
    /// Without the reasoning that came before it.
    pub text: String,
    pub reasoning: String,
    pub stop: StopReason,
    pub usage: TokenUsage,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StopReason {
    #[default]
    Finished,
    /// By `max_tokens`, or by the end of the model's context.
    CutShort,
    Refused,
    /// The server said this of a prompt that does not fit.
    PromptTooLong(String),
    TimedOut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenUsage {
    pub input_tokens: u64,
    /// Reasoning is counted too.
    pub output_tokens: u64,
    /// None if neither the user nor the server names a price.
    pub cost: Option<f64>,
}

/// For a million tokens.
#[derive(Clone, Copy)]
struct Price {
    input: f64,
    output: f64,
}

/// One model at one endpoint. Several threads may ask it at once.
pub struct ModelClient {
    pub name: String,
    /// The most that the user wants a prompt to take.
    pub prompt_tokens: usize,
    endpoint: Endpoint,
    price: Option<Price>,
    secrets: Secrets,
    transport: HttpClient,
    dialect: Mutex<SupportedFields>,
    has_answered: AtomicBool,
}

impl ModelClient {
    /// An error means that asking again is of no use. `on_retry` hears why each further try is made.
    pub fn ask(
        &self,
        request: &ModelRequest<'_>,
        cancel: &Cancel,
        on_retry: &mut dyn FnMut(String),
    ) -> Result<ModelReply> {
        let mut retries = 0;
        loop {
            let dialect = lock(&self.dialect).clone();
            match self.try_once(request, &dialect, cancel)? {
                Ok(reply) => return Ok(reply),
                Err(RequestFailure::Unanswerable(stop)) => {
                    let usage = TokenUsage { cost: Some(0.0), ..TokenUsage::default() };
                    return Ok(ModelReply { stop, usage, ..ModelReply::default() });
                }
                Err(RequestFailure::BadRequest(said)) => {
                    let Some((adapted, change)) = dialect.adapted(request, &said) else {
                        return Err(self.error(&said, "check the model's name and its settings"));
                    };
                    *lock(&self.dialect) = adapted;
                    on_retry(format!("{said}; asked again {change}"));
                }
                Err(RequestFailure::BadKey(said)) => return Err(self.error(&said, &self.endpoint.key_advice())),
                Err(RequestFailure::Lasting { said, advice }) => return Err(self.error(&said, advice)),
                Err(RequestFailure::Unreachable(said)) if !self.has_answered.load(Ordering::Relaxed) => {
                    return Err(self.error(&said, "check the URL, and that the server is running"));
                }
                Err(RequestFailure::Unreachable(said)) => self.wait(&said, None, &mut retries, cancel, on_retry)?,
                Err(RequestFailure::Passing { said, after }) => {
                    self.wait(&said, after, &mut retries, cancel, on_retry)?
                }
            }
        }
    }

    fn try_once(
        &self,
        request: &ModelRequest<'_>,
        dialect: &SupportedFields,
        cancel: &Cancel,
    ) -> Result<Result<ModelReply, RequestFailure>> {
        let body = wire::request(&self.endpoint, &self.name, request, dialect).to_string();
        let sent = body.len();
        let answer = match self.transport.post(&self.endpoint, body, request.timeout, cancel)? {
            Ok(answer) => answer,
            Err(error) => return Ok(Err(RequestFailure::of_transport(&error, &self.secrets))),
        };
        self.has_answered.store(true, Ordering::Relaxed);
        let reply = (answer.status == 200).then(|| wire::reply(self.endpoint.api, &answer.body, sent)).flatten();
        let Some(ModelReply { text, reasoning, stop, usage }) = reply else {
            return Ok(Err(RequestFailure::of_answer(&answer, &self.secrets, SystemTime::now())));
        };
        let priced = |Price { input, output }| {
            (usage.input_tokens as f64 * input + usage.output_tokens as f64 * output) / 1_000_000.0
        };
        let usage = TokenUsage { cost: self.price.map(priced).or(usage.cost), ..usage };
        Ok(Ok(ModelReply { text: self.secrets.hide(&text), reasoning: self.secrets.hide(&reasoning), stop, usage }))
    }

    fn wait(
        &self,
        said: &str,
        asked: Option<Duration>,
        retries: &mut u32,
        cancel: &Cancel,
        on_retry: &mut dyn FnMut(String),
    ) -> Result<()> {
        let pause = asked.unwrap_or_else(|| back_off(*retries));
        if *retries == MAX_RETRIES {
            return Err(self.error(said, &format!("{MAX_RETRIES} retries failed too, so try again later")));
        } else if pause > MAX_RETRY_AFTER {
            return Err(self.error(said, &format!("it asks for a pause of {} s, so try again later", pause.as_secs())));
        }
        *retries += 1;
        on_retry(format!("{said}; retried after {:.1} s", pause.as_secs_f64()));
        let started = Instant::now();
        while started.elapsed() < pause {
            require_wanted(cancel)?;
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn error(&self, said: &str, advice: &str) -> anyhow::Error {
        usage!("the model {} at {} failed: {said}; {advice}", self.name, self.endpoint.url)
    }
}

/// It doubles, and is jittered so that workers do not come back together.
fn back_off(retries: u32) -> Duration {
    let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    Duration::from_secs(1 << retries).min(MAX_BACK_OFF).mul_f64(1.0 - jitter / 4.0)
}

fn require_wanted(cancel: &Cancel) -> Result<()> {
    if cancel.is_cancelled() { Err(ErrorKind::Cancelled.error("cancelled")) } else { Ok(()) }
}
