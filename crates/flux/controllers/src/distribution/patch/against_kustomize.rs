//! Generated patches, through the engine and through the real kustomize.

use std::{fs, process::Command};

use fastrand::Rng;
use serde_json::json;

use super::*;

/// `KUSTOMIZE_CASES` asks for another number.
const CASES: u64 = 250;

#[test]
#[ignore = "needs kustomize"]
fn generated_patches_agree_with_kustomize() -> Result<()> {
    let source = include_str!("../../../sample/flux/v2.8.0/source-controller.yaml");
    let mut base = yaml::documents(source, yaml::V1_2)?.split_off(5);
    base.extend(yaml::documents(
        include_str!("../../../sample/flux/v2.8.0/rbac.yaml"),
        yaml::V1_2,
    )?);
    base.push(json!({
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "widget", "namespace": "shop", "annotations": {"a": "1"}},
        "spec": {"template": {"spec": {"containers": [{"name": "manager", "args": ["a"]}]}}},
    }));
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("base.yaml"), serde_saphyr::to_string_multiple(&base)?)?;
    let sorted = |mut objects: Vec<Value>| {
        objects.sort_by_key(|it| it["kind"].to_string());
        objects
    };

    let cases = std::env::var("KUSTOMIZE_CASES").map_or(Ok(CASES), |it| it.parse())?;
    let (mut changed, mut refused, mut differences) = (0, 0, Vec::new());
    for seed in 0..cases {
        let mut dice = Dice(Rng::with_seed(seed));
        let patches: Vec<_> = (0..dice.0.usize(1..4)).map(|_| dice.patch(&base)).collect();
        let recipe = json!({"resources": ["base.yaml"], "patches": patches});
        fs::write(home.path().join("kustomization.yaml"), recipe.to_string())?;
        let output = Command::new("kustomize").arg("build").arg(home.path()).output()?;
        let theirs = yaml::documents(str::from_utf8(&output.stdout)?, yaml::V1_2)?;
        let theirs = output.status.success().then(|| sorted(theirs));

        let mut objects = base.iter().cloned().map(Object::new).collect::<Result<_>>()?;
        let outcome = apply(&mut objects, &patches);
        let ours =
            outcome.is_ok().then(|| sorted(objects.into_iter().map(|it| it.value).collect()));
        if ours != theirs {
            let difference = match (&ours, &theirs) {
                (Some(ours), Some(theirs)) => {
                    json_patch::diff(&json!(ours), &json!(theirs)).to_string()
                }
                _ => format!("{outcome:?} against {}", String::from_utf8_lossy(&output.stderr)),
            };
            differences.push(format!("seed {seed}: {patches:?}\n{difference}"));
        }
        refused += u64::from(ours.is_none());
        changed += u64::from(ours.is_some_and(|ours| ours != sorted(base.clone())));
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n\n"));
    assert!(changed > cases / 3 && refused > cases / 20, "{changed} changed, {refused} refused");
    Ok(())
}

struct Dice(Rng);

