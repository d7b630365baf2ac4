use std::fs;

use kube_manager_flux_controllers::template::render;
use serde_json::Value;

use crate::inputs;

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn every_golden_gives_its_objects_or_error() {
    let corpus = corpus::require();
    let folder = corpus.join("flux/golden/resourceset");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let mut cases = 0;
    for entry in fs::read_dir(&folder).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(case) = file.strip_suffix(".yaml").filter(|case| !case.ends_with(".golden"))
        else {
            continue;
        };
        let set: Value = serde_saphyr::from_str(&read(&file)).unwrap();
        let list = |field: &str| set["spec"][field].as_array().cloned().unwrap_or_default();
        let stream = set["spec"]["resourcesTemplate"].as_str();
        let result = render(&list("resources"), stream, &inputs(list("inputs").into()));
        match (case, result.map_err(|error| error.to_string())) {
            ("empty", result) => assert_eq!(result, Ok(Vec::new())),
            ("missing-inputs", Err(error)) => assert!(error.contains("key \"semver\""), "{error}"),
            ("invalid-output", Err(error)) => {
                assert!(
                    error.starts_with("spec.resources[0]") && error.contains("YAML"),
                    "{error}"
                );
            }
            (_, result) => {
                let golden = read(&format!("{case}.golden.yaml"));
                assert_eq!(result, Ok(serde_saphyr::from_multiple(&golden).unwrap()), "{case}");
            }
        }
        cases += 1;
    }
    assert!(cases >= 7, "only {cases} cases in {}", folder.display());
}
