//! Builds the tree. Functions and variables are resolved here, so an unknown one is an
//! error even in a branch that never runs.

use std::collections::HashMap;
use std::mem;

use super::Dialect;
use super::lexer::{Lexeme, Token, lex};
use super::{Body, Branch, Command, Kind, Node, Operand, Pipeline, Template, Term};
use crate::budget::{MAX_NESTING, MAX_VARIABLES};
use crate::error::{Error, Result};
use crate::go::strconv;
use crate::value::Value;

pub(crate) fn parse(source: &str, dialect: Dialect) -> Result<Template<'_>, Error> {
    let mut parser = Parser { dialect, lexemes: lex(source, dialect)?, ..Parser::default() };
    match parser.body(Stop::Source) {
        Ok(main) => Ok(Template { has_inputs: dialect.has_inputs, main, defined: parser.defined }),
        Err(cause) => Err(Error::at(parser.line, cause)),
    }
}

#[derive(Default)]
struct Parser<'s> {
    dialect: Dialect,
    lexemes: Vec<Lexeme<'s>>,
    position: usize,
    /// Of the token last taken.
    line: usize,
    depth: usize,
    scope: Scope<'s>,
    defined: HashMap<String, Body<'s>>,
}

#[derive(Default)]
struct Scope<'s> {
    variables: Vec<&'s str>,
    slots: usize,
    loops: usize,
}

/// What ends a run of nodes.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Source,
    End,
    Else,
}

