//! Writes commit messages.

use evaluation::values::text;

const SUBJECT_WIDTH: usize = 72;

/// Joins the parts of a commit message. Each of `trailers` gets the prefix `Wasmeval-`. The description is untrusted,
/// so its full text is indented to keep it from passing for a trailer.
pub fn compose(description: &str, reason: &str, trailers: &[(&str, String)]) -> String {
    let subject = text::one_line(description, SUBJECT_WIDTH);
    let mut message = format!("{}\n\n", if subject.is_empty() { "Experiment" } else { &subject });
    if subject != description.trim() {
        for line in text::escape_controls(description.trim()).lines() {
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
