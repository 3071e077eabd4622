//! A component that knows nothing of wasmeval, and has typed exports of its own.

wit_bindgen::generate!({
    inline: "
        package tests:typed;
        interface shapes {
            record point { x: s32, top-edge: option<f64> }
            enum fill { solid, cross-hatched }
            flags style { bold, dashed }
            variant shape { nothing, dot(point), label(tuple<string, char, fill, style>) }
            reverse: func(shapes: list<shape>) -> list<shape>;
        }
        world typed {
            export shapes;
            export sum-bytes: func(bytes: list<u8>) -> result<u8, string>;
        }"
});

use exports::tests::typed::shapes::{self, Shape};

struct Typed;

impl shapes::Guest for Typed {
    fn reverse(shapes: Vec<Shape>) -> Vec<Shape> {
        shapes.into_iter().rev().collect()
    }
}

impl Guest for Typed {
    fn sum_bytes(bytes: Vec<u8>) -> Result<u8, String> {
        bytes.into_iter().try_fold(0, u8::checked_add).ok_or_else(|| "overflow".into())
    }
}

export!(Typed);
