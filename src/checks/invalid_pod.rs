//! What the API server takes in a template, and its validation refuses in every pod.

use itertools::Itertools;

use super::prelude::*;
use crate::model::pod::Port;

pub const INVALID: Rule = Setting::Placement.rule(
    "invalid-pod",
    "The template is accepted, and every pod made from it is refused as invalid",
);
const NAME: Rule = Setting::Placement
    .rule("name-too-long", "A StatefulSet's name makes its pods' revision label too long");

/// The label is the name, a dash and a hash, and may have 63 characters.
const LABEL_WITHOUT_HASH: usize = 62;
/// The hash is a 32-bit number. One in four has fewer than ten digits, and one in 40,000 has five.
const LONGEST_HASH: usize = 10;
const SHORTEST_LIKELY_HASH: usize = 6;

pub struct InvalidPod;

impl Check for InvalidPod {
    const RULES: &[&Rule] = &[&INVALID, &NAME];
    const READS: Kinds = Kinds::empty();

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(&Candidate { pod, update, is_admitted: false, .. }) = subject.candidate() else {
            return Ok(());
        };
        if pod.pod.metadata.skips_placement() {
            return Ok(());
        }
        let faults = [
            padded_image(pod),
            gated_on_node(pod),
            same_port(pod),
            label_key(scope.cx, pod, update),
        ];
        for fault in faults.into_iter().flatten() {
            let problem = fault.path.0.clone();
            found.push(Finding::never(&INVALID, fault).about(problem, 1.0));
        }
        let set = update.filter(|update| update.kind == Kind::StatefulSet);
        let length = set.map_or(0, |set| set.new.metadata.name.len());
        if length + LONGEST_HASH > LABEL_WITHOUT_HASH {
            let is_certain = length + SHORTEST_LIKELY_HASH > LABEL_WITHOUT_HASH;
            let verdict = if is_certain { Verdict::Never } else { Verdict::Waits };
            found.push(
                Finding::new(verdict, &NAME, LongName(length, is_certain)).about("name", 1.0),
            );
        }
        Ok(())
    }
}

/// A fault in words. Each is rare, and cheap to put into them.
pub struct Refused {
    pub path: Path,
    pub why: String,
    pub fixes: Vec<Fix>,
}

impl Violation for Refused {
    fn path(&self) -> Path {
        self.path.clone()
    }

    fn reason(&self, _: &Context) -> String {
        format!("no pod can be created: {}.", self.why)
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        self.fixes.clone()
    }
}

/// OpenShift's image triggers fill in an image that is nothing but a space.
fn padded_image(pod: &PodInfo) -> Option<Refused> {
    let (at, container) = pod.spec().all_containers().find_position(|container| {
        let image = container.image.0.as_str();
        image.trim() != image && !image.trim().is_empty()
    })?;
    let path = Path::of_container(pod, at).join("image");
    Some(Refused {
        why: format!("the image of container {} has whitespace around it", container.name),
        fixes: Safety::Correction
            .fix("Remove the whitespace.", [path.clone().set(container.image.0.trim())]),
        path,
    })
}

fn gated_on_node(pod: &PodInfo) -> Option<Refused> {
    let PodSpec { node_name, scheduling_gates, .. } = pod.spec();
    (!node_name.is_empty() && !scheduling_gates.is_empty()).then(|| {
        let path = Path::in_spec(pod, "/nodeName");
        let selector = Path::in_spec(pod, "/nodeSelector").join(HOSTNAME).set(node_name);
        Refused {
            why: "nodeName cannot be set beside schedulingGates".into(),
            fixes: Safety::Correction.fix(
                format!("Name the node in a nodeSelector on {HOSTNAME} instead."),
                [Edit::Remove(path.clone()), selector],
            ),
            path,
        }
    })
}

