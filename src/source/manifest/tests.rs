use std::{fs, io, os::unix::fs::symlink};

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: café\n";

fn documents(input: impl Read) -> Result<Vec<Document>, Error> {
    let mut found = Vec::new();
    read_stream("in", input, &mut |document| {
        found.push(document);
        Ok(())
    })?;
    Ok(found)
}

pub(super) fn only(text: &str) -> Document {
    let [document] = documents(text.as_bytes()).unwrap().try_into().unwrap();
    document
}

/// Each object as `apiVersion kind location`.
fn outline(text: &str) -> Vec<String> {
    let describe = |d: &Document| format!("{} {} {}", d.api_version, d.kind, d.location());
    documents(text.as_bytes()).unwrap().iter().map(describe).collect()
}

fn error(text: &str) -> String {
    documents(text.as_bytes()).unwrap_err().to_string()
}

fn data(yaml: &str) -> Value {
    only(&format!("apiVersion: v1\nkind: X\n{yaml}")).parse::<Value>().unwrap()["data"].take()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_object() {
    let expected = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "café"}});
    let utf16 = |text: &str, to_bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>()
    };
    let pretty = serde_json::to_string_pretty(&expected).unwrap();
    for clean in [POD, &pretty, "{apiVersion: v1, kind: Pod, metadata: {name: café},}"] {
        let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for bytes in [
            clean.into(),
            marked.clone().into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            format!("# a\n---\n---\n# b\n---\n{clean}\n...\n---\n").into(),
            format!("{clean}\n---\n# only a comment").into(),
            [b"# caf\xe9 in Latin-1\n", clean.as_bytes()].concat(),
        ] {
            let [document] = documents(bytes.as_slice()).unwrap().try_into().unwrap();
            assert_eq!(document.parse::<Value>().unwrap(), expected, "{bytes:?}");
        }
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    assert_eq!(
        data("data: [yes, Off, n, yEs, 'on', ~, 0644, 0x1F, 1_000, 08, -.5, 129e6, 1.0, 500m]"),
        json!([
            true, false, false, "yEs", "on", null, 420, 31, 1000, 8, -0.5, 129000000, 1, "500m"
        ])
    );
    assert_eq!(
        data("data: [!!str 1, !!int '2', 1.2.3, 2024-01-02, 1:30, -inf, +, 1e999]"),
        json!(["1", 2, "1.2.3", "2024-01-02", "1:30", "-inf", "+", "1e999"])
    );
    assert_eq!(data("data: {on: a, 010: b, c: }"), json!({"true": "a", "8": "b", "c": null}));
}

#[test]
fn whole_numbers_with_a_point_are_integers_in_json_too() {
    let document = only(r#"{"apiVersion":"v1","kind":"X","data":[2.00,2.05,1.0e1,"2.0"]}"#);
    assert_eq!(document.parse::<Value>().unwrap()["data"], json!([2, 2.05, 10.0, "2.0"]));
}

#[test]
fn anchors_and_merge_keys_are_expanded_and_the_last_key_wins() {
    let anchors = "a: &a\n  p: 1\n  q: 1\nb: &b {q: 2, r: 2}\n";
    for (yaml, expected) in [
        ("[*a, *b]", json!([{"p": 1, "q": 1}, {"q": 2, "r": 2}])),
        ("{<<: *a, q: 3}", json!({"p": 1, "q": 3})),
        ("{q: 3, <<: *a}", json!({"p": 1, "q": 1})),
        ("\n  <<:\n  - *b\n  - *a\n", json!({"p": 1, "q": 2, "r": 2})),
        ("\n  p: 1\n  <<: {}\n", json!({"p": 1})),
        ("{p: 1, q: 2, p: 3}", json!({"p": 3, "q": 2})),
        ("{<<: [{<<: [*a, *b], r: 3}, {s: 4, p: 4}]}", json!({"p": 1, "q": 1, "r": 3, "s": 4})),
        ("[&c [&d {x: *b}, *d], *c]", json!(vec![vec![json!({"x": {"q": 2, "r": 2}}); 2]; 2])),
        ("{&k p: 1, q: *k}", json!({"p": 1, "q": "p"})),
    ] {
        assert_eq!(data(&format!("{anchors}data: {yaml}")), expected, "{yaml}");
    }
}

#[test]
fn lists_are_flattened_wherever_their_kind_is() {
    let yaml = "apiVersion: v1\nitems:\n- apiVersion: apps/v1\n  kind: Deployment\n\
                - kind: NodeList\n  apiVersion: v1\n  items:\n  - {}\n  - {}\nkind: List\n";
    assert_eq!(outline(yaml), ["apps/v1 Deployment in:3", "v1 Node in:8", "v1 Node in:9"]);
    for json in [
        "{\"kind\":\"PodList\",\"apiVersion\":\"v1\",\"items\" : [\n{},\n{\"a\":\"\\\"]}\"}]}",
        "{\"apiVersion\":\"v1\",\"items\":[\n{},\n{\"items\":1}],\"kind\":\"PodList\"}",
    ] {
        assert_eq!(outline(json), ["v1 Pod in:2", "v1 Pod in:3"]);
    }
    assert!(outline("kind: List\nitems: []\n---\nkind: List\nitems:\n").is_empty());
}

#[test]
fn json_documents_may_follow_each_other_and_give_way_to_yaml() {
    let pod = r#"{"apiVersion":"v1","kind":"Pod"}"#;
    let lines = outline(&format!("{pod}{pod}\n\u{feff}{pod}\n---\n{POD}---\n{pod}"));
    assert_eq!(lines, [1, 1, 2, 4, 9].map(|line| format!("v1 Pod in:{line}")));
}

#[test]
fn joined_files_may_each_bring_a_byte_order_mark() {
    let lines = outline(&format!("\u{feff}{POD}\u{feff}---\n{POD}---\n\u{feff}{POD}"));
    assert_eq!(lines, [1, 6, 11].map(|line| format!("v1 Pod in:{line}")));
}

#[test]
fn characters_and_byte_order_marks_survive_any_split_between_reads() {
    struct ByteByByte<'a>(&'a [u8]);
    impl Read for ByteByByte<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(1).read(buffer)
        }
    }
    let text = format!("\u{feff}{POD}---\n").repeat(2000);
    let found = documents(ByteByByte(text.as_bytes())).unwrap();
    assert_eq!(found.iter().filter(|pod| pod.json.contains("café")).count(), 2000);
}

