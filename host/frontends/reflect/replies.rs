//! Stores the model's replies during a cycle, so that no reply is paid for twice after an outage or a kill.

use std::path::PathBuf;

use anyhow::Result;
use evaluation::files::stored::write_record;
use serde::{Deserialize, Serialize};

use super::{AgentMemory, from_versioned, to_versioned};

/// One reply of the model.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredReply {
    /// A digest of the messages and of the model's name.
    pub request: String,
    pub text: String,
    pub tokens: u64,
    /// Why the reply is incomplete, if it is.
    pub fault: Option<String>,
}

/// The model's replies in the current review cycle, in the order in which they were requested.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredReplies {
    replies: Vec<StoredReply>,
    /// How many replies this attempt at the cycle has used.
    #[serde(skip)]
    used: usize,
    #[serde(skip)]
    file: PathBuf,
}

impl StoredReplies {
    pub fn load(memory: &AgentMemory) -> Self {
        let file = memory.path("replies.json");
        let stored = std::fs::read(&file).ok().and_then(|bytes| from_versioned(&bytes, &file).ok());
        Self { file, ..stored.unwrap_or_default() }
    }

    /// Returns the next stored reply if it answers this request.
    pub fn recall(&mut self, request: &str) -> Option<StoredReply> {
        let reply = self.replies.get(self.used).filter(|reply| reply.request == request)?.clone();
        self.used += 1;
        Some(reply)
    }

    /// Stores a reply, and drops any unused replies from an earlier attempt.
    pub fn add(&mut self, reply: StoredReply) -> Result<()> {
        self.replies.truncate(self.used);
        self.replies.push(reply);
        self.used += 1;
        write_record(&self.file, to_versioned(self)?.as_bytes())
    }

    pub fn forget(&self) {
        let _ = std::fs::remove_file(&self.file);
    }
}
