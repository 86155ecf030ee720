//! A pod's labels, packed so that those of its own cost little more than their text.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodLabels {
    layout: Arc<Layout>,
    /// The values that may be this pod's alone, each once.
    own: Box<str>,
}

/// What the pods of a kind of workload have in common, in the order of the keys.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout(Box<[(Text, Value)]>);

#[derive(Debug, PartialEq, Eq, Hash)]
enum Value {
    Shared(Text),
    Own(std::ops::Range<usize>),
}

impl PodLabels {
    pub fn of(labels: &Labels) -> Self {
        let mut own = String::new();
        let mut place = |value: &Text| {
            // Ordinals, hashes and uids have digits. A wrong guess costs only memory.
            if !value.bytes().any(|byte| byte.is_ascii_digit()) {
                return Value::Shared(value.clone());
            }
            let known = (own.len() < 256)
                .then(|| own.find(value.as_str()))
                .flatten()
                .filter(|_| value.len() > 8);
            let start = known.unwrap_or_else(|| {
                own.push_str(value);
                own.len() - value.len()
            });
            Value::Own(start..start + value.len())
        };
        let layout =
            Layout(labels.iter().map(|(key, value)| (key.clone(), place(value))).collect());
        Self { layout: layout.into(), own: own.as_str().into() }
    }

    pub fn share(&mut self, interner: &mut Interner<Layout>) {
        interner.share(&mut self.layout);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.layout.0.iter().map(|(key, value)| (key.as_str(), self.text(value)))
    }

    fn text<'a>(&'a self, value: &'a Value) -> &'a str {
        match value {
            Value::Shared(text) => text,
            Value::Own(range) => self.own.get(range.clone()).unwrap_or_default(),
        }
    }
}

impl Labelled for PodLabels {
    fn label(&self, key: &str) -> Option<&str> {
        let at = self.layout.0.binary_search_by(|(own, _)| own.as_str().cmp(key)).ok()?;
        Some(self.text(&self.layout.0[at].1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pods_of_two_jobs_share_a_layout_and_keep_their_values() {
        let of = |name: &str| {
            let labels = [
                ("app", "batch"),
                ("job-name", name),
                ("batch/job-name", name),
                ("empty", ""),
                ("n", "1"),
            ];
            PodLabels::of(
                &labels.map(|(key, value)| (key, Text::from(value))).into_iter().collect(),
            )
        };
        let (first, second) = (of("import-0001"), of("import-0002"));
        assert!(first.layout == second.layout && first != second);
        assert_eq!(
            second.iter().map(|(_, value)| value).collect::<Vec<_>>(),
            ["batch", "import-0002", "", "import-0002", "1"]
        );
        assert_eq!(
            (first.label("job-name"), first.label("absent"), &*first.own),
            (Some("import-0001"), None, "import-00011")
        );
    }
}