#[test]
fn thousands_of_documents_keep_their_lines() {
    let lines = outline(&format!("{POD}---\n").repeat(5000));
    assert_eq!((lines.len(), lines[4999].as_str()), (5000, "v1 Pod in:24996"));
}

/// Repeats `unit` without end after `start`, so only a reader that streams can return.
fn endless(start: &'static str, unit: &'static str) -> impl Read {
    struct Cycle(Vec<u8>, usize);
    impl Read for Cycle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let read = (&self.0[self.1..]).read(buffer)?;
            self.1 = (self.1 + read) % self.0.len();
            Ok(read)
        }
    }
    start.as_bytes().chain(Cycle(unit.repeat(1000).into(), 0))
}

#[test]
fn items_arrive_before_the_list_ends() {
    for (start, item) in [
        ("items:\n", "- {apiVersion: v1, kind: Pod}\n"),
        ("---\n{\n items: [\n", "{apiVersion: v1, kind: Pod},\n"),
        (r#"{"items":["#, r#"{"apiVersion":"v1","kind":"Pod"},"#),
    ] {
        let mut count = 0;
        let outcome = read_stream("in", endless(start, item), &mut |document| {
            count += 1;
            if count < 5000 { Ok(()) } else { Err(Error::at(document.location(), "enough")) }
        });
        assert!(outcome.unwrap_err().to_string().ends_with("enough"), "{start}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let refusal = |start, unit| documents(endless(start, unit)).unwrap_err().to_string();
    let too_large = "in:1: this object is larger than the limit of 16 MiB";
    assert_eq!(refusal(r#"{"a":""#, "x"), too_large);
    assert_eq!(refusal("a: ", "x"), too_large);
    let too_deep = "in:1: nested deeper than the limit of 100 levels";
    for (start, unit) in [("", r#"{"a":"#), ("a: ", "["), ("", "- ")] {
        assert_eq!(refusal(start, unit), too_deep, "{unit}");
    }

    let level = |n: usize, body: String| format!("k{n}: &a{n} [{body}]\n");
    let chain = |length: usize, width: usize| -> String {
        let levels = (1..length).map(|n| level(n, format!("*a{},", n - 1).repeat(width)));
        level(0, "x".into()) + &levels.collect::<String>()
    };
    assert!(error(&chain(12, 9)).contains("aliases expand past the limit"));
    assert!(error(&chain(200, 1)).contains("nested deeper"));
    assert_eq!(error("a: &a [*a]"), "in:1: an alias is inside its own anchor");
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, expected) in [
        ("a:\n  b: 1\n c: 2\n", "in:3: invalid YAML"),
        ("a: 1\n  b: 2\n", "Check the indentation"),
        ("a:\n\tb: 1\n", "in:2: invalid YAML"),
        ("a: 1\nb: {{ .Values.b }}\n", "in:2: a key must be text. Is this a {{ template }}"),
        ("a: 1\n<<: 2\n", "in:2: << needs a mapping"),
        ("a: 1\n\0b: 2\n", "in:2: found a NUL byte"),
        ("a\0:\0 \0", "in:1: found a NUL byte: save this as UTF-8, or as UTF-16 with a"),
        ("---\nError: no chart\n", "in:2: not a Kubernetes object: apiVersion and kind are"),
        ("apiVersion: v1\nkind: 3\n", "in:2: kind: invalid type"),
        ("apiVersion: v1\nkind: Pod.\n", "in:2: kind: \"Pod.\" cannot have '.' in it"),
        (&POD.repeat(2), "in:5: apiVersion and kind are given twice. Is a --- missing"),
        ("kind:\u{a0}Pod\n", r#"found text that starts with "kind:\u{a0}Pod""#),
        ("// a note\n{}\n", r#"found text that starts with "//""#),
        ("- a\n", "in:1: expected a Kubernetes object, found a list"),
        ("kind: List\nitmes: []\n", "in:1: a List needs a list of items"),
        ("apiVersion: v1\nkind: List\nitems:\n- {}\n", "in:4: not a Kubernetes object"),
        ("items:\n- {apiVersion: v1, kind: Pod}\n", "in:1: this List has no kind"),
        ("{\"items\":[\n{\"a\":\n1", "in:3: invalid JSON: EOF"),
    ] {
        assert!(error(text).contains(expected), "{text:?} gave {:?}", error(text));
    }
}

#[test]
fn fields_are_found_on_their_lines() {
    let document = only(
        "# note\napiVersion: v1\nkind: X\ntext: |\n  a\n  b\nbase: &base\n  a: 1\n  b: 2\n\
         list:\n- <<: *base\n  a: 2\n\n- limits:\n    nvidia: 1\n    nvidia.com/gpu: 1\n",
    );
    for (path, line) in [
        ("", 2),
        ("base", 7),
        ("list[0].b", 11),
        ("list[0].a", 12),
        ("list[1].limits.nvidia.com/gpu", 16),
        ("list[1].limits.absent", 14),
    ] {
        assert_eq!(document.location_of(path).to_string(), format!("in:{line}"), "{path}");
    }
}

#[test]
fn settings_are_one_document_and_errors_name_the_field() {
    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Limits {
        sizes: Vec<u8>,
    }
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        let path = folder.path().join("s");
        fs::write(&path, text).unwrap();
        let read = read_settings(&path.to_string_lossy(), files::open(&path).unwrap());
        let parsed = read.and_then(|d| d.map(|d| d.parse::<Limits>()).transpose());
        parsed.map_err(|error| error.to_string().split_once("/s:").unwrap().1.to_owned())
    };
    assert_eq!(read("# nothing\n---\n"), Ok(None));
    assert_eq!(read("sizes: [1]"), Ok(Some(Limits { sizes: vec![1] })));
    for (text, expected) in [
        ("\nsiezs: []", "2: siezs: unknown field. Did you mean sizes?"),
        ("sizes:\n- 1\n- a\n", "3: sizes[1]: invalid type: string \"a\", expected u8"),
        ("sizes: []\nsizes: []", "2: \"sizes\" is given twice"),
        ("sizes: []\n---\nsizes: []", "3: expected one document, found a second"),
        ("\"\\e[2J\\n\": 1", "1: \\u{1b}[2J\\n: unknown field. Use one of sizes."),
        ("items: []", "1: expected settings, found a List"),
        (
            "\n{\"sizes\": [],\n\"sizes\": []}",
            "3: invalid JSON: duplicate field `sizes` at line 3 column 7",
        ),
    ] {
        assert_eq!(read(text).unwrap_err(), expected);
    }
}

#[test]
fn folders_are_read_in_order_and_each_file_once() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for folder in ["..2026_01_01", "b", "empty"] {
        fs::create_dir(path(folder)).unwrap();
    }
    for file in ["..2026_01_01/a.yaml", "b/pod.YML", "c.json", "notes.txt"] {
        fs::write(path(file), POD).unwrap();
    }
    symlink("..2026_01_01", path("..data")).unwrap();
    symlink("..data/a.yaml", path("a.yaml")).unwrap();
    symlink("..", path("b/loop")).unwrap();
    symlink("b", path("twice")).unwrap();
    symlink("nowhere", path(".#c.json")).unwrap();

    let mut found = Vec::new();
    let mut note = |document: Document| {
        found.push(document.location().to_string());
        Ok(())
    };
    read_path(root.path(), &mut note).unwrap();
    assert!(read_path(&path("empty"), &mut note).unwrap_err().to_string().contains("holds no"));
    let expected = ["a.yaml", "b/pod.YML", "c.json"].map(|f| format!("{}:1", path(f).display()));
    assert_eq!(found, expected);
}
