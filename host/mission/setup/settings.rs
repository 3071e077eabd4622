//! `wasmeval.toml`, as it is written.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

use crate::error::usage;
use crate::guest::Runner;
use crate::history::Direction;
use crate::mission::check::Tolerances;
use crate::mission::judging::build::BuildSettings;
use crate::mission::judging::holdout::HoldoutTable;
use crate::mission::judging::noise::Noise;
use crate::mission::judging::policy::{Keep, Policy};
use crate::mission::judging::stages::StageTable;
use crate::mission::search::SearchTable;
use crate::mission::search::mutators::MutatorTable;
use crate::sandbox::Limits;
use crate::seed::Seed;
use crate::units::Margin;
use crate::view::Layout;
use crate::{text, units};

pub const FILE: &str = "wasmeval.toml";

/// The metric that the host measures, unless the evaluator has one of that name.
pub const WALL_TIME: &str = "wall_time";

const VERSION: i64 = 1;
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    pub name: Option<String>,
    pub evaluator: Judge,
    pub runner: Option<Runner>,
    pub candidate: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub scope: Option<Vec<String>>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub evaluator_files: Option<Vec<String>>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub candidate_files: Option<Vec<String>>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub packages: Option<Vec<String>>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub protect: Option<Vec<String>>,
    pub setup: Option<String>,
    #[serde(default)]
    pub run_folders: Layout,
    pub data: Option<String>,
    pub metric: Option<String>,
    #[serde(default)]
    pub seed: Seed,
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "direction")]
    pub direction: Direction,
    #[serde(default)]
    pub limits: AllLimits,
    #[serde(default, deserialize_with = "params")]
    pub params: Map<String, Value>,
    #[serde(default)]
    keep: KeepTable,
    #[serde(default)]
    pub mutator: MutatorTable,
    #[serde(default)]
    pub search: SearchTable,
    #[serde(default)]
    pub stages: Vec<StageTable>,
    pub holdout: Option<HoldoutTable>,
    #[serde(default)]
    pub build: BuildSettings,
    pub checks: Option<ChecksTable>,
    #[serde(default)]
    pub tolerance: Tolerances,
}

/// What judges: a guest's file, or a shell command.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Judge {
    Guest(String),
    Command(String),
}

impl Judge {
    /// As it was written.
    pub fn text(&self) -> &str {
        let (Self::Guest(text) | Self::Command(text)) = self;
        text
    }

    pub fn guest(&self) -> Option<&str> {
        if let Self::Guest(path) = self { Some(path) } else { None }
    }

    pub fn command(&self) -> Option<&str> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

/// A command that is not known yet.
impl Default for Judge {
    fn default() -> Self {
        Self::Command(String::new())
    }
}

impl TryFrom<Value> for Judge {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let command =
            value.as_object().filter(|table| table.len() == 1).and_then(|table| table.get("command")?.as_str());
        match (value.as_str(), command) {
            (Some(path), _) => Ok(Self::Guest(path.to_owned())),
            (_, Some(command)) => Ok(Self::Command(command.to_owned())),
            _ => Err("expected a file, such as \"evaluate.py\", or { command = \"./bench.sh\" } and no other key"),
        }
    }
}

