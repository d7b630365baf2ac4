//! Logins, thumbprints, and servers that misbehave.

use anyhow::Result;
use futures::future::join_all;
use kube_manager_testkit::eventually;
use kube_manager_vsphere_controllers::vcenter::{Credentials, ErrorKind, Sessions, is_same_server};
use kube_manager_vsphere_simulator::{PASSWORD, Simulator, Switch, USERNAME};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::user;

#[tokio::test]
#[ignore = "needs go"]
async fn callers_share_a_session_which_is_renewed_and_logged_out() -> Result<()> {
    let (simulator, sessions, user) = (Simulator::start().await?, Sessions::default(), user());
    let get = async || sessions.get(simulator.server(), simulator.thumbprint(), &user).await;
    for session in join_all((0..20).map(|_| get())).await {
        assert_eq!(session?.about().version, "8.0.3");
    }
    assert!(get().await?.about().is_vcenter);
    assert_eq!(simulator.calls().await?["Login"], 1);

    let old = get().await?;
    simulator.expire_sessions().await?;
    assert_eq!(old.datacenter("DC0").await.unwrap_err().kind(), ErrorKind::NotAuthenticated);
    drop(old);
    get().await?.datacenter("DC0").await?;
    assert_eq!(simulator.sessions().await?, (1, 1));

    sessions.close().await;
    assert_eq!(simulator.sessions().await?, (0, 0));
    assert_eq!(get().await.unwrap_err().kind(), ErrorKind::Stopped);
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn no_password_goes_to_a_server_that_nothing_vouches_for() -> Result<()> {
    let (simulator, sessions) = (Simulator::start().await?, Sessions::default());
    for good in [simulator.thumbprint(), &simulator.thumbprint_sha256().to_lowercase()] {
        sessions.get(simulator.server(), good, &user()).await?;
    }
    let wrong = ["00"; 20].join(":");
    for (bad, told) in [("", simulator.thumbprint_sha256()), (&wrong, simulator.thumbprint())] {
        let error = sessions.get(simulator.server(), bad, &user()).await.unwrap_err();
        assert!(error.to_string().contains(&format!("set thumbprint to {told}")), "{error}");
    }
    assert_eq!(simulator.calls().await?["Login"], 2);
    Ok(())
}

#[test]
fn a_server_is_the_same_in_any_spelling_of_its_host_and_port() {
    for (one, other, same) in [
        ("vc.example", " https://VC.example:443/sdk", true),
        ("vc.example", "vc.example:8443", false),
        ("vc.example", "vc.example@other.example", false),
        ("vc.example", "http://vc.example:443", false),
        // Without TLS, only loopback is a server at all.
        ("http://127.0.0.1", "http://127.0.0.1/sdk", true),
        ("http://vc.example", "http://vc.example/sdk", false),
    ] {
        assert_eq!(is_same_server(one, other), same, "{one} {other}");
    }
}

#[tokio::test]
#[ignore = "needs go"]
async fn a_wrong_password_is_tried_once_and_not_told() -> Result<()> {
    let (simulator, sessions) = (Simulator::start().await?, Sessions::default());
    let wrong = Credentials::new(USERNAME, "hunter2");
    for outcome in
        join_all((0..10).map(|_| sessions.get(simulator.server(), simulator.thumbprint(), &wrong)))
            .await
    {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotAuthenticated);
        assert!(!format!("{error:?} {wrong:?}").contains("hunter2"));
    }
    assert_eq!(simulator.calls().await?["Login"], 1);
    assert_eq!(simulator.sessions().await?, (0, 0));
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn a_hanging_server_holds_up_no_other_and_then_no_caller() -> Result<()> {
    let (hanging, well) = (Simulator::start().await?, Simulator::start().await?);
    let (sessions, user) = (Sessions::default(), user());
    hanging.set(Switch::Hang, true).await?;
    let mut stuck = Box::pin(sessions.get(hanging.server(), hanging.thumbprint(), &user));
    assert!(futures::poll!(&mut stuck).is_pending());
    sessions.get(well.server(), well.thumbprint(), &user).await?;
    assert_eq!(stuck.await.unwrap_err().kind(), ErrorKind::TimedOut);

    let again =
        futures::poll!(Box::pin(sessions.get(hanging.server(), hanging.thumbprint(), &user)));
    assert!(matches!(again, std::task::Poll::Ready(Err(_))));
    hanging.set(Switch::Hang, false).await?;
    eventually("a session", async || {
        Ok(sessions.get(hanging.server(), hanging.thumbprint(), &user).await?)
    })
    .await?;
    Ok(())
}

#[tokio::test]
async fn strange_responses_are_errors_that_hold_no_secret() -> Result<()> {
    let quoted = PASSWORD.replace('&', "&amp;").replace('<', "&lt;");
    let fault =
        format!("<E><Body><Fault><faultstring>no {quoted}</faultstring></Fault></Body></E>");
    for (status, body, told) in [
        ("200 OK", "<html>Welcome</html>".into(), "not the SOAP response"),
        ("200 OK", "{}".into(), "not XML"),
        ("200 OK", " ".repeat(33 << 20), "larger than 32 MiB"),
        ("302 Found\r\nlocation: /elsewhere", String::new(), "302 Found"),
        ("500 Internal Server Error", fault, "no ***"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = format!("http://{}", listener.local_addr()?);
        let serving = tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await?;
            let _ = stream.read(&mut [0; 4096]).await?;
            let head = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n", body.len());
            stream.write_all((head + &body).as_bytes()).await?;
            stream.read_to_end(&mut Vec::new()).await
        });
        let error = Sessions::default().get(&server, "", &user()).await.unwrap_err();
        assert!(error.to_string().contains(told), "{error}");
        serving.abort();
    }
    Ok(())
}
