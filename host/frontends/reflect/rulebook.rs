//! Keeps the versions of the rules, applies the user's changes to them, and publishes them for the hook.

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::sandbox::Outcome;
use missions::measure::unrecorded;
use missions::policy::why_not_a_pass;
use serde::Serialize;
use serde_json::json;

use super::rules::{ProposedRule, Rule, Rules};
use super::settings::ReflectSettings;
use super::versioned_file::{FileVersion, VersionedFile};
use super::{AgentMemory, ReflectContext, ReviewScript, from_versioned, hook, to_versioned};

const NAME: &str = "rules";
const FILE: &str = "rules.json";
const WELL_FORMED: &[u8] = include_bytes!("../../../templates/reflect/well_formed.py");

/// `rules.json`, the file of instructions that an agent has learnt from its chats, with its earlier versions.
pub struct Rulebook(VersionedFile);

/// A change to the rules that the user asks for.
#[derive(Clone, Copy)]
pub enum RuleChange {
    Pin(u64),
    Unpin(u64),
    Drop(u64),
    /// Returns to this version, or by default to the previous one.
    RollBack(Option<usize>),
}

/// One version of the rules that an agent has learnt, as `reflect rules` lists it.
#[derive(Default, Serialize)]
pub struct RulesListing {
    pub version: usize,
    pub rules: Vec<Rule>,
}

impl Rulebook {
    pub(super) fn open(context: ReflectContext<'_>, settings: &ReflectSettings) -> Result<Self> {
        let mut mission = format!("name = \"{NAME}\"\nscope = [\"{FILE}\"]\n");
        let mut own = None;
        if let Some(path) = &settings.rules_evaluator {
            let unreadable = |error| usage!("cannot read {}: {error}; check `rules_evaluator`", path.display());
            let kind =
                path.extension().and_then(|kind| kind.to_str()).filter(|kind| kind.chars().all(char::is_alphanumeric));
            let name = format!("evaluator.{}", kind.unwrap_or_default());
            mission += &format!("evaluator = \"{name}\"\nchecks.guest = \"well_formed.py\"\n");
            own = Some((name, std::fs::read(path).map_err(unreadable)?));
        } else {
            mission += "evaluator = \"well_formed.py\"\nkeep.policy = \"pass_only\"\n";
        }
        let mut judge_files = vec![("wasmeval.toml", mission.as_bytes()), ("well_formed.py", WELL_FORMED)];
        judge_files.extend(own.as_ref().map(|(name, contents)| (name.as_str(), contents.as_slice())));
        let rulebook =
            Self(VersionedFile::open(context, NAME, (FILE, &to_versioned(&Rules::default())?), &judge_files)?);
        rulebook.judge_manual_edit(context, settings).map(|()| rulebook)
    }

    /// Judges an edit that was made to `rules.json` by hand, and keeps or undoes it.
    fn judge_manual_edit(&self, context: ReflectContext<'_>, settings: &ReflectSettings) -> Result<()> {
        let (Some(edit), description) = (self.0.unjudged_edit()?, "An edit that was found in the file") else {
            return Ok(());
        };
        let fault = match from_versioned::<Rules>(&edit, &self.0.path) {
            Ok(mut rules) if rules.characters() <= settings.max_characters => {
                rules.assign_ids();
                self.0.propose(context, to_versioned(&rules)?.as_bytes(), description)?.err()
            }
            unfit => {
                self.0.reject(context, description)?;
                Some(unfit.map_or_else(|error| error.to_string(), |_| "it passes `max_characters`".into()))
            }
        };
        fault.inspect(|fault| (context.notify)(&format!("an edit of {FILE} was stored and undone: {fault}")));
        publish(context, &mut ReviewScript::open(context)?)
    }

    /// Fails if the user's evaluator gives no verdict. This is checked before the model is paid for rules that would
    /// only be discarded.
    pub(super) fn require_verdict(&self, context: ReflectContext<'_>, settings: &ReflectSettings) -> Result<()> {
        let Some(path) = &settings.rules_evaluator else { return Ok(()) };
        let report =
            unrecorded::evaluate(&self.0.mission, context.host, context.cancel, |evaluation| Ok((evaluation, true)))?;
        if report.outcome == Outcome::Ok {
            return Ok(());
        }
        Err(usage!("{} gives no verdict on the present rules: {}; mend it", path.display(), why_not_a_pass(&report)))
    }

    pub(super) fn live(&self) -> Result<Rules> {
        from_versioned(&self.0.live()?, &self.0.path)
    }

