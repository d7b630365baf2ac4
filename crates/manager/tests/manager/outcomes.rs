//! Outcomes as conditions, the one status write, the finalizer and references.

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{Action, Context, Manager, NotReady, WithReason, terminal};
use kube_manager_testkit::{FaultProxy, Objects};
use serde_json::{Value, json};

use crate::{
    shops::{Shop, condition, message, reporting},
    world::{A_WHILE, Journal, Running, SECOND, World},
};

#[expect(clippy::panic, reason = "it is one of the outcomes")]
async fn by_mode(shop: Shop, cx: Context<Journal>) -> Result<Action> {
    cx.state().note(&shop.spec.mode);
    cx.status(&shop, |status| status.count = 9);
    cx.status(&shop, |status| status.note.clone_from(&shop.spec.mode));
    cx.status(&shop, |status| status.count = 1);
    match &*shop.spec.mode {
        "wait" => return Err(NotReady::waiting("no delivery yet").into()),
        "fail" => Err(anyhow!("the till is jammed")).with_reason("Jammed")?,
        "stall" => return Err(terminal(anyhow!("no such street"))),
        "panic" => panic!("out of stock"),
        "hang" => std::future::pending().await,
        "both" => {
            cx.carry_on(Err::<(), _>(NotReady::waiting("no delivery yet")));
            cx.carry_on(Err::<(), _>(NotReady::stalled(anyhow!("no licence")).reason("Illegal")));
        }
        _ => {}
    }
    Ok(Action::await_change())
}

#[tokio::test]
async fn each_outcome_shows_in_one_status_write_that_wakes_nothing() -> Result<()> {
    let (world, journal) = (World::with_shops().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let home = world.connect(proxy.config(&world.plane.admin())).await?;
    let shops = reporting(&home).timeout(5 * SECOND).backoff(600 * SECOND, 600 * SECOND);
    let running =
        Running::start(Manager::new("m").add(shops.with_state(journal.clone()).run(by_mode)))?;

    let cases = [
        ("ok", "Reconciled", "", None, "Normal"),
        ("wait", "Waiting", "no delivery yet", Some("Reconciling"), "Normal"),
        ("fail", "Jammed", "the till is jammed", Some("Reconciling"), "Warning"),
        ("stall", "Stalled", "no such street", Some("Stalled"), "Warning"),
        ("both", "Illegal", "no licence; no delivery yet", Some("Stalled"), "Warning"),
        ("panic", "Failed", "out of stock", Some("Reconciling"), "Warning"),
        ("hang", "Failed", "took longer than 5s", Some("Reconciling"), "Warning"),
    ];
    for (mode, reason, text, beside, severity) in cases {
        let shop = world.shop("outcomes", json!({"mode": mode}), reason).await?;
        assert!(message(&shop).contains(text), "{shop}");
        assert_eq!(condition(&shop, "Ready")["status"] == "True", beside.is_none());
        for type_ in ["Reconciling", "Stalled"] {
            assert_eq!(
                condition(&shop, type_)["status"] == "True",
                beside == Some(type_),
                "{shop}"
            );
        }
        assert_eq!(shop["status"]["observedGeneration"], shop["metadata"]["generation"]);
        if reason != "Failed" {
            assert_eq!(json!([shop["status"]["note"], shop["status"]["count"]]), json!([mode, 1]));
        }
        assert_eq!(world.plane.event("outcomes", reason).await?["type"], severity);
    }

    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.entries(), cases.map(|it| it.0));
    let writes =
        proxy.requests().into_iter().filter(|it| it.verb == "patch" && it.resource == "shops");
    assert_eq!(writes.count(), cases.len());
    running.shows("controller_runtime_reconcile_errors_total", &[], 5.0).await?;
    running.stop().await
}

