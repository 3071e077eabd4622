//! One cycle: review, score, optimise, apply.
//!
//! All that the model said is stored before any of it is applied, and applying can be repeated. So a
//! cycle that is interrupted either never happened, or is finished by the next command.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::review::{self, Edit, Review, Reviewer, Scores, Unusable};
use super::rulebook::{self, Rulebook};
use super::settings::Settings;
use super::state::{Choices, Conversation, State, Turn};
use super::{Logic, Means, Memory, from_versioned, read_if_there, to_versioned, write_whole};
use crate::error::usage;
use crate::mission::setup::user::UserSettings;
use crate::model::{BYTES_PER_TOKEN, Catalog, Client, Wish};
use crate::time::Time;

/// A guest's answer has to hold the prompt.
const MAX_CONVERSATION: usize = 128 << 10;
const MIN_BYTES_EACH: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Cycle {
    pub number: u64,
    pub time: Time,
    /// The turn at which the daemon ran it. None for one that was asked for.
    pub due: Option<u64>,
    pub turns: Vec<u64>,
    pub model: String,
    pub tokens: u64,
    pub strengths: Vec<String>,
    pub problems: Vec<String>,
    /// Of the first pass, and of the second if that gave anything.
    pub self_assessed: Vec<Scores>,
    pub second_pass: bool,
    /// The version of the rules that it made, or else why it made none.
    pub rules_version: Option<usize>,
    pub refused: Option<String>,
    pub code: Option<CodeChange>,
    pub rollbacks: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CodeChange {
    pub description: String,
    pub diff: String,
    /// None if it went live.
    pub rejected: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    cycle: Cycle,
    review: Option<Review>,
    edit: Option<Edit>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    TooFewTurns { turns: usize, missing: usize },
    Ran(Box<Cycle>),
}

/// A cycle now, on the transcripts that are named or else on those that the memory follows.
pub fn once(means: Means<'_>, choices: &Choices) -> Result<Outcome> {
    let _lock = means.lock()?;
    let (settings, mut state) = (Settings::read(means.memory)?, State::load(means.memory)?);
    state.choose_model(choices);
    state.save(means.memory)?;
    let mut named = Conversation::default();
    for transcript in &choices.transcripts {
        transcript
            .metadata()
            .map_err(|error| usage!("cannot read {}: {error}; check the path", transcript.display()))?;
        named.reader.follow(transcript);
    }
    let (warnings, conversation) = match choices.transcripts.is_empty() {
        true => (state.catch_up(means, &settings)?, &state.conversation),
        false => (named.read(&settings, u64::MAX), &named),
    };
    warnings.iter().for_each(|warning| (means.tell)(warning));
    if conversation.reader.followed().is_empty() && conversation.count == 0 {
        return Err(usage!("there is no conversation to review; give --transcript, or run `wasmeval reflect install`"));
    }
    let turns = conversation.up_to(conversation.count, &settings);
    if turns.len() < settings.turns {
        return Ok(Outcome::TooFewTurns { turns: turns.len(), missing: settings.turns - turns.len() });
    }
    finish(means, &settings, &mut state)?;
    run(means, &settings, &mut state, turns, None).map(|cycle| Outcome::Ran(cycle.into()))
}

/// The latest cycles, the oldest first.
pub fn latest(memory: &Memory, count: u64) -> Result<Vec<Cycle>> {
    let last = State::load(memory)?.cycles;
    let read = |number| {
        let path = memory.path(&format!("cycles/{number}.json"));
        read_if_there(&path)?.map(|bytes| from_versioned(&bytes, &path)).transpose()
    };
    (last.saturating_sub(count) + 1..=last).filter_map(|number| read(number).transpose()).collect()
}

pub(super) fn client(memory: &Memory, state: &State) -> Result<(Client, Catalog)> {
    let (name, (user, file)) = (state.model()?, UserSettings::read(memory.user_settings.as_deref())?);
    let catalog = Catalog::new(user.models, file, &memory.environment);
    Ok((catalog.client(&Wish { name, is_named_by_user: true, base_url: state.base_url.as_ref() })?, catalog))
}

/// An error, such as an outage, leaves the cycle still to be done.
pub(super) fn run(
    means: Means<'_>,
    settings: &Settings,
    state: &mut State,
    mut turns: Vec<Turn>,
    due: Option<u64>,
) -> Result<Cycle> {
    let (client, catalog) = client(means.memory, state)?;
    let (mut logic, book, secrets) = (Logic::open(means)?, Rulebook::open(means, settings)?, catalog.secrets());
    book.require_verdict(means, settings)?;
    for turn in &mut turns {
        (turn.user, turn.answer) = (secrets.hide(&turn.user), secrets.hide(&turn.answer));
    }
    let chosen: Vec<u64> = logic.call(means, "choose_turns", json!([turns, settings.turns.min(turns.len())]))?;
    turns.retain(|turn| chosen.contains(&turn.number));
    let cycle = Cycle {
        // The rules may have outlived a state that was damaged.
        number: state.cycles.max(book.live()?.cycle).saturating_add(1),
        time: Time::now(),
        due,
        turns: chosen,
        model: client.name.clone(),
        tokens: 0,
        strengths: Vec::new(),
        problems: Vec::new(),
        self_assessed: Vec::new(),
        second_pass: false,
        rules_version: None,
        refused: None,
        code: None,
        rollbacks: Vec::new(),
    };
    let mut pending = Pending { cycle, review: None, edit: None };
    let mut reviewer = Reviewer::new(means, client, settings);
    let refused = deliberate(&mut reviewer, &mut logic, &review::present(&book.live()?), &turns, &mut pending)?.err();
    (pending.cycle.refused, pending.cycle.tokens, pending.cycle.rollbacks) =
        (refused, reviewer.tokens, logic.rollbacks);
    write_whole(&means.memory.path(&format!("cycles/{}.txt", pending.cycle.number)), reviewer.exchange.as_bytes())?;
    state.pending = Some(pending);
    state.save(means.memory)?;
    reviewer.replies.forget();
    finish(means, settings, state)?.ok_or_else(|| anyhow::anyhow!("the cycle was lost"))
}

/// Fills in what the model makes of the turns, or says why nothing that it said can be used.
fn deliberate(
    reviewer: &mut Reviewer<'_>,
    logic: &mut Logic,
    rules: &str,
    turns: &[Turn],
    pending: &mut Pending,
) -> Result<Result<(), String>> {
    let (means, settings) = (reviewer.means, reviewer.settings);
    (means.tell)(&format!("cycle {}: reviewing {} turns", pending.cycle.number, turns.len()));
    let budget = (reviewer.client.prompt_tokens.saturating_mul(BYTES_PER_TOKEN) * 3 / 4).min(MAX_CONVERSATION);
    let mut bytes_each = (budget / (2 * turns.len())).max(MIN_BYTES_EACH);
    let (prompt, mut review) = loop {
        let prompt: String =
            logic.call(means, "review_prompt", json!([review::conversation(turns, bytes_each), rules]))?;
        match reviewer.review(&prompt, turns, None)? {
            Ok(review) => break (prompt, review),
            Err(Unusable::PromptTooLong) if bytes_each / 2 >= MIN_BYTES_EACH => bytes_each /= 2,
            Err(unusable) => return Ok(Err(format!("the review was refused: {unusable}"))),
        }
    };
    let code = String::from_utf8_lossy(&logic.shelf.live()?).into_owned();
    let mut edit = if settings.self_edit { reviewer.edit(&code, &review, None)? } else { None };
    let first = match reviewer.score(&review, edit.as_ref())? {
        Ok(scores) => scores,
        Err(unusable) => return Ok(Err(format!("the scores were refused: {unusable}"))),
    };
    pending.cycle.self_assessed.push(first.clone());
    let (mut of_rules, mut of_code) = (first.rules, first.code);

    let (weak_rules, weak_code) =
        (first.rules < settings.threshold, first.code.is_some_and(|it| it < settings.threshold));
    if weak_rules || weak_code {
        (means.tell)("a score is under the threshold, so it tries once more");
        pending.cycle.second_pass = true;
        let critique = first.critique.as_str();
        let new_review =
            if weak_rules { reviewer.review(&prompt, turns, Some((&review, critique)))?.ok() } else { None };
        let latest = new_review.as_ref().unwrap_or(&review);
        let new_edit = match &edit {
            Some(weak) if weak_code => reviewer.edit(&code, latest, Some((weak, critique)))?,
            _ => edit.clone(),
        };
        if let Ok(second) = reviewer.score(latest, new_edit.as_ref())? {
            if let Some(better) = new_review.filter(|_| second.rules >= first.rules) {
                (review, of_rules) = (better, second.rules);
            }
            // Withdrawing a weak change counts as an improvement.
            if weak_code && second.code.is_none_or(|score| Some(score) >= first.code) {
                (edit, of_code) = (new_edit, second.code);
            }
            pending.cycle.self_assessed.push(second);
        }
    }
    (pending.cycle.strengths, pending.cycle.problems) = (review.strengths.clone(), review.problems.clone());
    let too_weak = |score: f64| format!("the model itself gave a score of {score}, which is under `min_score`");
    if let Some((edit, score)) = edit.as_mut().zip(of_code.filter(|score| *score < settings.min_score)) {
        edit.source = Err(too_weak(score));
    }
    pending.edit = edit;
    if of_rules < settings.min_score && settings.rules_evaluator.is_none() {
        return Ok(Err(format!("the rules were refused: {}", too_weak(of_rules))));
    }
    pending.review = Some(review);
    Ok(Ok(()))
}

/// Applies the pending cycle, if there is one.
pub(super) fn finish(means: Means<'_>, settings: &Settings, state: &mut State) -> Result<Option<Cycle>> {
    let Some(Pending { mut cycle, review, edit }) = state.pending.clone() else { return Ok(None) };
    let mut logic = Logic::open(means)?;
    if let Some(review) = review {
        match Rulebook::open(means, settings)?.learn(means, &review.rules, cycle.number, settings)? {
            Ok(version) => cycle.rules_version = Some(version),
            Err(reason) => cycle.refused = Some(format!("the rules were discarded: {reason}")),
        }
    }
    if let Some(Edit { description, source, diff }) = edit {
        let judge = |source: String| logic.shelf.propose(means, source.as_bytes(), &description);
        let rejected = source.map_or_else(|fault| Ok(Err(fault)), judge)?.err();
        cycle.code = Some(CodeChange { description, diff, rejected });
    }
    rulebook::publish(means, &mut logic)?;
    cycle.rollbacks.append(&mut logic.rollbacks);
    write_whole(&means.memory.path(&format!("cycles/{}.json", cycle.number)), to_versioned(&cycle)?.as_bytes())?;
    (state.cycles, state.reviewed, state.pending) = (cycle.number, cycle.due.unwrap_or(state.reviewed), None);
    state.save(means.memory).map(|()| Some(cycle))
}

impl Cycle {
    /// One line, for a log.
    pub fn summary(&self) -> String {
        let at = self.due.map(|due| format!(" at turn {due}")).unwrap_or_default();
        let rules = self.rules_version.map(|version| format!("version {version} of the rules is live"));
        let code = match &self.code {
            None => String::new(),
            Some(CodeChange { rejected: None, description, .. }) => format!("; its code was changed: {description}"),
            Some(CodeChange { rejected: Some(why), .. }) => format!("; a change of its code was rejected: {why}"),
        };
        format!("cycle {}{at}: {}{code}", self.number, rules.or(self.refused.clone()).unwrap_or_default())
    }
}
