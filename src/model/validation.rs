//! What the API server demands of keys, tolerations and selector operators.
//!
//! The configuration and the manifest reader both check with these.

use super::selector::{Operator, Requirement};
use super::taint::{Effect, Toleration, TolerationOperator};

/// The field that is wrong, and why.
pub type Invalid = (&'static str, String);

fn require(holds: bool, field: &'static str, why: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err((field, why.into())) }
}

fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
        && (text.is_empty() || (text.starts_with(is_edge) && text.ends_with(is_edge)))
}

/// The key of a label, a taint or a toleration.
pub fn key(key: &str) -> Result<(), Invalid> {
    let (domain, name) = key.split_once('/').unwrap_or(("x", key));
    let is_name = |part: &str| !part.is_empty() && is_label_value(part);
    let is_domain = domain.len() <= 253
        && domain.split('.').all(is_name)
        && !domain.contains(|c: char| c == '_' || c.is_uppercase());
    require(is_domain && is_name(name), "key", format!("{key:?} is not a valid key"))
}

/// Whether the operator has the number of values that it takes.
pub fn operands(Requirement { operator, values, .. }: &Requirement) -> Result<(), Invalid> {
    let (holds, wanted) = match operator {
        Operator::In | Operator::NotIn => (!values.is_empty(), "at least one value"),
        Operator::Exists | Operator::DoesNotExist => (values.is_empty(), "no values"),
        Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte => {
            (values.len() == 1, "exactly one value")
        }
        Operator::Unknown => return Ok(()),
    };
    require(holds, "values", format!("the operator {operator:?} takes {wanted}"))
}

pub fn toleration(toleration: &Toleration) -> Result<(), Invalid> {
    let Toleration { key: name, operator, value, effect, toleration_seconds } = toleration;
    let exists = *operator == TolerationOperator::Exists;
    if name.is_empty() {
        require(exists, "operator", "the operator must be Exists when there is no key")?;
    } else {
        key(name)?;
    }
    require(!exists || value.is_empty(), "operator", "the operator Exists takes no value")?;
    let is_valid = *operator != TolerationOperator::Equal || is_label_value(value);
    require(is_valid, "value", format!("{value:?} is not a valid value"))?;
    let can_expire = toleration_seconds.is_none() || *effect == Effect::NoExecute;
    require(can_expire, "effect", "tolerationSeconds needs effect NoExecute")
}
