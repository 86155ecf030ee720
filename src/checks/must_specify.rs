//! A quota on cpu or memory needs every container to state its amount.

use smol_str::format_smolstr;

use super::prelude::*;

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
                let Some((side, resource @ (CPU | MEMORY))) = resource_quota::pod_resource(name)
                else {
                    continue;
                };
                let unstated = Unstated {
                    pod,
                    quota: &quota.metadata.name,
                    name,
                    side,
                    resource,
                    left: hard - quota.status.used.amount(name),
                };
                if let count @ 1.. = unstated.containers().count() {
                    let problem = format_smolstr!("{} {name} stated", unstated.quota);
                    found
                        .push(Finding::never(&MUST_SPECIFY, unstated).about(problem, count as f64));
                }
            }
        }
        Ok(())
    }
}

struct Unstated<'a> {
    pod: &'a PodInfo,
    quota: &'a Text,
    name: &'a Text,
    side: Side,
    resource: &'a str,
    left: Quantity,
}

impl Unstated<'_> {
    fn containers(&self) -> impl Iterator<Item = (usize, &Container)> {
        self.pod
            .spec()
            .all_containers()
            .enumerate()
            .filter(|(_, c)| !c.amounts(self.side).contains(self.resource))
    }
}

impl Violation for Unstated<'_> {
    fn path(&self) -> Path {
        Path::of_resources(self.pod, self.containers().next().map_or(0, |(at, _)| at))
            .amount(self.side, self.resource)
    }

    fn reason(&self, _: &Context) -> String {
        let containers = Few::of(self.containers().map(|(_, container)| &container.name));
        format!("failed quota: {}: must specify {} for: {containers}.", self.quota, self.name)
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let Self { pod, side, resource, left, .. } = *self;
        // podfit's stock defaults, as far as the quota has room for them.
        let stock = super::edits::stock(side, resource).unwrap_or_default();
        let room = (left - pod.footprint.total.side(side).amount(resource))
            .share(self.containers().count() as u64, resources::step(resource));
        let amount = Some(room.min(stock)).filter(|amount| amount.is_positive()).unwrap_or(stock);
        let edits = self.containers().map(|(at, container)| {
            let (path, request) =
                (Path::of_resources(pod, at), container.amounts(Side::Requests).get(resource));
            path.amount(side, resource).set(request.map_or(amount, |request| amount.max(*request)))
        });
        Fix::one(format!("Set resources.{}.{resource} there.", side.field()), edits)
    }
}
