//! Words and fixes for several lines of one quota.

use itertools::Itertools;

use super::edits;
use super::prelude::*;

pub fn name(lines: &[Charge]) -> &str {
    lines.first().map_or("", |line| &line.quota)
}

/// `requests.cpu=2,requests.memory=1Gi`, as Kubernetes writes them.
pub fn listed(lines: &[Charge], amount: impl Fn(&Charge) -> Quantity) -> String {
    lines.iter().map(|line| format!("{}={}", line.resource, amount(line))).join(",")
}

/// The same, without the name if there is only one line.
pub fn amounts(lines: &[Charge], amount: impl Fn(&Charge) -> Quantity) -> String {
    if let [only] = lines { amount(only).to_string() } else { listed(lines, amount) }
}

/// `Raise the quota to 7`, or `to 9 for the whole release`.
pub fn raise(lines: &[Charge]) -> String {
    let is_for_more = lines.iter().any(|line| line.enough() > line.used + line.asked);
    let whose = if is_for_more { " for the whole release" } else { "" };
    format!("Raise the quota to {}{whose}", amounts(lines, Charge::enough))
}

/// The fix for a single pod that is only just too large.
pub fn trim(lines: &[Charge], pod: &PodInfo) -> Option<Vec<Fix>> {
    // Where two lines bear on one amount, the tighter is applied last.
    let by_room = lines.iter().sorted_by_key(|line| std::cmp::Reverse(line.left()));
    let edits = by_room.map(|line| {
        let (side, resource) = resource_quota::pod_resource(&line.resource)?;
        edits::trim(pod, side, resource, line.asked - line.left())
    });
    let edits = edits.collect::<Option<Vec<_>>>()?.concat();
    Some(Fix::one(format!("Or ask for {}.", amounts(lines, Charge::left)), edits))
}
