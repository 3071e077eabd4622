//! `state.json`: how far the transcripts are read and reviewed.
//!
//! It is one file and is replaced whole, so no crash can count a turn or a cycle twice, or lose one.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::record::Pending;
use super::settings::Settings;
use super::transcript::{Reader, Stamp};
use super::{Means, Memory, from_versioned, hook, read_if_there, to_versioned, write_whole};
use crate::error::usage;
use crate::model::BaseUrl;

const FILE: &str = "state.json";

/// What the user has typed. It is remembered.
#[derive(Default)]
pub struct Choices {
    pub transcripts: Vec<PathBuf>,
    pub model: Option<String>,
    pub base_url: Option<BaseUrl>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// Counted from 1.
    pub number: u64,
    pub user: String,
    pub answer: String,
}

/// Transcripts, and the latest of their turns.
#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    pub reader: Reader,
    pub count: u64,
    turns: VecDeque<Turn>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub model: Option<String>,
    pub base_url: Option<BaseUrl>,
    pub conversation: Conversation,
    /// The turn at which the daemon's last cycle was due.
    pub reviewed: u64,
    pub cycles: u64,
    /// A cycle that the model is done with, and that is yet to be applied.
    pub pending: Option<Pending>,
}

impl Conversation {
    /// Reads on, and keeps only the turns that a cycle after `reviewed` could choose.
    pub fn read(&mut self, settings: &Settings, reviewed: u64) -> Vec<String> {
        let Self { reader, count, turns } = self;
        let (choice, overdue) = (2 * settings.turns, (settings.backlog + 1) * settings.every);
        reader.read(&mut |turn| {
            *count += 1;
            turns.push_back(Turn { number: *count, user: turn.user, answer: turn.answer });
            let wanted = choice + overdue.min(count.saturating_sub(reviewed) as usize);
            turns.drain(..turns.len().saturating_sub(wanted));
        })
    }

    /// The turns that a review at `last` may choose from.
    pub fn up_to(&self, last: u64, settings: &Settings) -> Vec<Turn> {
        let first = last.saturating_sub(2 * settings.turns as u64) + 1;
        self.turns.iter().filter(|turn| (first..=last).contains(&turn.number)).cloned().collect()
    }
}

impl State {
    pub fn load(memory: &Memory) -> Result<Self> {
        let path = memory.path(FILE);
        read_if_there(&path)?.map_or_else(|| Ok(Self::default()), |bytes| from_versioned(&bytes, &path))
    }

    /// Differs after each save.
    pub fn stamp(memory: &Memory) -> Option<Stamp> {
        memory.path(FILE).metadata().ok().as_ref().map(Stamp::of)
    }

    pub fn save(&self, memory: &Memory) -> Result<()> {
        write_whole(&memory.path(FILE), to_versioned(self)?.as_bytes())
    }

    /// A URL belongs to the model that it was given with.
    pub fn choose_model(&mut self, choices: &Choices) {
        if choices.model.is_some() && choices.model != self.model {
            (self.model, self.base_url) = (choices.model.clone(), None);
        }
        self.base_url = choices.base_url.clone().or(self.base_url.take());
    }

    pub fn model(&self) -> Result<&str> {
        self.model.as_deref().ok_or_else(|| usage!("reflect needs a model; name one with --model, which is remembered"))
    }

    /// Takes in what the transcripts have gained, and those that the hook has announced. Returns warnings.
    pub fn catch_up(&mut self, means: Means<'_>, settings: &Settings) -> Result<Vec<String>> {
        let (before, announced) = (self.conversation.reader.clone(), hook::announced(means.memory));
        announced.iter().for_each(|(_, transcript)| self.conversation.reader.follow(transcript));
        let warnings = self.conversation.read(settings, self.reviewed);
        if self.conversation.reader != before {
            self.save(means.memory)?;
        }
        // The hook announces a transcript again with each message.
        announced.iter().for_each(|(note, _)| drop(std::fs::remove_file(note)));
        Ok(warnings)
    }

    /// The turn at which the daemon's next cycle is due. It passes over what lies beyond the backlog.
    pub fn next_due(&self, settings: &Settings) -> u64 {
        let (every, count) = (settings.every as u64, self.conversation.count);
        let oldest = (count / every + 1).saturating_sub(settings.backlog as u64);
        (self.reviewed / every + 1).max(oldest).max((settings.turns as u64).div_ceil(every)) * every
    }
}
