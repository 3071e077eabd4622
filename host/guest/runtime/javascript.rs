//! The JavaScript runtime.

use super::Recipe;

pub static RECIPE: Recipe =
    Recipe { title: "JavaScript", inputs: Vec::new, build: |_| anyhow::bail!("JavaScript is not supported yet") };
