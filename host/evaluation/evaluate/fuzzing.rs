//! The fuzz targets for verdicts and replies.

use super::{Report, printed_verdict, reply};

/// Checks that an accepted verdict has only finite numbers, and survives a round trip through the ledger's JSON.
pub fn verdict(bytes: &[u8]) {
    let printed = printed_verdict::parse(&String::from_utf8_lossy(bytes), "");
    for report in
        [printed, printed_verdict::from_json(bytes)].into_iter().filter_map(|verdict| verdict.ok()?.check(None).ok())
    {
        assert!(report.score.iter().chain(report.metrics.values()).all(|number| number.is_finite()));
        let stored = serde_json::to_string(&report).expect("a report is JSON");
        assert_eq!(serde_json::from_str::<Report>(&stored).expect("a report reads back"), report);
    }
}

/// Compares the check on replies with an independent parser. Valid JSON may be refused only for its depth, and JSON
/// that is too deep or is cut short must be refused.
pub fn reply(bytes: &[u8]) {
    fn depth(value: &serde_json::Value) -> usize {
        let inner = value.as_array().map(|items| items.iter().map(depth).max());
        let inner = inner.or_else(|| value.as_object().map(|fields| fields.values().map(depth).max()));
        inner.map_or(0, |inner| inner.unwrap_or(0) + 1)
    }
    let checked = reply::check(bytes);
    // A repeated key hides the earlier value from serde_json, so a reply may be deeper than the parsed value.
    match serde_json::from_slice(bytes) {
        Ok(value) if depth(&value) > 100 => assert!(checked.is_err()),
        Ok(_) => assert!(checked.as_ref().map_or_else(|fault| fault.contains("nested"), |_| true), "{checked:?}"),
        Err(error) => assert!(checked.is_err() || !error.is_eof() || error.to_string().contains("string"), "{error}"),
    }
}
