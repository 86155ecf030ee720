use super::label_keys::{PER_POD, UNCHOSEN};
use super::prelude::*;
use super::prose::Few;

#[apply(api_enum)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Karpenter's, like `Lte`.
    Gte,
    Lte,
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(api_object)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    pub values: List<Text>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = Text>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().collect() }
    }

    pub fn equals(key: &str, value: &Text) -> Self {
        Self::new(key, Operator::In, [value.clone()])
    }

    /// Whether a label with this value, or an absent one, meets the requirement.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|v| v == value));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte => {
                let number = value.and_then(|value| value.parse::<i64>().ok());
                number.zip(self.range()).is_some_and(|(n, (low, high))| low <= n && n <= high)
            }
            Operator::Unknown => false,
        }
    }

    pub fn is_comparison(&self) -> bool {
        matches!(self.operator, Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte)
    }

    /// The inclusive range of a comparison, or `None` if it can admit no integer.
    pub fn range(&self) -> Option<(i64, i64)> {
        let [operand] = self.values.as_slice() else { return None };
        let operand: i64 = operand.parse().ok()?;
        match self.operator {
            Operator::Gt => Some((operand.checked_add(1)?, i64::MAX)),
            Operator::Gte => Some((operand, i64::MAX)),
            Operator::Lt => Some((i64::MIN, operand.checked_sub(1)?)),
            Operator::Lte => Some((i64::MIN, operand)),
            _ => None,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}", self.key, self.operator)?;
        match self.operator {
            Operator::Exists | Operator::DoesNotExist => Ok(()),
            _ if self.is_comparison() => write!(f, " {}", Few::of(&self.values)),
            _ => write!(f, " [{}]", Few::of(&self.values)),
        }
    }
}

/// An empty selector matches everything. Where one is optional, `None` matches nothing.
#[apply(api_object)]
pub struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: List<Requirement>,
}

impl LabelSelector {
    pub fn matches(&self, labels: &(impl Labelled + ?Sized)) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.label(key) == Some(value))
            && self.match_expressions.iter().all(|r| r.admits(labels.label(&r.key)))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let labels = self.match_labels.iter().map(|(key, value)| Requirement::equals(key, value));
        labels.chain(self.match_expressions.iter().cloned())
    }

    /// The keys that a match must have, each with the values that it may have.
    pub fn anchors(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        let labels = self.match_labels.iter().map(|(key, v)| (key, std::slice::from_ref(v)));
        let listed = self.match_expressions.iter().filter(|r| r.operator == Operator::In);
        labels.chain(listed.map(|r| (&r.key, r.values.as_slice())))
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.match_labels.contains(key) || self.match_expressions.iter().any(|r| r.key == key)
    }

    /// The work of one match, for the budget.
    pub fn weight(&self) -> usize {
        let values: usize = self.match_expressions.iter().map(|r| 1 + r.values.len()).sum();
        1 + self.match_labels.len() + values
    }

    /// Adds `key <operator> [the pod's value]` for each of `keys` that the pod has.
    pub fn merge_label_keys(&mut self, keys: &[Text], operator: Operator, pod: &Labels) {
        for key in keys {
            let Some(value) = pod.get(key) else { continue };
            let is_unique = value == UNCHOSEN && PER_POD.contains(&key.as_str());
            let requirement = match operator {
                // No other replica has this one's value.
                Operator::NotIn if is_unique => Requirement::new(key, Operator::Exists, []),
                _ => Requirement::new(key, operator, [value.clone()]),
            };
            if !self.match_expressions.contains(&requirement) {
                self.match_expressions.push(requirement);
            }
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("{}");
        }
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(Requirement::to_string);
        Few::of(labels.chain(expressions)).fmt(f)
    }
}

/// A node must match one of the terms.
#[apply(api_object)]
pub struct NodeSelector {
    pub node_selector_terms: List<NodeSelectorTerm>,
}

/// A node must meet every requirement. An empty term matches no node.
#[apply(api_object)]
pub struct NodeSelectorTerm {
    pub match_expressions: List<Requirement>,
    /// The only field is `metadata.name`.
    pub match_fields: List<Requirement>,
}

impl NodeSelectorTerm {
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> + Clone {
        self.match_expressions.iter().chain(&self.match_fields)
    }
}

impl fmt::Display for NodeSelectorTerm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("{}");
        }
        Few::of(self.requirements()).joined_by(" and ").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_treat_absent_and_numeric_labels_as_the_scheduler_does() {
        for (operator, operand, value, admitted) in [
            (Operator::NotIn, "a", None, true),
            (Operator::In, "", None, false),
            (Operator::In, "", Some(""), true),
            (Operator::Gt, "6", Some("007"), true),
            (Operator::Gt, "7", Some("7"), false),
            (Operator::Lt, "8", Some("x"), false),
            (Operator::Lt, "1.5", Some("1"), false),
            (Operator::Gt, "9223372036854775807", Some("1"), false),
            (Operator::Lte, "7", Some("7"), true),
        ] {
            let requirement = Requirement::new("k", operator, [operand.into()]);
            assert_eq!(requirement.admits(value), admitted, "{requirement} on {value:?}");
        }
    }
}
