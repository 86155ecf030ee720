//! A kubelet starts no container that is to run as user 0 under `runAsNonRoot`.

use super::prelude::*;

pub const AS_ROOT: Rule =
    Setting::Placement.rule("runs-as-root", "A container runs as user 0 under `runAsNonRoot`");

pub struct NonRoot;

impl Check for NonRoot {
    const RULES: &[&Rule] = &[&AS_ROOT];
    const READS: Kinds = Kinds::empty();

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(Candidate { pod, .. }) = subject.candidate() else { return Ok(()) };
        let of_pod = pod.spec().security_context.as_deref();
        for (at, container) in pod.spec().all_containers().enumerate() {
            let contexts = || container.security_context.as_deref().into_iter().chain(of_pod);
            if contexts().find_map(|it| it.run_as_user) == Some(0)
                && contexts().find_map(|it| it.run_as_non_root) == Some(true)
                && !pod.pod.metadata.skips_placement()
            {
                // Windows has no user 0, and its kubelet passes over the field.
                let windows = matching::with_label(scope.cx, label_keys::OS, "windows");
                let may_get_windows = pod.spec().os.name != "linux" && !windows.is_empty();
                let verdict = if may_get_windows { Verdict::Waits } else { Verdict::Never };
                let finding = Finding::new(verdict, &AS_ROOT, AsRoot { pod, at, container });
                found.push(finding.about(container.name.clone(), 1.0));
            }
        }
        Ok(())
    }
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
