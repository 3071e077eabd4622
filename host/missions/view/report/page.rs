//! Renders a report as one HTML file that contains its data, style and script, and is forbidden to load anything else.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evaluation::control::error::usage;
use sha2::{Digest, Sha256};

use super::model::ReportData;

/// The start of every page, by which a file is recognised as safe to overwrite.
pub const START: &str = "<!doctype html>\n<!-- wasmeval report -->\n";

const MAX_ROWS: usize = 200_000;

const STYLE: &str = include_str!("page/style.css");
const BODY: &str = include_str!("page/body.html");

/// The page's JavaScript modules. Each is listed after the modules that it imports.
const MODULES: [&str; 9] = [
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/plot.js"),
    include_str!("page/chart.js"),
    include_str!("page/lineage.js"),
    include_str!("page/table.js"),
    include_str!("page/details.js"),
    include_str!("page/follow.js"),
    include_str!("page/main.js"),
];

/// Renders the page. A live page keeps reloading its own file in a hidden frame, to pick up new data.
pub fn render(report: &ReportData, is_live: bool) -> Result<String> {
    if report.rows.len() > MAX_ROWS {
        return Err(usage!(
            "{} experiments are over the limit of {MAX_ROWS} for a page; choose a --segment, or write a .csv",
            report.rows.len()
        ));
    }
    // Every `<` is escaped, so that the data cannot close its script element or open a comment.
    let data = serde_json::to_string(report)?.replace('<', "\\u003c");
    let (script, revision) = (script(), hash(&data));
    let (script_hash, style_hash) = (hash(&script), hash(STYLE));
    let frames = if is_live { "; frame-src 'self' file:" } else { "" };
    Ok(format!(
        r#"{START}<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '{script_hash}'; style-src '{style_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'{frames}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>wasmeval report</title>
<style>{STYLE}</style>
{BODY}<script id="data" type="application/json" data-live="{is_live}" data-revision="{revision}">{data}</script>
<script type="module">{script}</script>
</html>
"#
    ))
}

/// Joins the modules into one script by removing imports and exports. For this to work, each import must fit on one
/// line, and no two modules may declare the same name.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).map(|line| line.trim_start_matches("export ")).collect()
}

fn hash(text: &str) -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(text)))
}
