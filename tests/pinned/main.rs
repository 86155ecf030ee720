//! Pins what users read: admission responses, and the text and JSON of `podfit check`.
//!
//! Each file in `topics/` is a cluster and a list of cases, with one snapshot in `snapshots/`.
//! To accept a change, run `INSTA_UPDATE=always cargo test --test pinned` and read the diff.

#[path = "../support/mod.rs"]
mod support;

mod shorthand;
mod topic;

macro_rules! topics {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let source = include_str!(concat!("topics/", stringify!($name), ".yaml"));
            insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
                insta::assert_snapshot!(topic::transcript(source));
            });
        }
    )*};
}

topics!(
    placement,
    contradictions,
    assigned,
    advice,
    waits,
    pools,
    hidden_growth,
    no_nodes,
    replicas,
    rollouts,
    quota,
    limit_ranges,
    updates,
    modes,
    mutation,
    drains
);
