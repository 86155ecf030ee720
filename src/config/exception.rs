//! An exception for one workload: its denials are warnings until a date.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use crate::model::prelude::*;
use crate::model::prose::one_line;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with namespace, name, until and reason")]
pub struct Exception {
    #[serde(deserialize_with = "name")]
    pub namespace: Text,
    #[serde(deserialize_with = "name")]
    pub name: Text,
    pub kind: Option<Text>,
    pub rule: Option<Text>,
    pub until: Until,
    #[serde(deserialize_with = "reason")]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Text")]
pub struct Until {
    pub written: Text,
    /// The first Unix second at which the exception no longer holds.
    end: i64,
}

impl Exception {
    pub fn has_expired(&self, now: i64) -> bool {
        now >= self.until.end
    }
}

impl TryFrom<Text> for Until {
    type Error = String;

    fn try_from(written: Text) -> Result<Self, String> {
        // jiff would also read a date out of a time without a zone, and drop the time.
        let day = written.parse::<Date>().ok().filter(|day| day.to_string() == written);
        let start_of_day = day.and_then(|day| Offset::UTC.to_timestamp(day.into()).ok());
        let end_of_day = start_of_day.map(|start| start.as_second() + 24 * 60 * 60);
        match end_of_day.or_else(|| written.parse().ok().map(Timestamp::as_second)) {
            Some(end) => Ok(Self { written, end }),
            None => Err(format!(
                "{written:?} is not a date such as 2030-01-31, or a time such as 2030-01-31T18:00:00Z"
            )),
        }
    }
}

fn name<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    let name = Text::deserialize(deserializer)?;
    let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    match !name.is_empty() && name.chars().all(is_name) {
        true => Ok(name),
        false => {
            Err(serde::de::Error::custom(format_args!("{name:?} is not the name of one object")))
        }
    }
}

fn reason<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let words = String::deserialize(deserializer)?.split_whitespace().collect::<Vec<_>>().join(" ");
    match words.trim_end_matches('.') {
        "" => Err(serde::de::Error::custom("an exception needs a reason")),
        reason => Ok(one_line(reason, 256)),
    }
}
