//! The four forges, paging and refusing as they document. Each has one private repository with
//! 250 branches `b<n>`, tags `v1.<n>.0`, open requests and environments.

use axum::response::Response;
use serde_json::{Value, json};

use crate::{
    env::SECRET,
    mock::{Asked, basic, reply},
};

const COUNT: usize = 250;
/// Links name an address that is not the one asked, as behind a proxy.
const ELSEWHERE: &str = "https://forge.invalid/list";

pub(crate) fn respond(asked: &Asked) -> Response {
    let below = |prefix: &str| asked.path.strip_prefix(prefix);
    if let Some(list) = below("/api/v3/repos/team/app/").or(below("/repos/team/app/")) {
        github(asked, list)
    } else if let Some(list) = below("/api/v1/repos/team/app/") {
        gitea(asked, list)
    } else if let Some(list) = below("/api/v4/projects/team%2Fsub%2Fapp/") {
        gitlab(asked, list)
    } else if let Some(list) = below("/org/My%20Project/_apis/git/repositories/app/") {
        azure_devops(asked, list)
    } else {
        reply(404, &[], json!({"message": "Not Found"}))
    }
}

fn all(item: impl Fn(usize) -> Value) -> Vec<Value> {
    (0..COUNT).map(item).collect()
}

/// Every request has the label `ci`, and every other one `preview`.
fn labels(n: usize) -> Vec<&'static str> {
    ["ci", "preview"][..2 - n % 2].into()
}

fn named(labels: Vec<&str>) -> Vec<Value> {
    labels.into_iter().map(|name| json!({"name": name})).collect()
}

pub(crate) fn pull(n: usize, sha: &str, labels: Vec<&str>) -> Value {
    json!({
        "id": 9000 + n, "number": n + 1, "title": format!("Change {n}"), "user": {"login": "dev"},
        "head": {"ref": format!("b{n}"), "sha": sha}, "labels": named(labels),
    })
}

/// The page asked for, and the number of the next if there is one.
fn page(asked: &Asked, items: &[Value], size: usize) -> (Value, String) {
    let number = asked.number("page", 1);
    let next = if number * size < items.len() { (number + 1).to_string() } else { String::new() };
    (json!(items.chunks(size).nth(number - 1).unwrap_or_default()), next)
}

fn link(next: &str) -> String {
    let next = if next.is_empty() {
        String::new()
    } else {
        format!("<{ELSEWHERE}?page={next}>; rel=\"next\", ")
    };
    format!("{next}<{ELSEWHERE}?page=1>; rel=\"first\"")
}

fn github(asked: &Asked, list: &str) -> Response {
    match asked.header("authorization") {
        _ if asked.header("user-agent").is_empty() => {
            return reply(403, &[], "a User-Agent is required");
        }
        "" => return reply(404, &[], json!({"message": "Not Found"})),
        it if it != format!("Bearer {SECRET}") => {
            return reply(401, &[], json!({"message": "Bad credentials"}));
        }
        _ => {}
    }
    let items = match (list, asked.field("state")) {
        ("branches", _) => {
            all(|n| json!({"name": format!("b{n}"), "commit": {"sha": format!("c{n}")}}))
        }
        ("tags", _) => {
            all(|n| json!({"name": format!("v1.{n}.0"), "commit": {"sha": format!("c{n}")}}))
        }
        ("pulls", "open") => all(|n| pull(n, &format!("c{n}"), labels(n))),
        _ => return reply(404, &[], ""),
    };
    let (body, next) = page(asked, &items, asked.number("per_page", 30).min(100));
    reply(200, &[("link", &link(&next))], body)
}

fn gitea(asked: &Asked, list: &str) -> Response {
    if asked.header("authorization") != format!("token {SECRET}") {
        return reply(401, &[], json!({"message": "user does not exist"}));
    }
    let items = match (list, asked.field("state")) {
        ("branches", _) => {
            all(|n| json!({"name": format!("b{n}"), "commit": {"id": format!("c{n}")}}))
        }
        ("tags", _) => all(
            |n| json!({"name": format!("v1.{n}.0"), "id": "t", "commit": {"sha": format!("c{n}")}}),
        ),
        ("pulls", "open") => all(|n| pull(n, &format!("c{n}"), labels(n))),
        _ => return reply(404, &[], ""),
    };
    let (body, next) = page(asked, &items, asked.number("limit", 30).min(50));
    let link = if list == "tags" { String::new() } else { link(&next) };
    reply(200, &[("link", &link), ("x-total-count", &COUNT.to_string())], body)
}

