//! Resources that the API server rejects in a pod, though it accepts them in a template.

use smol_str::format_smolstr;

use super::{Check, Finding};
use crate::kinds::Kind;
use crate::kinds::limit_range::{LimitRange, LimitType};
use crate::model::pod::PodSpec;
use crate::model::resources::{Requirements, Side};

pub fn check<'a>(pod: &'a PodSpec, ranges: &[&'a LimitRange], found: &mut Vec<Finding<'a>>) {
    let mut refuse = |finding: Finding<'a>| found.push(finding.resting_on(Kind::LimitRange));
    for container in pod.all_containers() {
        let name = &container.name;
        for (resource, &limit) in container.amounts(Side::Limits).iter() {
            let request = container.amounts(Side::Requests).amount(resource);
            if request > limit {
                let is_source = |range: &&LimitRange| {
                    range
                        .items(LimitType::Container)
                        .any(|i| i.default.get(resource) == Some(&limit))
                };
                let source = ranges.iter().copied().find(is_source).map(|r| &r.metadata.name);
                let finding = Finding::never(Check::LimitRange, move || {
                    let source =
                        source.map(|range| format!(" (the default of LimitRange {range})"));
                    format!(
                        "container {name} requests {resource}={request}, which must be less than or \
                         equal to {resource} limit of {limit}{}. Lower the request to {limit}.",
                        source.unwrap_or_default()
                    )
                });
                refuse(
                    finding.about(format_smolstr!("{name} {resource}"), (request - limit).to_f64()),
                );
            }
            let pod_limit =
                pod.resources.as_ref().and_then(|pod| pod.limits.get(resource).copied());
            if let Some(pod_limit) = pod_limit.filter(|pod_limit| limit > *pod_limit)
                && pod.containers.iter().any(|app| app.name == *name)
            {
                let finding = Finding::never(Check::LimitRange, move || {
                    format!(
                        "container {name} gets a {resource} limit of {limit}, above the pod's limit \
                         of {pod_limit}. Set the container's limit to {pod_limit} or less."
                    )
                });
                let excess = (limit - pod_limit).to_f64();
                refuse(finding.about(format_smolstr!("{name} pod {resource}"), excess));
            }
        }
    }

    let Some(Requirements { requests, limits }) = &pod.resources else { return };
    let total = pod.container_total(Side::Requests);
    for (resource, &request) in requests.iter() {
        let (needed, limit) = (total.amount(resource), limits.get(resource).copied());
        if needed > request {
            let finding = Finding::never(Check::LimitRange, move || {
                format!(
                    "the containers get {resource} requests of {needed} in all, above the pod's \
                     request of {request}. Give them requests that add up to {request} or less."
                )
            });
            refuse(
                finding.about(format_smolstr!("pod total {resource}"), (needed - request).to_f64()),
            );
        }
        if let Some(limit) = limit.filter(|limit| request > *limit) {
            let finding = Finding::never(Check::LimitRange, move || {
                format!(
                    "the pod requests {resource}={request}, above its limit of {limit}. Lower the \
                     request to {limit}."
                )
            });
            refuse(finding.about(format_smolstr!("pod {resource}"), (request - limit).to_f64()));
        }
    }
}
