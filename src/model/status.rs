//! What the scheduler and the kubelet say of a pod.

use super::message::Message;
use super::prelude::*;
use super::prose::counted;

#[apply(api_object)]
pub struct PodStatus {
    pub phase: Text,
    /// Why a kubelet has failed the pod.
    pub reason: Text,
    pub message: Message,
    pub conditions: List<Condition>,
    pub container_statuses: List<ContainerStatus>,
    pub init_container_statuses: List<ContainerStatus>,
    pub nominated_node_name: Text,
    pub qos_class: Text,
    /// The pod-level amounts in force, and those that the kubelet has granted.
    pub resources: Requirements,
    pub allocated_resources: Resources,
}

#[apply(api_object)]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: Text,
    pub status: Text,
    pub reason: Text,
    pub message: Message,
}

#[apply(api_object)]
pub struct ContainerStatus {
    pub name: Text,
    pub ready: bool,
    pub restart_count: i64,
    pub resources: Option<Requirements>,
    pub allocated_resources: Resources,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

/// With neither of these, the container runs.
#[apply(api_object)]
pub struct ContainerState {
    pub waiting: Waiting,
    pub terminated: Option<Terminated>,
}

#[apply(api_object)]
pub struct Waiting {
    pub reason: Text,
    pub message: Message,
}

/// Its message is the container's own output, and is never read.
#[apply(api_object)]
pub struct Terminated {
    pub reason: Text,
    pub exit_code: i64,
    pub finished_at: Text,
}

impl PodStatus {
    pub fn is_finished(&self) -> bool {
        self.phase == "Succeeded" || self.phase == "Failed"
    }

    /// Whether a kubelet has said so. Silence is not unreadiness.
    pub fn is_unready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status != "True")
    }

    /// In the order in which they start.
    pub fn all_containers(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }

    /// The first container that has not started, and why.
    pub fn waiting(&self) -> Option<(&Text, &Text)> {
        let all = self.all_containers();
        all.map(|it| (&it.name, &it.state.waiting.reason)).find(|(_, reason)| !reason.is_empty())
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }

    /// Keeps of each message only what cannot hold a secret.
    pub fn drop_free_text(&mut self) {
        let is_of_placement =
            |it: &&mut Condition| matches!(&*it.name, "PodScheduled" | "PodResizePending");
        let conditions = self.conditions.iter_mut().filter(|it| !is_of_placement(it));
        let containers =
            self.init_container_statuses.iter_mut().chain(self.container_statuses.iter_mut());
        let states = containers.flat_map(|it| [&mut it.state, &mut it.last_state]);
        (conditions.map(|it| &mut it.message))
            .chain(states.map(|it| &mut it.waiting.message))
            .chain([&mut self.message])
            .for_each(Message::drop_free_text);
    }

    /// A resize that the kubelet has not granted. Its reason is `Deferred` or `Infeasible`.
    pub fn pending_resize(&self) -> Option<&Condition> {
        self.condition("PodResizePending").filter(|it| it.status != "False")
    }
}

impl ContainerStatus {
    pub fn is_running(&self) -> bool {
        self.state == ContainerState::default()
    }

    /// Whether it waits for more than its turn.
    pub fn is_held_up(&self) -> bool {
        !matches!(&*self.state.waiting.reason, "" | "ContainerCreating" | "PodInitializing")
    }

    /// `, after 3 restarts`
    pub fn restarts_in_words(&self) -> String {
        match self.restart_count {
            0 => String::new(),
            count => format!(", after {}", counted(count, "restart")),
        }
    }
}
