//! The rules of the built-in kinds.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Health, State, condition, told};
use crate::id::EXTENSIONS;

/// How long the scheduler gets before an unschedulable Pod has failed.
const SCHEDULING: SignedDuration = SignedDuration::from_secs(15);

/// A current object's message, or the verdict on any other.
type Verdict<T = String> = Result<T, Health>;

pub(super) fn judge(object: &Value, now: Timestamp) -> Verdict {
    let group =
        object["apiVersion"].as_str().and_then(|it| it.split_once('/')).map_or("", |it| it.0);
    let (spec, status) = (&object["spec"], &object["status"]);
    match (group, object["kind"].as_str().unwrap_or_default()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => replica_set(object),
        ("", "Pod") => pod(object, now),
        ("batch", "Job") => job(object),
        (EXTENSIONS, "CustomResourceDefinition") => crd(object),
        ("", "PersistentVolumeClaim") => {
            expect(status["phase"] == "Bound", "it is not bound")?;
            Ok("it is bound".into())
        }
        ("", "Service") => {
            let has_address = spec["clusterIP"].as_str().is_some_and(|ip| !ip.is_empty());
            expect(spec["type"] != "LoadBalancer" || has_address, "it has no cluster IP")?;
            Ok("it is ready".into())
        }
        ("", "ConfigMap" | "Secret") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => {
            Ok("it is ready".into())
        }
        _ => match condition(object, "Ready") {
            Some(ready) if ready["status"] != "True" => Err(in_progress(told(ready))),
            _ => Ok("it is ready".into()),
        },
    }
}

fn deployment(object: &Value) -> Verdict {
    let progressing = condition(object, "Progressing").unwrap_or(&Value::Null);
    if progressing["reason"] == "ProgressDeadlineExceeded" {
        return Err(Health::new(State::Failed, "its progress deadline has passed"));
    }
    let counts = ["updatedReplicas", "availableReplicas", "readyReplicas"];
    let wanted = replicas(object, &counts)?;
    let deadline = object["spec"]["progressDeadlineSeconds"].as_i64();
    let rolled_out = deadline.is_none_or(|seconds| seconds == i64::from(i32::MAX))
        || progressing["status"] == "True" && progressing["reason"] == "NewReplicaSetAvailable";
    expect(rolled_out, "its new ReplicaSet is not available")?;
    expect(holds(object, "Available"), "it is not available")?;
    Ok(all_ready(wanted))
}

fn stateful_set(object: &Value) -> Verdict {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    if strategy["type"] == "OnDelete" {
        return Ok("its Pods are updated when they are deleted".into());
    }
    let wanted = replicas(object, &["readyReplicas"])?;
    if let Some(partition) = strategy["rollingUpdate"]["partition"].as_i64() {
        reach(object, &["updatedReplicas"], wanted.saturating_sub(partition))?;
    } else {
        reach(object, &["currentReplicas"], wanted)?;
        expect(status["currentRevision"] == status["updateRevision"], "it is being updated")?;
    }
    Ok(all_ready(wanted))
}

fn daemon_set(object: &Value) -> Verdict {
    let status = &object["status"];
    let wanted = status["desiredNumberScheduled"].as_i64();
    let wanted = wanted.filter(|_| status["observedGeneration"].is_i64());
    let wanted = wanted.ok_or_else(|| in_progress("it has not been observed"))?;
    let counts =
        ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
    reach(object, &counts, wanted)?;
    Ok(all_ready(wanted))
}

fn replica_set(object: &Value) -> Verdict {
    expect(!holds(object, "ReplicaFailure"), "it cannot create its Pods")?;
    let counts = ["fullyLabeledReplicas", "availableReplicas", "readyReplicas"];
    replicas(object, &counts).map(all_ready)
}

fn pod(object: &Value, now: Timestamp) -> Verdict {
    let status = &object["status"];
    let phase = status["phase"].as_str().unwrap_or("Pending");
    if matches!(phase, "Succeeded" | "Failed") || phase == "Running" && holds(object, "Ready") {
        return Ok(format!("its phase is {phase}"));
    }
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    if let Some(crashing) =
        containers.find(|it| it["state"]["waiting"]["reason"] == "CrashLoopBackOff")
    {
        let message = format!("container {} is in CrashLoopBackOff", crashing["name"]);
        return Err(Health::new(State::Failed, message));
    }
    let created = object["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
    if condition(object, "PodScheduled").is_some_and(|it| it["reason"] == "Unschedulable")
        && created.is_some_and(|created| now.duration_since(created) > SCHEDULING)
    {
        return Err(Health::new(State::Failed, "it cannot be scheduled"));
    }
    Err(in_progress(&format!("it is not ready, and its phase is {phase}")))
}

fn job(object: &Value) -> Verdict {
    if let Some(failed) = condition(object, "Failed").filter(|it| it["status"] == "True") {
        return Err(Health::new(State::Failed, told(failed)));
    }
    if object["spec"]["suspend"] == true {
        return Ok("it is suspended".into());
    }
    expect(holds(object, "Complete"), "it is not complete")?;
    Ok("it is complete".into())
}

fn crd(object: &Value) -> Verdict {
    let refuted = |type_| condition(object, type_).filter(|it| it["status"] == "False");
    let stuck = refuted("Established").filter(|it| it["reason"] != "Installing");
    if let Some(refusal) = refuted("NamesAccepted").or(stuck) {
        return Err(Health::new(State::Failed, told(refusal)));
    }
    expect(holds(object, "Established"), "it is not established")?;
    Ok("it is established".into())
}

/// Requires just as many replicas as the spec has, and that each of `counts` reaches that number.
fn replicas(object: &Value, counts: &[&str]) -> Verdict<i64> {
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let present = object["status"]["replicas"].as_i64().unwrap_or(0);
    expect(present == wanted, &format!("it has {present} replicas and wants {wanted}"))?;
    reach(object, counts, wanted).map(|()| wanted)
}

fn reach(object: &Value, counts: &[&str], wanted: i64) -> Verdict<()> {
    counts.iter().try_for_each(|field| {
        let count = object["status"][field].as_i64().unwrap_or(0);
        expect(count >= wanted, &format!("{field} is {count} of {wanted}"))
    })
}

fn all_ready(replicas: i64) -> String {
    format!("{replicas} of {replicas} replicas are ready")
}

fn holds(object: &Value, type_: &str) -> bool {
    condition(object, type_).is_some_and(|it| it["status"] == "True")
}

fn expect(met: bool, otherwise: &str) -> Verdict<()> {
    if met { Ok(()) } else { Err(in_progress(otherwise)) }
}

fn in_progress(message: &str) -> Health {
    Health::new(State::InProgress, message)
}
