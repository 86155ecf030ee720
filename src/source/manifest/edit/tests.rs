use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: Pod\n";

fn edit(text: &str, operations: Value) -> Result<String, Unfaithful> {
    let patch = serde_json::from_value(operations).unwrap();
    let edited = patched("pod.yaml", text, &Patches::from([(0, &patch)]))?;
    edited.refused.get(&0).map_or(Ok(edited.text), |why| Err(*why))
}

fn operation(op: &str, path: &str, value: Value) -> Value {
    json!([{"op": op, "path": path, "value": value}])
}

#[test]
fn an_edit_follows_the_style_around_it() {
    let (add, replace) = (|at, it| operation("add", at, it), |at, it| operation("replace", at, it));
    let remove = |at| operation("remove", at, Value::Null);
    for (before, patch, after) in [
        ("a: 'x'  # why", replace("/a", json!("y")), "a: 'y'  # why"),
        ("a: \"x\" # é\n", replace("/a", json!("z")), "a: \"z\" # é\n"),
        ("a: x\n", replace("/a", json!("on")), "a: \"on\"\n"),
        ("a: # none\nb: 1\n", replace("/a", json!({"c": "1Gi"})), "a: # none\n  c: 1Gi\nb: 1\n"),
        ("a: {}\n", add("/a/b", json!([1])), "a: {b: [1]}\n"),
        ("a: {b: 1}\n", add("/a/c", json!(2)), "a: {b: 1, c: 2}\n"),
        ("a: [\n  1 # one\n ]\n", add("/a/-", json!(2)), "a: [\n  1, # one\n  2\n ]\n"),
        (
            "a:\n    b:\n    - 1 # one\n\n# end\n",
            add("/a/c", json!([{"d": {"e": 1}, "f": 2}])),
            "a:\n    b:\n    - 1 # one\n    c:\n    - d:\n          e: 1\n      f: 2\n\n# end\n",
        ),
        ("a:\n  b: |\n    x\nc: 1\n", add("/a/d", json!(1)), "a:\n  b: |\n    x\n  d: 1\nc: 1\n"),
        ("a:\n- b: 1\n  c: 2\n", remove("/a/0/b"), "a:\n- c: 2\n"),
        ("a: # all\n- b # first\nc: 1\n", remove("/a/0"), "a: [] # all\n# first\nc: 1\n"),
        ("a:\n  b: 1 # stays\n  c: 2\n", replace("/a", json!({"b": 3})), "a:\n  b: 3 # stays\n"),
    ] {
        for newline in ["\n", "\r\n"] {
            let file = |body| format!("\u{feff}{HEAD}{body}").replace('\n', newline);
            assert_eq!(edit(&file(before), patch.clone()), Ok(file(after)));
        }
    }
}

#[test]
fn json_stays_json() {
    let before =
        "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Pod\",\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}\n";
    let after = before.replace(": 1", ": 1,\n\t\t\"c\": [\n\t\t\t\"x\"\n\t\t]");
    let added = edit(&before.repeat(2), operation("add", "/a/c", json!(["x"])));
    assert_eq!(added, Ok(after + before));
}

#[test]
fn what_is_shared_or_would_lose_a_comment_is_refused() {
    for (body, op, why) in [
        ("a: &x {b: 1}\nc: *x", "replace", Unfaithful::Anchor),
        ("c: &x {b: 1}\na: *x", "replace", Unfaithful::Anchor),
        ("c: &x {b: 1}\na: {<<: *x}", "replace", Unfaithful::Anchor),
        ("a: {b: &x 1}\nc: *x", "remove", Unfaithful::Anchor),
        ("a: {b: 1, # one\n  c: 2}", "remove", Unfaithful::Comment),
    ] {
        assert_eq!(
            edit(&format!("{HEAD}{body}"), operation(op, "/a/b", json!(2))),
            Err(why),
            "{body}"
        );
    }
}

fn value() -> impl Strategy<Value = Value> {
    let words = ["x", "on", "1", "500m", "a: b", "é #", "it's", "", "0x1F", "- a", "a\nb"];
    let leaf = prop_oneof![
        prop::sample::select(words.to_vec()).prop_map(Value::from),
        (0..3).prop_map(Value::from),
        Just(Value::Null),
    ];
    leaf.prop_recursive(3, 16, 3, |inner| {
        let mapping =
            prop::collection::btree_map("[ab]|k/y|no", inner, 0..3).prop_map(|it| json!(it));
        prop_oneof![prop::collection::vec(mapping.clone(), 0..3).prop_map(Value::from), mapping]
    })
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(all) => all.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect(),
        Value::Object(all) => all.iter().map(|(key, it)| (key.replace('/', "~1"), it)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, it)| pointers(it, format!("{own}/{key}")));
    below.chain([own.clone()]).collect()
}

/// Block YAML with a comment on every line, flow YAML, and two styles of JSON.
fn written(object: &Value, style: u8) -> String {
    let block = || {
        let seed = Tree::of(HEAD).unwrap();
        let layout = Layout::of(HEAD, &seed.objects[0].0, false);
        let entries = object.as_object().unwrap().iter();
        entries.map(|(key, it)| layout.block(Some(key), it, "")).collect::<String>()
    };
    match style {
        0 => block(),
        1 => block().replace('\n', " # note\r\n"),
        2 => crate::report::yaml::flow(object),
        3 => format!("{object:#}"),
        _ => object.to_string(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_edited_file_gives_the_patched_object(
        spec in value(), new in value(), place: prop::sample::Index, op in 0..3, style in 0..5_u8,
    ) {
        let mut object = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec, "status": 1});
        let (text, other) = (written(&object, style), format!("\n---\n{HEAD}b:   'same' # too\n"));
        let at = place.get(&pointers(&spec, "/spec".into())).clone();
        let patch = match (op, object.pointer(&at).unwrap()) {
            (0, _) => operation("remove", &at, Value::Null),
            (_, Value::Array(_)) => operation("add", &format!("{at}/-"), new),
            (1, Value::Object(_)) => operation("add", &format!("{at}/new"), new),
            (_, Value::Object(_)) => operation("replace", &at, json!({"a": spec["a"], "z": new})),
            _ => operation("replace", &at, new),
        };
        match edit(&format!("{text}{other}"), patch.clone()) {
            Ok(edited) => {
                json_patch::patch(&mut object, &serde_json::from_value::<Patch>(patch).unwrap()).unwrap();
                prop_assert_eq!(&values(&documents("", &edited).unwrap()).unwrap()[0], &object);
                prop_assert!(edited.ends_with(&other));
                prop_assert_eq!(edited.matches("# note").count(), text.matches("# note").count());
            }
            // Only a first key that shares its line with a dash has no place for its comment.
            Err(Unfaithful::Comment) => prop_assert_eq!(style, 1),
            // A block of lines cannot become a value of another type.
            Err(why) => prop_assert!(style < 2 && op == 2 && object.pointer(&at).unwrap().is_object(), "{why}: {text} {patch}"),
        }
    }
}
