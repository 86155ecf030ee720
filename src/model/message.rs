//! Text that podfit only quotes: a message of Kubernetes' own, or the name of an image.

use super::prelude::*;

const MAX_BYTES: usize = 1024;

/// Any string can be read as one, however long or ill-formed, so it never makes its object unreadable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Message(pub Text);

/// The kubelet's and the registries' own phrases. Each `_` stands for one word that names an object.
const KNOWN_PHRASES: [&str; 30] = [
    "secret _ not found",
    "configmap _ not found",
    "couldn't find key _ in _ _",
    "references non-existent secret key",
    "references non-existent config key",
    "container has runAsNonRoot",
    "breaks non-root policy",
    "forbidden sysctl: _",
    "didn't have enough resource: _",
    "The node was low on resource: _",
    "Multi-Attach error for volume _",
    "Startup probe failed",
    "Liveness probe failed",
    "Readiness probe failed",
    "executable file not found",
    "no match for platform",
    "no matching manifest",
    "toomanyrequests",
    "Too Many Requests",
    "no basic auth credentials",
    "access denied",
    "unauthorized",
    "401 Unauthorized",
    "403 Forbidden",
    "manifest unknown",
    "no such host",
    "i/o timeout",
    "connection refused",
    "network is unreachable",
    "not found",
];

impl Message {
    /// A message can quote an env value, a signed URL or a program's output. A known phrase cannot.
    pub fn drop_free_text(&mut self) {
        let words: Vec<&str> = self.0.split(' ').collect();
        // What follows a probe's phrase is its output, and may look like any other.
        let is_of_probe = words.get(1) == Some(&"probe");
        let known = KNOWN_PHRASES
            .iter()
            .filter(|it| !is_of_probe || it.contains("probe"))
            .find_map(|phrase| {
                let wanted: Vec<&str> = phrase.split(' ').collect();
                let is_it = |(word, wanted): (&&str, &&str)| {
                    *wanted == "_"
                        || word.trim_end_matches([':', ',', '.']) == wanted.trim_end_matches(':')
                };
                words.windows(wanted.len()).find(|found| found.iter().zip(&wanted).all(is_it))
            });
        self.0 = known.unwrap_or_default().join(" ").trim_end_matches([':', ',', '.']).into();
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Start;

        impl Visitor<'_> for Start {
            type Value = Message;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Message, E> {
                self.visit_bytes(text.as_bytes())
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Message, E> {
                Ok(Message(String::from_utf8_lossy(bytes.get(..MAX_BYTES).unwrap_or(bytes)).into()))
            }
        }

        deserializer.deserialize_bytes(Start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_phrase_is_kept() {
        for (text, kept) in [
            (
                r#"MountVolume.SetUp failed for volume "v" : secret "db" not found"#,
                r#"secret "db" not found"#,
            ),
            ("couldn't find key pw in Secret shop/db", "couldn't find key pw in Secret shop/db"),
            (r#"Get "https://r.example/v2?sig=hunter2": dial tcp: i/o timeout"#, "i/o timeout"),
            ("Readiness probe failed: secret hunter2 not found", "Readiness probe failed"),
            ("env[0].value: Invalid value: hunter2", ""),
        ] {
            let mut message = Message(text.into());
            message.drop_free_text();
            assert_eq!(message.0, kept);
        }
    }

    #[test]
    fn any_string_is_read() {
        let read = |json: &str| serde_json::from_str::<Message>(json).unwrap().0;
        assert_eq!(read(r#""a\n\u00e9""#), "a\né");
        assert!(read(r#""\ud800""#).contains('\u{fffd}'));
        assert_eq!(read(&format!("\"{}\"", "x".repeat(9000))).len(), MAX_BYTES);
    }
}
