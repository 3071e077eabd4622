//! Checks that proposals are valid, short and repeatable.

use crate::{FILE, propose};
use wasmeval_guest::Context;

const START: &str = include_str!("../../../heuristic.txt");

fn context(parent: &str, seed: u128) -> Context {
    Context::default().with_seed(seed).with_file(FILE, parent)
}

fn child_of(parent: &str, seed: u128) -> String {
    let proposal = propose(&context(parent, seed)).unwrap();
    assert!(proposal.description.starts_with(char::is_uppercase));
    String::from_utf8(proposal.changes[FILE].clone().unwrap()).unwrap()
}

#[test]
fn a_long_walk_stays_valid_and_short_and_keeps_its_comments() {
    for start in [START, include_str!("../../../heuristics/funsearch-weibull.txt")] {
        let comments = |text: &str| text.lines().filter(|line| line.starts_with('#')).count();
        let mut text = start.to_owned();
        for seed in 0..500 {
            let child = child_of(&text, seed);
            assert_ne!(child, text);
            heuristic::parse(&child).unwrap();
            assert_eq!(comments(&child), comments(start));
            assert!(child.lines().count() <= 10 && child.len() < 800, "{child}");
            text = child;
        }
    }
}

#[test]
fn the_seed_decides_the_proposal() {
    assert_eq!(child_of(START, 1), child_of(START, 1));
    assert_ne!(child_of(START, 1), child_of(START, 2));
}

#[test]
fn windows_line_endings_are_kept() {
    let child = child_of("\u{feff}# Best fit\r\npriority = -gap\r\n", 1);
    assert!(child.starts_with("\u{feff}# Best fit\r\n"));
    assert_eq!(child.matches('\n').count(), child.matches("\r\n").count());
}

#[test]
fn a_broken_parent_is_reported_with_its_line() {
    let error = propose(&context("priority = oops", 1)).unwrap_err();
    assert_eq!(error.to_string(), "heuristic.txt: line 1: `oops` has no value yet");
}
