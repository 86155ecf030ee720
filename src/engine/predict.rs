//! The pods that a template will give, after the controller, the API server and podfit are done.

use crate::checks::prelude::*;
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::runtime_class::RuntimeClass;
use crate::kinds::{daemon_set, job};
use crate::model::label_keys::{REVISION_HASH, TEMPLATE_HASH, UNCHOSEN};
use crate::model::map::{Labelled, Labels};
use crate::model::taint::EVICTION_KEYS;
use crate::mutate::{self, Aim, Siblings, defaults};
use crate::schedule::Exhausted;

/// Every order of them is tried, and five have 120.
const MAX_COMPETING_RANGES: usize = 5;

/// The pod that the controller sends to the API server. Its revision label, and the
/// tolerations that other webhooks add, are copied from the running pods.
pub fn from_template(Scope { cx, namespace, .. }: &Scope, update: &Update) -> Pod {
    let &Update { kind, new: workload, old, .. } = update;
    let template = update.set.template;
    let mut pod =
        Pod { metadata: template.metadata.clone(), spec: template.spec.clone(), ..Pod::default() };
    pod.metadata.namespace = namespace.name.clone();
    pod.metadata.generate_name = smol_str::format_smolstr!("{}-", workload.metadata.shown_name());
    for key in kind.api().controller.iter().flat_map(|controller| controller.labels) {
        let mut groups = update.kept.whole_groups(cx).map(|group| group.shape.labels.label(key));
        let known = match *key {
            TEMPLATE_HASH | REVISION_HASH => {
                groups.next().flatten().filter(|first| groups.all(|other| other == Some(first)))
            }
            _ => (kind == Kind::Job && job::NAME_LABELS.contains(key))
                .then_some(&*workload.metadata.name)
                .filter(|name| !name.is_empty()),
        };
        pod.metadata.labels.or_insert(&Text::new_static(key), known.unwrap_or(UNCHOSEN).into());
    }
    // The controller points these volumes at claims that it makes itself.
    let claims = &workload.spec.volume_claim_templates;
    pod.spec
        .volumes
        .retain(|volume| !claims.iter().any(|claim| claim.metadata.name == volume.name));

    if kind == Kind::DaemonSet {
        tolerate(&mut pod.spec, daemon_set::tolerations(&template.spec));
    }
    let written = &old.map_or(template, Workload::template).spec.tolerations;
    // An injected sidecar may put the pods in another QoS class than their template's.
    let keeps_class = old.is_none_or(|old| as_written(old).qos() == as_written(workload).qos());
    let mut seen: &[Toleration] = &[];
    for group in update.own.whole_groups(cx) {
        let carried = &*group.shape.tolerations;
        // A StatefulSet has a group for each pod, and they share one list.
        if !std::ptr::eq(seen, carried) {
            seen = carried;
            let will_recur = |t: &&Toleration| {
                !written.contains(t)
                    && (keeps_class || !cx.config.tolerations.all().any(|own| own == *t))
            };
            tolerate(&mut pod.spec, carried.iter().filter(will_recur).cloned());
        }
    }
    pod
}

/// `pod` at the size of its running siblings, if something such as a VerticalPodAutoscaler has made
/// them smaller than their template and the update leaves the template's resources alone.
pub fn as_resized(
    cx: &Context,
    pod: &PodInfo,
    Update { new, old, own: running, .. }: &Update,
) -> Option<PodInfo> {
    let [written, before] =
        [*new, (*old)?].map(|workload| as_written(workload).total(Side::Requests));
    let siblings = running.whole_groups(cx).map(|group| &group.shape.traits);
    let smaller = siblings.filter(|traits| {
        let requests = &traits.footprint.total.requests;
        written == before && written.iter().any(|(name, amount)| requests.amount(name) < *amount)
    });
    let smaller = smaller.min_by_key(|traits| {
        [resources::CPU, resources::MEMORY].map(|name| traits.footprint.total.requests.amount(name))
    })?;
    let mut resized = pod.clone();
    resized.footprint.total = smaller.footprint.total.clone();
    resized.demand = smaller.demand.clone();
    resized.demand.retain_uncommon(|name, _| pod.demand.get(name).is_some());
    Some(resized)
}

