//! What was done to the nodes, and what that changes.

use anstyle::Style;

use super::{BOLD, DIM, GREEN, Line, RED, YELLOW, colour, section};
use crate::model::prose::{Few, counted};
use crate::model::taint::Taint;
use crate::simulate::{NodeAction, Shift, Short, WhatIf};

pub fn steps(what_if: &WhatIf) -> Vec<Line> {
    let mut lines = Vec::new();
    for (action, nodes) in &what_if.steps {
        let (heading, what) = match action {
            NodeAction::Remove => ("without", String::new()),
            NodeAction::Copy(_) => ("added", String::new()),
            NodeAction::Taint(taint) => ("tainted", format!("{taint} on ")),
            NodeAction::Untaint(key, effect) => {
                let taint = Taint { key: key.clone(), effect: *effect, ..Taint::default() };
                ("untainted", format!("{taint} from "))
            }
            NodeAction::Label(key, value) => ("labelled", format!("{key}={value} on ")),
            NodeAction::Unlabel(key) => ("labelled", format!("no {key} on ")),
        };
        let text = match nodes.len() {
            0 => "no node: more would not help".to_owned(),
            count => format!("{what}{}: {}", counted(count, "node"), Few::of(nodes)),
        };
        lines.extend(section(Line::new().with(BOLD, heading), vec![Line::new().plain(text)]));
    }
    let moved = what_if.moved;
    if moved.pods > 0 || what_if.steps.iter().any(|(action, _)| *action == NodeAction::Remove) {
        let pods = Line::new().plain(format_args!("{} to move, ", counted(moved.pods, "pod")));
        let pods = match moved.stranded {
            0 => pods.with(GREEN, "none left without a node"),
            stranded => pods.with(YELLOW, format_args!("{stranded} left without a node")),
        };
        lines.extend(section(Line::new(), vec![pods]));
    }
    lines
}

pub fn changes(what_if: &WhatIf) -> Vec<Line> {
    let shift = |Shift { key, before, after, is_latent }: &Shift| {
        let line = Line::new().plain(format_args!("{key}: {} → ", before.name()));
        let line = line.with(colour(*after), after.name());
        line.with(DIM, if *is_latent { ", once its pods are made again" } else { "" })
    };
    let claims = what_if.stranded_claims.iter().map(|claim| Line::new().plain(claim));
    let short =
        |it: &Short| Line::new().plain(format_args!("{}: {}/{}", it.key, it.running, it.wanted));
    let preempted = |(key, pods): (_, &u64)| {
        Line::new().plain(format_args!("{key}: {}", counted(*pods, "pod")))
    };
    let lists: [(Style, _, Vec<Line>); 5] = [
        (RED, "Short of pods", what_if.short.iter().map(short).collect()),
        (YELLOW, "Preempted", what_if.preempted.iter().map(preempted).collect()),
        (RED, "Newly stuck", what_if.newly_stuck.iter().map(shift).collect()),
        (RED, "Volumes that no node can reach", claims.collect()),
        (GREEN, "Newly able to run", what_if.newly_able.iter().map(shift).collect()),
    ];
    let mut lines = Vec::new();
    if what_if.newly_stuck.is_empty() && what_if.short.is_empty() {
        lines.push(Line::new().with(GREEN.bold(), "Nothing is newly stuck."));
    }
    for (style, title, items) in lists.into_iter().filter(|(.., items)| !items.is_empty()) {
        lines.push(Line::new().with(style.bold(), format_args!("{title}:")));
        lines.extend(items.iter().map(|item| Line::new().plain("  ").then(item)));
    }
    lines
}