/// Init containers run one at a time, so only the others can clash with each other.
fn same_port(pod: &PodInfo) -> Option<Refused> {
    let spec = Some(pod.spec()).filter(|spec| spec.host_network)?;
    let mut seen = foldhash::HashSet::default();
    let (at, place, port) = spec.all_containers().enumerate().find_map(|(at, container)| {
        if at >= spec.containers.len() {
            seen.clear();
        }
        let is_repeat = |it: &&Port| {
            it.host_port > 0
                && !seen.insert((it.host_port, it.protocol().to_owned(), it.host_ip.clone()))
        };
        container.ports.iter().find_position(is_repeat).map(|(place, port)| (at, place, port))
    })?;
    Some(Refused {
        path: Path::of_container(pod, at).join("ports").join(place),
        why: format!(
            "hostNetwork makes each containerPort a hostPort, and {} is there twice",
            port.host_port
        ),
        fixes: Fix::one("Give one of them another port.", []),
    })
}

/// The API server adds each of `matchLabelKeys` to the selector, and then finds it there twice.
fn label_key(cx: &Context, pod: &PodInfo, update: Option<&Update>) -> Option<Refused> {
    // A single pod is known only with the keys merged in.
    let (spec, merged) = update.map_or((pod.spec(), 1), |it| (&it.set.template.spec, 0));
    let repeated = |keys: &[Text], selector: &Option<LabelSelector>| {
        let selector = selector.as_ref()?;
        let mentions = |key: &Text| selector.requirements().filter(|it| it.key == *key).count();
        let at =
            keys.iter().position(|key| pod.labels().contains(key) && mentions(key) > merged)?;
        Some((at, keys[at].clone()))
    };
    let refused = |rule: Path, (at, key): (usize, Text)| {
        let path = rule.join("matchLabelKeys").join(at);
        Refused {
            why: format!("{key} is in both matchLabelKeys and the labelSelector"),
            fixes: Safety::Correction
                .fix("Remove it from matchLabelKeys.", [Edit::Remove(path.clone())]),
            path,
        }
    };
    for (at, spread) in spec.topology_spread_constraints.iter().enumerate() {
        if let Some(key) = repeated(&spread.match_label_keys, &spread.label_selector) {
            return Some(refused(Path::in_spec(pod, SPREADS).join(at), key));
        }
    }
    // Before 1.31 the API server drops the field from an affinity term.
    let is_kept = cx.cluster.nodes().newest_kubelet_minor().is_none_or(|minor| minor >= 31);
    let affinity = is_kept.then_some(&spec.affinity)?;
    let both =
        [("podAffinity", &affinity.pod_affinity), ("podAntiAffinity", &affinity.pod_anti_affinity)];
    both.into_iter().find_map(|(field, rules)| {
        let required = rules.required.iter();
        let terms = required.chain(rules.preferred.iter().map(|it| &it.pod_affinity_term));
        let (at, key) = terms
            .enumerate()
            .find_map(|(at, it)| Some((at, repeated(&it.match_label_keys, &it.label_selector)?)))?;
        let rule = match at.checked_sub(rules.required.len()) {
            None => format!("requiredDuringSchedulingIgnoredDuringExecution/{at}"),
            Some(at) => {
                format!("preferredDuringSchedulingIgnoredDuringExecution/{at}/podAffinityTerm")
            }
        };
        Some(refused(Path::in_spec(pod, &format!("/affinity/{field}/{rule}")), key))
    })
}

struct LongName(usize, bool);

impl Violation for LongName {
    fn path(&self) -> Path {
        Path::new("/metadata/name")
    }

    fn reason(&self, _: &Context) -> String {
        let when = if self.1 { "" } else { " with most templates" };
        format!(
            "no pod can be created{when}: with a name of {} characters, the label controller-revision-hash gets more than 63.",
            self.0
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let most = LABEL_WITHOUT_HASH - LONGEST_HASH;
        Fix::one(format!("Use a name of at most {most} characters."), [])
    }
}