impl From<Judge> for Value {
    fn from(judge: Judge) -> Self {
        match judge {
            Judge::Guest(path) => path.into(),
            Judge::Command(command) => serde_json::json!({"command": command}),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChecksTable {
    pub command: Option<String>,
    pub guest: Option<String>,
    #[serde(deserialize_with = "time")]
    pub timeout: Option<Duration>,
}

/// The limits that are set. They are laid over those of a wider table, or over the defaults.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SomeLimits {
    #[serde(deserialize_with = "fuel")]
    pub fuel: Option<u64>,
    #[serde(deserialize_with = "size")]
    pub memory: Option<u64>,
    #[serde(deserialize_with = "time")]
    pub timeout: Option<Duration>,
    #[serde(deserialize_with = "time")]
    pub compile_timeout: Option<Duration>,
}

impl SomeLimits {
    pub fn or(self, other: Self) -> Self {
        Self {
            fuel: self.fuel.or(other.fuel),
            memory: self.memory.or(other.memory),
            timeout: self.timeout.or(other.timeout),
            compile_timeout: self.compile_timeout.or(other.compile_timeout),
        }
    }

    pub fn over(self, base: Limits) -> Limits {
        Limits {
            fuel: self.fuel.unwrap_or(base.fuel),
            memory: self.memory.unwrap_or(base.memory),
            timeout: self.timeout.unwrap_or(base.timeout),
            compile_timeout: self.compile_timeout.unwrap_or(base.compile_timeout),
        }
    }
}

/// Serde cannot flatten a table and still refuse unknown keys, so four fields stand here again.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AllLimits {
    #[serde(deserialize_with = "fuel")]
    fuel: Option<u64>,
    #[serde(deserialize_with = "size")]
    memory: Option<u64>,
    #[serde(deserialize_with = "time")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "time")]
    compile_timeout: Option<Duration>,
    candidate: SomeLimits,
    mutator: SomeLimits,
}

impl AllLimits {
    pub fn evaluator(&self) -> Limits {
        let Self { fuel, memory, timeout, compile_timeout, .. } = *self;
        SomeLimits { fuel, memory, timeout, compile_timeout }.over(Limits::default())
    }

    /// A benchmark often builds first, so it has longer than a guest.
    pub fn command_timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(600))
    }

    pub fn candidate(&self) -> Limits {
        self.candidate.over(self.evaluator())
    }

    pub fn mutator(&self) -> Limits {
        self.mutator.over(self.evaluator())
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KeepTable {
    #[serde(deserialize_with = "policy")]
    policy: Policy,
    #[serde(deserialize_with = "min_gain")]
    min_gain: Margin,
    #[serde(deserialize_with = "max_pairs")]
    max_pairs: Option<usize>,
    #[serde(deserialize_with = "rate")]
    false_keep_rate: Option<f64>,
    many_seeds: bool,
}

impl Settings {
    /// `file` is the path to show in errors.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        parse_versioned(bytes, file)
    }

    pub fn keep(&self) -> Keep {
        let KeepTable { policy, min_gain, max_pairs, false_keep_rate, many_seeds } = self.keep;
        let noise = Noise {
            max_pairs: max_pairs.unwrap_or(Noise::USUAL.max_pairs),
            false_keep_rate: false_keep_rate.unwrap_or(Noise::USUAL.false_keep_rate),
            many_seeds,
        };
        let may_vary = many_seeds || self.is_timed() || self.evaluator.command().is_some();
        let noise = (may_vary && noise.max_pairs > 0 && policy == Policy::ScoreImprovement).then_some(noise);
        Keep { direction: self.direction, policy, min_gain, noise }
    }

    /// Whether the score is the evaluation's wall time.
    pub fn is_timed(&self) -> bool {
        self.metric.as_deref() == Some(WALL_TIME)
    }
}

