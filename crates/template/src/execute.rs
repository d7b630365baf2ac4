//! Runs a parsed template for one input.

use std::mem;

use crate::budget::{MAX_RECURSION, Text};
use crate::error::{Error, Result};
use crate::functions::{self, Function, Runtime};
use crate::go::print;
use crate::syntax::{Body, Branch, Kind, Node, Operand, Pipeline, Template, Term};
use crate::value::{Element, Value};

pub(crate) fn execute(
    template: &Template<'_>,
    input: &Value,
    runtime: &Runtime,
) -> Result<String, Error> {
    runtime.begin_rendering();
    let out = Text::new(&runtime.budget);
    let mut run = Run { template, input, runtime, out, variables: Vec::new(), depth: 0, line: 1 };
    let dot = if template.has_inputs { Value::Nil } else { input.clone() };
    match run.body(&template.main, dot) {
        Ok(()) => Ok(run.out.finish()),
        Err(cause) => Err(Error::at(run.line, cause)),
    }
}

struct Run<'a> {
    template: &'a Template<'a>,
    input: &'a Value,
    runtime: &'a Runtime,
    out: Text<'a>,
    variables: Vec<Value>,
    depth: usize,
    line: usize,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Run<'_> {
    fn body(&mut self, body: &Body<'_>, dot: Value) -> Result<()> {
        self.runtime.budget.steps(body.slots / 8)?;
        let outer = mem::replace(&mut self.variables, vec![dot.clone(); body.slots]);
        self.nodes(&body.nodes, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn nodes(&mut self, nodes: &[Node<'_>], dot: &Value) -> Result<Flow> {
        self.descend()?;
        let mut flow = Flow::Next;
        let mut nodes = nodes.iter();
        while flow == Flow::Next
            && let Some(node) = nodes.next()
        {
            self.line = node.line;
            self.runtime.budget.steps(1)?;
            flow = match &node.kind {
                Kind::Text(text) => self.out.push(text).map(|()| Flow::Next),
                Kind::Action(pipeline) => self.action(pipeline, dot),
                Kind::Choice(branches, otherwise) => self.choice(branches, otherwise, dot),
                Kind::Range(branch, otherwise) => self.range(branch, otherwise, dot),
                Kind::Template(name, pipeline) => self.include(name, pipeline.as_ref(), dot),
                Kind::Break => Ok(Flow::Break),
                Kind::Continue => Ok(Flow::Continue),
            }?;
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_RECURSION {
            return Err(format!("the template recurses deeper than {MAX_RECURSION} levels"));
        }
        self.runtime.budget.steps(1)
    }

    fn action(&mut self, pipeline: &Pipeline<'_>, dot: &Value) -> Result<Flow> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.targets.is_empty() => {}
            Value::Nil => self.out.push("<no value>")?,
            Value::Bytes(_) => return Err("the text to print is not valid UTF-8".into()),
            value if let Some(escape) = self.runtime.escape => {
                let mut text = Text::new(&self.runtime.budget);
                print::value(&mut text, &value)?;
                self.out.push(&escape(&text.finish()))?;
            }
            value => print::value(&mut self.out, &value)?,
        }
        Ok(Flow::Next)
    }

    fn choice(
        &mut self,
        branches: &[Branch<'_>],
        otherwise: &[Node<'_>],
        dot: &Value,
    ) -> Result<Flow> {
        for branch in branches {
            self.line = branch.line;
            let value = self.pipeline(&branch.pipeline, dot)?;
            if value.is_true() {
                return self.nodes(&branch.nodes, if branch.sets_dot { &value } else { dot });
            }
        }
        self.nodes(otherwise, dot)
    }

    fn range(&mut self, branch: &Branch<'_>, otherwise: &[Node<'_>], dot: &Value) -> Result<Flow> {
        let over = self.pipeline(&branch.pipeline, dot)?;
        let targets = &branch.pipeline.targets[..];
        let mut pairs = self.pairs(&over, targets.len())?.peekable();
        if pairs.peek().is_none() {
            // As in Go, a `break` here ends this range, not the one around it.
            let flow = self.nodes(otherwise, dot)?;
            return Ok(if flow == Flow::Break { Flow::Next } else { flow });
        }
        for (key, item) in pairs {
            for (&slot, value) in targets.iter().rev().zip([item.clone(), key]) {
                self.variables[slot] = value;
            }
            if self.nodes(&branch.nodes, &item)? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn pairs<'v>(
        &self,
        over: &'v Value,
        targets: usize,
    ) -> Result<Box<dyn Iterator<Item = (Value, Value)> + 'v>> {
        Ok(match over {
            Value::Nil => Box::new(std::iter::empty()),
            Value::List(list) => Box::new((0..).map(Value::int).zip(list.items.iter().cloned())),
            Value::Map(map) => {
                // A copy, since the loop may change the map.
                let entries = map.entries.borrow();
                self.runtime.budget.steps(entries.len())?;
                let pairs =
                    entries.iter().map(|(key, item)| (Value::Str(key.clone()), item.clone()));
                Box::new(pairs.collect::<Vec<_>>().into_iter())
            }
            &Value::Int(count, width) if targets < 2 => {
                Box::new((0..count).map(move |n| (Value::Nil, Value::Int(n, width))))
            }
            _ => return Err(format!("range cannot iterate over this {}", over.type_name())),
        })
    }

    fn include(
        &mut self,
        name: &str,
        pipeline: Option<&Pipeline<'_>>,
        dot: &Value,
    ) -> Result<Flow> {
        self.runtime.budget.steps(name.len() / 64)?;
        let body = self.template.defined.get(name);
        let body = body.ok_or_else(|| format!("template {name:?} not defined"))?;
        let dot = pipeline.map_or(Ok(Value::Nil), |pipeline| self.pipeline(pipeline, dot))?;
        self.body(body, dot).map(|()| Flow::Next)
    }

    fn pipeline(&mut self, pipeline: &Pipeline<'_>, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Value::Nil)) {
                return Err("nil is not a command".into());
            }
            piped = Some(self.command(&command.head, &command.args, piped, dot)?);
        }
        let value = piped.unwrap_or_default();
        for &slot in &pipeline.targets {
            self.variables[slot] = value.clone();
        }
        Ok(value)
    }

    fn command(
        &mut self,
        head: &Operand<'_>,
        args: &[Operand<'_>],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        self.runtime.budget.steps(1)?;
        let mut value = match &head.term {
            Term::Function(function) if head.fields.is_empty() => {
                return self.call(function, None, args, piped, dot);
            }
            Term::Function(function) => self.call(function, None, &[], None, dot)?,
            Term::Dot => dot.clone(),
            Term::Constant(value) => value.clone(),
            Term::Variable(slot) => self.variables[*slot].clone(),
            Term::Group(pipeline) => {
                self.descend()?;
                let value = self.pipeline(pipeline, dot)?;
                self.depth -= 1;
                value
            }
        };
        for (index, name) in head.fields.iter().enumerate() {
            self.runtime.budget.steps(1 + name.len() / 64)?;
            value = match functions::method(&value, name) {
                Some(method) if index + 1 == head.fields.len() => {
                    return self.call(method, Some(value), args, piped, dot);
                }
                Some(method) => self.call(method, Some(value), &[], None, dot)?,
                None => field(&value, name)?,
            };
        }
        if !args.is_empty() || piped.is_some() {
            return Err("only a function takes arguments".into());
        }
        Ok(value)
    }

    fn call(
        &mut self,
        function: &Function,
        receiver: Option<Value>,
        args: &[Operand<'_>],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let mut values = Vec::from_iter(receiver);
        function.check_count(values.len() + args.len() + usize::from(piped.is_some()))?;
        for arg in args {
            let mut value = self.command(arg, &[], None, dot)?;
            if function.is_decided_by(&value) {
                return Ok(value);
            }
            if matches!(arg.term, Term::Constant(_)) {
                value = function.adapt_constant(values.len(), value);
            }
            values.push(value);
        }
        values.extend(piped);
        function.call(values, self.input, self.runtime)
    }
}

fn field(value: &Value, name: &str) -> Result<Value> {
    match value {
        Value::Map(map) => {
            let found = map.entries.borrow().get(name).cloned();
            let zero = || (map.in_input && map.element == Element::String).then(|| "".into());
            found.or_else(zero).ok_or_else(|| format!("map has no entry for key {name:?}"))
        }
        Value::Nil => Err(format!("nil has no entry for key {name:?}")),
        _ => Err(format!("a value of type {} has no field {name:?}", value.type_name())),
    }
}
