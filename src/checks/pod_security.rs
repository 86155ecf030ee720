//! A template that its namespace's enforced Pod Security level refuses.
//!
//! The API server may exempt users, namespaces and runtime classes in a file that podfit cannot
//! read, so this only warns.

use super::prelude::*;
use crate::model::security::{Handler, SecurityContext};

const REFUSED: Rule = Setting::Placement
    .rule("pod-security", "The namespace's enforced Pod Security level refuses the pod");

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const VERSION: &str = "pod-security.kubernetes.io/enforce-version";
const LEVELS: [&str; 3] = ["privileged", "baseline", "restricted"];
const BASELINE: usize = 1;
const RESTRICTED: usize = 2;

const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SELINUX_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t";
/// Those under `net.ipv4.` that the newest Kubernetes allows.
const IPV4_SYSCTLS: &str = "ip_local_port_range ip_local_reserved_ports \
    ip_unprivileged_port_start ping_group_range tcp_syncookies tcp_fin_timeout tcp_keepalive_time \
    tcp_keepalive_intvl tcp_keepalive_probes tcp_rmem tcp_wmem tcp_slow_start_after_idle \
    tcp_notsent_lowat";

pub struct PodSecurity;

impl Check for PodSecurity {
    const RULES: &[&Rule] = &[&REFUSED];
    const READS: Kinds = enum_set!(Kind::Namespace);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let (cluster, labels) = (scope.cx.cluster, &scope.namespace.labels);
        let level =
            LEVELS.iter().position(|level| labels.get(ENFORCE).is_some_and(|it| it == level));
        let (Some(level @ BASELINE..), Some(&Candidate { pod, is_admitted: false, .. })) =
            (level, subject.candidate())
        else {
            return Ok(());
        };
        let pinned = labels.get(VERSION).and_then(|it| it.strip_prefix("v1.")?.parse().ok());
        let minor = pinned.or(cluster.nodes().newest_kubelet_minor()).unwrap_or(u16::MAX);
        let mut broken = breaches(pod.spec(), minor);
        broken.retain(|breach| breach.level <= level);
        if !broken.is_empty() {
            found.push(
                Finding::waits(&REFUSED, Refused { pod, level, broken })
                    .confirming(Kind::Namespace),
            );
        }
        Ok(())
    }
}