impl Dice {
    fn pick(&mut self, choices: Value) -> Value {
        self.0.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    /// Some of the fields, each with one of its choices.
    fn some(&mut self, fields: Value) -> Value {
        let mut picked = json!({});
        for (key, choices) in fields.as_object().unwrap() {
            if self.0.u8(..5) < 2 {
                picked[key] = self.pick(choices.clone());
            }
        }
        picked
    }

    /// Items with distinct identities, in any order, some of them deleted or changed.
    fn items(&mut self, identities: Value, mut fields: impl FnMut(&mut Self) -> Value) -> Value {
        let mut items = identities.as_array().unwrap().clone();
        self.0.shuffle(&mut items);
        items.truncate(self.0.usize(1..=items.len()));
        for item in &mut items {
            let more = if self.0.u8(..6) == 0 { json!({"$patch": "delete"}) } else { fields(self) };
            item.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        items.into()
    }

    fn patch(&mut self, base: &[Value]) -> Patch {
        let object = self.0.choice(base).unwrap();
        let deployment = base.iter().find(|it| it["kind"] == "Deployment").unwrap();
        let object = if self.0.bool() { deployment } else { object };
        let mut target = json!({"kind": object["kind"]});
        let body = match self.0.u8(..10) {
            0..3 => (0..self.0.usize(1..3)).map(|_| self.operation(object)).collect(),
            3..5 => {
                target = self.some(json!({
                    "group": ["apps", "rbac.*", "example.com|apps"],
                    "kind": ["Service", "Service.*", "(Widget|Deployment)", "Cluster.+"],
                    "name": ["source-.*", "source", ".*-controller"],
                    "namespace": ["default", "shop", ".+"],
                    "labelSelector": ["app.kubernetes.io/component", "a!=1", "a notin (b, 1)"],
                    "annotationSelector": ["!a", "a=1"],
                }));
                target["version"] = "v1".into();
                let metadata = json!({"name": "any", "labels": {"hit": self.0.u8(..).to_string()}});
                json!({"apiVersion": "v1", "kind": "Any", "metadata": metadata})
            }
            5 => {
                target = Value::Null;
                self.merge_patch(object)
            }
            _ => self.merge_patch(object),
        };
        let text = serde_saphyr::to_string(&body).unwrap();
        serde_json::from_value(json!({"patch": text, "target": target})).unwrap()
    }

    fn merge_patch(&mut self, object: &Value) -> Value {
        let mut patch = self.some(json!({
            "secrets": [[{"name": "a"}], [{"name": "b"}]],
            "imagePullSecrets": [[{"name": "a"}], [{"name": "b"}]],
            "rules": [[{"verbs": ["get"]}], null],
        }));
        (patch["apiVersion"], patch["kind"]) =
            (object["apiVersion"].clone(), object["kind"].clone());
        patch["metadata"] = self.some(json!({
            "labels": [{"a": "b"}, {"a": "1", "app.kubernetes.io/component": "other"}],
            "annotations": [{"a": null}, {"a": true, "b": 2}, {"c": "text"}],
            "finalizers": [["x"], ["y", "x"], ["z"]],
        }));
        for key in
            ["name", "namespace"].into_iter().filter(|key| object["metadata"][key].is_string())
        {
            patch["metadata"][key] = object["metadata"][key].clone();
        }
        if self.0.u8(..25) == 0 {
            patch["$patch"] = "delete".into();
        }
        patch["spec"] = match text(&object["kind"]) {
            "Service" => {
                let ports = json!([{"port": 80, "protocol": "TCP"}, {"port": 80, "protocol": "UDP"}, {"port": 81, "protocol": "TCP"}]);
                json!({"ports": self.items(ports, |dice| dice.some(json!({"name": ["a", null]})))})
            }
            "Deployment" | "Widget" => {
                json!({"replicas": self.pick(json!([2, null])), "template": {"spec": self.pod()}})
            }
            _ => json!({}),
        };
        patch
    }

    fn pod(&mut self) -> Value {
        let containers =
            self.items(json!([{"name": "manager"}, {"name": "side"}]), Self::container);
        let volumes = self.items(json!([{"name": "data"}, {"name": "a"}, {"name": "b"}]), |dice| {
            dice.some(json!({"emptyDir": [null, {}, {"medium": "Memory"}]}))
        });
        let spread = json!([
            {"topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule"},
            {"topologyKey": "b", "whenUnsatisfiable": "ScheduleAnyway"},
        ]);
        let spread = self.items(spread, |dice| dice.some(json!({"maxSkew": [1, 2]})));
        self.some(json!({
            "containers": [containers],
            "initContainers": [[{"name": "a"}], [{"name": "b", "env": [{"name": "A"}]}]],
            "volumes": [volumes, volumes, [], null],
            "topologySpreadConstraints": [spread],
            "hostAliases": [[{"ip": "a"}], [{"ip": "b", "hostnames": ["b"]}]],
            "imagePullSecrets": [[{"name": "a"}], [{"name": "b"}]],
            "tolerations": [[{"key": "a"}], [{"key": "b", "value": null}]],
            "securityContext": [null, {"runAsUser": 1}, {"$patch": "replace", "runAsGroup": 2}, {"$patch": "delete"}],
        }))
    }

    fn container(&mut self) -> Value {
        let names = json!([{"name": "RUNTIME_NAMESPACE"}, {"name": "A"}, {"name": "B"}]);
        let env = self.items(names, |dice| {
            dice.some(json!({"value": ["1", 2, true, "text"], "valueFrom": [null]}))
        });
        let ports = json!([
            {"containerPort": 8080, "protocol": "TCP"},
            {"containerPort": 9090},
            {"containerPort": 1, "protocol": "UDP"},
        ]);
        let ports = self.items(ports, |dice| dice.some(json!({"name": ["a", "b"]})));
        let mounts = self.items(json!([{"mountPath": "/data"}, {"mountPath": "/a"}]), |dice| {
            dice.some(json!({"name": ["a", "b"]}))
        });
        self.some(json!({
            "env": [env],
            "ports": [ports],
            "volumeMounts": [mounts],
            "args": [["--a"], [], null],
            "resources": [{"limits": {"cpu": null}}, {"limits": {"cpu": 2}, "requests": {"cpu": "1"}}],
        }))
    }

    fn operation(&mut self, object: &Value) -> Value {
        let (path, from) = (self.path(object), self.path(object));
        let op = self.pick(json!([
            "add", "add", "add", "replace", "replace", "remove", "copy", "move", "test"
        ]));
        let value = match object.pointer(&path) {
            Some(value) if op == "test" || self.0.bool() => value.clone(),
            _ => self.pick(json!(["text", 1, true])),
        };
        match text(&op) {
            "copy" | "move" => json!({"op": op, "from": from, "path": "/extra"}),
            "remove" => json!({"op": op, "path": path}),
            // Lists that merge need their keys, so only the arguments get plain items.
            _ if !path.contains("/args/")
                && object.pointer(&path) != Some(&value)
                && path.ends_with(|c: char| c == '-' || c.is_ascii_digit()) =>
            {
                json!({"op": op, "path": "/metadata/annotations/a~1b", "value": "text"})
            }
            _ => json!({"op": op, "path": path, "value": value}),
        }
    }

    /// A path into the object, or just beside what it has.
    fn path(&mut self, object: &Value) -> String {
        let (mut path, mut at) = (String::new(), object);
        loop {
            let fields = at.as_object().into_iter().flatten();
            let is_identity = |key: &str| {
                ["apiVersion", "kind", "metadata", "name", "mountPath", "protocol"].contains(&key)
                    || key.to_lowercase().ends_with("port")
            };
            let mut steps: Vec<_> = fields
                .filter(|(key, _)| !is_identity(key))
                .map(|(key, value)| (key.clone(), value))
                .collect();
            steps.extend(
                at.as_array()
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .map(|(n, item)| (n.to_string(), item)),
            );
            match self.0.choice(steps).filter(|_| self.0.u8(..8) > 0) {
                Some((step, next)) => (path, at) = (format!("{path}/{step}"), next),
                None if at.is_array() => {
                    return format!("{path}/{}", text(&self.pick(json!(["-", "-1", "9"]))));
                }
                None if at.is_object() => {
                    return format!(
                        "{path}/{}",
                        text(&self.pick(json!(["new", "new", "no/such"])))
                    );
                }
                None => return path,
            }
        }
    }
}
