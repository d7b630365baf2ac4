//! What goes wrong while the Claims change.

use std::time::Duration;

use anyhow::{Result, ensure};
use examples::Claim;
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingWebhookConfiguration, core::v1::Secret,
};
use kube::CustomResourceExt;
use kube_manager_testkit::{Objects, Signal, eventually_within, free_port};
use serde_json::{Value, from_value, json};
use tokio::time::sleep;

use super::{PATIENCE, Soak, TERM};

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    HeldEvents,
    LostResponses,
    ServerErrors,
    Throttling,
    SlowRequests,
    SlowResponses,
    CutConnections,
    BlackHole,
    ExpiredWatches,
    ServerRestart,
    LeaderKilled,
    LeaderTerminated,
    LeaderFrozen,
    EtcdRestore,
    FailingWebhook,
    SlowPlugin,
    HungPlugin,
    CrdUpgrade,
}

use Fault::*;

pub(super) const FAULTS: [Fault; 18] = [
    HeldEvents,
    LostResponses,
    ServerErrors,
    Throttling,
    SlowRequests,
    SlowResponses,
    CutConnections,
    BlackHole,
    ExpiredWatches,
    ServerRestart,
    LeaderKilled,
    LeaderTerminated,
    LeaderFrozen,
    EtcdRestore,
    FailingWebhook,
    SlowPlugin,
    HungPlugin,
    CrdUpgrade,
];

const WEBHOOK: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: down}
webhooks:
- name: down.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: down}}
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: ['*']}]";

impl Soak {
    pub(super) async fn inject(&mut self, fault: Fault) -> Result<()> {
        // These stand while Claims change.
        let resource = ["claims", "configmaps"][self.rng.usize(..2)];
        let (some, times) = (self.proxy.when().resource(resource), self.rng.usize(1..4));
        let _standing = match fault {
            HeldEvents => Some(self.proxy.when().hold_events()),
            LostResponses => Some(some.writes().times(times).drop_answer()),
            ServerErrors => Some(some.times(times).answer(500)),
            Throttling => Some(some.times(times).throttle(Duration::from_secs(1))),
            SlowRequests => Some(some.writes().delay(Duration::from_millis(150))),
            SlowResponses => Some(some.writes().delay_answer(Duration::from_millis(150))),
            _ => None,
        };
        self.claims.churn(&mut self.rng).await?;
        sleep(Duration::from_millis(self.rng.u64(..40))).await;

        // These strike while the leader is busy. It may have just exited by itself.
        match fault {
            HeldEvents | LostResponses | ServerErrors | Throttling | SlowRequests
            | SlowResponses => {}
            CutConnections => self.proxy.cut(),
            BlackHole => self.proxy.black_hole(),
            ExpiredWatches => drop(self.proxy.when().expire_watches()),
            ServerRestart => self.plane.restart_apiserver().await?,
            LeaderKilled => drop(self.leader().signal(Signal::Kill)),
            LeaderTerminated => drop(self.leader().signal(Signal::Term)),
            LeaderFrozen => {
                let leader = self.leader();
                let _ = leader.signal(Signal::Stop);
                sleep(TERM * 3 / 2).await;
                let _ = leader.signal(Signal::Cont);
            }
            EtcdRestore => self.restore_etcd().await?,
            FailingWebhook => self.fail_a_webhook().await?,
            SlowPlugin => self.delay_the_plugin(TERM + Duration::from_secs(1), false).await?,
            HungPlugin => self.delay_the_plugin(Duration::from_secs(3600), true).await?,
            CrdUpgrade => self.add_a_storage_version().await?,
        }
        sleep(Duration::from_millis(self.rng.u64(300..900))).await;
        Ok(())
    }

