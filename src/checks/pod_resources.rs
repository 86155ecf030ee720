//! Resources that the API server rejects in a pod, though it accepts them in a template.

use smol_str::format_smolstr;

use super::prelude::*;

const ABOVE_LIMIT: Rule = Setting::LimitRange
    .rule("request-above-limit", "A request is above its limit, often a default one");
const ABOVE_POD: Rule = Setting::LimitRange
    .rule("containers-above-pod", "The containers get more than `spec.resources` allows");

pub struct PodResources;

impl Check for PodResources {
    const RULES: &[&Rule] = &[&ABOVE_LIMIT, &ABOVE_POD];
    const READS: Kinds = enum_set!(Kind::LimitRange);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(pod) = subject.pod() else { return Ok(()) };
        let (spec, own) = (pod.spec(), pod.spec().resources.as_ref());
        let mut compare = |what, resource: &'a Text, amount: Quantity, most: Option<&Quantity>| {
            if let Some(&most) = most.filter(|most| amount > **most) {
                let excess = Excess { pod, ranges: scope.ranges, what, resource, amount, most };
                let problem = format_smolstr!(
                    "{:?} {} {resource}",
                    std::mem::discriminant(&what),
                    excess.container()
                );
                let is_of_pod = matches!(what, What::Limit(_) | What::Total);
                let rule = if is_of_pod { &ABOVE_POD } else { &ABOVE_LIMIT };
                found.push(Finding::never(rule, excess).about(problem, (amount - most).to_f64()));
            }
        };
        for (at, container) in spec.all_containers().enumerate() {
            for (resource, limit) in container.amounts(Side::Limits).iter() {
                compare(
                    What::Request(at),
                    resource,
                    container.amounts(Side::Requests).amount(resource),
                    Some(limit),
                );
                let of_pod = own
                    .filter(|_| at < spec.containers.len())
                    .and_then(|own| own.limits.get(resource));
                compare(What::Limit(at), resource, *limit, of_pod);
            }
        }
        if let Some(Requirements { requests, limits }) = own {
            let total = spec.container_total(Side::Requests);
            for (resource, request) in requests.iter() {
                compare(What::Total, resource, total.amount(resource), Some(request));
                compare(What::PodRequest, resource, *request, limits.get(resource));
            }
        }
        Ok(())
    }
}

/// The amount that is too large. A number is the place of a container.
#[derive(Clone, Copy)]
enum What {
    Request(usize),
    Limit(usize),
    Total,
    PodRequest,
}

struct Excess<'a> {
    pod: &'a PodInfo,
    ranges: &'a [&'a LimitRange],
    what: What,
    resource: &'a Text,
    amount: Quantity,
    most: Quantity,
}

impl Excess<'_> {
    fn container(&self) -> &str {
        let (What::Request(at) | What::Limit(at)) = self.what else { return "" };
        self.pod.spec().all_containers().nth(at).map_or("", |container| &container.name)
    }
}

impl Violation for Excess<'_> {
    fn path(&self) -> Path {
        match self.what {
            What::Request(at) => {
                Path::of_resources(self.pod, at).amount(Side::Requests, self.resource)
            }
            What::Limit(at) => Path::of_resources(self.pod, at).amount(Side::Limits, self.resource),
            What::Total | What::PodRequest => {
                Path::in_spec(self.pod, "/resources").amount(Side::Requests, self.resource)
            }
        }
    }

    fn reason(&self, _: &Context) -> String {
        let (Self { resource, amount, most, .. }, name) = (self, self.container());
        match self.what {
            What::Request(_) => {
                let is_source = |range: &&&LimitRange| {
                    range
                        .items(LimitType::Container)
                        .any(|item| item.default.get(resource) == Some(most))
                };
                let source =
                    self.ranges.iter().find(is_source).map(|range| {
                        format!(" (the default of LimitRange {})", range.metadata.name)
                    });
                format!(
                    "container {name} requests {resource}={amount}, which must be less than or equal to \
                     {resource} limit of {most}{}.",
                    source.unwrap_or_default()
                )
            }
            What::Limit(_) => format!(
                "container {name} gets a {resource} limit of {amount}, above the pod's limit of {most}."
            ),
            What::Total => format!(
                "the containers get {resource} requests of {amount} in all, above the pod's request of {most}."
            ),
            What::PodRequest => {
                format!("the pod requests {resource}={amount}, above its limit of {most}.")
            }
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let (most, lower) = (self.most, [self.path().set(self.most)]);
        match self.what {
            What::Request(_) | What::PodRequest => {
                Fix::one(format!("Lower the request to {most}."), lower)
            }
            What::Limit(_) => {
                Fix::one(format!("Set the container's limit to {most} or less."), lower)
            }
            What::Total => {
                Fix::one(format!("Give them requests that add up to {most} or less."), [])
            }
        }
    }
}
