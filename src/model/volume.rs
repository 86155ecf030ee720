//! A pod's volumes, and what a claim asks for.

use super::prelude::*;

/// The CSI drivers that have taken over the built-in cloud disks.
pub const EBS_DRIVER: &str = "ebs.csi.aws.com";
pub const GCE_DRIVER: &str = "pd.csi.storage.gke.io";
pub const AZURE_DRIVER: &str = "disk.csi.azure.com";

#[apply(api_object)]
pub struct Volume {
    pub name: Text,
    pub persistent_volume_claim: Option<ClaimSource>,
    pub ephemeral: Option<Box<EphemeralSource>>,
    pub aws_elastic_block_store: Option<Box<DiskSource>>,
    pub gce_persistent_disk: Option<Box<DiskSource>>,
    pub iscsi: Option<Box<DiskSource>>,
    pub rbd: Option<Box<DiskSource>>,
    pub empty_dir: Option<Unread>,
    pub host_path: Option<Unread>,
    /// Or any other driver that is built into Kubernetes: only Pod Security asks, and not which.
    #[serde(
        alias = "azureDisk",
        alias = "azureFile",
        alias = "cephfs",
        alias = "cinder",
        alias = "fc",
        alias = "flexVolume",
        alias = "flocker",
        alias = "gitRepo",
        alias = "glusterfs",
        alias = "photonPersistentDisk",
        alias = "portworxVolume",
        alias = "quobyte",
        alias = "scaleIO",
        alias = "storageos",
        alias = "vsphereVolume"
    )]
    pub nfs: Option<Unread>,
}

#[apply(api_object)]
pub struct Unread {}

#[apply(api_object)]
pub struct ClaimSource {
    pub claim_name: Text,
}

#[apply(api_object)]
pub struct EphemeralSource {
    pub volume_claim_template: ClaimTemplate,
}

#[apply(api_object)]
pub struct ClaimTemplate {
    pub metadata: ObjectMeta,
    pub spec: ClaimSpec,
}

/// The fields that name a disk, of the four sources together.
#[apply(api_object)]
pub struct DiskSource {
    #[serde(rename = "volumeID")]
    pub volume_id: Text,
    pub pd_name: Text,
    pub iqn: Text,
    pub image: Text,
    pub pool: Text,
    pub monitors: List<Text>,
    pub read_only: bool,
}

#[apply(api_object)]
pub struct ClaimSpec {
    pub resources: Requirements,
    pub access_modes: List<Text>,
    pub volume_mode: Text,
    pub selector: Option<LabelSelector>,
    /// `None` takes the default class, and an empty name takes none.
    pub storage_class_name: Option<Text>,
    pub volume_attributes_class_name: Text,
    pub volume_name: Text,
}

impl ClaimSpec {
    /// The class of the claim that has this spec and `metadata`.
    pub fn class<'a>(&'a self, metadata: &'a ObjectMeta) -> Option<&'a Text> {
        metadata.annotations().storage_class.as_ref().or(self.storage_class_name.as_ref())
    }

    pub fn size(&self) -> Quantity {
        self.resources.requests.amount(STORAGE)
    }

    pub fn modes(&self) -> AccessModes {
        AccessModes::of(&self.access_modes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessModes(u8);

impl AccessModes {
    pub const ONE_NODE: Self = Self(1);
    pub const ONE_POD: Self = Self(2);
    const NAMES: [&str; 4] = ["ReadWriteOnce", "ReadWriteOncePod", "ReadOnlyMany", "ReadWriteMany"];

    pub fn of(names: &[Text]) -> Self {
        let places = names.iter().filter_map(|name| Self::NAMES.iter().position(|it| it == name));
        Self(places.fold(0, |modes, place| modes | 1 << place))
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// A disk that a pod names itself, without a claim.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineDisk {
    pub id: Text,
    /// Ceph's monitors. Two disks with these are the same only if they share one.
    monitors: Vec<Text>,
    is_shareable: bool,
    pub driver: Option<&'static str>,
}

impl InlineDisk {
    /// Whether the scheduler keeps the two users off one node.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.id == other.id
            && !(self.is_shareable && other.is_shareable)
            && (self.monitors.is_empty()
                || self.monitors.iter().any(|m| other.monitors.contains(m)))
    }
}

impl Volume {
    pub fn claim_name(&self) -> Option<&Text> {
        Some(&self.persistent_volume_claim.as_ref()?.claim_name)
    }

    pub fn is_of_an_in_tree_driver(&self) -> bool {
        self.nfs.is_some() || self.inline_disk().is_some()
    }

    pub fn claim_template(&self) -> Option<&ClaimTemplate> {
        Some(&self.ephemeral.as_ref()?.volume_claim_template)
    }

    pub fn inline_disk(&self) -> Option<InlineDisk> {
        let disk = |source: &DiskSource, id: String, driver| InlineDisk {
            id: id.into(),
            monitors: source.monitors.to_vec(),
            is_shareable: source.read_only && driver != Some(EBS_DRIVER),
            driver,
        };
        if let Some(it) = &self.aws_elastic_block_store {
            Some(disk(it, format!("awsElasticBlockStore {}", it.volume_id), Some(EBS_DRIVER)))
        } else if let Some(it) = &self.gce_persistent_disk {
            Some(disk(it, format!("gcePersistentDisk {}", it.pd_name), Some(GCE_DRIVER)))
        } else if let Some(it) = &self.iscsi {
            Some(disk(it, format!("iscsi {}", it.iqn), None))
        } else {
            let it = self.rbd.as_ref()?;
            let pool = if it.pool.is_empty() { "rbd" } else { &it.pool };
            Some(disk(it, format!("rbd {pool}/{}", it.image), None))
        }
    }
}
