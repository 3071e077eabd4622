//! Generated bindings for the three interfaces. A guest imports only those that it uses.

wit_bindgen::generate!({
    path: "wit",
    inline: "
        package wasmeval:sdk;

        world interfaces {
            import wasmeval:guest/candidates@0.1.0;
            import wasmeval:guest/judging@0.1.0;
            import wasmeval:guest/proposing@0.1.0;
        }
    ",
    world: "wasmeval:sdk/interfaces",
    generate_all,
    generate_unused_types: true,
});

pub use wasmeval::guest::{candidates, judging, proposing};