impl<'s> Parser<'s> {
    fn body(&mut self, until: Stop) -> Result<Body<'s>> {
        let outer =
            mem::replace(&mut self.scope, Scope { variables: vec!["$"], slots: 1, loops: 0 });
        let nodes = self.nodes_until(until)?;
        Ok(Body { nodes, slots: mem::replace(&mut self.scope, outer).slots })
    }

    fn nodes_until(&mut self, until: Stop) -> Result<Vec<Node<'s>>> {
        match self.nodes()? {
            (nodes, stop) if stop == until => Ok(nodes),
            (_, Stop::Source) => Err(format!("a block has no {}", self.spell("end"))),
            (_, Stop::End) => Err(format!("unexpected {}", self.spell("end"))),
            (_, Stop::Else) => Err(format!("unexpected {}", self.spell("else"))),
        }
    }

    fn nodes(&mut self) -> Result<(Vec<Node<'s>>, Stop)> {
        self.descend()?;
        let in_scope = self.scope.variables.len();
        let mut nodes = Vec::new();
        let stop = loop {
            let token = self.next();
            let line = self.line;
            let kind = match token {
                Token::End => break Stop::Source,
                Token::Text(text) => Kind::Text(text),
                _ if self.take(Token::Word("else")) => break Stop::Else,
                _ if self.take(Token::Word("end")) => break self.close(Stop::End)?,
                _ if self.depth == 1 && self.take(Token::Word("define")) => {
                    let name = self.name()?;
                    self.close(())?;
                    self.define(name)?;
                    continue;
                }
                _ => self.action()?,
            };
            nodes.push(Node { line, kind });
        };
        self.scope.variables.truncate(in_scope);
        self.depth -= 1;
        Ok((nodes, stop))
    }

    fn action(&mut self) -> Result<Kind<'s>> {
        let Token::Word(
            keyword @ ("if" | "with" | "range" | "template" | "block" | "break" | "continue"),
        ) = self.peek(0).token
        else {
            return Ok(Kind::Action(self.pipeline(Token::Close, 1)?));
        };
        self.next();
        match keyword {
            "if" | "with" | "range" => self.control(keyword),
            "template" | "block" => {
                let name = self.name()?;
                let bare = keyword == "template" && self.take(Token::Close);
                let pipeline = if bare { None } else { Some(self.pipeline(Token::Close, 1)?) };
                if keyword == "block" {
                    self.define(name.clone())?;
                }
                Ok(Kind::Template(name, pipeline))
            }
            _ if self.scope.loops == 0 => {
                Err(format!("{} outside {}", self.spell(keyword), self.spell("range")))
            }
            "break" => self.close(Kind::Break),
            _ => self.close(Kind::Continue),
        }
    }

    fn control(&mut self, keyword: &'s str) -> Result<Kind<'s>> {
        let in_scope = self.scope.variables.len();
        let loops = usize::from(keyword == "range");
        let mut branches = Vec::new();
        let otherwise = loop {
            let line = self.line;
            let pipeline = self.pipeline(Token::Close, 1 + loops)?;
            self.scope.loops += loops;
            let (nodes, stop) = self.nodes()?;
            self.scope.loops -= loops;
            branches.push(Branch { line, sets_dot: keyword != "if", pipeline, nodes });
            match stop {
                Stop::Source => {
                    return Err(format!(
                        "the {keyword} of line {line} has no {}",
                        self.spell("end")
                    ));
                }
                Stop::End => break Vec::new(),
                Stop::Else if loops == 0 && self.take(Token::Word(keyword)) => {}
                Stop::Else => {
                    self.close(())?;
                    break self.nodes_until(Stop::End)?;
                }
            }
        };
        self.scope.variables.truncate(in_scope);
        Ok(match loops {
            0 => Kind::Choice(branches, otherwise),
            _ => Kind::Range(branches.remove(0), otherwise),
        })
    }

    fn define(&mut self, name: String) -> Result<()> {
        let body = self.body(Stop::End)?;
        let blank = |body: &Body<'_>| {
            body.nodes.iter().all(|node| matches!(node.kind, Kind::Text(t) if t.trim().is_empty()))
        };
        match self.defined.get(&name) {
            Some(_) if blank(&body) => {}
            Some(old) if !blank(old) => return Err(format!("template {name:?} is defined twice")),
            _ => _ = self.defined.insert(name, body),
        }
        Ok(())
    }

    fn name(&mut self) -> Result<String> {
        match self.next() {
            Token::Literal(text) if let Value::Str(name) = constant(text)? => Ok(name.to_string()),
            _ => Err("a template's name must be a quoted string".into()),
        }
    }

    fn pipeline(&mut self, end: Token<'s>, max_targets: usize) -> Result<Pipeline<'s>> {
        let (names, declares) = self.targets(max_targets)?;
        let mut commands = Vec::new();
        while !self.take(end) {
            let head = self.operand()?;
            if !commands.is_empty() && matches!(head.term, Term::Constant(_)) {
                return Err("a constant cannot take a piped value".into());
            }
            let mut args = Vec::new();
            while !self.take(Token::Sign("|")) && self.peek(0).token != end {
                if !self.peek(0).after_space {
                    return Err(unexpected(self.next(), self.dialect));
                }
                args.push(self.operand()?);
            }
            commands.push(Command { head, args });
        }
        if commands.is_empty() {
            return Err("a value is missing".into());
        }
        // Only now, because in `$x := $x` the right one is the outer variable.
        let slot = |name| if declares { self.declare(name) } else { self.variable(name) };
        Ok(Pipeline { targets: names.into_iter().map(slot).collect::<Result<_>>()?, commands })
    }

    /// Takes `$a :=`, `$a =` or `$a, $b :=`, and says whether they are new variables.
    fn targets(&mut self, max: usize) -> Result<(Vec<&'s str>, bool)> {
        let mut names = Vec::new();
        while let Token::Variable(name) = self.peek(0).token
            && let Token::Sign(sign @ (":=" | "=" | ",")) = self.peek(1).token
            && names.len() < max
        {
            self.position += 2;
            names.push(name);
            if sign != "," {
                return Ok((names, sign == ":="));
            }
        }
        if names.is_empty() {
            Ok((names, false))
        } else {
            Err("too many variables before :=".into())
        }
    }

    fn operand(&mut self) -> Result<Operand<'s>> {
        let mut fields = Vec::new();
        let term = match self.next() {
            Token::Sign(".") => Term::Dot,
            Token::Field(field) => {
                fields.push(field);
                Term::Dot
            }
            Token::Variable(name) => Term::Variable(self.variable(name)?),
            Token::Literal(text) => Term::Constant(constant(text)?),
            Token::Word("nil") => Term::Constant(Value::Nil),
            Token::Word(word @ ("true" | "false")) => Term::Constant(Value::Bool(word == "true")),
            Token::Word(name) => Term::Function(
                self.dialect
                    .function(name)
                    .ok_or_else(|| format!("function {name:?} not defined"))?,
            ),
            Token::Sign("(") => {
                self.descend()?;
                let pipeline = self.pipeline(Token::Sign(")"), 1)?;
                self.depth -= 1;
                Term::Group(pipeline)
            }
            token => return Err(unexpected(token, self.dialect)),
        };
        while let Lexeme { token: Token::Field(field), after_space: false, .. } = self.peek(0) {
            if matches!(term, Term::Constant(_)) {
                return Err(format!("a constant has no field {field}"));
            }
            self.next();
            fields.push(field);
        }
        Ok(Operand { term, fields })
    }

    fn declare(&mut self, name: &'s str) -> Result<usize> {
        let slot = self.scope.variables.len();
        if slot > MAX_VARIABLES {
            return Err(format!("more than {MAX_VARIABLES} variables are in scope"));
        }
        self.scope.variables.push(name);
        self.scope.slots = self.scope.slots.max(slot + 1);
        Ok(slot)
    }

    fn variable(&self, name: &str) -> Result<usize> {
        let slot = self.scope.variables.iter().rposition(|known| *known == name);
        slot.ok_or_else(|| format!("undefined variable {name}"))
    }

    fn descend(&mut self) -> Result<()> {
        if self.depth > MAX_NESTING {
            return Err(format!("the template nests deeper than {MAX_NESTING} levels"));
        }
        self.depth += 1;
        Ok(())
    }

    fn close<T>(&mut self, parsed: T) -> Result<T> {
        match self.next() {
            Token::Close => Ok(parsed),
            token => Err(unexpected(token, self.dialect)),
        }
    }

    fn peek(&self, ahead: usize) -> Lexeme<'s> {
        let end = Lexeme { token: Token::End, line: self.line, after_space: false };
        self.lexemes.get(self.position + ahead).copied().unwrap_or(end)
    }

    fn next(&mut self) -> Token<'s> {
        let lexeme = self.peek(0);
        self.position += 1;
        self.line = lexeme.line;
        lexeme.token
    }

    fn spell(&self, keyword: &str) -> String {
        format!("{} {keyword} {}", self.dialect.open, self.dialect.close)
    }

    fn take(&mut self, token: Token<'s>) -> bool {
        self.peek(0).token == token && self.next() == token
    }
}

