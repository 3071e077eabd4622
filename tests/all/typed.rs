//! Candidates that were not written for wasmeval, whose own exports are called.

use serde_json::{Value, json};

use crate::support::judge;

fn call(candidate: &str, function: &str, arguments: &Value) -> Value {
    judge(candidate, &json!([{"catch": [function, arguments]}]), &[])["extra"]["answers"][0].clone()
}

#[test]
fn json_is_converted_by_the_wit_types() {
    let dot = json!({"dot": {"x": -1, "top-edge": {"$float": "inf"}}});
    let label = json!({"label": ["text", "é", "cross-hatched", ["dashed"]]});
    assert_eq!(call("typed", "shapes.reverse", &json!([["nothing", dot, label]])), json!([label, dot, "nothing"]));
    assert_eq!(call("typed", "reverse", &json!([[{"dot": {"x": 1}}]])), json!([{"dot": {"x": 1, "top-edge": null}}]));
    assert_eq!(call("typed", "sum_bytes", &json!([{"$bytes": "AQID"}])), 6);
}

#[test]
fn a_mismatch_or_an_error_is_a_failure() {
    for (function, arguments, phrase) in [
        ("sum-bytes", json!([[200, 100]]), "returned the error \"overflow\""),
        ("sum-bytes", json!([[256]]), "fits u8"),
        ("sum-bytes", json!([]), "takes 1 values"),
        ("reverse", json!([[{"dot": {"x": "1"}}]]), "in the field `x`"),
        ("absent", json!([]), "is not exported"),
    ] {
        let failure = call("typed", function, &arguments);
        assert!(failure["error"] == "error" && failure["message"].as_str().unwrap().contains(phrase), "{failure}");
    }
}

#[test]
fn a_core_module_takes_and_gives_numbers() {
    assert_eq!(call("divides.wat", "divide", &json!([7, 2])), json!([3, 1]));
    assert_eq!(call("divides.wat", "divide", &json!([7, 0]))["error"], "trap");
}
