//! Users with the permissions that a test gives them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use kube::{Client, Config};
use serde_json::json;

use crate::rbac::{HOME, Rule};
use crate::rest::{Rest, code, explain, segment};
use crate::servers::{self, ADMIN};
use crate::wait::retry;
use crate::{ControlPlane, Process, endpoint};

const TOKEN_SECONDS: u64 = 30 * 24 * 3600;

/// Someone whom the API server knows, with one bearer token.
///
/// All but the administrator are ServiceAccounts. Each of their tokens is bound
/// to an empty Secret in the account's namespace, which is how it can be revoked.
#[derive(Clone)]
pub struct User {
    pub(crate) plane: ControlPlane,
    name: String,
    token: String,
    kubeconfig: PathBuf,
    account: Option<Account>,
}

#[derive(Clone)]
struct Account {
    namespace: String,
    name: String,
    anchor_path: String,
}

/// A user to be made. Awaiting it gives the [`User`], once its rules are in force.
#[derive(Debug)]
#[must_use = "await this to create the user"]
pub struct UserBuilder {
    plane: ControlPlane,
    prefix: String,
    rules: Vec<Rule>,
}

impl ControlPlane {
    /// Starts a kube-controller-manager that acts as `user` and listens nowhere.
    ///
    /// It runs no controller unless `args` has `--controllers`. With
    /// `--leader-elect-resource-name` it is a client-go candidate for your Lease.
    pub async fn controller_manager(&self, user: &User, args: &[&str]) -> Result<Process> {
        let programs = self.inner.programs.clone();
        let programs = tokio::task::spawn_blocking(|| programs.with_controller_manager()).await??;
        servers::controller_manager(programs.controller_manager(), user.kubeconfig(), args)
    }

    /// The administrator, whom RBAC does not restrict.
    pub fn admin(&self) -> User {
        User {
            plane: self.clone(),
            name: ADMIN.to_owned(),
            token: self.inner.admin_token.clone(),
            kubeconfig: self.inner.admin_kubeconfig.clone(),
            account: None,
        }
    }

    /// A new user who may do only what you allow. Every call makes another one,
    /// whose [`name`](User::name) contains `prefix`.
    ///
    /// ```no_run
    /// # async fn test(plane: kube_manager_testkit::ControlPlane) -> anyhow::Result<()> {
    /// let operator = plane
    ///     .user("operator")
    ///     .allow("", &["configmaps"], &["get", "list", "watch"])
    ///     .allow_in("default", "coordination.k8s.io", &["leases"], &["*"])
    ///     .await?;
    /// # Ok(()) }
    /// ```
    pub fn user(&self, prefix: &str) -> UserBuilder {
        UserBuilder { plane: self.clone(), prefix: prefix.to_owned(), rules: Vec::new() }
    }

    /// An existing ServiceAccount, such as the one in your deployment's YAML.
    /// Every role and binding made before this call is in force when it returns.
    pub async fn service_account(&self, namespace: &str, name: &str) -> Result<User> {
        let rest = self.rest();
        self.sync_rbac(&rest).await?;
        let user = self.issue(&rest, namespace, name).await?;
        self.wait_for_owner_kinds(&self.rules_of(&rest, namespace, name).await?).await?;
        Ok(user)
    }

    async fn issue(&self, rest: &Rest, namespace: &str, name: &str) -> Result<User> {
        let base = format!("/api/v1/namespaces/{}", segment(namespace));
        let account_path = format!("{base}/serviceaccounts/{}", segment(name));
        let anchor = self.unique("testkit-token");
        let response = async {
            rest.get(&account_path).await?;
            let secret = json!({"metadata": {"name": anchor}, "type": "kube-manager-testkit"});
            rest.create(&format!("{base}/secrets"), &secret).await?;
            let bound = json!({"apiVersion": "v1", "kind": "Secret", "name": anchor});
            let spec = json!({"expirationSeconds": TOKEN_SECONDS, "boundObjectRef": bound});
            rest.create(&format!("{account_path}/token"), &json!({"spec": spec})).await
        };
        let response = (response.await.map_err(explain))
            .with_context(|| format!("cannot get a token for ServiceAccount {namespace}/{name}"))?;
        let token = response["status"]["token"].as_str().context("the server issued no token")?;
        let kubeconfig = self.inner.endpoint.kubeconfig(token);
        let user = format!("system:serviceaccount:{namespace}:{name}");
        self.inner.presence.lock().introduce(&user);
        Ok(User {
            plane: self.clone(),
            name: user,
            token: token.to_owned(),
            kubeconfig: self.inner.dir.write(&format!("{anchor}.kubeconfig"), &kubeconfig)?,
            account: Some(Account {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
                anchor_path: format!("{base}/secrets/{anchor}"),
            }),
        })
    }
}

