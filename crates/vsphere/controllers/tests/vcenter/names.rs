//! The ways to name an object.

use anyhow::Result;
use kube_manager_vsphere_controllers::vcenter::{ErrorKind, Kind};
use kube_manager_vsphere_simulator::{POOL, TEMPLATE};

use crate::connect;

#[tokio::test]
#[ignore = "needs go"]
async fn names_paths_patterns_and_ids_match_exactly_one_object() -> Result<()> {
    let (simulator, session, dc) = connect().await?;
    for (kind, path) in [
        ("Folder", "/DC0/vm/a <b> & [c]"),
        ("Folder", "/DC0/vm/k8s"),
        ("Folder", "/DC0/vm/k8s/prod"),
        ("Folder", "/DC0/vm/vm-base"),
        ("Folder", "/DC0/vm/in%2fout 100%25"),
        ("Folder", "/DC0/host/k8s"),
        ("StoragePod", "/DC0/datastore/pod"),
        ("ResourcePool", &format!("{POOL}/team")),
        ("ResourcePool", &format!("{POOL}/team/leaf")),
        ("VirtualApp", &format!("{POOL}/app")),
        ("VirtualMachine", &format!("{POOL}/app/inner")),
        ("Folder", "/europe"),
        ("Folder", "/europe/west"),
        ("Datacenter", "/europe/west/DC1"),
        ("Folder", "/europe/west/DC1/vm/far"),
    ] {
        simulator.add(kind, path).await?;
    }
    simulator.add_segment("seg", "/infra/segments/a", "switch-a").await?;
    simulator.add_segment("seg", "/infra/segments/b", "switch-b").await?;
    simulator.add_segment("10.0.0.0/24", "/infra/segments/c", "switch-c").await?;
    let inventory = simulator.inventory().await?;

    let cases: [(_, _, &[_]); _] = [
        (Kind::Vm, "vm/DC0_C0_RP0_VM0", &[TEMPLATE, "./*RP0*VM0", "*_C0_*0", "vm/*RP0*VM0"]),
        (Kind::Vm, "vm/inner", &["inner", "/DC0/host/DC0_C0/Resources/app/inner"]),
        (Kind::Vm, "vm/DC0_H0_VM0", &["/DC0/host/DC0_H0/DC0_H0/DC0_H0_VM0"]),
        (Kind::Folder, "vm", &["", "vm", "/DC0/vm/", "/*/vm", "DC0/vm", "/../DC0//vm/k8s/.."]),
        (Kind::Folder, "vm/a <b> & [c]", &["a <b> & [c]", "vm/a <b> & [c]"]),
        (Kind::Folder, "vm/k8s", &["k8s", "./k8s", "./vm/k8s", "DC0/vm/k8s"]),
        (Kind::Folder, "vm/k8s/prod", &["prod", "k8s/prod", "vm/k8s/prod", "k8s/..."]),
        (Kind::Folder, "vm/vm-base", &["vm-base"]),
        (Kind::Folder, "vm/in%2fout 100%25", &["in%2fout 100%25", "in/out 100%", "*100%"]),
        (Kind::Folder, "datastore/pod", &["pod", "datastore/pod"]),
        (
            Kind::ResourcePool,
            "host/DC0_C0/Resources",
            &["*_C0/Res*", "DC0_C0/", "/DC0/host/DC0_C0"],
        ),
        (Kind::ResourcePool, "host/DC0_C0/Resources/team/leaf", &["leaf", "*/Resources/team/..."]),
        (Kind::ResourcePool, "host/DC0_C0/Resources/app", &["app", "DC0_C0/Resources/app"]),
        (Kind::ComputeCluster, "host/DC0_C0", &["DC0_C0", "*", "host/DC0_C0"]),
        (Kind::Datastore, "datastore/LocalDS_0", &["", "LocalDS_0", "/DC0/host/DC0_H0/DC0_H0/L*"]),
        (Kind::Network, "network/VM Network", &["VM Network", "network/VM Network"]),
        (Kind::Network, "network/DC0_DVPG0", &["DVS0/DC0_DVPG0", "/DC0/host/DC0_C0/DC0_DVPG0"]),
        (Kind::Network, "network/seg (/infra/segments/a)", &["/infra/segments/a", "switch-a"]),
        (
            Kind::Network,
            "network/10.0.0.0/24 (/infra/segments/c)",
            &["10.0.0.0/24", "DVS0/10.0.0.0/24"],
        ),
    ];
    for (kind, path, names) in cases {
        let path = format!("/DC0/{path}");
        let wanted = &inventory[&path];
        let own = [path.split(" (").next().unwrap(), wanted, wanted.split_once(':').unwrap().1];
        for name in names.iter().copied().chain(own).filter(|it| *it != "/DC0/network/seg") {
            let found = session.find(&dc, kind, name).await.map(|it| it.to_string());
            assert_eq!(found.as_ref().map_err(ToString::to_string), Ok(wanted), "{name}");
        }
    }
    for (kind, name, why) in [
        (Kind::ResourcePool, "", ErrorKind::Ambiguous),
        (Kind::ResourcePool, "*/Resources", ErrorKind::Ambiguous),
        (Kind::ResourcePool, "Resources/team", ErrorKind::NotFound),
        (Kind::ComputeCluster, "DC0_H0", ErrorKind::NotFound),
        (Kind::Datastore, "/DC0/network/VM Network", ErrorKind::NotFound),
        (Kind::Folder, "../DC0/vm", ErrorKind::Invalid),
        (Kind::Folder, "far", ErrorKind::NotFound),
        (Kind::Network, "", ErrorKind::NotFound),
        (Kind::Network, "seg", ErrorKind::Ambiguous),
        (Kind::Network, "/DC0/network/seg", ErrorKind::Ambiguous),
        (Kind::Network, "/infra/segments/*", ErrorKind::NotFound),
        (Kind::Network, &inventory["/DC0/datastore/LocalDS_0"], ErrorKind::NotFound),
        (Kind::Vm, "</name>/x", ErrorKind::NotFound),
    ] {
        assert_eq!(session.find(&dc, kind, name).await.unwrap_err().kind(), why, "{name}");
    }
    for name in ["/DC0", &inventory["/DC0"], dc.id().id()] {
        assert_eq!(session.datacenter(name).await?.id(), dc.id());
    }
    assert!(session.datacenter("DC2").await.unwrap_err().is_not_found());
    let far = session.find(&session.datacenter("DC1").await?, Kind::Folder, "DC1/vm/far").await?;
    assert_eq!(far.to_string(), inventory["/europe/west/DC1/vm/far"]);
    let alone = session.find(&dc, Kind::ResourcePool, "DC0_H0/Resources").await?;
    assert!(!session.owner_of(&alone).await?.is_cluster());
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn a_search_reads_every_page_and_forgets_what_is_gone() -> Result<()> {
    let (simulator, session, dc) = connect().await?;
    session.find(&dc, Kind::Vm, TEMPLATE).await?;
    simulator.destroy(TEMPLATE).await?;
    assert!(session.find(&dc, Kind::Vm, TEMPLATE).await.unwrap_err().is_not_found());

    for index in 0..1001 {
        simulator.add_folder(&format!("f{index}")).await?;
    }
    let error = session.find(&dc, Kind::Folder, "f*").await.unwrap_err();
    assert!(error.to_string().starts_with("1001 objects"), "{error}");
    assert!(simulator.calls().await?["ContinueRetrievePropertiesEx"] > 0);
    Ok(())
}