    /// The replicas start on a CRD that prunes the status, which is then upgraded under them.
    pub(super) async fn outgrow_the_first_crd(&mut self) -> Result<()> {
        let mut old = json!(Claim::crd());
        let fields = &mut old["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        fields.as_object_mut().and_then(|fields| fields.remove("status"));
        self.plane.install_crds([from_value(old)?]).await?;
        let (audit, name) = (self.plane.audit(), self.claims.create().await?);
        eventually_within(PATIENCE, "a status to be pruned", async || {
            self.revive()?;
            ensure!(audit.writes(&self.user).await?.iter().any(|it| it.subresource == "status"));
            Ok(())
        })
        .await?;
        sleep(Duration::from_secs(1)).await;
        ensure!(!self.claims.has_port(&name).await?, "the old CRD keeps the status");

        self.plane.install_crds([Claim::crd()]).await?;
        self.until_converged().await
    }

    async fn add_a_storage_version(&mut self) -> Result<()> {
        self.crd_versions += 1;
        let mut crd = json!(Claim::crd());
        let version = |number: usize| {
            let mut version = crd["spec"]["versions"][0].clone();
            version["name"] = format!("v{number}").into();
            version["storage"] = (number == self.crd_versions).into();
            version
        };
        let versions: Value = (1..=self.crd_versions).map(version).collect();
        crd["spec"]["versions"] = versions;
        self.plane.install_crds([from_value(crd)?]).await?;
        self.claims.churn(&mut self.rng).await
    }

    /// What the user did after the snapshot is lost, and must leave no trace.
    async fn restore_etcd(&mut self) -> Result<()> {
        // Only a leader whose Lease outlasts the outage meets the old data with a full cache.
        self.replace_replicas(Duration::from_secs(120)).await?;
        let leader = self.leader().pid();
        self.claims.check_safety().await?;
        let (snapshot, claims) = (self.plane.snapshot().await?, self.claims.clone());
        // The restored server is far behind the versions that the replicas have seen, or has
        // passed them by the time that they are back.
        let is_behind = self.rng.bool();
        if is_behind {
            self.advance_the_revision().await?;
        }
        self.claims.churn(&mut self.rng).await?;
        self.until_converged().await?;

        self.proxy.refuse();
        self.proxy.cut();
        self.plane.restore(&snapshot).await?;
        self.claims = claims;
        self.claims.churn(&mut self.rng).await?;
        if !is_behind {
            self.advance_the_revision().await?;
        }
        self.proxy.heal();
        self.until_converged().await?;
        ensure!(self.leader().pid() == leader, "the leader did not outlast the restore");
        self.replace_replicas(TERM).await
    }

    async fn advance_the_revision(&self) -> Result<()> {
        let secrets = kube::Api::<Secret>::namespaced(self.plane.client(), "default");
        let secret = from_value(json!({"metadata": {"generateName": "filler-"}}))?;
        for _ in 0..300 {
            secrets.create(&Default::default(), &secret).await?;
        }
        Ok(())
    }

    /// Nothing listens on its port, so the server refuses every child with a 500.
    async fn fail_a_webhook(&mut self) -> Result<()> {
        let audit = self.plane.audit();
        self.plane.install_webhooks(WEBHOOK, free_port()?).await?;
        for _ in 0..10 {
            self.claims.create().await?;
        }
        eventually_within(PATIENCE, "fifty refusals", async || {
            self.revive()?;
            let writes = audit.writes(&self.user).await?;
            ensure!(writes.iter().filter(|it| it.code == Some(500)).count() >= 50);
            Ok(())
        })
        .await?;
        self.plane.delete::<ValidatingWebhookConfiguration>("down").await?;
        self.until_converged().await
    }

    /// The next run for each replica takes this long: at the token's own refresh, or after a 401.
    async fn delay_the_plugin(&mut self, delay: Duration, after_401: bool) -> Result<()> {
        for replica in &self.replicas {
            self.plugin.delay_next_run(replica, delay)?;
        }
        let refusal = after_401.then(|| self.proxy.when().answer(401));
        eventually_within(PATIENCE, "the plugin to run", async || {
            let ran = |replica| self.plugin.has_run(replica);
            let leader = self.leader();
            let leader_is_done = ran(leader) || leader.exit_status().is_some();
            ensure!(leader_is_done && self.replicas.iter().any(ran));
            Ok(())
        })
        .await?;
        drop(refusal);
        self.claims.churn(&mut self.rng).await?;
        sleep(TERM + Duration::from_secs(1)).await;
        self.until_converged().await
    }
}