/// `pod` with the sidecars that a webhook has added to its running siblings, if one has.
pub fn with_sidecars(cx: &Context, pod: &PodInfo, update: &Update) -> Option<PodInfo> {
    let written =
        [update.new, update.old?].map(|it| it.template().spec.lasting_containers().count());
    let containers = written.into_iter().max()?;
    let siblings = update.own.whole_groups(cx).map(|group| &group.shape.traits);
    let mut injected = siblings.filter(|traits| traits.containers > containers);
    let running = &injected.next()?.footprint.total;
    let [written, before] = [update.new, update.old?].map(as_written);
    let mut larger = pod.clone();
    let Requirements { requests, limits } = &mut larger.footprint.total;
    for (side, total) in [(Side::Requests, requests), (Side::Limits, limits)] {
        let [written, before] = [&written, &before].map(|spec| spec.total(side));
        // Where only one template states an amount, a default hides the sidecar's share.
        let known =
            running.side(side).iter().filter(|it| written.contains(it.0) == before.contains(it.0));
        let sums = known.map(|(name, amount)| {
            (name.clone(), *amount - before.amount(name) + written.amount(name))
        });
        total.raise_to(&sums.collect());
    }
    (larger.footprint != pod.footprint).then_some(larger)
}

fn as_written(workload: &Workload) -> PodSpec {
    let mut spec = workload.template().spec.clone();
    spec.apply_api_defaults();
    spec
}

/// Adds each toleration that none of the pod's own covers.
fn tolerate(pod: &mut PodSpec, tolerations: impl IntoIterator<Item = Toleration>) {
    for toleration in tolerations {
        if !pod.tolerations.iter().any(|own| own.covers(&toleration)) {
            pod.tolerations.push(toleration);
        }
    }
}

/// A class that a pod names and that does not exist, so that the API server refuses
/// the pod for now.
pub fn missing_class<'a>(cx: &Context, pod: &'a PodSpec) -> Option<(Kind, &'a Text)> {
    let (runtime, priority) = (&pod.runtime_class_name, &pod.priority_class_name);
    if !runtime.is_empty() && cx.cluster.get::<RuntimeClass>("", runtime).is_none() {
        return Some((Kind::RuntimeClass, runtime));
    }
    let is_missing = !priority.is_empty()
        && !cx.cluster.unlisted().contains(Kind::PriorityClass)
        && cx.cluster.get::<PriorityClass>("", priority).is_none();
    is_missing.then_some((Kind::PriorityClass, priority))
}

/// A pod as a validating webhook gets it, which may only lack LimitRange defaults.
pub fn as_admitted(
    Scope { cx, namespace, ranges, .. }: &Scope,
    received: &Pod,
) -> Budgeted<Vec<PodInfo>> {
    let mut pod = received.clone();
    pod.metadata.namespace = namespace.name.clone();
    pod.spec.apply_api_defaults();
    // Behind LimitRanger, a default that is missing has been taken out by another webhook.
    if pod.has_passed_limit_ranger()
        || !ranges.iter().any(|range| range.has_defaults_for(&pod.spec))
    {
        return Ok(vec![PodInfo::new(cx.config, pod)]);
    }
    let specs = with_limit_range_defaults(cx, ranges, &pod.spec)?;
    Ok(specs.into_iter().map(|spec| PodInfo::new(cx.config, Pod { spec, ..pod.clone() })).collect())
}

/// Every pod that `sent` may become, the likeliest first. There is usually one.
pub fn outcomes(
    scope @ Scope { cx, .. }: &Scope,
    sent: &Pod,
    template_path: &str,
    siblings: &Siblings,
    aim: Aim,
) -> Budgeted<Vec<PodInfo>> {
    let mut pod = sent.clone();
    pod.metadata.namespace = scope.namespace.name.clone();
    pod.spec.apply_container_defaults();
    admit(cx, &mut pod.spec);

    let mut specs = Vec::new();
    for spec in with_optional_plugins(scope, &pod.spec, aim == Aim::MostToday) {
        specs.extend(with_limit_range_defaults(cx, scope.ranges, &spec)?);
    }
    let mut outcomes = Vec::new();
    for pod in
        specs.into_iter().map(|spec| Pod { spec, metadata: pod.metadata.clone(), ..Pod::default() })
    {
        let mut newer = (pod.spec.resources == Some(Default::default())
            && mutate::is_since_1_37(cx) != Some(false))
        .then(|| pod.clone());
        newer.iter_mut().for_each(mutate::as_since_1_37);
        let older = (newer.is_none() || mutate::is_since_1_37(cx).is_none()).then_some(pod);
        for mut pod in older.into_iter().chain(newer) {
            if scope.is_mutated && !pod.metadata.skips_defaults() {
                pod = defaults::best(scope, pod, siblings, aim)?.0;
            }
            outcomes.push(PodInfo {
                template_path: template_path.into(),
                ..PodInfo::new(cx.config, pod)
            });
        }
    }
    Ok(outcomes)
}

