//! A kubelet starts no container that is to run as user 0 under `runAsNonRoot`.

use super::prelude::*;
use crate::model::label_keys::OS;

pub const AS_ROOT: Rule =
    Setting::Placement.rule("runs-as-root", "A container runs as user 0 under `runAsNonRoot`");

pub struct NonRoot;

impl Check for NonRoot {
    const RULES: &[&Rule] = &[&AS_ROOT];
    const READS: Kinds = enum_set!(Kind::Node | Kind::NodePool);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(candidate @ Candidate { pod, .. }) = subject.candidate() else { return Ok(()) };
        let cx = scope.cx;
        let of_pod = pod.spec().security_context.as_deref();
        for (at, container) in pod.spec().all_containers().enumerate() {
            let contexts = || container.security_context.as_deref().into_iter().chain(of_pod);
            if contexts().find_map(|it| it.run_as_user) == Some(0)
                && contexts().find_map(|it| it.run_as_non_root) == Some(true)
                && !pod.pod.metadata.skips_placement()
            {
                // Windows has no user 0, and its kubelet passes over the field.
                let [linux, windows] = ["linux", "windows"].map(|os| may_get(cx, candidate, os));
                let verdict = match (linux?, windows?) {
                    (false, true) => continue,
                    (true, true) => Verdict::Waits,
                    (_, false) => Verdict::Never,
                };
                let finding = Finding::new(verdict, &AS_ROOT, AsRoot { pod, at, container });
                found.push(finding.about(container.name.clone(), 1.0));
            }
        }
        Ok(())
    }
}

/// Whether the pod may come to a node of this operating system, now or in a pool.
fn may_get(cx: &Context, Candidate { pod, route, .. }: &Candidate, os: &str) -> Budgeted<bool> {
    let own = pod.spec().os.name.as_str();
    let rules = matching::alternatives(cx, pod.spec())?;
    let allows = |os| {
        let is_met = |it: &Requirement| label_keys::current(&it.key) != OS || it.admits(Some(os));
        rules.iter().any(|it| it.labels.iter().all(is_met))
    };
    if !allows(os) || !["", os].contains(&own) {
        return Ok(false);
    }
    let windows = matching::with_label(cx, OS, "windows");
    let Some(eligible) = route.eligible().filter(|_| allows("linux")) else {
        return Ok(os == "linux" || !windows.is_empty() || !allows("linux"));
    };
    let on_windows = (windows & &eligible.nodes).len();
    let has_node = if os == "linux" { on_windows < eligible.nodes.len() } else { on_windows > 0 };
    Ok(has_node || eligible.pools.iter().any(|fit| fit.reach(OS).includes(os)))
}

struct AsRoot<'a> {
    pod: &'a PodInfo,
    at: usize,
    container: &'a Container,
}

impl Violation for AsRoot<'_> {
    fn path(&self) -> Path {
        let own = self.container.security_context.as_ref().and_then(|it| it.run_as_user);
        let holder =
            own.map_or(Path::in_spec(self.pod, ""), |_| Path::of_container(self.pod, self.at));
        holder.join("securityContext").join("runAsUser")
    }

    fn reason(&self, _: &Context) -> String {
        format!(
            "container {} can never start: it has runAsUser: 0 and runAsNonRoot: true.",
            self.container.name
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let field =
            Path::of_container(self.pod, self.at).join("securityContext").join("runAsNonRoot");
        Fix::cluster_first(
            "Run it as another user.",
            Fix::one(
                "If it needs root, set runAsNonRoot: false on that container.",
                [field.set(false)],
            ),
        )
    }
}
