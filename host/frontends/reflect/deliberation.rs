//! Runs the model's part of a cycle: a review, an edit of the code, scores for both, and a second pass at whichever
//! scored poorly.

use anyhow::Result;
use missions::model::BYTES_PER_TOKEN;
use serde_json::json;

use super::record::PendingCycle;
use super::review::{self, Reviewer, UnusableAnswer};
use super::review_code::ReviewScript;
use super::state::NumberedTurn;

/// The most bytes of conversation in a prompt. The review code builds the prompt, so it must fit in a guest's reply.
const MAX_CONVERSATION: usize = 128 << 10;
/// A message is never clipped to fewer bytes than this.
const MIN_BYTES_EACH: usize = 64;

/// Fills `pending` with the model's review, edit and scores. The inner error says why the review cannot be used.
pub fn deliberate(
    reviewer: &mut Reviewer<'_>,
    review_code: &mut ReviewScript,
    rules: &str,
    turns: &[NumberedTurn],
    pending: &mut PendingCycle,
) -> Result<Result<(), String>> {
    let (context, settings) = (reviewer.context, reviewer.settings);
    (context.notify)(&format!("cycle {}: reviewing {} turns", pending.cycle.number, turns.len()));
    let budget = (reviewer.client.prompt_tokens.saturating_mul(BYTES_PER_TOKEN) * 3 / 4).min(MAX_CONVERSATION);
    let mut bytes_each = (budget / (2 * turns.len())).max(MIN_BYTES_EACH);
    let (prompt, mut review) = loop {
        let prompt: String =
            review_code.call(context, "review_prompt", json!([review::conversation(turns, bytes_each), rules]))?;
        match reviewer.review(&prompt, turns, None)? {
            Ok(review) => break (prompt, review),
            Err(UnusableAnswer::PromptTooLong) if bytes_each / 2 >= MIN_BYTES_EACH => bytes_each /= 2,
            Err(unusable) => return Ok(Err(format!("the review was refused: {unusable}"))),
        }
    };
    let code = String::from_utf8_lossy(&review_code.file.live()?).into_owned();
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
        (context.notify)("a score is under the threshold, so it tries once more");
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
