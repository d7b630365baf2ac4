//! postgreslet between a control and a service cluster.

pub(crate) mod partition;

use std::path::Path;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Secret, Service};
use kube_manager_postgreslet_api::Postgres;
use kube_manager_testkit::{Process, eventually, free_port};
use serde_json::{Value, json};

use self::partition::{ORDERS, Partition, place_of};
use super::{Demo, Story, quoted};

const DEMO: &str = "demo";
const MANAGER: &str = "postgreslet";
const ORDER: &str = "ledger";

pub(super) struct Orders {
    manager: Process,
    partition: Partition,
    metrics: String,
}

impl Demo for Orders {
    const BINARY: &str = MANAGER;
    const INTRODUCTION: &str = "\
postgreslet turns an order in a control cluster into a PostgreSQL database in a service
cluster. The manager and the API servers below are real, and listen on 127.0.0.1 only.
There are no nodes, so no database runs: the demo plays the customer and Zalando's
postgres-operator, and the CRDs of that operator, the firewall and Prometheus are stand-ins.";
    const STEPS: usize = 5;
    const OUTCOME: &str = "The order has its socket, its state and its passwords";

    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self> {
        story.step("Start two clusters, and postgreslet for the partition \"east\"");
        let partition = Partition::start(deploy).await?;
        story.say(DEMO, format_args!("started the control cluster at {}", partition.control.url()));
        story.say(DEMO, format_args!("started the service cluster at {}", partition.service.url()));
        story.say(DEMO, "installed the CRDs, the inputs, and the RBAC in deploy/postgreslet");
        let metrics = format!("127.0.0.1:{}", free_port()?);
        let manager = Process::spawn(&mut partition.command(binary, &metrics))?.quiet();
        Ok(Self { manager, partition, metrics })
    }

    async fn show(&self, story: &mut Story) -> Result<()> {
        story.step("A customer orders a database");
        self.partition.order(ORDER).await?;
        story.say(DEMO, format_args!("as the customer, created Postgres {ORDERS}/{ORDER}"));
        self.show_objects(story).await?;
        self.show_report(story).await
    }

    fn invite(&self, kubectl: &Path) {
        let (namespace, _) = place_of(ORDER);
        println!(
            "
The clusters stay up until Ctrl-C. In another terminal, name their kubeconfigs:

  control={control}
  service={service}
  kubectl={kubectl}

and try:

  \"$kubectl\" --kubeconfig \"$control\" --namespace {ORDERS} get postgres
  \"$kubectl\" --kubeconfig \"$service\" --namespace {namespace} get postgresqls,services,configmaps
  curl http://{metrics}/metrics

To cancel the order, which takes its objects down:

  \"$kubectl\" --kubeconfig \"$control\" --namespace {ORDERS} delete postgres {ORDER}",
            control = quoted(self.partition.control.kubeconfig()),
            service = quoted(self.partition.service.kubeconfig()),
            kubectl = quoted(kubectl),
            metrics = self.metrics,
        );
    }

    fn manager(&self) -> &Process {
        &self.manager
    }
}

impl Orders {
    async fn show_objects(&self, story: &mut Story) -> Result<()> {
        let (service, (namespace, name)) = (&self.partition.service, place_of(ORDER));
        story.step("The order turns into objects in the service cluster");
        service.wait_for::<Deployment>(&namespace, "postgres-operator", |_| true).await?;
        story.say(
            MANAGER,
            format_args!("created namespace {namespace}, with an operator of its own"),
        );
        service.wait_for::<Secret>(&namespace, "storage-encryption-key", |_| true).await?;
        story.say(MANAGER, "created a random passphrase for the volumes");

        let path = format!("/apis/acid.zalan.do/v1/namespaces/{namespace}/postgresqls/{name}");
        let spec = self.spec_at(&path).await?;
        let (version, size) = (text(&spec["postgresql"]["version"]), text(&spec["volume"]["size"]));
        story.say(MANAGER, format_args!("created postgresql {name}: version {version}, on {size}"));
        let balancer = format!("{name}-external");
        let shared = service.wait_for::<Service>(&namespace, &balancer, |_| true).await?;
        let port = &json!(shared.spec)["ports"][0]["port"];
        story.say(MANAGER, format_args!("gave the LoadBalancer Service {balancer} port {port}"));

        let rules = "/apis/metal-stack.io/v1/namespaces/firewall/clusterwidenetworkpolicies";
        let rule = &self.spec_at(&format!("{rules}/{name}")).await?["ingress"][0];
        let (port, range) = (&rule["ports"][0]["port"], text(&rule["from"][0]["cidr"]));
        story.say(MANAGER, format_args!("opened port {port} in the firewall, for {range} alone"));
        Ok(())
    }

    async fn show_report(&self, story: &mut Story) -> Result<()> {
        let control = &self.partition.control;
        let status = |order: &Postgres| order.status.clone().unwrap_or_default();
        story.step("The socket flows back");
        let order = control.wait_for(ORDERS, ORDER, |it| status(it).socket.port.is_some()).await?;
        let socket = status(&order).socket;
        let port = socket.port.unwrap_or_default();
        story.say(MANAGER, format_args!("showed {}:{port} on the order", socket.ip));

        story.step("The database comes up");
        self.partition.play_operator(ORDER).await?;
        story.say(DEMO, "as the operator, set it to Running and made two users' Secrets");
        control.wait_for(ORDERS, ORDER, |it| status(it).description == "Running").await?;
        story.say(MANAGER, "showed Running on the order");
        let (name, both) =
            (format!("{ORDER}-passwords"), |it: &Secret| it.data.iter().flatten().count() == 2);
        let users = control.wait_for(ORDERS, &name, both).await?.data.unwrap_or_default();
        let users = users.into_keys().collect::<Vec<_>>().join(" and ");
        story.say(MANAGER, format_args!("put the passwords of {users} in Secret {ORDERS}/{name}"));
        Ok(())
    }

    /// Waits for an object in the service cluster.
    async fn spec_at(&self, path: &str) -> Result<Value> {
        let client = self.partition.service.client();
        let get =
            async || Ok(client.request::<Value>(http::Request::get(path).body(vec![])?).await?);
        Ok(eventually(path, get).await?["spec"].take())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
