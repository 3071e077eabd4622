//! Reads a set of instances from the mission's data.

use crate::set::{Instance, Set};
use std::fs;
use wasmeval_guest::Result;

pub fn read(name: &str) -> Result<Set> {
    let path = format!("/data/{name}");
    let text = fs::read_to_string(&path)
        .map_err(|error| format!("cannot read {path}: {error}; `file` must name a file in the data folder"))?;
    Ok(parse(&text).map_err(|error| format!("{path}: {error}"))?)
}

pub fn parse(text: &str) -> Result<Set> {
    let set: Set = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let sizes = 1..=set.capacity;
    for Instance { name, items } in &set.instances {
        if let Some(item) = items.iter().find(|item| !sizes.contains(item)) {
            let capacity = set.capacity;
            return Err(format!("{name} has an item of size {item}, outside 1 to {capacity}").into());
        }
    }
    if set.instances.iter().all(|instance| instance.items.is_empty()) {
        return Err("it has no items".into());
    }
    Ok(set)
}