struct Breach {
    level: usize,
    what: &'static str,
    /// A pointer into the pod's spec.
    place: String,
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// The controls that `pod` fails in Kubernetes 1.`minor`, the lowest level first.
fn breaches(pod: &PodSpec, minor: u16) -> Vec<Breach> {
    let none = &SecurityContext::default();
    let own = pod.security_context.as_deref().unwrap_or(none);
    let container = |field: &str, fails: &dyn Fn(&Container) -> bool| {
        let at = pod.all_containers().position(fails)?;
        Some(match at.checked_sub(pod.containers.len()) {
            None => format!("/containers/{at}{field}"),
            Some(at) => format!("/initContainers/{at}{field}"),
        })
    };
    let each = |fails: &dyn Fn(&SecurityContext) -> bool| {
        container("/securityContext", &|c| fails(c.security_context.as_deref().unwrap_or(none)))
    };
    let field = |name: &str, fails: bool| fails.then(|| format!("/{name}"));
    let any = |fails: &dyn Fn(&SecurityContext) -> bool| {
        field("securityContext", fails(own)).or_else(|| each(fails))
    };
    let volume = |at: Option<usize>| at.map(|at| format!("/volumes/{at}"));
    let has_host = |it: &Handler| !it.http_get.host.is_empty() || !it.tcp_socket.host.is_empty();
    let probes_a_host = |c: &Container| {
        let probes =
            [&c.liveness_probe, &c.readiness_probe, &c.startup_probe].into_iter().flatten();
        let hooks = c.lifecycle.iter().flat_map(|it| [&it.post_start, &it.pre_stop]);
        probes.map(Box::as_ref).chain(hooks).any(has_host)
    };
    let is_unsafe = |name: &str| {
        name != "kernel.shm_rmid_forced"
            && !name.strip_prefix("net.ipv4.").is_some_and(|name| lists(IPV4_SYSCTLS, name))
    };
    let has_odd_label = |SecurityContext { se_linux_options: it, .. }: &SecurityContext| {
        !it.user.is_empty()
            || !it.role.is_empty()
            || !(it.name.is_empty() || lists(SELINUX_TYPES, &it.name))
    };
    let unmasks = || each(&|it| it.proc_mount == "Unmasked");
    let (is_linux, shares_users) =
        (pod.os.name != "windows" || minor < 25, pod.host_users != Some(false) || minor < 35);

    let baseline = [
        ("hostNetwork", field("hostNetwork", pod.host_network)),
        ("hostPID", field("hostPID", pod.host_pid)),
        ("hostIPC", field("hostIPC", pod.host_ipc)),
        ("a privileged container", each(&|it| it.privileged)),
        ("hostProcess", any(&|it| it.windows_options.host_process)),
        ("a hostPath volume", volume(pod.volumes.iter().position(|it| it.host_path.is_some()))),
        (
            "a hostPort",
            container("/ports", &|c| c.ports.iter().any(|port| port.host_port != 0))
                .filter(|_| !pod.host_network),
        ),
        ("a probe or hook with a host", container("", &probes_a_host).filter(|_| minor >= 34)),
        (
            "an added capability",
            each(&|it| it.capabilities.add.iter().any(|name| !lists(CAPABILITIES, name))),
        ),
        ("unconfined seccomp", any(&|it| it.seccomp_profile.name == "Unconfined")),
        ("unconfined AppArmor", any(&|it| it.app_armor_profile.name == "Unconfined")),
        ("these seLinuxOptions", any(&has_odd_label)),
        ("procMount: Unmasked", unmasks().filter(|_| shares_users)),
        (
            "an unsafe sysctl",
            field("securityContext/sysctls", own.sysctls.iter().any(|it| is_unsafe(&it.name))),
        ),
    ];
    let restricted = [
        (
            "this type of volume",
            volume(pod.volumes.iter().position(|it| it.is_of_an_in_tree_driver())),
        ),
        ("procMount: Unmasked", unmasks().filter(|_| !shares_users)),
        (
            "a lack of runAsNonRoot: true",
            field("securityContext", own.run_as_non_root == Some(false))
                .or_else(|| each(&|it| it.run_as_non_root.or(own.run_as_non_root) != Some(true)))
                .filter(|_| shares_users),
        ),
        (
            "runAsUser: 0",
            any(&|it| it.run_as_user == Some(0)).filter(|_| shares_users && minor >= 23),
        ),
        (
            "a lack of allowPrivilegeEscalation: false",
            each(&|it| it.allow_privilege_escalation != Some(false))
                .filter(|_| is_linux && minor >= 8),
        ),
        (
            "a lack of a seccompProfile",
            each(&|it| it.seccomp_profile.name.is_empty() && own.seccomp_profile.name.is_empty())
                .filter(|_| is_linux && minor >= 19),
        ),
        (
            "a lack of capabilities.drop: [ALL]",
            each(&|it| !it.capabilities.drop.iter().any(|name| name == "ALL"))
                .filter(|_| is_linux && minor >= 22),
        ),
        (
            "a capability other than NET_BIND_SERVICE",
            each(&|it| it.capabilities.add.iter().any(|name| name != "NET_BIND_SERVICE"))
                .filter(|_| is_linux && minor >= 22),
        ),
    ];
    let controls =
        baseline.map(|it| (BASELINE, it)).into_iter().chain(restricted.map(|it| (RESTRICTED, it)));
    controls
        .filter_map(|(level, (what, place))| Some(Breach { level, what, place: place? }))
        .collect()
}

struct Refused<'a> {
    pod: &'a PodInfo,
    level: usize,
    broken: Vec<Breach>,
}

impl Violation for Refused<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.pod, self.broken.first().map_or("", |breach| &breach.place))
    }

    fn reason(&self, _: &Context) -> String {
        let all: Vec<&str> = self.broken.iter().map(|breach| breach.what).collect();
        format!(
            "no pod can be created: the namespace enforces the Pod Security level {}, which refuses {}.",
            LEVELS[self.level],
            all.join(", ")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let enough = LEVELS[self.broken.first().map_or(0, |breach| breach.level - 1)];
        Fix::one(
            format!("Change that, or if the pod needs it, label the namespace {ENFORCE}={enough}."),
            [],
        )
    }
}
