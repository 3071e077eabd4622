//! Works out from a table's header what each column means.

use evaluation::values::text;

use super::{LogTool, cells};

const STATUS: [&str; 2] = ["status", "decision"];
const DESCRIPTION: [&str; 6] = ["description", "desc", "change", "summary", "notes", "note"];
const COMMIT: [&str; 4] = ["commit", "commithash", "hash", "sha"];
const TIME: [&str; 3] = ["timestamp", "date", "datetime"];
const ITERATION: [&str; 7] = ["iteration", "iter", "run", "experiment", "exp", "id", "n"];
/// Columns with these names are not measurements, although they have none of the roles above.
const OTHER: [&str; 5] = ["", "delta", "guard", "pass", "branch"];

/// The names of a table's columns, and the index of the column that has each role.
pub struct TableColumns {
    pub names: Vec<String>,
    pub tool: LogTool,
    pub status: usize,
    pub metric: usize,
    /// The columns of measurements other than the main metric.
    pub secondary: Vec<usize>,
    pub description: Option<usize>,
    pub commit: Option<usize>,
    pub time: Option<usize>,
    pub iteration: Option<usize>,
    pub pass: Option<usize>,
}

impl TableColumns {
    pub fn is_header(cells: &[String]) -> bool {
        let has = |names: &[&str]| cells.iter().any(|cell| names.contains(&&*cells::key(cell)));
        has(&STATUS) && [&DESCRIPTION[..], &COMMIT, &ITERATION, &["metric", "score", "valbpb"]].into_iter().any(has)
    }

    pub fn of(header: &[String]) -> Result<Self, String> {
        let mut names = header.to_vec();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let keys: Vec<_> = names.iter().map(|name| cells::key(name)).collect();
        if let Some(twice) = (0..keys.len()).find(|&at| !keys[at].is_empty() && keys[..at].contains(&keys[at])) {
            return Err(format!("two columns are called `{}`; rename one", text::one_line(&names[twice], 40)));
        }
        let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| keys.iter().position(|key| key == wanted));
        let roles = [&STATUS[..], &DESCRIPTION, &COMMIT, &TIME, &ITERATION, &OTHER].concat();
        let mut measured: Vec<_> = (0..keys.len()).filter(|&at| !roles.contains(&&*keys[at])).collect();

        let (tool, named) = match (find(&["pass"]).and(find(&["score"])), find(&["metric"])) {
            (Some(score), None) => (LogTool::Omc, Some(score)),
            (_, metric) if metric.or(find(&["delta", "guard"])).is_some() => (LogTool::Udit, metric),
            _ => (LogTool::Karpathy, None),
        };
        // Forks of `karpathy/autoresearch` rename the metric's column, but keep it before the other measurements.
        let first = measured.iter().copied().min_by_key(|&at| matches!(&*keys[at], "memorygb" | "guardmetric"));
        let metric = named.or(first).ok_or("the header has no column for the metric; call one `metric`")?;
        measured.retain(|&at| at != metric);
        Ok(Self {
            tool,
            status: find(&STATUS).ok_or("the header has no `status` column; add one")?,
            metric,
            secondary: measured,
            description: find(&DESCRIPTION),
            commit: find(&COMMIT),
            time: find(&TIME),
            iteration: find(&ITERATION),
            pass: find(&["pass"]).filter(|_| tool == LogTool::Omc),
            names,
        })
    }
}
