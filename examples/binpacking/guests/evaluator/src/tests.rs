//! Checks the evaluator's instances and verdicts, with closures for candidates.

#![cfg(not(target_family = "wasm"))]

use crate::{evaluate, file, generate::generate, judge, set::Set};
use std::cell::Cell;
use wasmeval_guest::{Request, Verdict, json, stand_in};

fn verdict_for(placements: [i64; 3]) -> Verdict {
    let calls = Cell::new(0);
    let begin = |capacity: u32, bins: u32| assert_eq!((capacity, bins), (10, 3));
    let place = move |_item: u32| placements[calls.replace(calls.get() + 1)];
    stand_in!(begin, place);
    let text = r#"{"capacity":10,"instances":[{"name":"tiny","items":[6,6,4]}]}"#;
    judge(&file::parse(&format!("\u{feff}{text}")).unwrap()).unwrap()
}

fn generated(request: &Request) -> Set {
    generate(&request.params().unwrap(), request).unwrap()
}

#[test]
fn the_score_counts_bins_that_hold_an_item() {
    assert_eq!(verdict_for([2, 0, 2]).score, Some(2.0));
    let metrics = [("bins", 3.0), ("lower_bound", 2.0), ("excess", 50.0)];
    assert_eq!(verdict_for([0, 1, 2]).metrics, metrics.map(|(name, x)| (name.into(), x)));
}

#[test]
fn a_bad_placement_fails_with_its_reason() {
    for (bin, fault) in [
        (0, "which has only 4 free"),
        (3, "but the bins are numbered 0 to 2"),
        (-1, "but the bins are numbered 0 to 2"),
    ] {
        let reason = format!("tiny: item 2, of size 6, went to bin {bin}, {fault}");
        assert_eq!(verdict_for([0, bin, 0]), Verdict::fail(reason));
    }
}

#[test]
fn instances_follow_from_the_seed_and_the_split() {
    let request = Request::default().with_seed(1);
    let set = generated(&request);
    assert_eq!(set, generated(&request));
    assert_ne!(set, generated(&request.clone().with_seed(2)));
    assert_ne!(set, generated(&request.with_split("holdout")));
}

#[test]
fn sizes_follow_the_distribution() {
    for (distribution, sizes, mean) in [("uniform", 20..=100, 60.0), ("weibull", 1..=100, 40.18)] {
        let params = json!({"distribution": distribution, "instances": 1, "items": 50_000});
        let items = &generated(&Request::default().with_params(params)).instances[0].items;
        assert!(items.iter().all(|item| sizes.contains(item)));
        assert!((f64::from(items.iter().sum::<u32>()) / 50_000.0 - mean).abs() < 0.4);
    }
}

#[test]
fn bad_params_are_the_evaluators_own_error() {
    for (params, complaint) in [
        (json!({"file": "absent.json"}), "cannot read /data/absent.json"),
        (json!({"items": 0}), "must be 1 to 10000000"),
        (json!({"itmes": 5}), "unknown field `itmes`"),
    ] {
        let error = evaluate(&Request::default().with_params(params)).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(error.candidate_error(), None);
    }
}

#[test]
fn a_set_that_cannot_be_packed_is_refused() {
    for (items, complaint) in [
        (json!([11]), "a has an item of size 11, outside 1 to 10"),
        (json!([0]), "a has an item of size 0, outside 1 to 10"),
        (json!([]), "it has no items"),
    ] {
        let set = json!({"capacity": 10, "instances": [{"name": "a", "items": items}]});
        assert_eq!(file::parse(&set.to_string()).unwrap_err().to_string(), complaint);
    }
}
