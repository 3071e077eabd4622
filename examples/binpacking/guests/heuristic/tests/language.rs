//! Checks what heuristics mean, and how wrong ones are reported.

use heuristic::parse;

fn priorities(text: &str) -> Vec<f64> {
    parse(text).unwrap().priorities(10, 3, &[3, 7, 10], |free| 100 + free as usize).to_vec()
}

#[test]
fn expressions_have_their_usual_meaning() {
    for (expression, expected) in [
        ("gap", [0.0, 4.0, 7.0]),
        ("capacity - free - item * 2", [1.0, -3.0, -6.0]),
        ("-2^2 + 2^3^0 + 2^-1 + 25e-2", [-1.25; 3]),
        ("0 < gap <= 4", [0.0, 1.0, 0.0]),
        ("not gap > 0 or free == 10 and item != 0", [1.0, 0.0, 1.0]),
        ("min(max(gap, 1), floor(sqrt(abs(-26))))", [1.0, 4.0, 5.0]),
        ("exp(ln(1))", [1.0; 3]),
        ("previous(free)", [0.0, 3.0, 7.0]),
        ("gap / gap", [f64::NEG_INFINITY, 1.0, 1.0]),
    ] {
        assert_eq!(priorities(&format!("priority = {expression}")), expected, "{expression}");
    }
}

#[test]
fn lines_run_in_order_whatever_editor_wrote_them() {
    let text = "\u{feff}priority = 1 # é\r\n\r\nif gap >= 4: priority += gap\r\npriority -= 2";
    assert_eq!(priorities(text), [-1.0, 3.0, 6.0]);
}

#[test]
fn errors_name_the_line() {
    for (line, complaint) in [
        ("x = gpa", "`gpa` has no value yet"),
        ("if gap: x = 1", "`x` has no value yet"),
        ("gap = 1", "`gap` is an input and cannot be set"),
        ("x = (1", "expected `)`, but the line ends"),
        ("x = 1 2", "expected the end of the line, found `2`"),
        ("x = 2gap", "`2gap` is not a number"),
        ("x = 1 × 2", "unexpected character '×'"),
        ("x = sin(1)", "there is no function `sin`"),
        ("x = min(1)", "expected `,`, found `)`"),
        (&format!("x = {}", "(".repeat(9000)), "more than 32 levels of nesting"),
        (&format!("x = {}", "-".repeat(9000)), "more than 32 levels of nesting"),
        (&format!("x = {}1", "1+".repeat(600)), "more than 1000 operations"),
    ] {
        let error = parse(&format!("# A comment\n{line}")).unwrap_err();
        assert_eq!(error.to_string(), format!("line 2: {complaint}"));
    }
}

#[test]
fn a_text_must_be_short_and_set_the_priority() {
    let complaint = |text: &str| parse(text).unwrap_err().to_string();
    assert_eq!(complaint(""), "no line sets `priority`");
    assert_eq!(complaint(&" ".repeat(20_000)), "it has more than 16384 bytes");
}

#[test]
fn only_partly_filled_bins_are_counted() {
    assert_eq!(priorities("priority = bins(free)"), [103.0, 107.0, 0.0]);
    assert_eq!(priorities("priority = bins(gap)"), [0.0, 104.0, 107.0]);
    assert_eq!(priorities("priority = bins(free / 2) + bins(-free) + bins(free * 1e30)"), [0.0, 0.0, 105.0]);
}
