//! What each provider type lists, and from where.

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kube_manager_flux_api::{
    common::Input,
    provider::{ProviderType as Type, ResourceSetInputProviderSpec},
};

use crate::providers::{
    cloud::Cloud,
    export::{self, Item},
    external,
    fetch::Fetch,
    filter::Filter,
    forge::{self, Forge, Listed},
    oci,
};
use crate::registry::Reference;

pub(crate) enum Source {
    Static,
    Forge(Forge, Listed),
    Registry(Reference, Option<Cloud>),
    External,
    Artifacts,
}

impl Source {
    /// Fails for a spec that no retry can fix.
    pub(crate) fn of(spec: &ResourceSetInputProviderSpec) -> Result<Self> {
        let (url, insecure) =
            (spec.url.as_deref().unwrap_or_default(), spec.insecure == Some(true));
        if spec.type_ == Type::ExternalService {
            let plain = url.trim().get(..5).is_some_and(|it| it.eq_ignore_ascii_case("http:"));
            ensure!(insecure || !plain, "spec.url uses http://, which needs spec.insecure: true");
        } else {
            ensure!(
                !insecure || spec.type_ == Type::OciArtifactTag,
                "only ExternalService and OCIArtifactTag can have spec.insecure"
            );
        }
        let registry = |cloud| -> Result<Self> {
            let reference: Reference = url.parse().context("spec.url is not valid")?;
            ensure!(
                reference.tag.is_none() && reference.digest.is_none(),
                "spec.url must name a repository, without a tag or digest"
            );
            Ok(Self::Registry(reference, cloud))
        };
        Ok(match spec.type_ {
            Type::Static => Self::Static,
            Type::GitHubBranch => Self::Forge(Forge::GitHub, Listed::Branches),
            Type::GitHubTag => Self::Forge(Forge::GitHub, Listed::Tags),
            Type::GitHubPullRequest => Self::Forge(Forge::GitHub, Listed::Requests),
            Type::GitLabBranch => Self::Forge(Forge::GitLab, Listed::Branches),
            Type::GitLabTag => Self::Forge(Forge::GitLab, Listed::Tags),
            Type::GitLabMergeRequest => Self::Forge(Forge::GitLab, Listed::Requests),
            Type::GitLabEnvironment => Self::Forge(Forge::GitLab, Listed::Environments),
            Type::AzureDevOpsBranch => Self::Forge(Forge::AzureDevOps, Listed::Branches),
            Type::AzureDevOpsTag => Self::Forge(Forge::AzureDevOps, Listed::Tags),
            Type::AzureDevOpsPullRequest => Self::Forge(Forge::AzureDevOps, Listed::Requests),
            Type::AwsCodeCommitBranch => Self::Forge(Forge::CodeCommit, Listed::Branches),
            Type::AwsCodeCommitTag => Self::Forge(Forge::CodeCommit, Listed::Tags),
            Type::AwsCodeCommitPullRequest => Self::Forge(Forge::CodeCommit, Listed::Requests),
            Type::GiteaBranch => Self::Forge(Forge::Gitea, Listed::Branches),
            Type::GiteaTag => Self::Forge(Forge::Gitea, Listed::Tags),
            Type::GiteaPullRequest => Self::Forge(Forge::Gitea, Listed::Requests),
            Type::OciArtifactTag => registry(None)?,
            Type::AcrArtifactTag => registry(Some(Cloud::Azure))?,
            Type::EcrArtifactTag => registry(Some(Cloud::Aws))?,
            Type::GarArtifactTag => registry(Some(Cloud::Gcp))?,
            Type::ExternalService => Self::External,
            Type::ExternalArtifact => {
                ensure!(
                    url.is_empty() && !spec.selectors.is_empty(),
                    "ExternalArtifact needs spec.selectors, and no spec.url"
                );
                Self::Artifacts
            }
            Type::Unspecified => bail!("it has no spec"),
            other => bail!("the type {other:?} is not supported"),
        })
    }

    /// The inputs, still without their defaults.
    pub(crate) async fn fetch(&self, fetch: &Fetch<'_>) -> Result<Vec<Input>> {
        self.list(fetch).await.inspect_err(|error| fetch.distrust_token_after(error))
    }

    async fn list(&self, fetch: &Fetch<'_>) -> Result<Vec<Input>> {
        let provider = fetch.provider;
        let filter = || Filter::new(provider.spec.filter.as_ref());
        Ok(match self {
            Self::Static => vec![Item::named(&provider.uid().unwrap_or_default()).into_input()],
            Self::External => external::list(fetch).await?,
            Self::Artifacts => fetch.shared.artifacts.list(fetch).await?,
            Self::Registry(reference, cloud) => {
                let items = oci::list(fetch, reference, *cloud, &filter()?).await?;
                items.into_iter().map(Item::into_input).collect()
            }
            Self::Forge(forge, listed) => {
                let items = forge::list(fetch, *forge, *listed, &filter()?).await?;
                let skip = provider.spec.skip.as_ref().map_or(&[][..], |it| &it.labels);
                let before = provider.status.as_ref().map_or(&[][..], |it| &it.exported_inputs);
                export::unless_skipped(items, skip, before)
            }
        })
    }
}