/// The tolerations that other workloads' pods in the namespace carry beyond their templates, as
/// far as they open a node to `pod`. Another webhook adds those, and may add them to this one.
pub fn tolerations_of_neighbours(cx: &Context, pod: &PodInfo) -> Budgeted<Vec<Toleration>> {
    let (pods, mut added) = (cx.cluster.pods(), Vec::new());
    let taints = cx
        .cluster
        .nodes()
        .taints()
        .map(|(taint, _)| taint)
        .chain(cx.cluster.pools().flat_map(|pool| &pool.taints));
    let untolerated: Vec<_> =
        taints.filter(|taint| !taint.is_tolerated_by(&pod.spec().tolerations)).collect();
    let mut asked = foldhash::HashSet::default();
    for shape in pods
        .in_namespace(pod.namespace())
        .take_while(|_| !untolerated.is_empty())
        .map(|id| &pods.group(id).shape)
    {
        cx.spend(shape.tolerations.len() * untolerated.len())?;
        let is_relevant = |t: &&Toleration| {
            untolerated.iter().any(|taint| t.tolerates(taint))
                && !cx.config.tolerations.all().any(|own| own == *t)
                && shape.traits.demand.get(&t.key).is_none()
        };
        let mut relevant = shape.tolerations.iter().filter(is_relevant).peekable();
        let Some(owner) =
            shape.owner.as_ref().filter(|owner| relevant.peek().is_some() && asked.insert(*owner))
        else {
            continue;
        };
        cx.spend(1_000)?;
        let Some(workload) = cx.cluster.workload(owner.kind, pod.namespace(), &owner.name) else {
            continue;
        };
        let written = &workload.template().spec;
        if written.runtime_class_name.is_empty() && owner.kind != Kind::DaemonSet {
            added.extend(relevant.filter(|t| !written.tolerations.contains(t)).cloned());
        }
    }
    Ok(added)
}

/// The mutating plugins that are on by default, other than LimitRanger.
fn admit(cx: &Context, pod: &mut PodSpec) {
    if pod.priority_class_name.is_empty() {
        let default = cx
            .cluster
            .all::<PriorityClass>("")
            .filter(|c| c.global_default)
            .min_by_key(|c| c.value);
        pod.priority_class_name =
            default.map(|class| class.metadata.name.clone()).unwrap_or_default();
    }
    tolerate(pod, EVICTION_KEYS.iter().map(|key| Toleration::stock(key)));

    if let Some(class) = cx.cluster.get::<RuntimeClass>("", &pod.runtime_class_name) {
        if pod.overhead.is_empty() {
            pod.overhead = class.overhead.pod_fixed.clone();
        }
        tolerate(pod, class.scheduling.tolerations.iter().cloned());
        pod.node_selector.fill_from(&class.scheduling.node_selector);
    }
}

/// Whether some pod carries a toleration that only the ExtendedResourceToleration plugin explains.
fn adds_device_tolerations(cx: &Context) -> bool {
    cx.cluster.pods().with_devices().take(32).any(|shape| {
        let is_added = |t: &Toleration| {
            resources::is_extended(&t.key)
                && shape.traits.demand.get(&t.key).is_some()
                && *t == Toleration::exists(&t.key, Effect::NoSchedule)
        };
        let Some(at) = shape.tolerations.iter().rposition(is_added) else { return false };
        let owner = shape
            .owner
            .as_ref()
            .and_then(|it| cx.cluster.workload(it.kind, &shape.namespace, &it.name));
        match owner {
            Some(owner) => !owner.template().spec.tolerations.iter().any(is_added),
            // The plugin runs after the one that adds the stock tolerations, and authors write before both.
            None => {
                !shape.tolerations[at..].iter().any(|later| EVICTION_KEYS.contains(&&*later.key))
            }
        }
    })
}

