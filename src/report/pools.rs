//! Node pools, written as a configuration.

use super::prelude::*;
use super::text::{Line, fold};
use super::yaml::text as scalar;
use crate::model::prelude::*;
use crate::model::resources::{EPHEMERAL_STORAGE, PODS};
use crate::simulate::pools::{Described, Survey};

pub fn write(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    comment(out, "", "podfit takes the nodes and these pools to be all there will be.")?;
    survey.cautions.iter().try_for_each(|caution| comment(out, "", caution))?;
    if !survey.gaps.is_empty() {
        writeln!(out)?;
        comment(out, "", "Remove the next setting once the pools cover this:")?;
        survey.gaps.iter().try_for_each(|gap| comment(out, "", gap))?;
        writeln!(out, "otherNodesMayAppear: true")?;
    }
    writeln!(out, "\nnodePools:{}", if survey.pools.is_empty() { " []" } else { "" })?;
    for (all, mark) in [(&survey.pools, ""), (&survey.blanks, "# ")] {
        for Described { pool, notes } in all {
            notes.iter().try_for_each(|note| comment(out, "  ", note))?;
            for (at, line) in lines(pool).iter().enumerate() {
                writeln!(out, "  {mark}{} {line}", if at == 0 { "-" } else { " " })?;
            }
        }
    }
    Ok(())
}

fn comment(out: &mut dyn Write, indent: &str, text: &str) -> io::Result<()> {
    let lines = fold(&Line::new().plain(one_line(text, 2048)).to_string(), 96, "");
    lines.iter().try_for_each(|line| writeln!(out, "{indent}# {line}"))
}

/// A pool as YAML. Entries that would not load are left out, so the pool can only match more pods.
fn lines(pool: &Pool) -> Vec<String> {
    let is_valid = |r: &&Requirement| {
        r.operator != Operator::Unknown
            && validation::key(&r.key).and(validation::operands(r)).is_ok()
            && (!r.is_comparison() || r.range().is_some())
    };
    let (mut labels, mut requirements) = (Vec::new(), Vec::new());
    for Requirement { key, operator, values } in pool.requirements.iter().filter(is_valid) {
        let values: Vec<_> = values.iter().map(|value| scalar(value)).collect();
        let (is_alone, key) = (pool.requirements_on(key).count() == 1, scalar(key));
        match values.as_slice() {
            [value] if *operator == Operator::In && is_alone => {
                labels.push(format!("{key}: {value}"))
            }
            [] => requirements.push(format!("- {{key: {key}, operator: {operator:?}}}")),
            _ => requirements.push(format!(
                "- {{key: {key}, operator: {operator:?}, values: [{}]}}",
                values.join(", ")
            )),
        }
    }
    let taints =
        pool.taints.iter().filter(|it| it.blocks_scheduling() && validation::key(&it.key).is_ok());
    let taints = taints.map(|taint| {
        let value = if taint.value.is_empty() {
            String::new()
        } else {
            format!(" value: {},", scalar(&taint.value))
        };
        format!("- {{key: {},{value} effect: {:?}}}", scalar(&taint.key), taint.effect)
    });
    let sizes = pool.largest.iter().filter(|(name, amount)| is_size(name, **amount));
    let sizes = sizes.map(|(name, amount)| format!("{}: \"{amount}\"", scalar(name)));

    let mut lines = vec![format!("name: {}", scalar(&pool.name))];
    for (field, items) in [
        ("labels", labels),
        ("requirements", requirements),
        ("taints", taints.collect()),
        ("allocatable", sizes.collect()),
    ] {
        lines.extend((!items.is_empty()).then(|| format!("{field}:")));
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    lines.extend(pool.max_nodes.map(|most| format!("maxNodes: {most}")));
    lines
}

fn is_size(name: &str, amount: Quantity) -> bool {
    match name {
        CPU => amount >= Quantity::ZERO,
        MEMORY => amount >= Quantity::from_units(1 << 20),
        _ => {
            let is_known =
                [EPHEMERAL_STORAGE, PODS].contains(&name) || resources::is_hugepages(name);
            (is_known || name.contains('/'))
                && amount >= Quantity::ZERO
                && amount == amount.rounded_to_units()
        }
    }
}
