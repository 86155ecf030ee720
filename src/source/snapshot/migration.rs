//! Completes a file that states no format version: kubectl's output, one written by hand, or a
//! snapshot of an earlier release. No other code has to know where its objects came from.

use crate::kinds::Body;
use crate::kinds::workload::Workload;
use crate::model::security::SecurityContext;
use crate::source::prelude::*;

#[derive(educe::Educe)]
#[educe(Default)]
pub struct Migration {
    /// The kinds that the file does not hold in full, as far as it has been read.
    /// Every cluster has objects of the first three, so a file without them has left the kind out.
    /// To take the last as empty would leave no room for any volume.
    #[educe(Default = Kind::Namespace | Kind::ServiceAccount | Kind::PriorityClass | Kind::CSIStorageCapacity)]
    pub unlisted: Kinds,
}

impl Migration {
    /// `first_release` is whether the first release wrote the object, which kept fewer fields.
    pub fn apply(&mut self, object: &mut Object, first_release: bool) {
        if let (Kind::Namespace, "kube-system")
        | (Kind::ServiceAccount, "default")
        | (Kind::PriorityClass | Kind::CSIStorageCapacity, _) =
            (object.kind, object.metadata().name.as_str())
        {
            self.unlisted -= object.kind;
        }
        // The API server demands the fields that are tested here, so the file has dropped them.
        match &mut object.body {
            Body::StorageClass(class) if class.provisioner.is_empty() => {
                self.unlisted |= object.kind;
            }
            Body::PersistentVolume(volume)
                if volume.spec.capacity.is_empty()
                    && matches!(&*volume.status.phase, "" | "Available") =>
            {
                // It still ties its claim to a zone, but is offered to no other claim.
                volume.status.phase = "Bound".into();
                self.unlisted |= object.kind;
            }
            Body::PersistentVolumeClaim(claim)
                if claim.spec.access_modes.is_empty()
                    && claim.status.phase.is_empty()
                    && !claim.spec.volume_name.is_empty() =>
            {
                claim.status.phase = "Bound".into();
            }
            Body::Workload(workload) if first_release => {
                assume_pod_security(workload);
                self.unlisted |= Kind::ResourceSlice;
            }
            _ => {}
        }
    }
}

/// Takes a dropped `securityContext` to meet every Pod Security level, so that it raises no alarm.
fn assume_pod_security(workload: &mut Workload) {
    let mut restricted = SecurityContext {
        allow_privilege_escalation: Some(false),
        run_as_non_root: Some(true),
        ..SecurityContext::default()
    };
    restricted.capabilities.drop = List(vec!["ALL".into()]);
    restricted.seccomp_profile.name = "RuntimeDefault".into();
    let spec = match &mut workload.spec.job_template {
        Some(job) => &mut job.spec.template.spec,
        None => &mut workload.spec.template.spec,
    };
    for container in spec.all_containers_mut() {
        container.security_context.get_or_insert_with(|| restricted.clone().into());
    }
}