pub fn read_text(bytes: &[u8], file: &str) -> Result<String> {
    if bytes.len() > MAX_BYTES {
        return Err(usage!("{file} is larger than the limit of 1 MiB; move bulky values into `data`"));
    }
    let source = text::decode(bytes).ok_or_else(|| usage!("{file} is not UTF-8; save it with that encoding"))?;
    Ok(source.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn parse_versioned<T: de::DeserializeOwned>(bytes: &[u8], file: &str) -> Result<T> {
    let source = read_text(bytes, file)?;
    // A later version may have keys that this one would only call unknown.
    let version = source.parse::<toml::Table>().ok().and_then(|table| table.get("version")?.as_integer());
    if let Some(version) = version.filter(|version| *version != VERSION) {
        return Err(usage!("{file} has version {version}, but this wasmeval reads version {VERSION}; upgrade it"));
    }
    parse_toml(&source, file)
}

/// Errors name the line, and suggest a key that is near an unknown one.
pub fn parse_toml<T: de::DeserializeOwned>(source: &str, file: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let mut message = error.message().trim_end().to_owned();
        if let Some(rest) = message.strip_prefix("unknown field ") {
            let mut names = rest.split('`').skip(1).step_by(2);
            let unknown = names.next().unwrap_or_default();
            let known: Vec<&str> = names.collect();
            message = match text::near_match(unknown, known.iter().copied()) {
                Some(near) => format!("unknown key `{unknown}`; did you mean `{near}`?"),
                None => format!("unknown key `{unknown}`; the keys here are {}", known.join(", ")),
            };
        } else if let Some(key) = message.strip_prefix("missing field ") {
            message = format!("the key {key} is missing; add it");
        }
        let Some(start) = error.span().filter(|span| span.end > 0).map(|span| source.floor_char_boundary(span.start))
        else {
            return usage!("{file}: {message}");
        };
        let number = source[..start].matches('\n').count();
        let line = text::one_line(source.lines().nth(number).unwrap_or_default(), 100);
        usage!("{file}:{}: {message}\n    {line}", number + 1)
    })
}

pub fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    parse(&units::scalar(deserializer)?).map_err(de::Error::custom)
}

pub fn fuel<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, units::fuel).map(Some)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, units::size).map(Some)
}

pub fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, units::time).map(Some)
}

fn min_gain<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Margin, D::Error> {
    parsed(deserializer, |text| {
        Margin::parse(text).ok_or_else(|| format!("`{text}` is not a gain; write 0 or more, like 0.5 or \"0.1%\""))
    })
}

fn max_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    parsed(deserializer, |text| match text.trim().parse() {
        Ok(pairs @ (0 | 4..=1000)) => Ok(Some(pairs)),
        _ => Err(format!("`{text}` is not a number of pairs; write 4 to 1000, or 0 to trust one measurement")),
    })
}

fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    parsed(deserializer, |text| {
        let rate = Margin::parse(text).map(|rate| rate.of(1.0)).filter(|rate| (1e-9..0.5).contains(rate));
        rate.map(Some).ok_or_else(|| format!("`{text}` is not a rate above 0 and under a half; write it like \"0.2%\""))
    })
}

fn direction<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Direction, D::Error> {
    parsed(deserializer, str::parse)
}

fn policy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Policy, D::Error> {
    parsed(deserializer, |text| match text.trim().to_lowercase().replace('-', "_").as_str() {
        "score_improvement" => Ok(Policy::ScoreImprovement),
        "pass_only" => Ok(Policy::PassOnly),
        _ => Err(format!("`{text}` is not a policy; write \"score_improvement\" or \"pass_only\"")),
    })
}

pub fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        Value::Array(list) => list,
        one => vec![one],
    };
    let strings = list.iter().map(|item| item.as_str().map(str::to_owned)).collect::<Option<_>>();
    strings.map(Some).ok_or_else(|| de::Error::custom("expected a list of paths, such as [\"src/*.py\"]"))
}

pub fn params<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    fn table_to_json(table: toml::Table) -> Result<Map<String, Value>, &'static str> {
        table.into_iter().map(|(key, value)| Ok((key, to_json(value)?))).collect()
    }
    fn to_json(value: toml::Value) -> Result<Value, &'static str> {
        Ok(match value {
            toml::Value::String(text) => text.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) if number.is_finite() => number.into(),
            toml::Value::Float(_) => return Err("a param is nan or inf, which JSON lacks; write it as a string"),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(list) => list.into_iter().map(to_json).collect::<Result<_, _>>()?,
            toml::Value::Table(table) => table_to_json(table)?.into(),
        })
    }
    table_to_json(toml::Table::deserialize(deserializer)?).map_err(de::Error::custom)
}
