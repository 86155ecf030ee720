//! Jobs and their pods, in one namespace and all with one `app` label.

use std::sync::Arc;

use serde_json::{Value, json};

use super::app::{App, owner};
use super::managed_fields::with_managed_fields;
use super::object::slot;
use super::{CREATED, Cluster, Template, digest, running_and_pending};
use crate::support::objects::merged;

pub const NAMESPACE: &str = "batch";
pub const APP: &str = "worker";
pub const JOB_NAME: &str = "batch.kubernetes.io/job-name";
const INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The apps whose requests the Jobs copy.
const SIZES: [usize; 4] = [0, 1, 4, 8];

#[derive(Clone, Copy, PartialEq)]
pub enum Jobs {
    /// One running pod each.
    Single,
    /// Thousands of running pods each.
    Indexed,
    /// One pod each, which has succeeded.
    Finished,
}

pub fn job_name(serial: usize) -> String {
    format!("task-{serial:06}")
}

impl Cluster {
    pub(super) fn add_jobs(&mut self, jobs: Jobs, pods: usize) {
        let templates = SIZES.map(|size| {
            let app = App::new(size, NAMESPACE.into());
            (Template::of(&job(&app, jobs)), running_and_pending(pod(&app, jobs)), app.millicores())
        });
        let first = self.of_kind("Job").count();
        let (mut serial, mut made) = (first, 0);
        while made < pods {
            let (mut job, pod, millicores) = templates[serial % SIZES.len()].clone();
            let name: Arc<str> = job_name(serial).into();
            let mut completions = 1;
            if jobs == Jobs::Indexed {
                completions = [400, 2000, 5000][serial % 3].min(pods - made);
                job = Template::of(&merged(
                    job.named(&*name).owned_by(&name, 0).to_value(),
                    json!({"spec": {"completions": completions, "parallelism": completions},
                        "status": {"active": completions, "ready": completions}}),
                ));
            }
            self.objects.push(job.named(&*name).owned_by(&name, 0));
            for index in 0..completions {
                let infix = if jobs == Jobs::Indexed { format!("-{index}") } else { String::new() };
                let pod = pod[usize::from(self.next_is_pending())]
                    .named(format!("{name}{infix}-{}", digest(made + index, 5)));
                self.place(pod.owned_by(&name, index), millicores);
            }
            (serial, made) = (serial + 1, made + completions);
        }
    }
}

/// What the API server adds to the template of a Job, under the new keys and the old.
pub fn labels(job: &str, uid: &str) -> Value {
    json!({"app": APP, JOB_NAME: job, "job-name": job,
        "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid})
}

/// Each Job has work of its own, so no two have the same template.
fn as_task(mut spec: Value) -> Value {
    spec["restartPolicy"] = json!("Never");
    let container = spec["containers"][0].as_object_mut().expect("a container");
    container.retain(|field, _| !matches!(field.as_str(), "ports" | "readinessProbe" | "env"));
    container.insert("args".into(), json!(["--input", slot::OWNER]));
    spec
}

fn job(app: &App, jobs: Jobs) -> Value {
    let labels = labels(slot::OWNER, slot::OWNER_UID);
    let status = match jobs {
        Jobs::Single | Jobs::Indexed => json!({"active": 1, "ready": 1, "startTime": CREATED}),
        Jobs::Finished => json!({"succeeded": 1, "startTime": CREATED, "completionTime": CREATED,
            "conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": CREATED}]}),
    };
    with_managed_fields(json!({"apiVersion": "batch/v1", "kind": "Job", "status": status,
        "metadata": {"namespace": NAMESPACE, "labels": labels, "uid": slot::UID,
            "creationTimestamp": CREATED, "generation": 1},
        "spec": {"completions": 1, "parallelism": 1, "backoffLimit": 6, "suspend": false,
            "completionMode": if jobs == Jobs::Indexed { "Indexed" } else { "NonIndexed" },
            "selector": {"matchLabels": {"batch.kubernetes.io/controller-uid": slot::OWNER_UID}},
            "template": {"metadata": {"labels": labels}, "spec": as_task(app.spec(0))}}}))
}

fn pod(app: &App, jobs: Jobs) -> Value {
    let mut pod = app.running_pod();
    pod["spec"] = as_task(pod["spec"].take());
    pod["metadata"] = json!({"namespace": NAMESPACE, "generateName": format!("{}-", slot::OWNER),
        "labels": labels(slot::OWNER, slot::OWNER_UID), "uid": slot::UID, "creationTimestamp": CREATED,
        "ownerReferences": [owner("Job", slot::OWNER, slot::OWNER_UID)]});
    let tracked = json!(["batch.kubernetes.io/job-tracking"]);
    let own = match jobs {
        Jobs::Single => json!({"metadata": {"finalizers": tracked}}),
        Jobs::Indexed => json!({"spec": {"hostname": format!("{}-{}", slot::OWNER, slot::ORDINAL)},
            "metadata": {"finalizers": tracked, "labels": {INDEX: slot::ORDINAL},
                "annotations": {INDEX: slot::ORDINAL}}}),
        Jobs::Finished => {
            pod["status"]["containerStatuses"][0]["state"] = json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": CREATED}});
            json!({"status": {"phase": "Succeeded", "conditions": [{"type": "Ready",
                "status": "False", "reason": "PodCompleted", "lastTransitionTime": CREATED}]}})
        }
    };
    with_managed_fields(merged(pod, own))
}
