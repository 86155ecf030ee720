//! The libFuzzer program behind `make fuzz`. FUZZ_TARGET names the parser.
//!
//! It compiles podfit's modules into itself, so that flags for this one crate instrument them.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the parsers and the rules are reached")]

#[path = "../src/checks/mod.rs"]
mod checks;
#[path = "../src/cluster/mod.rs"]
mod cluster;
#[path = "../src/config/mod.rs"]
mod config;
#[path = "../src/diagnostic/mod.rs"]
mod diagnostic;
#[path = "../src/engine/mod.rs"]
mod engine;
#[path = "../src/fuzzing/mod.rs"]
mod fuzzing;
#[path = "../src/kinds/mod.rs"]
mod kinds;
#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/mutate/mod.rs"]
mod mutate;
#[path = "../src/report/mod.rs"]
mod report;
#[path = "../src/schedule/mod.rs"]
mod schedule;
#[path = "../src/server/mod.rs"]
mod server;
#[path = "../src/simulate/mod.rs"]
mod simulate;
#[path = "../src/source/mod.rs"]
mod source;

use std::sync::LazyLock;

use fuzzing::{Target, edit};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = fuzzing::TARGETS.into_iter().find(|target| target.name == name);
    target.expect("FUZZ_TARGET is quantity, review or manifest")
});
static DONORS: LazyLock<Vec<(String, serde_json::Value)>> =
    LazyLock::new(|| TARGET.seeds().iter().flat_map(|seed| edit::fields(seed)).collect());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    (TARGET.run)(input);
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed.into()), ..Config::default() });
    let edit =
        seed.is_multiple_of(2).then(|| edit::any_edit().new_tree(&mut runner).ok()).flatten();
    let mutated = edit.map(|edit| edit.current().apply(&input[..size], &DONORS));
    match mutated.filter(|mutated| mutated.len() <= most) {
        Some(mutated) => {
            input[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(input, size, most),
    }
});
