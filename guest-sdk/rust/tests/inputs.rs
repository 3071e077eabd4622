//! Checks the requests and contexts that tests build by hand.

use std::collections::BTreeMap;
use wasmeval_guest::{Context, Request, json};

#[test]
fn params_are_decoded_or_refused() {
    let request = Request::default().with_params(json!({"size": 300}));
    assert_eq!(request.params::<BTreeMap<String, u32>>().unwrap()["size"], 300);
    let error = request.params::<BTreeMap<String, u8>>().unwrap_err();
    assert!(error.to_string().starts_with("bad params: "), "{error}");
}

#[test]
fn files_are_sorted_and_errors_name_them() {
    let context = Context::default().with_file("b", [255]).with_file("a", "text");
    assert!(context.files().map(|(path, _)| path).eq(["a", "b"]));
    assert_eq!(context.text("a").unwrap(), "text");
    let complaint = |path| context.text(path).unwrap_err().to_string();
    assert!(complaint("b").starts_with("b is not text"));
    assert_eq!(complaint("c"), "c is not among the files in scope");
}