fn gitlab(asked: &Asked, list: &str) -> Response {
    if asked.header("private-token") != SECRET {
        return reply(401, &[], json!({"message": "401 Unauthorized"}));
    }
    let mut items = match (list, asked.field("state")) {
        ("repository/branches", _) => {
            all(|n| json!({"name": format!("b{n}"), "commit": {"id": format!("c{n}")}}))
        }
        ("repository/tags", _) => {
            all(|n| json!({"name": format!("v1.{n}.0"), "commit": {"id": format!("c{n}")}}))
        }
        ("merge_requests", "opened") => all(|n| {
            json!({
                "id": 9000 + n, "iid": n + 1, "sha": format!("c{n}"), "source_branch": format!("b{n}"),
                "title": format!("Change {n}"), "author": {"username": "dev"}, "labels": labels(n),
            })
        }),
        ("environments", _) => all(|n| {
            let state = if n == 241 { "stopped" } else { "available" };
            json!({"id": n, "name": format!("review/a&b {n}"), "slug": format!("review-{n}"), "state": state})
        }),
        ("deployments", _) => deployments(asked),
        _ => return reply(404, &[], ""),
    };
    let regex = regex::Regex::new(asked.field("regex")).unwrap();
    items.retain(|it| regex.is_match(it["name"].as_str().unwrap_or_default()));
    for label in asked.field("labels").split_terminator(',') {
        items.retain(|it| it["labels"].as_array().unwrap().contains(&label.into()));
    }
    let (body, next) = page(asked, &items, asked.number("per_page", 20).min(100));
    reply(200, &[("x-next-page", &next), ("x-total", &items.len().to_string())], body)
}

fn deployments(asked: &Asked) -> Vec<Value> {
    let by_job = |status: &str, sha: &str| json!({"status": status, "user": {"username": "dev"}, "deployable": {"ref": "main", "commit": {"id": sha}}});
    let mut oldest_first = match asked.field("environment").strip_prefix("review/a&b ").unwrap() {
        "242" => vec![],
        "243" => vec![json!({"status": "running", "sha": "api", "ref": "v1", "deployable": null})],
        _ => vec![by_job("success", "old"), by_job("success", "live"), by_job("failed", "broken")],
    };
    if (asked.field("order_by"), asked.field("sort")) == ("created_at", "desc") {
        oldest_first.reverse();
    }
    oldest_first
}

fn azure_devops(asked: &Asked, list: &str) -> Response {
    let accepted = [
        basic("", SECRET),
        format!("Bearer {SECRET}-499b84ac-1321-427f-aa17-267ca6975798/.default"),
    ];
    if !accepted.contains(&asked.header("authorization").into()) {
        return reply(
            203,
            &[("content-type", "text/html")],
            "<html>Azure DevOps Services | Sign In</html>",
        );
    }
    let wrap = |items: &[Value], token: &str| {
        reply(
            200,
            &[("x-ms-continuationtoken", token)],
            json!({"count": items.len(), "value": items}),
        )
    };
    match (list, asked.field("api-version")) {
        ("stats/branches", "7.1") => {
            let mut items =
                all(|n| json!({"name": format!("b{n}"), "commit": {"commitId": format!("c{n}")}}));
            items.push(json!({"name": "b240-incomplete"}));
            wrap(&items, "")
        }
        ("refs", "7.1") if asked.field("filter") == "tags/" && asked.number("$top", 0) <= 1000 => {
            let peel = asked.field("peelTags") == "true";
            let items = all(|n| {
                let (name, commit) = (format!("refs/tags/v1.{n}.0"), format!("c{n}"));
                match n % 2 {
                    0 => json!({"name": name, "objectId": commit}),
                    _ => {
                        json!({"name": name, "objectId": "t", "peeledObjectId": peel.then_some(commit)})
                    }
                }
            });
            let from = asked
                .field("continuationToken")
                .strip_prefix("a+b&")
                .map_or(0, |it| it.parse().unwrap());
            let to = COUNT.min(from + 100);
            wrap(&items[from..to], &if to < COUNT { format!("a+b&{to}") } else { String::new() })
        }
        ("pullrequests", "7.1") => {
            let items = all(|n| {
                json!({
                    "pullRequestId": n + 1, "sourceRefName": format!("refs/heads/b{n}"), "title": format!("Change {n}"),
                    "lastMergeSourceCommit": {"commitId": format!("c{n}")}, "createdBy": {"displayName": "dev"},
                    "labels": named(labels(n)),
                })
            });
            let from = asked.number("$skip", 0).min(COUNT);
            wrap(&items[from..COUNT.min(from + asked.number("$top", 101))], "")
        }
        _ => reply(400, &[], ""),
    }
}
