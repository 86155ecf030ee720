//! The label selectors of the node what-ifs, in kubectl's syntax.

use crate::cli::prelude::*;
use crate::model::label_keys::HOSTNAME;
use crate::model::near_miss::closest;
use crate::model::selector::{LabelSelector, Operator, Requirement};

pub fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut in_brackets = false;
    let parts = text.split(|c| {
        in_brackets = (in_brackets || c == '(') && c != ')';
        c == ',' && !in_brackets
    });
    let requirements = parts.map(|part| {
        requirement(part.trim()).ok_or_else(|| {
            format!(
                "{part:?} is not key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
            )
        })
    });
    let match_expressions = requirements.collect::<Result<_, _>>()?;
    Ok(LabelSelector { match_expressions, ..LabelSelector::default() })
}

fn requirement(text: &str) -> Option<Requirement> {
    const SIGNS: [(&str, Operator); 5] = [
        ("!=", Operator::NotIn),
        ("==", Operator::In),
        ("=", Operator::In),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    let signed =
        SIGNS.iter().find_map(|(sign, operator)| Some((text.split_once(sign)?, *operator)));
    let (key, operator, values) = if let Some(((key, value), operator)) = signed {
        (key, operator, vec![value])
    } else if let Some((before, values)) = text.split_once('(') {
        let (key, operator) = match before.trim_end().rsplit_once(' ')? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, values.strip_suffix(')')?.split(',').collect())
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (text, Operator::Exists, Vec::new())
    };

    let requirement =
        Requirement::new(key.trim(), operator, values.iter().map(|v| v.trim().into()));
    let is_label =
        |text: &Text| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let is_valid = !requirement.key.is_empty()
        && is_label(&requirement.key)
        && requirement.values.iter().all(is_label);
    is_valid.then_some(requirement)
}

/// ` (nodes have pool=a, pool=b)`, for a selector that matches no node.
pub fn hint(selector: &LabelSelector, cluster: &Cluster) -> String {
    let nodes = cluster.nodes();
    let mut present = BTreeSet::new();
    for Requirement { key, .. } in &selector.match_expressions {
        if nodes.topology(key).is_none() {
            return match similar_key(key, cluster) {
                none if none.is_empty() && nodes.find(key).is_some() => {
                    format!(". Did you mean {HOSTNAME}={key}?")
                }
                hint => format!(" (no node has the label {key}){hint}"),
            };
        }
        let values = nodes.all().iter().filter_map(|node| nodes.label(node, key));
        present.extend(values.map(|value| format!("{key}={value}")));
    }
    format!(" (nodes have {})", Few::of(present))
}

/// `. Did you mean KEY?`, for a key that no node has.
pub fn similar_key(key: &str, cluster: &Cluster) -> String {
    let keys = || cluster.nodes().label_keys();
    let meant =
        keys().find(|known| known.rsplit('/').next() == Some(key)).or_else(|| closest(key, keys()));
    meant.map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_kubectl_syntax() {
        for (text, expected) in [
            ("a.io/b=c, d == e,f!=", "a.io/b In [c], d In [e], f NotIn []"),
            ("a in (b, c),d notin(e)", "a In [b, c], d NotIn [e]"),
            ("a,!b,c>1", "a Exists, b DoesNotExist, c Gt 1"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "a,", "=b", "a=b=c", "a b", "a: b", "a in b", "a in (b", "a is (b)"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
