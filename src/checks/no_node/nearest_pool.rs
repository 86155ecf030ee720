//! Why no node pool suits a pod, told of the pool that comes nearest.

use crate::checks::edits;
use crate::checks::prelude::*;
use crate::model::amounts::Amounts;
use crate::model::label_keys::HOSTNAME;
use crate::model::near_miss;
use crate::model::pod::PodSpec;
use crate::model::pool::Pool;
use crate::model::selector::{Operator, Requirement};
use crate::model::taint::{Effect, Taint, Toleration};
use crate::schedule::growth::{self, Needs};

/// All that keeps one pool from making a node for the pod.
pub struct Misfit<'a> {
    pool: &'a Pool,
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
    for pool in growth::pools(cx) {
        let unmet =
            needs.alternatives.iter().map(|alternative| growth::unmet(cx, pool, alternative));
        let unmet = unmet.collect::<Budgeted<Vec<_>>>()?;
        let Some(labels) = unmet.into_iter().min_by_key(Vec::len) else { continue };
        all.push(Misfit {
            pool,
            meant: if let [typed] = labels[..] { meant(pool, typed) } else { None },
            labels: labels.into_iter().cloned().collect(),
            resources: too_small(pool, &needs.demand),
            taints: growth::untolerated(cx, pod, pool).collect(),
        });
    }
    all.retain(|m| m.labels.len() + m.resources.len() + m.taints.len() > 0);
    // Labels show which pool the author had in mind.
    Ok(all
        .into_iter()
        .min_by_key(|m| (m.labels.len(), m.meant.is_none(), m.resources.len(), m.taints.len())))
}

fn meant(pool: &Pool, typed: &Requirement) -> Option<Requirement> {
    let offered = pool.values(&typed.key);
    let offered = offered.listed().filter(|_| typed.operator == Operator::In)?;
    let value = typed.values.iter().take(8).find_map(|v| near_miss::closest(v, offered.iter()))?;
    Some(Requirement::equals(&typed.key, value))
}

fn too_small(pool: &Pool, demand: &Amounts) -> Vec<String> {
    let short = demand.iter().filter(|(name, wanted)| pool.copies(name, *wanted) == 0);
    short
        .map(|(name, _)| match pool.largest.get(name) {
            Some(largest) if largest.is_positive() => format!("has at most {name}={largest}"),
            _ => format!("has no {name}"),
        })
        .collect()
}

impl Misfit<'_> {
    /// `node pool spot has only kubernetes.io/arch In [arm64]`
    pub fn why(&self, cx: &Context) -> String {
        let name = &self.pool.name;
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
        match Few::of(self.pool.requirements_on(key)) {
            _ if key == HOSTNAME => "gives each node a new hostname".into(),
            rules if rules.is_empty() => format!("sets no {key} label"),
            rules => format!("has only {}", rules.joined_by(" and ")),
        }
    }

    /// An edit after which the pool suits the pod.
    pub fn fix(&self, cx: &Context, pod: &PodInfo) -> Option<Vec<Fix>> {
        let fixed = pod.edited(cx, |spec| {
            let toleration = |taint: &&Taint| Toleration::exists(&taint.key, Effect::Any);
            spec.tolerations.extend(self.taints.iter().map(toleration));
            self.meant.iter().for_each(|meant| correct(spec, meant));
        });
        let suitable = growth::suitable_pools(cx, &fixed).ok()?;
        suitable.iter().find(|fit| std::ptr::eq(fit.pool, self.pool))?;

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
        Some(Fix::one(message, edits))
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
