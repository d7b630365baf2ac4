use std::path::Path;

use anyhow::{Result, ensure};
use pulldown_cmark::{Event, Tag, TagEnd};

use crate::{pages, parse, read, root};

/// The anchors that GitHub gives to a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in parse(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn relative_links(text: &str) -> Vec<String> {
    let links = parse(text).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    links.filter(|link| !link.contains(':')).map(|link| link.to_string()).collect()
}

fn follow(page: &Path, link: &str) -> Result<()> {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    ensure!(target.exists(), "no such file");
    ensure!(
        anchor.is_empty() || anchors(&read(&target)?).iter().any(|it| it == anchor),
        "no such heading"
    );
    Ok(())
}

#[test]
fn every_relative_link_and_anchor_resolves() -> Result<()> {
    let (mut followed, mut broken) = (0, Vec::new());
    for page in pages(&root()?)? {
        for link in relative_links(&read(&page)?) {
            followed += 1;
            if let Err(cause) = follow(&page, &link) {
                broken.push(format!("{}: {link}: {cause}", page.display()));
            }
        }
    }
    assert!(followed > 0 && broken.is_empty(), "{}", broken.join("\n"));
    Ok(())
}
