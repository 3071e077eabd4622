//! The replies of the cycle that is under way, so that none is paid for twice after an outage or a kill.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{AgentMemory, from_versioned, to_versioned, write_record};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredReply {
    /// A digest of what was asked.
    pub request: String,
    pub text: String,
    pub tokens: u64,
    /// Why it is not whole.
    pub fault: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoredReplies {
    replies: Vec<StoredReply>,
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

    /// The next one, if it answers this request.
    pub fn recall(&mut self, request: &str) -> Option<StoredReply> {
        let reply = self.replies.get(self.used).filter(|reply| reply.request == request)?.clone();
        self.used += 1;
        Some(reply)
    }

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
