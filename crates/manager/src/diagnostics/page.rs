//! `/debug/controllers` as JSON, and as a page that needs no script and no other file.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};

use super::{
    html::html,
    report::{Controller, Excerpt, Report, Selection, Watch},
};
use crate::{
    overview::Overview,
    server::{self, Request, Response},
};

const STYLE: &str = include_str!("page.css");
const DEFAULT_LIMIT: usize = 50;
const HIGHEST_LIMIT: usize = 1000;

pub(super) fn respond(overview: &Overview, request: &Request) -> Response {
    let parameter = |name| server::parameter(request.uri(), name).filter(|text| !text.is_empty());
    let Ok(limit @ 1..=HIGHEST_LIMIT) = parameter("limit").map_or(Ok(DEFAULT_LIMIT), |n| n.parse())
    else {
        let cause = format!("limit must be a whole number from 1 to {HIGHEST_LIMIT}\n");
        return server::text(StatusCode::BAD_REQUEST, cause);
    };
    let accepted = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok());
    let as_page = match parameter("format").as_deref() {
        None => accepted.is_some_and(|types| types.contains("text/html")),
        Some("html") => true,
        Some("json") => false,
        Some(_) => return server::text(StatusCode::BAD_REQUEST, "format must be html or json\n"),
    };
    let selection = Selection { limit, text: parameter("match").unwrap_or_default() };
    let report = Report::of(overview, &selection);

    let mut response = if as_page {
        server::respond(StatusCode::OK, "text/html; charset=utf-8", render(&report, &selection))
    } else {
        let json = serde_json::to_string_pretty(&report).unwrap_or_default();
        server::respond(StatusCode::OK, "application/json", json + "\n")
    };
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'",
        STANDARD.encode(Sha256::digest(style()))
    );
    let headers = response.headers_mut();
    headers.extend(policy.parse().ok().map(|policy| (header::CONTENT_SECURITY_POLICY, policy)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// As a browser hashes it, whatever line ends the checkout has.
fn style() -> String {
    STYLE.replace('\r', "")
}

fn render(report: &Report, selection: &Selection) -> String {
    let mut page = String::new();
    let out = &mut page;
    html!(
        out,
        "<!doctype html><html lang=en><meta charset=utf-8>\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\
         <title>{} · controllers</title><style>",
        report.manager
    );
    out.push_str(&style());
    html!(out, "</style><body>");
    heading(out, report, selection);
    html!(out, "<main>");
    outages(out, report);
    report.controllers.iter().for_each(|controller| failing_keys(out, controller));
    controllers(out, report);
    watches(out, report);
    clusters(out, report);
    leases(out, report);
    html!(out, "</main><footer>As of {} · <a href=\"?format=json\">JSON</a></footer>", report.time);
    page
}

fn heading(out: &mut String, report: &Report, selection: &Selection) {
    html!(out, "<header><div><h1>{}</h1><p>", report.manager);
    let unheld = report.leases.iter().find(|lease| lease.leading_seconds.is_none());
    match (unheld, report.leases.last().and_then(|lease| lease.leading_seconds)) {
        (None, None) => html!(out, "Runs without an election"),
        (None, Some(since)) => html!(out, "This replica has led for {}", span(since)),
        (Some(lease), _) => match &lease.holder {
            Some(holder) => html!(out, "Standing by; <code>{}</code> leads", holder),
            None => html!(out, "Standing by; no leader is known"),
        },
    }
    html!(
        out,
        "</div><form><input type=hidden name=format value=html>\
         <input type=hidden name=limit value=\"{}\">\
         <input type=search name=match value=\"{}\" placeholder=\"Key, kind or cluster\" \
         aria-label=\"Key, kind or cluster\"><button>Filter</button></form></header><ul class=tally>",
        selection.limit,
        selection.text
    );
    let problems = &report.problems;
    let tally = [
        (problems.leases, "failing Lease", "failing Leases"),
        (problems.clusters, "failing cluster", "failing clusters"),
        (problems.watches, "failing watch", "failing watches"),
        (problems.undecodable_objects, "undecodable object", "undecodable objects"),
        (problems.keys, "failing key", "failing keys"),
    ];
    for (count, one, many) in tally.into_iter().filter(|(count, ..)| *count > 0) {
        html!(out, "<li class=bad><b>{}</b> {}", count, if count == 1 { one } else { many });
    }
    if tally.iter().all(|(count, ..)| *count == 0) {
        html!(out, "<li class=good>Nothing is failing");
    }
    html!(out, "</ul>");
}

/// Everything broken but keys, since these tend to be their cause.
fn outages(out: &mut String, report: &Report) {
    let mut rows = String::new();
    let mut row = |what: &str, name: &str, place: &str, error: &str| {
        html!(
            &mut rows,
            "<tr><td class=what>{}<th scope=row>{}<small>{}</small><td class=error>{}",
            what,
            name,
            place,
            error
        );
    };
    for lease in &report.leases {
        let name = format!("{}/{}", lease.namespace, lease.name);
        lease.error.iter().for_each(|error| row("Lease", &name, &lease.cluster, error));
    }
    for member in &report.clusters.items {
        member.error.iter().for_each(|error| row("Cluster", &member.name, "", error));
    }
    for watch in &report.watches.items {
        let place = format!("{} · {}", watch.cluster, scope(watch));
        watch.error.iter().for_each(|error| row("Watch", &watch.kind, &place, error));
    }
    for watch in &report.watches.items {
        let (place, objects) = (format!("{} · {}", watch.cluster, watch.kind), &watch.undecodable);
        objects.items.iter().for_each(|object| row("Object", &object.key, &place, &object.error));
        if let hidden @ 1.. = objects.matching - objects.items.len() {
            row("Object", &format!("and {hidden} more"), &place, "");
        }
    }
    if !rows.is_empty() {
        html!(out, "<section class=broken><h2>Needs attention</h2><div><table>");
        out.push_str(&rows);
        html!(out, "</table></div></section>");
    }
}

fn failing_keys(out: &mut String, controller: &Controller) {
    if controller.failing.matching == 0 {
        return;
    }
    html!(
        out,
        "<section class=broken><h2>Failing keys <span>{}</span></h2><div><table class=keys>\
         <tr><th>Key<th>Error<th class=n>Failures<th>Next try<th>Triggered by",
        controller.name
    );
    for key in &controller.failing.items {
        html!(
            out,
            "<tr><th scope=row>{}<td class=error>{}<td class=n>{}<td class=when>",
            key.key,
            key.error,
            key.failures
        );
        match key.next_try_seconds {
            None => pill(out, "bad", "terminal"),
            Some(..0.5) => html!(out, "now"),
            Some(wait) => html!(out, "in {}", span(wait)),
        }
        html!(out, "<td class=dim>{}", key.trigger);
    }
    end(out, &controller.failing);
}

fn controllers(out: &mut String, report: &Report) {
    if report.controllers.is_empty() {
        return;
    }
    html!(
        out,
        "<section><h2>Controllers</h2><div><table><tr><th>Name<th>State<th class=n>Workers busy\
         <th class=n>Due<th class=n>Scheduled<th class=n>Failing<th>Longest running"
    );
    for it in &report.controllers {
        html!(out, "<tr><th scope=row>{} <span class=dim>{}</span><td>", it.name, it.kind);
        let tone = match it.state {
            "running" => "good",
            "waiting" | "paused" => "wait",
            _ => "idle",
        };
        pill(out, tone, it.state);
        it.waiting_for.iter().for_each(|kind| html!(out, " <span class=dim>for {}</span>", kind));
        html!(out, "<td class=n>{} of {}", it.running.total, it.workers);
        number(out, it.due as u64, "");
        number(out, it.scheduled as u64, "");
        number(out, it.failing.total as u64, "alarm");
        html!(out, "<td>");
        if let Some(oldest) = it.running.items.first() {
            html!(out, "{} <span class=dim>{}</span>", oldest.key, span(oldest.seconds));
        }
    }
    html!(out, "</table></div></section>");
}

fn watches(out: &mut String, report: &Report) {
    if report.watches.matching == 0 {
        return;
    }
    html!(
        out,
        "<section><h2>Watches</h2><div><table><tr><th>Kind<th>State<th>Cluster<th>Scope\
         <th class=n>Objects<th class=n>Undecodable<th class=n>Lists<th class=n>Failures\
         <th>Last heard"
    );
    for it in &report.watches.items {
        html!(out, "<tr><th scope=row>{}<td>", it.kind);
        let tone = match it.state {
            "synced" => "good",
            "syncing" => "wait",
            _ => "bad",
        };
        pill(out, tone, it.state);
        html!(out, "<td>{}<td class=dim>{}", it.cluster, scope(it));
        number(out, it.objects as u64, "");
        number(out, it.undecodable.total as u64, "alarm");
        number(out, it.lists, "");
        number(out, it.failures, if it.error.is_some() { "alarm" } else { "" });
        match it.silence_seconds {
            Some(silence) => html!(out, "<td class=when>{} ago", span(silence)),
            None => html!(out, "<td class=dim>never"),
        }
    }
    end(out, &report.watches);
}

fn clusters(out: &mut String, report: &Report) {
    if report.clusters.matching == 0 {
        return;
    }
    html!(
        out,
        "<section><h2>Pooled clusters</h2><div><table><tr><th>Name<th>State\
         <th class=n>Good probes<th class=n>Failed probes"
    );
    for it in &report.clusters.items {
        html!(out, "<tr><th scope=row>{}<td>", it.name);
        match (it.connected, &it.error) {
            (true, None) => pill(out, "good", "connected"),
            (true, Some(_)) => pill(out, "bad", "failing"),
            (false, None) => pill(out, "wait", "connecting"),
            (false, Some(_)) => pill(out, "bad", "disconnected"),
        }
        number(out, it.good_probes, "");
        number(out, it.bad_probes, if it.error.is_some() { "alarm" } else { "" });
    }
    end(out, &report.clusters);
}

fn leases(out: &mut String, report: &Report) {
    if report.leases.is_empty() {
        return;
    }
    html!(out, "<section><h2>Leases</h2><div><table><tr><th>Name<th>State<th>Cluster<th>Holder");
    for it in &report.leases {
        html!(out, "<tr><th scope=row>{}/{}<td>", it.namespace, it.name);
        match (&it.error, it.leading_seconds) {
            (Some(_), _) => pill(out, "bad", "failing"),
            (None, Some(_)) => pill(out, "good", "leading"),
            (None, None) => pill(out, "idle", "standby"),
        }
        html!(out, "<td>{}<td><code>{}</code>", it.cluster, it.holder.as_deref().unwrap_or("none"));
    }
    if let Some(slots) = &report.slots {
        html!(out, "<tr><th scope=row>Slots<td>");
        match (&slots.error, slots.unowned) {
            (Some(_), _) => pill(out, "bad", "failing"),
            (None, 0) => pill(out, "good", "shared"),
            (None, _) => pill(out, "idle", "moving"),
        }
        let (held, all, error) =
            (slots.held.len(), crate::slots::SLOTS, slots.error.as_deref().unwrap_or(""));
        html!(
            out,
            "<td colspan=2>This replica, one of {}, holds {} of {}. {}",
            slots.replicas,
            held,
            all,
            error
        );
    }
    html!(out, "</table></div></section>");
}

fn end<T>(out: &mut String, list: &Excerpt<T>) {
    html!(out, "</table></div>");
    if list.items.len() < list.matching {
        html!(
            out,
            "<p class=more>The first {} of {}. Filter to find others, or \
             <a href=\"?format=html&amp;limit={}\">show up to {}</a>.",
            list.items.len(),
            list.matching,
            HIGHEST_LIMIT,
            HIGHEST_LIMIT
        );
    }
    html!(out, "</section>");
}

fn pill(out: &mut String, tone: &str, text: &str) {
    html!(out, "<span class=\"pill {}\">{}</span>", tone, text);
}

fn number(out: &mut String, value: u64, class: &str) {
    html!(out, "<td class=\"n {}\">{}", if value == 0 { "zero" } else { class }, value);
}

fn scope(watch: &Watch) -> String {
    let namespace = if watch.namespace.is_empty() { "cluster-wide" } else { &watch.namespace };
    let parts = [namespace, &watch.selector, if watch.metadata_only { "metadata" } else { "" }];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// A duration in its two largest units.
fn span(seconds: f64) -> String {
    match seconds.round() as u64 {
        0 => "<1s".into(),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m {}s", s / 60, s % 60),
        s @ ..86400 => format!("{}h {}m", s / 3600, s / 60 % 60),
        s => format!("{}d {}h", s / 86400, s / 3600 % 24),
    }
}
