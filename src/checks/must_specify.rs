//! A quota on cpu or memory needs every container to state its amount.

use itertools::Itertools;
use smol_str::format_smolstr;

use super::prelude::*;
use super::quota_words;

const MUST_SPECIFY: Rule =
    Setting::Quota.rule("quota-must-specify", "A container lacks an amount that a quota tracks");

pub struct MustSpecify;

impl Check for MustSpecify {
    const RULES: &[&Rule] = &[&MUST_SPECIFY];
    const READS: Kinds = enum_set!(Kind::ResourceQuota | Kind::LimitRange);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(pod) = subject.pod().filter(|pod| !pod.spec().has_pod_level_amounts()) else {
            return Ok(());
        };
        for quota in scope.quotas.iter().filter(|quota| quota.covers(Consumer::Pod(&pod.footprint)))
        {
            for (name, hard) in quota.settled_limits() {
                if let count @ 1.. = unstated(pod, name).count() {
                    let lines = vec![quota.charge(name, Quantity::ZERO, hard)];
                    let problem = format_smolstr!("{} {name} stated", quota.metadata.name);
                    let finding = Finding::never(&MUST_SPECIFY, Unstated { pod, lines });
                    found.push(finding.about(problem, count as f64));
                }
            }
        }
        Ok(())
    }
}

/// An amount that a container lacks.
struct Gap<'a> {
    at: usize,
    container: &'a Container,
    side: Side,
    resource: &'a str,
}

/// Those that the quota's line `name` demands.
fn unstated<'a>(pod: &'a PodInfo, name: &'a str) -> impl Iterator<Item = Gap<'a>> {
    let demanded = resource_quota::pod_resource(name).filter(|it| matches!(it.1, CPU | MEMORY));
    demanded.into_iter().flat_map(|(side, resource)| {
        let all = pod.spec().all_containers().enumerate();
        let lacking = all.filter(move |(_, it)| !it.amounts(side).contains(resource));
        lacking.map(move |(at, container)| Gap { at, container, side, resource })
    })
}

struct Unstated<'a> {
    pod: &'a PodInfo,
    lines: Vec<Charge>,
}

impl Unstated<'_> {
    fn gaps(&self) -> impl Iterator<Item = Gap<'_>> {
        self.lines.iter().flat_map(|line| unstated(self.pod, &line.resource))
    }

    fn path_of(&self, gap: &Gap) -> Path {
        Path::of_resources(self.pod, gap.at).amount(gap.side, gap.resource)
    }

    /// podfit's stock default, as far as every line on that resource has room for it.
    fn amount_for(&self, &Gap { container, side, resource, .. }: &Gap) -> Quantity {
        let rooms = self.lines.iter().filter_map(|line| {
            let (of_line, _) = resource_quota::pod_resource(&line.resource)
                .filter(|it| it.1 == resource && [side, Side::Limits].contains(&it.0))?;
            let left = line.left() - self.pod.footprint.total.side(of_line).amount(resource);
            let lacking = unstated(self.pod, &line.resource).count() as u64;
            Some(left.share(lacking, resources::step(resource)))
        });
        let stock = super::edits::stock(side, resource).unwrap_or_default();
        let amount = rooms.filter(|room| room.is_positive()).fold(stock, Quantity::min);
        amount.max(container.amounts(Side::Requests).amount(resource))
    }
}

impl Violation for Unstated<'_> {
    fn path(&self) -> Path {
        self.gaps().next().map(|gap| self.path_of(&gap)).unwrap_or_default()
    }

    fn reason(&self, _: &Context) -> String {
        let mut lines = self.lines.iter().map(|Charge { resource, .. }| {
            let containers = unstated(self.pod, resource).map(|gap| &gap.container.name);
            format!("{resource} for: {}", Few::of(containers))
        });
        format!(
            "failed quota: {}: must specify {}.",
            quota_words::name(&self.lines),
            lines.join("; ")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let fields =
            self.gaps().map(|gap| format!("resources.{}.{}", gap.side.field(), gap.resource));
        let gaps = self.gaps().unique_by(|gap| self.path_of(gap).0);
        let edits = gaps.map(|gap| self.path_of(&gap).set(self.amount_for(&gap)));
        Safety::Addition.fix(format!("Set {} there.", fields.unique().join(", ")), edits)
    }

    fn quota_lines(&mut self) -> Option<&mut Vec<Charge>> {
        Some(&mut self.lines)
    }
}
