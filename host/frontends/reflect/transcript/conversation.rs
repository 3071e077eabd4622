//! Joins messages into turns, and tells new turns from those that were given before.

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::Turn;
use super::message::{AnswerProgress, TranscriptMessage, fingerprint};

const MAX_TEXT: usize = 4096;
/// How many turns are known again by their id, over all files.
const MAX_IDS: usize = 8192;
/// How many turns are known again by their text, in each file.
const MAX_MARKS: usize = 1024;

/// The ids of the latest turns. A resumed or forked session repeats them in another file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenTurnIds(VecDeque<u64>);

pub struct TurnSink<'a> {
    pub given: &'a mut SeenTurnIds,
    pub on_turn: &'a mut dyn FnMut(Turn),
    pub warnings: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnAssembler {
    open: Option<OpenTurn>,
    /// The marks of the latest turns without an id, as far as the file has been read.
    marks: VecDeque<u64>,
    /// How many came before those, and the mark of the very first.
    forgotten: u64,
    first: Option<u64>,
    /// After a rewrite: the turns of the earlier text that may yet come again.
    expected: VecDeque<u64>,
    expected_forgotten: u64,
    /// The length and the mark of the start of the last answer that was given, since it may still grow.
    last: Option<(usize, u64)>,
    /// A turn that spans a rewrite. It is real only if the new text does not repeat the old.
    doubtful: Option<Turn>,
    /// Whether a new turn came since the rewrite.
    has_news: bool,
    is_log: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct OpenTurn {
    user: String,
    answer: String,
    ids: Vec<u64>,
    progress: AnswerProgress,
    /// It was counted, and is kept only to bring its mark up to date.
    is_counted: bool,
    /// It began in an earlier text of the file.
    is_carried: bool,
}

impl OpenTurn {
    fn is_under_way(&self) -> bool {
        !self.is_counted && self.progress == AnswerProgress::Working
    }
}

impl TurnAssembler {
    pub fn push(&mut self, message: TranscriptMessage, sink: &mut TurnSink) {
        match (message, &mut self.open) {
            (TranscriptMessage::Aside { text, .. }, Some(open)) if open.is_under_way() => append(&mut open.user, &text),
            (TranscriptMessage::User { text, ids } | TranscriptMessage::Aside { text, ids }, _) => {
                self.count(sink);
                // A message that got no answer belongs with the next one, unless that only repeats it.
                let earlier = self.open.take().filter(|open| open.answer.is_empty() && !open.is_carried);
                let mut user = earlier.map(|open| open.user).filter(|user| *user != text).unwrap_or_default();
                append(&mut user, &text);
                self.doubtful.take_if(|turn| turn.user == user);
                self.open = Some(OpenTurn { user, ids, ..OpenTurn::default() });
            }
            (TranscriptMessage::Answer { text, progress }, Some(open)) => {
                append(&mut open.answer, &text);
                open.progress = progress;
            }
            (TranscriptMessage::Tool, Some(open)) => open.progress = AnswerProgress::Working,
            // What is said next answers the machine.
            (TranscriptMessage::Machine, Some(open))
                if open.answer.is_empty() && open.progress == AnswerProgress::Resting =>
            {
                self.open = None;
            }
            (TranscriptMessage::Machine, Some(open)) if open.progress != AnswerProgress::Working => self.close(sink),
            (TranscriptMessage::End, Some(open)) if open.answer.is_empty() => open.progress = AnswerProgress::Resting,
            (TranscriptMessage::End, _) => self.close(sink),
            _ => {}
        }
    }

    /// One whole conversation on one line. A log of requests repeats the history in each.
    pub fn push_list(&mut self, messages: Vec<TranscriptMessage>, sink: &mut TurnSink) {
        let (mut turns, mut list) = (Vec::new(), Self::default());
        let ends_with_user = messages
            .iter()
            .rfind(|message| matches!(message, TranscriptMessage::User { .. } | TranscriptMessage::Answer { .. }));
        let ends_with_user = matches!(ends_with_user, Some(TranscriptMessage::User { .. }));
        // A line that goes on from the one before, which ended with a question.
        let starts_with_answer =
            matches!(messages.first(), Some(TranscriptMessage::Answer { .. } | TranscriptMessage::Tool));
        list.open = self.open.take().filter(|open| starts_with_answer && !open.is_counted);
        let mut inner = TurnSink { given: sink.given, on_turn: &mut |turn| turns.push(turn), warnings: Vec::new() };
        messages.into_iter().for_each(|message| list.push(message, &mut inner));
        list.pause(false, &mut inner);
        let unfinished = list.open.filter(|open| !open.is_counted);

        // The last turn is the line's own, even if an earlier one was the same.
        let history = turns.len().saturating_sub(usize::from(!ends_with_user && unfinished.is_none()));
        let earlier: HashSet<u64> = self.marks.iter().copied().collect();
        let is_known = |turn: &Turn| earlier.contains(&mark(turn));
        let repeated = turns[..history].iter().rposition(is_known).map_or(0, |index| index + 1);
        turns.into_iter().skip(repeated).for_each(|turn| self.count_by_text(turn, sink));
        self.open = unfinished;
    }

    /// Counts an answer that seems complete.
    pub fn count_complete(&mut self, is_quiet: bool, sink: &mut TurnSink) {
        match self.open.as_ref().map(|open| open.progress) {
            Some(AnswerProgress::Resting) => self.count(sink),
            Some(AnswerProgress::Unsure) if is_quiet => self.count(sink),
            _ => {}
        }
    }

    /// At the end of a file that is not cut short.
    pub fn pause(&mut self, is_quiet: bool, sink: &mut TurnSink) {
        self.count_complete(is_quiet, sink);
        if let Some(turn) = self.doubtful.take_if(|_| self.open.is_none()) {
            self.give(turn, sink);
        }
        if self.has_news {
            self.expect_nothing();
        }
    }

    /// Whether a turn would be counted if the file stayed as it is.
    pub fn is_unsure(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|open| open.progress == AnswerProgress::Unsure && !open.is_counted && !open.answer.is_empty())
    }

    /// The open turn goes on in another file.
    pub fn leave_open_turn(&mut self) {
        self.open = None;
    }

    /// The file is about to be read from its start. In a log, an open turn may go on there.
    pub fn rewind(&mut self, is_log: bool, sink: &mut TurnSink) {
        if self.open.as_ref().is_some_and(|open| open.is_counted) {
            self.close(sink);
        }
        let open = self.open.take().filter(|_| is_log);
        self.open = open.map(|open| OpenTurn { is_carried: true, ..open });
        self.marks.append(&mut self.expected);
        self.expected = std::mem::take(&mut self.marks);
        self.expected_forgotten += std::mem::take(&mut self.forgotten);
        (self.doubtful, self.has_news, self.is_log) = (None, false, is_log);
    }

    /// What follows is a new file, whatever it has in common with the old.
    pub fn begin_new_file(&mut self, sink: &mut TurnSink) {
        self.rewind(true, sink);
        self.expect_nothing();
        if let Some(open) = &mut self.open {
            open.is_carried = false;
        }
    }

    fn expect_nothing(&mut self) {
        self.expected.clear();
        self.expected_forgotten = 0;
    }

    fn close(&mut self, sink: &mut TurnSink) {
        self.count(sink);
        self.open.take_if(|open| open.is_counted);
    }

    fn count(&mut self, sink: &mut TurnSink) {
        let Some(open) = self.open.as_mut().filter(|open| !open.answer.is_empty()) else { return };
        let turn = Turn { user: open.user.clone(), answer: open.answer.clone() };
        let was_counted = std::mem::replace(&mut open.is_counted, true);
        if !open.ids.is_empty() {
            let given = &mut sink.given.0;
            let unknown: Vec<u64> = open.ids.iter().copied().filter(|id| !given.contains(id)).collect();
            if !was_counted && unknown.len() == open.ids.len() {
                (sink.on_turn)(turn);
            }
            given.extend(unknown);
            given.drain(..given.len().saturating_sub(MAX_IDS));
            self.open = None;
        } else if open.is_carried {
            self.doubtful = Some(turn);
            self.open = None;
        } else if !was_counted {
            self.count_by_text(turn, sink);
        } else if let Some(last) = self.marks.back_mut() {
            *last = mark(&turn);
        }
    }

    /// Old turns come again in their old order, though any of them may have been left out.
    fn count_by_text(&mut self, turn: Turn, sink: &mut TurnSink) {
        let mark = mark(&turn);
        if self.marks.is_empty() && self.first.replace(mark) != Some(mark) {
            self.expected_forgotten = 0;
        }
        let has_grown = || self.last.is_some_and(|(length, start)| start_mark(&turn, length) == (length, start));
        let found = || {
            let same = self.expected.iter().position(|old| *old == mark);
            same.or_else(|| self.expected.len().checked_sub(1).filter(|_| has_grown()))
        };
        let doubtful = self.doubtful.take();
        if self.expected_forgotten > 0 {
            self.expected_forgotten -= 1;
        } else if let Some(index) = found() {
            self.expected.drain(..=index);
        } else {
            doubtful.into_iter().for_each(|turn| self.give(turn, sink));
            return self.give(turn, sink);
        }
        self.remember(mark);
    }

    fn give(&mut self, turn: Turn, sink: &mut TurnSink) {
        self.remember(mark(&turn));
        // Clipping changes the middle of an answer as it grows, but never this much of its start.
        self.last = Some(start_mark(&turn, MAX_TEXT / 4));
        self.has_news = true;
        // A list may have been edited in the middle, but a log that differs has started afresh.
        if self.is_log {
            self.expect_nothing();
        }
        (sink.on_turn)(turn);
    }

    fn remember(&mut self, mark: u64) {
        self.marks.push_back(mark);
        if self.marks.len() > MAX_MARKS {
            self.marks.pop_front();
            self.forgotten += 1;
        }
    }
}

fn mark(turn: &Turn) -> u64 {
    start_mark(turn, MAX_TEXT).1
}

fn start_mark(turn: &Turn, length: usize) -> (usize, u64) {
    let start = &turn.answer.as_bytes()[..length.min(turn.answer.len())];
    (start.len(), fingerprint([turn.user.as_bytes(), start]))
}

/// Adds a paragraph, and keeps the start and the end of the whole.
fn append(text: &mut String, more: &str) {
    const GAP: &str = "\n[…]\n";
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
    if text.len() > MAX_TEXT {
        let half = (MAX_TEXT - GAP.len()) / 2;
        let (start, end) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        *text = [&text[..start], GAP, &text[end..]].concat();
    }
}
