//! Runs the target that `FUZZ_TARGET` names under libFuzzer. Use `scripts/fuzz`.

#![no_main]

use std::sync::LazyLock;

use wasmeval::fuzz::{FuzzTarget, TARGETS};

static TARGET: LazyLock<&FuzzTarget> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let names = TARGETS.each_ref().map(|target| target.name);
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("the targets are {names:?}"))
});

libfuzzer_sys::fuzz_target!(
    init: {
        // The corpus is the last argument.
        let corpus = std::path::PathBuf::from(std::env::args().next_back().expect("a corpus"));
        for (index, seed) in TARGET.seeds.iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{index}")), seed).expect("a corpus to write to");
        }
    },
    |input: &[u8]| (TARGET.run)(input)
);
