//! Checks the packer against the plain protocol and against the published results.

use heuristic::{Packer, Program, parse};
use serde_json::Value;
use std::{collections::BTreeSet, fs, path::Path};

const FIRST_FIT: &str = include_str!("../../../heuristics/first-fit.txt");
const BEST_FIT: &str = include_str!("../../../heuristics/best-fit.txt");
const FUNSEARCH_OR: &str = include_str!("../../../heuristics/funsearch-or.txt");
const FUNSEARCH_WEIBULL: &str = include_str!("../../../heuristics/funsearch-weibull.txt");

fn pack(packer: &mut Packer, capacity: u32, items: &[u32]) -> Vec<u32> {
    packer.begin(capacity, items.len() as u32);
    items.iter().map(|&item| packer.place(item).unwrap()).collect()
}

/// Offers every bin to every item.
fn pack_plainly(mut program: Program, capacity: u32, items: &[u32]) -> Vec<u32> {
    let mut free = vec![capacity; items.len()];
    let place = |&item: &u32| {
        let offer = (0..).zip(free.iter().copied()).filter(|&(_, space)| space >= item);
        let (bins, spaces): (Vec<u32>, Vec<u32>) = offer.unzip();
        let priorities =
            program.priorities(capacity, item, &spaces, |space| free.iter().filter(|&&it| it == space).count());
        let best = priorities.iter().copied().reduce(f64::max).unwrap();
        let bin = bins[priorities.iter().position(|&priority| priority == best).unwrap()];
        free[bin as usize] -= item;
        bin
    };
    items.iter().map(place).collect()
}

#[test]
fn shortcuts_change_no_placement() {
    let mut random = fastrand::Rng::with_seed(1);
    for text in [
        FIRST_FIT,
        BEST_FIT,
        FUNSEARCH_OR,
        FUNSEARCH_WEIBULL,
        "priority = gap",
        "priority = bins(free) - bins(gap)",
        "priority = previous(bins(free)) - 9 * bins(gap) - gap",
        "priority = sqrt(gap - 9)",
        "priority = 0 * (gap - 9)",
        "priority = previous(previous(free)) + previous(free) - gap / 2",
    ] {
        let program = parse(text).unwrap();
        let mut packer = Packer::new(program.clone());
        for capacity in [1, 30, 30, 150, 5000, 30] {
            let items: Vec<u32> = (0..200).map(|_| random.u32(1..=capacity)).collect();
            let expected = pack_plainly(program.clone(), capacity, &items);
            assert_eq!(pack(&mut packer, capacity, &items), expected, "{text}");
        }
    }
}

#[test]
fn an_item_that_fits_nowhere_is_refused() {
    for text in [BEST_FIT, FUNSEARCH_WEIBULL] {
        let mut packer = Packer::new(parse(text).unwrap());
        assert_eq!(packer.place(1), None);
        packer.begin(10, 1);
        let placements = [0, 11, 6, 6, 4].map(|item| packer.place(item));
        assert_eq!(placements, [None, None, Some(0), None, Some(0)]);
    }
}

fn total_bins(text: &str, set: &Value) -> usize {
    let mut packer = Packer::new(parse(text).unwrap());
    let capacity = set["capacity"].as_u64().unwrap() as u32;
    let count_bins = |instance: &Value| {
        let items: Vec<u32> = serde_json::from_value(instance["items"].clone()).unwrap();
        BTreeSet::from_iter(pack(&mut packer, capacity, &items)).len()
    };
    set["instances"].as_array().unwrap().iter().map(count_bins).sum()
}

#[test]
fn totals_equal_the_funsearch_paper() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../..");
    let folder = repository.join("../shared/data/binpacking");
    if !folder.exists() {
        eprintln!("skipped: the benchmark sets are not in {}", folder.display());
        return;
    }
    for (file, funsearch, expected) in [
        ("or1.json", FUNSEARCH_OR, [1044, 1038, 1033]),
        ("or2.json", FUNSEARCH_OR, [2162, 2154, 2116]),
        ("or3.json", FUNSEARCH_OR, [4255, 4240, 4149]),
        ("or4.json", FUNSEARCH_OR, [8430, 8407, 8209]),
        ("weibull5k.json", FUNSEARCH_WEIBULL, [10359, 10335, 10007]),
    ] {
        let set = serde_json::from_slice(&fs::read(folder.join(file)).unwrap()).unwrap();
        let totals = [FIRST_FIT, BEST_FIT, funsearch].map(|text| total_bins(text, &set));
        assert_eq!(totals, expected, "{file}");
    }
}
