//! Why no node pool suits a pod, told of the pool that comes nearest.

use crate::checks::edits;
use crate::checks::prelude::*;
use crate::model::near_miss;
use crate::schedule::growth::promise::{self, Needs, Promise};
use crate::schedule::growth::{self, groups::Groups};

/// All that keeps one pool from making a node for the pod.
pub struct Misfit<'a> {
    promise: Promise<'a>,
    /// Of the pod's node affinity term that has the fewest.
    labels: Vec<Requirement>,
    /// What the pod would ask for instead, if its one unmet label is a slip.
    meant: Option<Requirement>,
    resources: Vec<String>,
    taints: Vec<&'a Taint>,
}

/// `None` if there is no pool, or the pod asks for a node by name.
pub fn nearest<'a>(cx: &Context<'a>, pod: &PodInfo) -> Budgeted<Option<Misfit<'a>>> {
    let mut all = Vec::new();
    let needs = Needs::of(cx, pod)?;
    for promise in promise::all(cx, &Groups::of(cx)) {
        let unmet = needs.alternatives.iter().map(|alternative| promise.unmet(cx, alternative));
        let unmet = unmet.collect::<Budgeted<Vec<_>>>()?;
        let Some(labels) = unmet.into_iter().min_by_key(Vec::len) else { continue };
        all.push(Misfit {
            promise,
            meant: if let [typed] = labels[..] { meant(promise, typed) } else { None },
            labels: labels.into_iter().cloned().collect(),
            resources: too_small(promise.pool, &needs.demand),
            taints: promise.untolerated(cx, pod).collect(),
        });
    }
    all.retain(|m| m.labels.len() + m.resources.len() + m.taints.len() > 0);
    // Labels show which pool the author had in mind.
    Ok(all
        .into_iter()
        .min_by_key(|m| (m.labels.len(), m.meant.is_none(), m.resources.len(), m.taints.len())))
}

fn meant(promise: Promise, typed: &Requirement) -> Option<Requirement> {
    let values = promise.values(&typed.key);
    let offered: Vec<&str> = match values.listed() {
        Some(listed) => listed.iter().map(Text::as_str).collect(),
        None => label_keys::known_values(&typed.key)?.to_vec(),
    };
    let mut slips = typed.values.iter().take(8).filter(|_| typed.operator == Operator::In);
    let value = slips.find_map(|slip| near_miss::closest(slip, offered.iter().copied()))?;
    Some(Requirement::equals(&typed.key, &value.into()))
}

fn too_small(pool: &Pool, demand: &Amounts) -> Vec<String> {
    let short = demand.iter().filter(|(name, wanted)| pool.copies(name, *wanted) == 0);
    short
        .map(|(name, wanted)| match pool.largest.get(name) {
            _ if pool.limit_forbids(name, wanted) => {
                format!("is limited to {name}={} in all", pool.limits.amount(name))
            }
            Some(largest) if largest.is_positive() => format!("has at most {name}={largest}"),
            _ => format!("has no {name}"),
        })
        .collect()
}

impl Misfit<'_> {
    /// `node pool spot has only kubernetes.io/arch In [arm64]`
    pub fn why(&self, cx: &Context) -> String {
        let name = &self.promise.pool.name;
        let subject = match growth::pools(cx).nth(1) {
            Some(_) => format!("the nearest node pool, {name},"),
            None => format!("node pool {name}"),
        };
        let taints = Few::of(&self.taints).joined_by(" and ");
        if self.labels.is_empty() && self.resources.is_empty() {
            return format!("{subject} would suit but for its taint {taints}");
        }
        let mut reasons: Vec<String> = self.labels.iter().map(|r| self.offer(&r.key)).collect();
        reasons.dedup();
        reasons.extend(self.resources.iter().cloned());
        reasons.extend((!taints.is_empty()).then(|| format!("has the taint {taints}")));
        format!("{subject} {}", Few::of(reasons).joined_by(" and "))
    }

    fn offer(&self, key: &str) -> String {
        let subnets = self.promise.zones().filter(|zones| zones.key == label_keys::current(key));
        let rules = self.promise.pool.requirements_on(key);
        let rules = rules.filter(|r| subnets.is_none() || r.operator != Operator::Exists);
        let known = label_keys::known_values(key).unwrap_or_default();
        match Few::of(rules.chain(subnets)) {
            _ if key == HOSTNAME => "gives each node a new hostname".into(),
            rules if rules.is_empty() && !known.is_empty() => {
                format!("has no such {key} (there are {})", Few::of(known))
            }
            rules if rules.is_empty() => format!("sets no {key} label"),
            rules => format!("has only {}", rules.joined_by(" and ")),
        }
    }

    /// An edit after which the pool suits the pod.
    pub fn fix(&self, cx: &Context, pod: &PodInfo) -> Option<Vec<Fix>> {
        let fixed = pod.edited(cx.config, |spec| {
            let toleration = |taint: &&Taint| Toleration::exists(&taint.key, Effect::Any);
            spec.tolerations.extend(self.taints.iter().map(toleration));
            self.meant.iter().for_each(|meant| correct(spec, meant));
        });
        self.promise.met(cx, &fixed, &Needs::of(cx, &fixed).ok()?).ok()?.first()?;

        let meant = self.meant.as_ref().map(|r| format!("{}={}", r.key, Few::of(&r.values)));
        let message = match (meant, Few::of(&self.taints).joined_by(" and ")) {
            (Some(meant), taints) if taints.is_empty() => format!("Did you mean {meant}?"),
            (Some(meant), taints) => format!("Use {meant}, and add a toleration for {taints}."),
            (None, taints) => format!("Add a toleration for {taints}."),
        };
        let mut edits: Vec<Edit> =
            self.taints.iter().map(|taint| edits::tolerate(pod, taint)).collect();
        let (was, is) = (pod.spec(), fixed.spec());
        let changed = is
            .node_selector
            .iter()
            .filter(|(key, value)| was.node_selector.get(key) != Some(value));
        edits.extend(
            changed.map(|(key, value)| Path::in_spec(pod, "/nodeSelector").join(key).set(value)),
        );
        edits.extend(
            (is.required_nodes() != was.required_nodes())
                .then(|| Path::in_spec(pod, REQUIRED_NODES).set(is.required_nodes())),
        );
        Some(Safety::Correction.fix(message, edits))
    }
}

/// Puts `meant` wherever the pod lists values for its key.
fn correct(spec: &mut PodSpec, meant: &Requirement) {
    if let Some(value) = meant.values.first().filter(|_| spec.node_selector.contains(&meant.key)) {
        spec.node_selector.insert(meant.key.clone(), value.clone());
    }
    let required = spec.affinity.node_affinity.required.iter_mut();
    let terms = required.flat_map(|required| required.node_selector_terms.iter_mut());
    terms
        .flat_map(|term| term.match_expressions.iter_mut())
        .filter(|typed| typed.key == meant.key && typed.operator == Operator::In)
        .for_each(|typed| *typed = meant.clone());
}
