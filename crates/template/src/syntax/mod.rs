//! The syntax tree of a template.

mod dialect;
mod lexer;
mod parser;

use std::collections::HashMap;

pub use self::dialect::Dialect;
use crate::functions::Function;
use crate::value::Value;

/// A parsed template, from [`Dialect::parse`](crate::Dialect::parse).
pub struct Template<'s> {
    pub(crate) has_inputs: bool,
    pub(crate) main: Body<'s>,
    pub(crate) defined: HashMap<String, Body<'s>>,
}

pub(crate) struct Body<'s> {
    pub(crate) nodes: Vec<Node<'s>>,
    /// How many variables are in scope at most. Slot 0 is `$`.
    pub(crate) slots: usize,
}

pub(crate) struct Node<'s> {
    pub(crate) line: usize,
    pub(crate) kind: Kind<'s>,
}

pub(crate) enum Kind<'s> {
    Text(&'s str),
    Action(Pipeline<'s>),
    /// `if` or `with`, with each `else if` or `else with`, and the final `else`.
    Choice(Vec<Branch<'s>>, Vec<Node<'s>>),
    Range(Branch<'s>, Vec<Node<'s>>),
    Template(String, Option<Pipeline<'s>>),
    Break,
    Continue,
}

pub(crate) struct Branch<'s> {
    pub(crate) line: usize,
    pub(crate) sets_dot: bool,
    pub(crate) pipeline: Pipeline<'s>,
    pub(crate) nodes: Vec<Node<'s>>,
}

pub(crate) struct Pipeline<'s> {
    /// The slots of the variables that take the result.
    pub(crate) targets: Vec<usize>,
    pub(crate) commands: Vec<Command<'s>>,
}

pub(crate) struct Command<'s> {
    pub(crate) head: Operand<'s>,
    pub(crate) args: Vec<Operand<'s>>,
}

pub(crate) struct Operand<'s> {
    pub(crate) term: Term<'s>,
    pub(crate) fields: Vec<&'s str>,
}

pub(crate) enum Term<'s> {
    Dot,
    Constant(Value),
    Variable(usize),
    Function(&'static Function),
    Group(Pipeline<'s>),
}
