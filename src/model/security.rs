//! The fields that the Pod Security Standards look at.

use super::pod::Named;
use super::prelude::*;

/// The union of a pod's and a container's, whose fields do not clash.
#[apply(api_object)]
pub struct SecurityContext {
    pub privileged: bool,
    pub allow_privilege_escalation: Option<bool>,
    pub run_as_non_root: Option<bool>,
    pub run_as_user: Option<i64>,
    pub capabilities: Capabilities,
    pub proc_mount: Text,
    pub seccomp_profile: Profile,
    pub app_armor_profile: Profile,
    pub se_linux_options: SeLinuxOptions,
    pub windows_options: WindowsOptions,
    pub sysctls: List<Named>,
}

#[apply(api_object)]
pub struct Capabilities {
    pub add: List<Text>,
    pub drop: List<Text>,
}

#[apply(api_object)]
pub struct Profile {
    #[serde(rename = "type")]
    pub name: Text,
}

#[apply(api_object)]
pub struct SeLinuxOptions {
    pub user: Text,
    pub role: Text,
    #[serde(rename = "type")]
    pub name: Text,
}

#[apply(api_object)]
pub struct WindowsOptions {
    pub host_process: bool,
}

/// A probe, or a lifecycle hook.
#[apply(api_object)]
pub struct Handler {
    pub http_get: Endpoint,
    pub tcp_socket: Endpoint,
}

#[apply(api_object)]
pub struct Endpoint {
    pub host: Text,
}

#[apply(api_object)]
pub struct Lifecycle {
    pub post_start: Handler,
    pub pre_stop: Handler,
}
