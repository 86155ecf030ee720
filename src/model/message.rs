//! A message of Kubernetes' own, which podfit only quotes.

use super::prelude::*;

const MAX_BYTES: usize = 1024;

/// Any string can be read as one, however long or ill-formed, so it never makes its object unreadable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Message(pub Text);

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
    fn any_string_is_read() {
        let read = |json: &str| serde_json::from_str::<Message>(json).unwrap().0;
        assert_eq!(read(r#""a\n\u00e9""#), "a\né");
        assert!(read(r#""\ud800""#).contains('\u{fffd}'));
        assert_eq!(read(&format!("\"{}\"", "x".repeat(9000))).len(), MAX_BYTES);
    }
}
