//! Faults for chosen requests.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use http::StatusCode;
use http::header::{AUTHORIZATION, USER_AGENT};
use tokio_util::sync::CancellationToken;

use super::ProxiedRequest;
use super::state::Shared;
use crate::User;
use crate::wait::retry;

const VERBS: [&str; 8] =
    ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// Chooses requests, and then what goes wrong with them.
///
/// A request must meet every condition. Where several faults match one, the
/// oldest acts; held events come on top of that.
#[must_use = "nothing happens until you choose a fault, such as `answer`"]
pub struct FaultBuilder {
    shared: Arc<Shared>,
    timeout: Duration,
    matcher: Matcher,
    times: usize,
}

/// A fault in force. Dropping it lifts it.
#[must_use = "a fault is lifted when this is dropped"]
pub struct Fault {
    shared: Arc<Shared>,
    timeout: Duration,
    rule: Arc<Rule>,
}

pub(super) struct Rule {
    matcher: Matcher,
    pub(super) action: Action,
    remaining: AtomicUsize,
    pub(super) hits: AtomicUsize,
    pub(super) lifted: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Delay(Duration),
    DelayResponse(Duration),
    Answer { code: StatusCode, retry_after: Option<u64> },
    DropResponse,
    HoldEvents,
}

#[derive(Default)]
struct Matcher {
    verbs: Vec<&'static str>,
    resource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    user_agent: Option<String>,
    authorization: Option<String>,
}

impl FaultBuilder {
    pub(super) fn new(shared: Arc<Shared>, timeout: Duration) -> Self {
        Self { shared, timeout, matcher: Matcher::default(), times: usize::MAX }
    }

    /// Only this verb, as RBAC names it; `list` and `watch` differ. Repeat for several.
    ///
    /// # Panics
    ///
    /// On any other word, which would never match.
    #[track_caller]
    pub fn verb(mut self, verb: &str) -> Self {
        assert!(VERBS.contains(&verb), "{verb:?} is not one of the verbs {VERBS:?}");
        self.matcher.verbs.extend(VERBS.iter().filter(|known| **known == verb));
        self
    }

    /// Only the verbs that change something. Add [`resource`](Self::resource) to spare Leases.
    pub fn writes(mut self) -> Self {
        self.matcher.verbs.extend(&VERBS[3..]);
        self
    }

    /// Only this resource with its subresources (`pods`), or one subresource (`pods/status`).
    pub fn resource(mut self, resource: &str) -> Self {
        self.matcher.resource = Some(resource.to_owned());
        self
    }