    /// Merges a cycle's rules, unless they are merged already. Returns the version that has them, or why they were
    /// discarded.
    pub(super) fn learn(
        &self,
        context: ReflectContext<'_>,
        proposals: &[ProposedRule],
        cycle: u64,
        settings: &ReflectSettings,
    ) -> Result<Result<usize, String>> {
        let mut rules = self.live()?;
        if rules.cycle != cycle {
            rules.merge(proposals, cycle, settings.max_characters);
            if rules.rules.iter().all(|rule| rule.cycle != cycle) {
                return Ok(Err("each is pinned or dropped already, or the pinned rules leave no room".into()));
            }
            if let Err(reason) = self.0.propose(context, to_versioned(&rules)?.as_bytes(), &format!("Cycle {cycle}"))? {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(self.0.versions()?.len() - 1))
    }
}

pub fn versions(memory: &AgentMemory) -> Result<Vec<FileVersion>> {
    VersionedFile::find(memory, NAME, FILE)?.map_or(Ok(Vec::new()), |file| file.versions())
}

/// Returns a version of the rules, which by default is the live one.
pub fn list(memory: &AgentMemory, version: Option<usize>) -> Result<RulesListing> {
    let (file, count) = (VersionedFile::find(memory, NAME, FILE)?, versions(memory)?.len());
    match (file.filter(|_| count > 0), version) {
        (None, None | Some(0)) => Ok(RulesListing::default()),
        (None, Some(_)) => Err(usage!("there are no versions yet; `wasmeval reflect once` makes the first")),
        (Some(file), _) => {
            let version = version.unwrap_or(count - 1);
            Ok(RulesListing { version, rules: from_versioned::<Rules>(&file.version(version)?, &file.path)?.rules })
        }
    }
}

/// The rules that were removed and added between two versions.
#[derive(Serialize)]
pub struct RulesDiff {
    pub from: usize,
    pub to: usize,
    pub removed: Vec<Rule>,
    pub added: Vec<Rule>,
}

/// Compares two versions. By default it compares the live version with the previous one.
pub fn difference(memory: &AgentMemory, from: Option<usize>, to: Option<usize>) -> Result<RulesDiff> {
    let to = list(memory, to)?;
    let from = list(memory, Some(from.unwrap_or(to.version.saturating_sub(1))))?;
    let only_in = |one: &RulesListing, other: &RulesListing| {
        let is_shared = |rule: &Rule| other.rules.iter().any(|it| (&it.text, it.pinned) == (&rule.text, rule.pinned));
        one.rules.iter().filter(|rule| !is_shared(rule)).cloned().collect()
    };
    Ok(RulesDiff { from: from.version, to: to.version, removed: only_in(&from, &to), added: only_in(&to, &from) })
}

/// Applies the user's change as a new version, and returns the resulting rules.
pub fn change(context: ReflectContext<'_>, change: RuleChange) -> Result<RulesListing> {
    let _lock = context.lock()?;
    let rulebook = Rulebook::open(context, &ReflectSettings::read(context.memory)?)?;
    let mut rules = rulebook.live()?;
    let index = |id| {
        let found = rules.rules.iter().position(|rule| rule.id == id);
        found.ok_or_else(|| usage!("there is no rule {id}; `wasmeval reflect rules` lists them"))
    };
    let description = match change {
        RuleChange::Pin(id) | RuleChange::Unpin(id) => {
            let (index, pinned) = (index(id)?, matches!(change, RuleChange::Pin(_)));
            rules.rules[index].pinned = pinned;
            format!("{} rule {id}", if pinned { "Pin" } else { "Unpin" })
        }
        RuleChange::Drop(id) => {
            rules.drop_at(index(id)?);
            format!("Drop rule {id}")
        }
        RuleChange::RollBack(to) => {
            let to = to.unwrap_or(rulebook.0.versions()?.len().saturating_sub(2));
            let earlier: Rules = from_versioned(&rulebook.0.version(to)?, &rulebook.0.path)?;
            (rules.rules, rules.dropped) = (earlier.rules, earlier.dropped);
            format!("Roll back to version {to}")
        }
    };
    rulebook.0.force(context, &to_versioned(&rules)?, &description)?;
    publish(context, &mut ReviewScript::open(context)?)?;
    list(context.memory, None)
}

/// Makes an earlier version of the review code live if it still passes, and renders the rules with it.
pub fn roll_back_code(context: ReflectContext<'_>, to: usize) -> Result<()> {
    let _lock = context.lock()?;
    let mut review_code = ReviewScript::open(context)?;
    let proposed =
        review_code.file.propose(context, &review_code.file.version(to)?, &format!("Roll back to version {to}"))?;
    proposed.map_err(|reason| usage!("version {to} cannot go live, since {reason}; choose another"))?;
    publish(context, &mut review_code)
}

/// Renders the live rules, and writes them where the hook reads them.
pub(super) fn publish(context: ReflectContext<'_>, review_code: &mut ReviewScript) -> Result<()> {
    let texts: Vec<_> = list(context.memory, None)?.rules.into_iter().map(|rule| rule.text).collect();
    hook::store_rules(context.memory, &review_code.call::<String>(context, "render_rules", json!([texts]))?)
}