#[tokio::test]
async fn a_draft_keeps_what_others_wrote_meanwhile() -> Result<()> {
    let world = World::with_shops().await?;
    let (plane, key) = (world.plane.clone(), world.key("a"));
    let shops = reporting(&world.cluster().await?).run_closure(async move |shop, cx| {
        let mut shop = cx.draft(shop);
        if shop.status.is_none() {
            shop.status.get_or_insert_default().count = 1;
            shop.save().await?;
            ensure!(plane.read::<Shop>(&key).await?["status"]["count"] == 1);
            let theirs = json!({"type": "Open", "status": "True", "reason": "R", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
            plane.set_status::<Shop>(&key, json!({"note": "theirs", "conditions": [theirs]})).await?;
            shop.status.get_or_insert_default().count = 2;
            shop.labels_mut().insert("seen".into(), "yes".into());
        }
        bail!("it ends badly")
    });
    let running = Running::start(Manager::new("m").add(shops))?;

    let shop = world.shop("a", json!({}), "Failed").await?;

    assert_eq!(message(&shop), "it ends badly");
    assert_eq!(json!([shop["status"]["count"], shop["status"]["note"]]), json!([2, "theirs"]));
    assert_eq!(
        [&shop["metadata"]["labels"]["seen"], &condition(&shop, "Open")["status"]],
        ["yes", "True"]
    );
    running.stop().await
}

#[tokio::test]
async fn the_finalizer_comes_first_stays_until_the_clean_up_works_and_spares_others_objects()
-> Result<()> {
    const FINALIZER: &str = "example.com/lease";
    let (world, journal) = (World::with_shops().await?, Journal::default());
    let home = world.cluster().await?;
    let shops = reporting(&home)
        .refers_to::<ConfigMap, _>(&home, |_| ["notice"])
        .only(async |shop, _| Ok(shop.spec.mode != "theirs"))
        .finalizer(FINALIZER, async |_, cx| cx.require::<ConfigMap>("notice").await.map(drop))
        .with_state(journal.clone())
        .run(async |shop, cx| {
            cx.state().note(format!("{} {:?}", shop.name_any(), shop.finalizers()));
            if shop.spec.mode == "closing" {
                cx.cluster().delete(&shop).await?;
            }
            Ok(Action::await_change())
        });
    let theirs =
        world.plane.create::<Shop>(&world.key("b"), json!({"spec": {"mode": "theirs"}})).await?;
    let running = Running::start(Manager::new("m").add(shops))?;

    world.shop("a", json!({}), "Reconciled").await?;
    world.plane.delete::<Shop>(&world.key("a")).await?;
    world.says("a", "DependencyNotFound").await?;
    world.put("notice", "given").await?;

    world.plane.until::<Shop>(&world.key("a"), Value::is_null).await?;
    assert_eq!(journal.entries(), [format!("a [{FINALIZER:?}]")]);
    assert_eq!(world.plane.read::<Shop>(&world.key("b")).await?, theirs);

    // Its own deletion is the one write of a reconcile that wakes it.
    world.plane.create::<Shop>(&world.key("c"), json!({"spec": {"mode": "closing"}})).await?;
    world.plane.until::<Shop>(&world.key("c"), Value::is_null).await?;
    running.stop().await
}

#[tokio::test]
async fn a_reference_wakes_its_referrers_alone_and_an_error_type_says_what_it_means() -> Result<()>
{
    enum Trouble {
        Cluster(anyhow::Error),
        Empty,
    }
    let (world, elsewhere, journal) =
        (World::with_shops().await?, World::new().await?, Journal::default());
    let (home, all) = (world.cluster().await?, world.cluster().await?.all_namespaces());
    let shops = reporting(&home)
        .refers_to::<ConfigMap, _>(&all, |shop| shop.spec.items.clone())
        .warns("Unwell")
        .with_state(journal.clone())
        .run_with(
            async |shop, cx| {
                cx.state().note(shop.name_any());
                let name = shop.spec.items.first().ok_or(Trouble::Empty)?;
                cx.require::<ConfigMap>(name).await.map_err(Trouble::Cluster)?;
                Ok(Action::await_change())
            },
            |trouble| match trouble {
                Trouble::Cluster(error) => NotReady::waiting(error),
                Trouble::Empty => NotReady::stalled(anyhow!("it sells nothing")),
            },
        );
    let running = Running::start(Manager::new("m").add(shops))?;
    world.shop("bare", json!({}), "Stalled").await?;
    assert_eq!(world.plane.event("bare", "Unwell").await?["message"], "it sells nothing");
    let shop = world.shop("a", json!({"items": ["prices"]}), "Waiting").await?;
    assert_eq!(message(&shop), format!("ConfigMap {} does not exist", world.key("prices")));

    elsewhere.put("prices", "").await?;
    world.put("other", "").await?;
    world.put("prices", "").await?;

    world.says("a", "Reconciled").await?;
    assert_eq!(journal.entries(), ["bare", "a", "a"]);
    running.stop().await
}
