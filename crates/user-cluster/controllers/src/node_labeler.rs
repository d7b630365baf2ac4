//! Keeps fixed labels on every Node, and `x-kubernetes.io/distribution` from its OS image.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{
    Action, Cluster, Context, Controller, Event, IgnoreNotFound, Key, Manager, Source,
};
use parking_lot::Mutex;

use crate::nodes::Node;

const LABEL: &str = "x-kubernetes.io/distribution";
const FAILED: &str = "ApplyingLabelsFailed";

/// A part of the OS image in lower case, and the distribution that it stands for.
const DISTRIBUTIONS: [(&str, &str); 7] = [
    ("amzn2", "amzn2"),
    ("flatcar container linux", "flatcar"),
    ("red hat enterprise", "rhel"),
    ("rhel", "rhel"),
    ("rocky linux", "rockylinux"),
    ("rockylinux", "rockylinux"),
    ("ubuntu", "ubuntu"),
];

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Labels for every Node. One that is no longer given stays where it is.
    pub labels: BTreeMap<String, String>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let nodes = Source::<Node>::from(user).filter(|change| {
        change.differs(|node| (node.metadata.labels, node.status.node_info.os_image))
    });
    let controller = Controller::new(nodes)
        .named("kkp-node-labeler")
        .workers(4)
        .warns(FAILED)
        .with_state(Labeler { labels: options.labels, reported: Mutex::default() })
        .on_gone(async |_, cx: Context<Labeler>| {
            cx.state().reported.lock().remove(cx.key());
            Ok(Action::await_change())
        });
    manager.add(controller.run(reconcile))
}

struct Labeler {
    labels: BTreeMap<String, String>,
    /// The unknown image of each Node that has had its Event.
    reported: Mutex<HashMap<Key, String>>,
}

async fn reconcile(node: Node, cx: Context<Labeler>) -> Result<Action> {
    let (user, labeler) = (cx.cluster(), cx.state());
    let edited = user.edit(&node, |node| {
        let found = distribution(&node.status.node_info.os_image);
        node.labels_mut().extend(labeler.labels.clone());
        node.labels_mut().extend(found.map(|name| (LABEL.into(), name.into())));
    });
    edited.await.ignore_not_found()?;

    let image = &node.status.node_info.os_image;
    if !image.is_empty() && distribution(image).is_none() {
        let earlier = labeler.reported.lock().insert(cx.key().clone(), image.clone());
        if earlier.as_ref() != Some(image) {
            let message =
                format!("OS image {image:?} is of no known distribution; set {LABEL} by hand");
            user.record(&node, Event::warning(FAILED, message));
        }
    }
    Ok(Action::await_change())
}

fn distribution(os_image: &str) -> Option<&'static str> {
    let image = os_image.to_lowercase();
    let matches = DISTRIBUTIONS.iter().filter(|(part, _)| image.contains(part));
    matches.max_by_key(|(part, _)| part.len()).map(|(_, name)| *name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_part_of_the_image_names_the_distribution() {
        for (image, expected) in [
            ("Ubuntu 22.04.2 LTS", Some("ubuntu")),
            ("CentOS Linux 7 (Core)", None),
            ("amzn2-hvm", Some("amzn2")),
            ("RHEL 8", Some("rhel")),
            ("Red Hat Enterprise Linux 8.5 (Ootpa)", Some("rhel")),
            ("Flatcar Container Linux by Kinvolk 3510.2.1", Some("flatcar")),
            ("Rocky Linux 8.7 (RHEL compatible)", Some("rockylinux")),
            ("RockyLinux", Some("rockylinux")),
            ("Haiku", None),
            ("", None),
        ] {
            assert_eq!(distribution(image), expected, "{image}");
        }
    }
}
