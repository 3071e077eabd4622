//! Defines the contents of `rules.json`, and merges new rules into it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The allowed length of a rule's text.
pub const CHARACTERS: RangeInclusive<usize> = 5..=300;

/// The characters that are counted for each rule's bullet and line ending.
const OVERHEAD: usize = 8;
const MAX_DROPPED: usize = 200;

/// Two rules whose similarity is at least this count as the same rule.
const MIN_SIMILARITY: f64 = 0.95;

/// The contents of `rules.json`: the instructions that an agent has learnt from its chats.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// The active rules, oldest first.
    pub rules: Vec<Rule>,
    /// The texts of the rules that the user has dropped. They are never learnt again.
    pub dropped: Vec<String>,
    /// The number of the last cycle that was merged.
    pub cycle: u64,
    /// The highest id that a rule has been given.
    pub last_id: u64,
}

/// One instruction that the agent has learnt.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rule {
    pub id: u64,
    pub text: String,
    pub pinned: bool,
    /// The number of the cycle that wrote the rule.
    pub cycle: u64,
    /// The turns that prompted the rule.
    pub turns: Vec<CitedTurn>,
}

/// A turn of a chat that prompted a rule.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CitedTurn {
    pub number: u64,
    /// The start of what the user said.
    pub user: String,
}

/// A rule as a review proposes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProposedRule {
    pub text: String,
    pub turns: Vec<CitedTurn>,
    pub replaces: Vec<u64>,
}

impl Rules {
    /// Adds the proposed rules, replacing any that they repeat or outdate. It then removes the oldest unpinned rules
    /// until the rest fit in `max_characters`.
    pub fn merge(&mut self, proposals: &[ProposedRule], cycle: u64, max_characters: usize) {
        for ProposedRule { text, turns, replaces } in proposals {
            let pinned = self.rules.iter().filter(|rule| rule.pinned).map(|rule| &rule.text);
            if pinned.chain(&self.dropped).any(|known| are_alike(known, text)) {
                continue;
            }
            let id = self.rules.iter().find(|rule| are_alike(&rule.text, text)).map(|rule| rule.id);
            let is_replaced = |rule: &Rule| rule.cycle != cycle && replaces.contains(&rule.id);
            self.rules.retain(|rule| rule.pinned || !(is_replaced(rule) || are_alike(&rule.text, text)));
            self.last_id = self.last_id.saturating_add(id.is_none().into());
            let (id, text, turns) = (id.unwrap_or(self.last_id), text.clone(), turns.clone());
            self.rules.push(Rule { id, text, pinned: false, cycle, turns });
        }
        while self.characters() > max_characters
            && let Some(oldest) = self.rules.iter().position(|rule| !rule.pinned)
        {
            self.rules.remove(oldest);
        }
        self.cycle = cycle;
    }

    /// Gives a new id to each hand-written rule whose id is missing or already taken.
    pub fn assign_ids(&mut self) {
        self.last_id = self.rules.iter().map(|rule| rule.id).fold(self.last_id, u64::max);
        let mut taken = std::collections::HashSet::from([0]);
        for rule in self.rules.iter_mut().filter(|rule| !taken.insert(rule.id)) {
            self.last_id = self.last_id.saturating_add(1);
            rule.id = self.last_id;
        }
    }

    pub fn characters(&self) -> usize {
        self.rules.iter().map(|rule| rule.text.chars().count() + OVERHEAD).sum()
    }

    pub fn drop_at(&mut self, index: usize) {
        self.dropped.push(self.rules.remove(index).text);
        self.dropped.drain(..self.dropped.len().saturating_sub(MAX_DROPPED));
    }
}

/// Returns whether two texts are the same rule. A difference in any digit or symbol, as between C++ and C#, makes them
/// different rules.
pub fn are_alike(one: &str, other: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || ".,;:!'\"`。，！".contains(character);
    let [one, other] = [one, other].map(|text| text.to_lowercase().replace(is_filler, ""));
    let signs = |text: &str| text.replace(char::is_alphabetic, "");
    signs(&one) == signs(&other) && strsim::normalized_levenshtein(&one, &other) >= MIN_SIMILARITY
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(rules: &mut Rules, texts: &[&str], replaces: &[u64], max_characters: usize) -> Vec<(u64, String)> {
        let proposal =
            |text: &&str| ProposedRule { text: (*text).into(), turns: Vec::new(), replaces: replaces.to_vec() };
        rules.merge(&texts.iter().map(proposal).collect::<Vec<_>>(), rules.cycle + 1, max_characters);
        rules.rules.iter().map(|rule| (rule.id, rule.text.clone())).collect()
    }

    #[test]
    fn a_rule_that_is_learnt_again_keeps_its_id_and_becomes_the_newest() {
        let mut rules = Rules::default();
        merged(&mut rules, &["Be brief.", "Wrap at 80"], &[], 400);
        let found = merged(&mut rules, &["be  brief", "Wrap at 90"], &[], 400);
        assert_eq!(found, [(2, "Wrap at 80".into()), (1, "be  brief".into()), (3, "Wrap at 90".into())]);
        assert!(!are_alike("Always write C++ code", "Always write C# code") && !are_alike("Use x > y", "Use x < y"));
    }

    #[test]
    fn neither_the_cap_nor_a_model_removes_a_pinned_rule_or_brings_back_a_dropped_one() {
        let mut rules = Rules::default();
        merged(&mut rules, &["Pinned", "Dropped", "Replaced", "Oldest"], &[], 400);
        rules.rules[0].pinned = true;
        rules.drop_at(1);
        assert_eq!(merged(&mut rules, &["dropped!", "Newer"], &[1, 3], 400).len(), 3);
        assert_eq!(merged(&mut rules, &["Newest"], &[], 30), [(1, "Pinned".into()), (6, "Newest".into())]);
    }
}