fn unexpected(token: Token<'_>, dialect: Dialect) -> String {
    let text = match token {
        Token::Open => dialect.open,
        Token::Close => dialect.close,
        Token::End => "end of the template",
        Token::Text(text) | Token::Word(text) | Token::Field(text) => text,
        Token::Variable(text) | Token::Literal(text) | Token::Sign(text) => text,
    };
    format!("unexpected {text} in an action")
}

fn constant(text: &str) -> Result<Value> {
    let inner = || &text[1..text.len() - 1];
    let value = if text.starts_with('`') {
        Some(inner().replace('\r', "").as_str().into())
    } else if text.starts_with('"') {
        strconv::unescape(inner()).map(|bytes| Value::from_bytes(&bytes))
    } else if text.starts_with('\'') {
        strconv::unescape(inner()).and_then(|bytes| match bytes[..] {
            [byte] => Some(Value::int(byte.into())),
            _ => Some(Value::int(
                u32::from(str::from_utf8(&bytes).ok()?.parse::<char>().ok()?).into(),
            )),
        })
    } else if let Some(int) = strconv::parse_prefixed_int(&text.replace('_', "")) {
        i64::try_from(int).ok().map(Value::int)
    } else if text.contains(['.', 'e', 'E']) {
        text.replace('_', "").parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
    } else {
        None
    };
    value.ok_or_else(|| format!("malformed constant {text}"))
}