impl UserBuilder {
    /// Allows `verbs` on `resources` of an API group (`""` is the core group) everywhere.
    pub fn allow(mut self, group: &str, resources: &[&str], verbs: &[&str]) -> Self {
        self.rules.push(Rule::new(None, group, resources, verbs));
        self
    }

    /// Like [`allow`](Self::allow), in one namespace, which must exist.
    pub fn allow_in(
        mut self,
        namespace: &str,
        group: &str,
        resources: &[&str],
        verbs: &[&str],
    ) -> Self {
        self.rules.push(Rule::new(Some(namespace), group, resources, verbs));
        self
    }
}

impl IntoFuture for UserBuilder {
    type Output = Result<User>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (rest, name) = (self.plane.rest(), self.plane.unique(&self.prefix));
            let accounts = format!("/api/v1/namespaces/{HOME}/serviceaccounts");
            (rest.create(&accounts, &json!({"metadata": {"name": name}})).await)
                .map_err(explain)
                .with_context(|| format!("cannot create user {:?}", self.prefix))?;
            let user = self.plane.issue(&rest, HOME, &name).await?;
            self.plane.grant(&rest, user.name(), &self.rules).await?;
            Ok(user)
        })
    }
}

impl User {
    /// The user name, as RBAC and the audit log know it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bearer token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Client settings with this token.
    pub fn config(&self) -> Config {
        self.plane.inner.endpoint.config(&self.token)
    }

    /// A new client, tied to the current runtime.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn client(&self) -> Client {
        endpoint::client(self.config())
    }

    /// A self-contained kubeconfig file, which lasts as long as the control plane.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Adds a cluster-wide rule and waits until it is in force.
    ///
    /// ```no_run
    /// # async fn test(operator: kube_manager_testkit::User) -> anyhow::Result<()> {
    /// // The operator has been refused so far, and should now heal.
    /// operator.allow("", &["secrets"], &["get", "list", "watch"]).await?;
    /// # Ok(()) }
    /// ```
    pub async fn allow(&self, group: &str, resources: &[&str], verbs: &[&str]) -> Result<()> {
        let rule = Rule::new(None, group, resources, verbs);
        self.plane.grant(&self.plane.rest(), &self.name, &[rule]).await
    }

    /// Adds a rule for one namespace and waits until it is in force.
    pub async fn allow_in(
        &self,
        namespace: &str,
        group: &str,
        resources: &[&str],
        verbs: &[&str],
    ) -> Result<()> {
        let rule = Rule::new(Some(namespace), group, resources, verbs);
        self.plane.grant(&self.plane.rest(), &self.name, &[rule]).await
    }

    /// The same user with a new token. The old token works until it is revoked.
    pub async fn reissue(&self) -> Result<Self> {
        let account = self.account()?;
        self.plane.issue(&self.plane.rest(), &account.namespace, &account.name).await
    }

    /// Revokes this token and waits until the server answers it with 401.
    ///
    /// That takes up to 10 s, for which the server remembers a token it has
    /// accepted. Watches that are already open go on.
    pub async fn revoke(&self) -> Result<()> {
        let deleted = self.plane.rest().delete(&self.account()?.anchor_path).await;
        if code(&deleted) != Some(404) {
            deleted.map_err(explain).context("cannot revoke the token")?;
        }
        let own = Rest(self.client());
        retry(self.plane.timeout, "the token to be refused", || async {
            ensure!(code(&own.get("/version").await) == Some(401), "there is no 401 yet");
            Ok(())
        })
        .await
    }

    fn account(&self) -> Result<&Account> {
        self.account.as_ref().context("the administrator's token is fixed; use ControlPlane::user")
    }
}

/// The user name, so that a user can stand wherever a name is asked for.
impl AsRef<str> for User {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).finish_non_exhaustive()
    }
}
