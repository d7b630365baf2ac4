//! postgreslet with a backlog of orders. Each gets a backup, a pod, two users and a Patroni.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube_manager_postgreslet_api::Postgres;
use kube_manager_testkit::{ControlPlane, User, eventually};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{PATIENCE, Workload};
use crate::demo::postgreslet::partition::{ORDERS, Partition, place_of};

const AT_ONCE: usize = 8;

pub(super) struct Databases {
    partition: Partition,
    size: usize,
    patroni_ip: String,
    _patroni: JoinSet<()>,
}

impl Workload for Databases {
    const BINARY: &str = "postgreslet";
    const OBJECTS: &str = "databases";
    const SIZES: [usize; 2] = [50, 500];

    async fn prepare(deploy: &Path, size: usize) -> Result<Self> {
        let partition = Partition::start(deploy).await?;
        for_each(size, async |order| partition.order(order).await).await?;
        // Patroni's port is fixed, so it takes a loopback address that nobody else is using.
        let ip = || format!("127.{}.0.{}", fastrand::u8(1..255), fastrand::u8(1..255));
        let bind = async || Ok(TcpListener::bind((ip(), 8008)).await?);
        let (listener, mut patroni) = (eventually("an address", bind).await?, JoinSet::new());
        let patroni_ip = listener.local_addr()?.ip().to_string();
        patroni.spawn(play_patroni(listener));
        Ok(Self { partition, size, patroni_ip, _patroni: patroni })
    }

    fn command(&self, program: &Path, metrics: &str) -> Result<Command> {
        Ok(self.partition.command(program, metrics))
    }

    fn accounts(&self) -> Vec<(&ControlPlane, &User)> {
        let Partition { control, service, on_control, on_service } = &self.partition;
        vec![(control, on_control), (service, on_service)]
    }

    async fn converge(&self) -> Result<()> {
        let control = self.partition.control.with_timeout(PATIENCE);
        let status = |order: &Postgres| order.status.clone().unwrap_or_default();
        for_each(self.size, async |order| {
            control.wait_for(ORDERS, order, |it| status(it).socket.port.is_some()).await?;
            self.partition.play_operator(order).await?;
            self.start_pod(order).await
        })
        .await?;
        for_each(self.size, async |order| {
            let both = |secret: &Secret| secret.data.iter().flatten().count() == 2;
            control.wait_for(ORDERS, &format!("{order}-passwords"), both).await?;
            control
                .wait_for(ORDERS, order, |it| status(it).description == "Running")
                .await
                .map(drop)
        })
        .await
    }

    async fn add_bystanders(&self) -> Result<Option<&'static str>> {
        let Partition { control, service, .. } = &self.partition;
        for_each(200, async |name| {
            let filler: String =
                std::iter::repeat_with(fastrand::alphanumeric).take(100 << 10).collect();
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                "stringData": {"filler": filler},
            });
            let secret = secret.to_string();
            tokio::try_join!(control.apply_yaml(&secret), service.apply_yaml(&secret)).map(drop)
        })
        .await?;
        Ok(Some("20 MiB of others' Secrets to each cluster"))
    }
}

impl Databases {
    async fn start_pod(&self, order: &str) -> Result<()> {
        let (namespace, name) = place_of(order);
        let labels = json!({"application": "spilo", "spilo-role": "master"});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels},
            "spec": {"containers": [{"name": "postgres", "image": "spilo"}]},
        });
        self.partition.service.apply_yaml_in(&namespace, &pod.to_string()).await?;
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        self.partition.set_status(&path, json!({"podIP": self.patroni_ip})).await.map(drop)
    }
}

async fn for_each(count: usize, work: impl AsyncFn(&str) -> Result<()>) -> Result<()> {
    let all = stream::iter(0..count).map(async |n| work(&format!("db{n:04}")).await);
    all.buffer_unordered(AT_ONCE).try_collect().await
}

/// Answers every request as the leader of a database that replicates nowhere.
async fn play_patroni(listener: TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let mut lines = BufReader::new(&mut stream).lines();
        while lines.next_line().await.is_ok_and(|line| line.is_some_and(|it| !it.is_empty())) {}
        // A client that has gone needs no response.
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}").await;
    }
}
