//! The figures behind a verdict, drawn as lines of text.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Bar, chart};
use super::{CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, prose, styled};
use crate::engine::explain::{Placement, SpreadFigures};
use crate::kinds::resource_quota::Charge;
use crate::mutate::{Injected, Mutation};
use crate::report::prelude::*;

const MAX_DOMAINS: usize = 8;
const MAX_NODES: usize = 8;

/// Each figure under its heading. Those with nothing to show have no lines.
pub fn of(decision: &Decision) -> Vec<(&'static str, Vec<Line>)> {
    let Some(explanation) = &decision.explanation else { return Vec::new() };
    let mut figures = Vec::new();
    if let Some(placement) = &explanation.placement {
        figures.push(("nodes", funnel(placement)));
        figures.extend(placement.spreads.iter().map(|figures| ("spread", spread(figures))));
    }
    figures.push(("quota", quota(&explanation.quota)));
    figures.push(("QoS", explanation.qos.iter().map(|qos| Line::new().plain(qos)).collect()));
    let Mutation { added, left_out, .. } = &explanation.mutation;
    let mut lines = injected(added);
    lines.extend(left_out.iter().map(|default| Line::new().with(YELLOW, default)));
    if explanation.is_withheld && !lines.is_empty() {
        lines.insert(0, Line::new().plain("nothing in audit mode. Otherwise:"));
    }
    figures.push(("injects", lines));
    if decision.verdict == Verdict::Fits {
        figures.push(("runs on", nodes(decision)));
    }
    figures
}

/// The nodes left after each rule that removes some. Rules that can pass are shaded.
fn funnel(placement: &Placement) -> Vec<Line> {
    let all = placement.nodes as f64;
    let mut rows = Vec::new();
    let start = Line::new().plain(placement.nodes);
    rows.push((Bar::of(all).solid(all, PLAIN), start, Line::new().plain("in all")));
    for step in &placement.funnel {
        let label = Line::new().with(DIM, "after ").plain(&step.rule);
        let left =
            |if_none| Line::new().with(if step.left == 0 { if_none } else { PLAIN }, step.left);
        if step.lasts {
            rows.push((Bar::of(all).solid(step.left as f64, PLAIN), left(RED), label));
        } else {
            let label = label.with(DIM, ", for now");
            rows.push((Bar::of(all).shaded(step.left as f64, YELLOW), left(YELLOW), label));
        }
    }
    chart(rows)
}

/// The matching pods in each domain. Of many domains, the fullest and the emptiest are drawn.
fn spread(spread: &SpreadFigures) -> Vec<Line> {
    let mut domains: Vec<_> = spread.domains.iter().collect();
    domains.sort();
    let hidden = domains.len().saturating_sub(MAX_DOMAINS);
    if hidden > 0 {
        domains.sort_by_key(|(_, pods)| std::cmp::Reverse(*pods));
        domains.drain(MAX_DOMAINS / 2..MAX_DOMAINS / 2 + hidden);
    }
    let most = domains.iter().map(|(_, pods)| *pods).max().unwrap_or(0);
    let mut rows = Vec::new();
    for (domain, pods) in domains {
        let bar = Bar::of(most as f64).solid(*pods as f64, CYAN);
        rows.push((bar, Line::new().plain(pods), Line::new().plain(domain)));
    }

    let title = format!("matching pods by {}, maxSkew {}", spread.key, spread.max_skew);
    let mut lines = vec![Line::new().plain(title)];
    lines.extend(chart(rows));
    lines.extend(
        (hidden > 0).then(|| Line::new().with(DIM, format_args!("and {hidden} in between"))),
    );
    lines
}

pub fn quota(charges: &[Charge]) -> Vec<Line> {
    let mut rows = Vec::new();
    for charge in charges {
        let Charge { quota, resource, used, asked, hard, .. } = charge;
        let granted = (*asked).min(charge.left());
        let bar = Bar::of(hard.to_f64())
            .solid(used.to_f64(), PLAIN)
            .shaded(granted.to_f64(), GREEN)
            .excess((*asked - granted).to_f64(), RED);
        let figure = Line::new()
            .plain(format_args!("{used} used + "))
            .with(if charge.is_too_much() { RED } else { GREEN }, format_args!("{asked} asked"))
            .plain(format_args!(" of {hard}"));
        let label = Line::new().plain(resource).with(DIM, format_args!(" in {quota}"));
        rows.push((bar, figure, label));
    }
    chart(rows)
}

/// One line for each container.
pub fn injected(added: &[Injected]) -> Vec<Line> {
    let amounts = added.iter().filter_map(|entry| match entry {
        Injected::Amount { container, side, resource, amount } => {
            Some((container, format!("{}.{resource}={amount}", side.field())))
        }
        Injected::Toleration(_) => None,
    });
    let containers = amounts.chunk_by(|(container, _)| *container);
    let lines = containers.into_iter().map(|(name, amounts)| {
        Line::new().plain(format_args!("{name} {}", amounts.map(|it| it.1).format(", ")))
    });
    lines.collect()
}

/// Those that podfit adds follow from the QoS class, so they are said once for all objects.
#[derive(Default)]
pub struct Tolerations(BTreeMap<String, BTreeSet<String>>);

impl Tolerations {
    pub fn note(&mut self, Mutation { added, qos, .. }: &Mutation) {
        for entry in added {
            if let (Injected::Toleration(toleration), Some(qos)) = (entry, qos) {
                self.0.entry(qos.to_string()).or_default().insert(toleration.to_string());
            }
        }
    }

    pub fn lines(&self) -> Vec<Line> {
        let each = self.0.iter().map(|(qos, all)| {
            format!("{qos} pods get the toleration {}.", all.iter().format(" and "))
        });
        styled(DIM, &each.format(" ").to_string())
    }
}

fn nodes(decision: &Decision) -> Vec<Line> {
    let nodes = decision.feasible_nodes();
    let shown: Vec<&str> = nodes.iter().take(MAX_NODES).map(|name| name.as_str()).collect();
    let mut text = shown.join(", ");
    if let more @ 1.. = decision.feasible_count().saturating_sub(shown.len())
        && !shown.is_empty()
    {
        text = format!("{text} and {more} more");
    }
    prose(&text)
}