    /// Only requests whose path names this namespace.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.matcher.namespace = Some(namespace.to_owned());
        self
    }

    /// Only requests with this [name](ProxiedRequest::name). A create has none.
    pub fn name(mut self, name: &str) -> Self {
        self.matcher.name = Some(name.to_owned());
        self
    }

    /// Only requests whose `User-Agent` contains `text`.
    pub fn user_agent(mut self, text: &str) -> Self {
        self.matcher.user_agent = Some(text.to_owned());
        self
    }

    /// Only requests that carry this user's token.
    pub fn user(mut self, user: &User) -> Self {
        self.matcher.authorization = Some(format!("Bearer {}", user.token()));
        self
    }

    /// Only the first `count` requests that match.
    pub fn times(mut self, count: usize) -> Self {
        self.times = count;
        self
    }

    /// Forwards each request after `delay`, or when the fault is lifted if that
    /// is sooner; `Duration::MAX` stalls it until then. A request that its client
    /// gives up meanwhile is never forwarded.
    pub fn delay(self, delay: Duration) -> Fault {
        self.inject(Action::Delay(delay))
    }

    /// Like [`delay`](Self::delay), but the server acts at once and its response waits.
    #[doc(alias = "delay_response")]
    pub fn delay_answer(self, delay: Duration) -> Fault {
        self.inject(Action::DelayResponse(delay))
    }

    /// Answers with this HTTP status and a `Status` body, forwarding nothing.
    ///
    /// # Panics
    ///
    /// Unless `code` is from 200 to 599.
    #[track_caller]
    #[doc(alias = "respond")]
    pub fn answer(self, code: u16) -> Fault {
        assert!((200..600).contains(&code), "{code} is not a final HTTP status");
        let code = StatusCode::from_u16(code).unwrap_or_default();
        self.inject(Action::Answer { code, retry_after: None })
    }

    /// Answers 429 with a `Retry-After`, rounded up to whole seconds.
    pub fn throttle(self, retry_after: Duration) -> Fault {
        let seconds = retry_after.as_secs().saturating_add((retry_after.subsec_nanos() > 0).into());
        let code = StatusCode::TOO_MANY_REQUESTS;
        self.inject(Action::Answer { code, retry_after: Some(seconds) })
    }

    /// Lets the server act, then breaks the request off without a response, so
    /// that a writer cannot know the outcome. HTTP/2 loses only that stream.
    #[doc(alias = "drop_response")]
    pub fn drop_answer(self) -> Fault {
        self.inject(Action::DropResponse)
    }

    /// Keeps back the events of matching watches, open or new. They are delivered
    /// in order when the fault is lifted.
    pub fn hold_events(self) -> Fault {
        self.inject(Action::HoldEvents)
    }

    /// Ends the matching watches that are open now with a 410 `ERROR` event, as
    /// after a compaction, and returns how many. Events that were held back are
    /// lost. A watch that is not in JSON just ends.
    pub fn expire_watches(self) -> usize {
        let state = self.shared.state.lock();
        (state.watches.values())
            .filter(|watch| !watch.expire.is_cancelled() && self.matcher.matches(&watch.request))
            .take(self.times)
            .inspect(|watch| watch.expire.cancel())
            .count()
    }

    fn inject(self, action: Action) -> Fault {
        let Self { shared, timeout, matcher, times } = self;
        let (remaining, hits) = (AtomicUsize::new(times), AtomicUsize::new(0));
        let rule = Arc::new(Rule { matcher, action, remaining, hits, lifted: Default::default() });
        shared.state.lock().rules.push(rule.clone());
        Fault { shared, timeout, rule }
    }
}

impl Fault {
    /// How many requests this has struck. A fault on the response counts a request
    /// once the server has acted, and held events count each watch once.
    pub fn hits(&self) -> usize {
        self.rule.hits.load(Ordering::SeqCst)
    }

    /// Waits until there are at least `count` [`hits`](Self::hits).
    pub async fn wait_for_hits(&self, count: usize) -> Result<()> {
        retry(self.timeout, &format!("{count} hits of {:?}", self.rule.action), || async {
            ensure!(self.hits() >= count, "there were {}", self.hits());
            Ok(())
        })
        .await
    }

    /// Ends the fault, releasing whatever it delays or holds.
    pub fn lift(self) {}
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.shared.lift(|rule| Arc::ptr_eq(rule, &self.rule));
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fault").field("action", &self.rule.action).finish_non_exhaustive()
    }
}

impl fmt::Debug for FaultBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultBuilder").finish_non_exhaustive()
    }
}

impl Action {
    pub(super) fn needs_response(self) -> bool {
        matches!(self, Self::DelayResponse(_) | Self::DropResponse)
    }
}

impl Rule {
    /// Uses up one of the rule's times if it matches.
    pub(super) fn claim(&self, request: &ProxiedRequest) -> bool {
        let take = |left: usize| left.checked_sub(1);
        self.matcher.matches(request)
            && self.remaining.try_update(Ordering::SeqCst, Ordering::SeqCst, take).is_ok()
    }
}

impl Matcher {
    fn matches(&self, request: &ProxiedRequest) -> bool {
        let header = |name| request.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or("");
        let is =
            |wanted: &Option<String>, actual: &str| wanted.as_ref().is_none_or(|it| it == actual);
        let subresource = format!("{}/{}", request.resource, request.subresource);
        (self.verbs.is_empty() || self.verbs.contains(&request.verb.as_str()))
            && (is(&self.resource, &request.resource) || is(&self.resource, &subresource))
            && is(&self.namespace, &request.namespace)
            && is(&self.name, &request.name)
            && is(&self.authorization, header(AUTHORIZATION))
            && self.user_agent.as_ref().is_none_or(|text| header(USER_AGENT).contains(text))
    }
}