/// The pod with and without the plugins that are off by default, since whether they run can seldom
/// be seen. A template gets the benefit of the doubt for its namespace's tolerations.
fn with_optional_plugins(scope: &Scope, pod: &PodSpec, is_single: bool) -> Vec<PodSpec> {
    let annotations = scope.namespace.annotations();
    let assumed: Vec<Toleration> = match annotations.default_tolerations.as_str() {
        "" => Vec::new(),
        list => serde_json::from_str(list).unwrap_or_default(),
    };
    let requested = pod.all_containers().flat_map(|c| c.amounts(Side::Requests).keys());
    let for_devices: Vec<Toleration> = requested
        .filter(|name| resources::is_extended(name))
        .map(|name| Toleration::exists(name, Effect::Any))
        .collect();
    let with = |mut spec: PodSpec, added: &[Toleration]| {
        tolerate(&mut spec, added.iter().cloned());
        spec
    };
    let mut plain = pod.clone();
    if !for_devices.is_empty() && adds_device_tolerations(scope.cx) {
        plain = with(plain, &for_devices);
    }
    let in_namespace = with(plain.clone(), &assumed);
    let mut specs = vec![with(in_namespace.clone(), &for_devices), in_namespace];
    if is_single {
        specs.push(plain);
    }
    // An assumed toleration can cause a denial only by making a node count towards a spread.
    if pod.hard_spreads().any(|spread| spread.honors_taints()) {
        specs.push(pod.clone());
    }
    specs.dedup();

    let selectors = [&annotations.node_selector, &annotations.openshift_node_selector];
    let selected = selectors.into_iter().flat_map(|list| list.split(','));
    let selected = selected.filter_map(|pair| pair.split_once('='));
    let selected: Labels =
        selected.map(|(key, value)| (key.trim(), Text::from(value.trim()))).collect();
    if !selected.is_empty() {
        let mut narrowed = specs.clone();
        narrowed.iter_mut().for_each(|spec| spec.node_selector.fill_from(&selected));
        specs.extend(narrowed);
    }
    specs
}

/// The distinct results of LimitRanger, which takes competing LimitRanges in no fixed order.
fn with_limit_range_defaults(
    cx: &Context,
    ranges: &[&LimitRange],
    pod: &PodSpec,
) -> Budgeted<Vec<PodSpec>> {
    let competing: Vec<&LimitRange> =
        ranges.iter().copied().filter(|range| range.has_defaults_for(pod)).collect();
    if competing.len() > MAX_COMPETING_RANGES {
        return Err(Exhausted);
    }
    let (is_newer, mut results) =
        (mutate::is_since_1_37(cx).filter(|_| pod.resources.is_some()), Vec::new());
    if is_newer != Some(true) {
        let mut early = pod.clone();
        early.apply_pod_level_defaults();
        in_every_order(cx, &competing, early, &mut results)?;
    }
    // From Kubernetes 1.37, pod-level amounts are derived after the containers have their defaults.
    if pod.resources.is_some() && (is_newer != Some(false) || !competing.is_empty()) {
        let mut late = Vec::new();
        in_every_order(cx, &competing, pod.clone(), &mut late)?;
        late.iter_mut().for_each(match is_newer {
            Some(false) => PodSpec::apply_pod_level_defaults,
            _ => PodSpec::apply_pod_level_defaults_since_1_37,
        });
        late.retain(|spec| !results.contains(spec));
        results.extend(late);
    }
    Ok(results)
}

fn in_every_order(
    cx: &Context,
    ranges: &[&LimitRange],
    pod: PodSpec,
    results: &mut Vec<PodSpec>,
) -> Budgeted<()> {
    cx.spend(10 * pod.entries())?;
    let mut pending = ranges.iter().filter(|range| range.has_defaults_for(&pod)).peekable();
    if pending.peek().is_none() {
        if !results.contains(&pod) {
            results.push(pod);
        }
        return Ok(());
    }
    for range in pending {
        let mut next = pod.clone();
        range.default_containers(&mut next);
        in_every_order(cx, ranges, next, results)?;
    }
    Ok(())
}
