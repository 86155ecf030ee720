//! The algebra of label requirements: which values of one label they leave possible.

use std::collections::BTreeSet;

use super::prelude::*;

/// The states that one label may be in. Absence is a state of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSet {
    absent: bool,
    values: Values,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Values {
    Only(BTreeSet<Text>),
    /// Any other value, which must be an integer in `range` if there is one.
    Except {
        excluded: BTreeSet<Text>,
        range: Option<(i64, i64)>,
    },
}

impl ValueSet {
    pub const ANYTHING: Self =
        Self { absent: true, values: Values::Except { excluded: BTreeSet::new(), range: None } };
    pub const ABSENT: Self = Self { absent: true, values: Values::Only(BTreeSet::new()) };

    /// What all of `requirements` allow together, whatever their keys.
    pub fn meeting<'a>(requirements: impl IntoIterator<Item = &'a Requirement>) -> Self {
        let mut set = Self::ANYTHING;
        requirements.into_iter().for_each(|requirement| set.narrow(requirement));
        set
    }

    /// Keeps what `requirement` allows. An unknown operator allows everything.
    pub fn narrow(&mut self, requirement: &Requirement) {
        if requirement.operator == Operator::Unknown {
            return;
        }
        self.absent &= requirement.admits(None);
        let listed = || requirement.values.iter().cloned().collect::<BTreeSet<Text>>();
        match (&mut self.values, requirement.operator) {
            (Values::Only(values), Operator::In) => *values = &*values & &listed(),
            (Values::Only(values), Operator::NotIn) => *values = &*values - &listed(),
            (Values::Only(values), _) => values.retain(|value| requirement.admits(Some(value))),
            (Values::Except { .. }, Operator::In) => {
                let mut values = listed();
                values.retain(|value| self.contains(value));
                self.values = Values::Only(values);
            }
            (Values::Except { excluded, .. }, Operator::NotIn) => excluded.extend(listed()),
            (Values::Except { .. }, Operator::Exists) => {}
            (Values::Except { range, .. }, _) => {
                let (low, high) = range.unwrap_or((i64::MIN, i64::MAX));
                *range = requirement.range().map(|(l, h)| (low.max(l), high.min(h)));
                if range.is_none_or(|(low, high)| low > high) {
                    self.values = Values::Only(BTreeSet::new());
                }
            }
        }
    }

    /// Keeps those of the listed values for which `keep` holds.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if let Values::Only(values) = &mut self.values {
            values.retain(|value| keep(value));
        }
    }

    pub fn contains(&self, value: &str) -> bool {
        match &self.values {
            Values::Only(values) => values.contains(value),
            Values::Except { excluded, range } => {
                let within = |(low, high)| value.parse().is_ok_and(|n: i64| low <= n && n <= high);
                !excluded.contains(value) && range.is_none_or(within)
            }
        }
    }

    pub fn may_be_absent(&self) -> bool {
        self.absent
    }

    /// The possible values, unless they are endless. A range is: `7`, `07` and `007` all differ.
    pub fn listed(&self) -> Option<&BTreeSet<Text>> {
        match &self.values {
            Values::Only(values) => Some(values),
            Values::Except { .. } => None,
        }
    }

    pub fn is_impossible(&self) -> bool {
        !self.absent && self.listed().is_some_and(BTreeSet::is_empty)
    }

    /// Whether every state in this set meets `requirement`. It errs towards `false`.
    pub fn implies(&self, requirement: &Requirement) -> bool {
        if self.absent && !requirement.admits(None) {
            return false;
        }
        match (self.listed(), requirement.operator) {
            (Some(values), Operator::In | Operator::NotIn) => {
                let named: BTreeSet<&Text> = requirement.values.iter().collect();
                let wanted = requirement.operator == Operator::In;
                values.iter().all(|value| named.contains(value) == wanted)
            }
            (Some(values), _) => values.iter().all(|value| requirement.admits(Some(value))),
            (None, Operator::Exists) => true,
            (None, Operator::NotIn) => !requirement.values.iter().any(|v| self.contains(v)),
            (None, _) => false,
        }
    }

    /// The largest integer that the label can hold, if it is bounded and must be one.
    pub fn largest_integer(&self) -> Option<i64> {
        match &self.values {
            _ if self.absent => None,
            Values::Only(values) => {
                values.iter().try_fold(i64::MIN, |most, value| Some(most.max(value.parse().ok()?)))
            }
            Values::Except { range, .. } => range.map(|(_, high)| high).filter(|h| *h < i64::MAX),
        }
    }
}

/// The requirements on the first key that no label can satisfy, if there is such a key.
pub fn contradiction<'a>(
    requirements: impl IntoIterator<Item = &'a Requirement>,
) -> Option<Vec<Requirement>> {
    let mut sorted: Vec<&Requirement> = requirements.into_iter().collect();
    sorted.sort_by_key(|requirement| &requirement.key);
    let mut by_key = sorted.chunk_by(|a, b| a.key == b.key);
    let clash = by_key.find(|on_key| ValueSet::meeting(on_key.iter().copied()).is_impossible())?;
    Some(clash.iter().copied().cloned().collect())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    /// Enough labels to tell apart any sets that the generated requirements can make.
    const STATES: [Option<&str>; 13] = [
        None,
        Some("a"),
        Some("b"),
        Some("other"),
        Some("0"),
        Some("1"),
        Some("01"),
        Some("2"),
        Some("3"),
        Some("03"),
        Some("4"),
        Some("5"),
        Some("-1"),
    ];

    fn requirement() -> impl Strategy<Value = Requirement> {
        use Operator::*;
        let operators = select(&[In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte][..]);
        (operators, vec(select(&["a", "b", "1", "3"][..]), 1..4)).prop_map(|(operator, values)| {
            let count = if matches!(operator, In | NotIn) { values.len() } else { 1 };
            Requirement::new("k", operator, values.into_iter().take(count).map(Into::into))
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(5_000))]

        #[test]
        fn the_algebra_agrees_with_trying_every_label(
            all in vec(requirement(), 1..4),
            other in requirement(),
        ) {
            let set = ValueSet::meeting(&all);
            let possible: Vec<_> =
                STATES.into_iter().filter(|state| all.iter().all(|r| r.admits(*state))).collect();
            prop_assert_eq!(set.is_impossible(), possible.is_empty());
            prop_assert!(!set.implies(&other) || possible.iter().all(|state| other.admits(*state)));
        }
    }
}
