use super::*;

/// A state, then the API version, the kind, and the rest of the object. `Type=Status/Reason`
/// words become conditions.
const CASES: &str = "
Terminating v1 ConfigMap {metadata: {deletionTimestamp: x}}
InProgress  a/v1 Widget {metadata: {generation: 2}, status: {observedGeneration: 1}} Ready=True
InProgress  a/v1 Widget {} Reconciling=True Stalled=True
Failed      a/v1 Widget {} Stalled=True Ready=False
InProgress  a/v1 Widget {} Ready=False
InProgress  a/v1 Widget {} Ready=Unknown
Current     a/v1 Widget {} Ready=True Reconciling=False
Current     a/v1 Widget {status: 7}
Current     a/v1 Deployment {}
Current     v1 Secret {} Ready=False
InProgress  apps/v1 Deployment {}
Current     apps/v1 Deployment {status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1}} Available=True
InProgress  apps/v1 Deployment {status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1}} Available=True
InProgress  apps/v1 Deployment {status: {replicas: 1, availableReplicas: 1, readyReplicas: 1}} Available=True
InProgress  apps/v1 Deployment {spec: {replicas: 0, progressDeadlineSeconds: 600}} Available=True
Current     apps/v1 Deployment {spec: {replicas: 0, progressDeadlineSeconds: 600}} Available=True Progressing=True/NewReplicaSetAvailable
InProgress  apps/v1 Deployment {spec: {replicas: 0}} Available=False
Failed      apps/v1 Deployment {} Progressing=False/ProgressDeadlineExceeded
Current     apps/v1 StatefulSet {spec: {updateStrategy: {type: OnDelete}}}
Current     apps/v1 StatefulSet {status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: a}}
InProgress  apps/v1 StatefulSet {status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}}
Current     apps/v1 StatefulSet {spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}}
InProgress  apps/v1 StatefulSet {spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}}
InProgress  apps/v1 DaemonSet {status: {desiredNumberScheduled: 0}}
Current     apps/v1 DaemonSet {status: {observedGeneration: 1, desiredNumberScheduled: 0}}
InProgress  apps/v1 DaemonSet {status: {observedGeneration: 1, desiredNumberScheduled: 1, numberReady: 1}}
Current     apps/v1 ReplicaSet {status: {replicas: 1, fullyLabeledReplicas: 1, availableReplicas: 1, readyReplicas: 1}}
InProgress  apps/v1 ReplicaSet {spec: {replicas: 0}} ReplicaFailure=True
Current     v1 Pod {status: {phase: Failed}}
Current     v1 Pod {status: {phase: Running}} Ready=True
InProgress  v1 Pod {status: {phase: Running}} Ready=False
Failed      v1 Pod {status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}}
InProgress  v1 Pod {metadata: {creationTimestamp: '1970-01-01T00:00:50Z'}} PodScheduled=False/Unschedulable
Failed      v1 Pod {metadata: {creationTimestamp: '1970-01-01T00:00:40Z'}} PodScheduled=False/Unschedulable
InProgress  batch/v1 Job {status: {startTime: x}}
Current     batch/v1 Job {spec: {suspend: true}}
Current     batch/v1 Job {} Complete=True
Failed      batch/v1 Job {} Failed=True
InProgress  v1 PersistentVolumeClaim {status: {phase: Pending}}
Current     v1 PersistentVolumeClaim {status: {phase: Bound}}
Current     v1 Service {}
InProgress  v1 Service {spec: {type: LoadBalancer}}
Current     v1 Service {spec: {type: LoadBalancer, clusterIP: 10.0.0.1}}
InProgress  apiextensions.k8s.io/v1 CustomResourceDefinition {} Established=False/Installing
Failed      apiextensions.k8s.io/v1 CustomResourceDefinition {} Established=False/NotAccepted
Failed      apiextensions.k8s.io/v1 CustomResourceDefinition {} NamesAccepted=False Established=True
Current     apiextensions.k8s.io/v1 CustomResourceDefinition {} Established=True
";

#[test]
fn each_rule_gives_its_state() {
    for case in CASES.trim().lines() {
        let (open, close) = (case.find('{').unwrap(), case.rfind('}').unwrap());
        let head: Vec<_> = case[..open].split_whitespace().collect();
        let mut object: Value = serde_saphyr::from_str(&case[open..=close]).unwrap();
        (object["apiVersion"], object["kind"]) = (head[1].into(), head[2].into());
        let conditions: Vec<_> = (case[close + 1..].split_whitespace())
            .map(|word| word.split(['=', '/']).collect::<Vec<_>>())
            .map(|it| serde_json::json!({"type": it[0], "status": it[1], "reason": it.get(2)}))
            .collect();
        if !conditions.is_empty() {
            object["status"]["conditions"] = conditions.into();
        }

        let health = Health::at(&object, Timestamp::from_second(60).unwrap());
        assert_eq!(health.state().to_string(), head[0], "{case}: {health}");
    }
}
