//! Commit messages. A description is anybody's text, so it must not pass for a trailer.

use evaluation::values::text;

const SUBJECT_WIDTH: usize = 72;

/// `trailers` are ours, and get the prefix `Wasmeval-`.
pub fn compose(description: &str, reason: &str, trailers: &[(&str, String)]) -> String {
    let subject = text::one_line(description, SUBJECT_WIDTH);
    let mut message = format!("{}\n\n", if subject.is_empty() { "Experiment" } else { &subject });
    if subject != description.trim() {
        for line in text::inert(description.trim()).lines() {
            message.extend([format!("    {line}").trim_end(), "\n"]);
        }
        message.push('\n');
    }
    message.extend([&text::one_line(reason, 400), "\n\n"]);
    for (name, value) in trailers {
        message.extend(["Wasmeval-", name, ": ", value, "\n"]);
    }
    message
}
