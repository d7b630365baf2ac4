//! Regular expressions in RE2's syntax.

use std::rc::Rc;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::{Call, Function, function as f};
use crate::budget::{MAX_COMPILED_PATTERN, MAX_PATTERN};
use crate::error::Result;
use crate::go::re2::{quote, translate};
use crate::value::{Element, Value};

const CACHED_PATTERNS: usize = 32;
const MAX_GROUPS: usize = 64;

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["regexMatch"], "ss", |c| is_match(c).or(Ok(Value::Bool(false)))),
    f(&["mustRegexMatch"], "ss", is_match),
    f(&["regexFind", "mustRegexFind"], "ss", |c| {
        let text = c.str(1);
        c.text(compile(c)?.find(&*text).map_or("", |found| &text[found.range()]))
    }),
    f(&["regexFindAll", "mustRegexFindAll"], "ssi", |c| {
        let (regex, text) = (compile(c)?, c.str(1));
        let all = regex.find_iter(&*text).take(c.limit(2)).map(|found| {
            pay_for_next(c, &regex, found.end())?;
            c.text(&text[found.range()])
        });
        let all = c.try_list(Element::String, all)?;
        Ok(if all.is_true() { all } else { Value::nil_list(Element::String) })
    }),
    f(&["regexReplaceAll", "mustRegexReplaceAll"], "sss", |c| replace(c, true)),
    f(&["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"], "sss", |c| replace(c, false)),
    f(&["regexSplit", "mustRegexSplit"], "ssi", split),
    f(&["regexQuoteMeta"], "s", |c| c.text(quote(&c.str(0)))),
];

fn is_match(call: &Call<'_>) -> Result<Value> {
    Ok(Value::Bool(compile(call)?.is_match(&*call.str(1))))
}

fn replace(call: &Call<'_>, expands: bool) -> Result<Value> {
    let (regex, text, replacement) = (compile(call)?, call.str(1), call.str(2));
    let references = if expands { replacement.matches('$').count() } else { 0 };
    let mut out = call.buffer();
    let mut copied = 0;
    for groups in regex.captures_iter(&*text) {
        let Some(found) = groups.get_match() else { break };
        pay_for_next(call, &regex, found.end())?;
        out.push(&text[copied..found.start()])?;
        copied = found.end();
        if references == 0 {
            out.push(&replacement)?;
        } else {
            call.budget
                .bytes(references.saturating_mul(found.len()).saturating_add(replacement.len()))?;
            out.push(&groups.interpolate_string(&text, &replacement))?;
        }
    }
    out.push(&text[copied..])?;
    call.text(out.finish())
}

fn split(call: &Call<'_>) -> Result<Value> {
    let (regex, text, limit) = (compile(call)?, call.str(1), call.limit(2));
    if limit == 0 {
        return Ok(Value::nil_list(Element::String));
    }
    if text.is_empty() && !call.bytes(0).is_empty() {
        return call.strings([""].into_iter());
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in regex.find_iter(&*text).take(limit) {
        if parts.len() == limit - 1 {
            break;
        }
        pay_for_next(call, &regex, found.end())?;
        end = found.start();
        if found.end() > 0 {
            parts.push(&text[start..end]);
        }
        start = found.end();
    }
    if end != text.len() {
        parts.push(&text[start..]);
    }
    call.strings(parts.into_iter())
}

/// Compiles the first argument, and pays for one search of the second.
fn compile(call: &Call<'_>) -> Result<Rc<Regex>> {
    let pattern = call.str(0);
    let mut cache = call.runtime.patterns.borrow_mut();
    let regex = match cache.get(&*pattern) {
        Some(regex) => regex.clone(),
        None => {
            let regex = Rc::new(build(call, &pattern)?);
            if cache.len() == CACHED_PATTERNS {
                cache.clear();
            }
            cache.insert(pattern.into(), regex.clone());
            regex
        }
    };
    call.budget.steps(weight(&regex).saturating_mul(call.bytes(1).len()) / 16)?;
    Ok(regex)
}

fn build(call: &Call<'_>, pattern: &str) -> Result<Regex> {
    let too_large = || call.budget.refuse("the regular expression is too large".into());
    if pattern.len() > MAX_PATTERN {
        return too_large();
    }
    call.budget.steps(200 + 10 * pattern.len())?;
    // Folding the case of a wide Unicode class takes milliseconds, however short its text.
    if pattern.contains("(?") {
        let escapes = [r"\p", r"\P", r"\x"].map(|escape| pattern.matches(escape).count());
        let wide = pattern.matches(|c: char| !c.is_ascii()).count() + escapes.iter().sum::<usize>();
        call.budget.steps(wide * 20_000)?;
    }
    let limits = Regex::config()
        .nfa_size_limit(Some(MAX_COMPILED_PATTERN))
        .hybrid_cache_capacity(MAX_COMPILED_PATTERN / 4);
    let syntax = syntax::Config::new().nest_limit(50).octal(true);
    match Regex::builder().configure(limits).syntax(syntax).build(&translate(pattern)?) {
        Ok(regex) if regex.captures_len() > MAX_GROUPS + 1 => too_large(),
        Ok(regex) => call.budget.steps(regex.memory_usage() / 16).map(|()| regex),
        Err(error) if error.size_limit().is_some() => too_large(),
        Err(error) => {
            let detail = error.syntax_error().map(ToString::to_string).unwrap_or_default();
            let cause = detail.rsplit("error: ").next().unwrap_or_default();
            Err(format!("invalid regular expression: {cause}"))
        }
    }
}

/// At worst every state of the automaton looks at every byte, and copies every group.
fn weight(regex: &Regex) -> usize {
    (1 + regex.memory_usage() / 1024) * (1 + regex.captures_len() / 8)
}

/// Each further search may read to the end of the text, though few do.
fn pay_for_next(call: &Call<'_>, regex: &Regex, from: usize) -> Result<()> {
    let left = call.bytes(1).len().saturating_sub(from);
    call.budget.steps(4 + weight(regex).saturating_mul(left) / 128)
}
