//! Splits a template into text and the words of its actions.

use super::Dialect;
use crate::budget::MAX_TOKENS;
use crate::error::{Error, Result};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Text(&'s str),
    Open,
    Close,
    Word(&'s str),
    /// Without its dot.
    Field(&'s str),
    Variable(&'s str),
    /// A number, string or character, as written.
    Literal(&'s str),
    /// One of `. | ( ) , = :=`.
    Sign(&'s str),
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Lexeme<'s> {
    pub(super) token: Token<'s>,
    pub(super) line: usize,
    pub(super) after_space: bool,
}

pub(super) fn lex(source: &str, dialect: Dialect) -> Result<Vec<Lexeme<'_>>, Error> {
    let mut lexer = Lexer { dialect, rest: source, line: 1, lexemes: Vec::new() };
    lexer.run().map_err(|cause| Error::at(lexer.line, cause))?;
    Ok(lexer.lexemes)
}

struct Lexer<'s> {
    dialect: Dialect,
    rest: &'s str,
    line: usize,
    lexemes: Vec<Lexeme<'s>>,
}

impl<'s> Lexer<'s> {
    fn run(&mut self) -> Result<()> {
        while let Some((text, action)) = self.rest.split_once(self.dialect.open) {
            let trims = action.strip_prefix('-').is_some_and(|rest| rest.starts_with(SPACE));
            let kept = if trims { text.trim_end_matches(SPACE) } else { text };
            if !kept.is_empty() {
                self.emit(Token::Text(kept), false)?;
            }
            self.advance(text.len() + self.dialect.open.len() + if trims { 2 } else { 0 });
            if let Some(comment) = self.rest.strip_prefix("/*") {
                self.advance(comment.find("*/").ok_or("unclosed comment")? + 4);
                if !self.close() {
                    return Err("a comment ends before its closing delimiter".into());
                }
            } else {
                self.action()?;
            }
        }
        if !self.rest.is_empty() {
            self.emit(Token::Text(self.rest), false)?;
        }
        self.emit(Token::End, false)
    }

    fn action(&mut self) -> Result<()> {
        self.emit(Token::Open, false)?;
        let mut after_space = false;
        loop {
            let line = self.line;
            if self.close() {
                self.lexemes.push(Lexeme { token: Token::Close, line, after_space });
                return Ok(());
            }
            if self.rest.starts_with(SPACE) {
                self.advance(1);
                after_space = true;
                continue;
            }
            let (token, length) = token(self.rest)?;
            self.emit(token, after_space)?;
            self.advance(length);
            after_space = false;
        }
    }

    /// Takes a closing delimiter, with the space that it trims.
    fn close(&mut self) -> bool {
        let close = self.dialect.close;
        let trimmed = || self.rest.strip_prefix(SPACE)?.strip_prefix('-')?.strip_prefix(close);
        let after =
            self.rest.strip_prefix(close).or_else(|| Some(trimmed()?.trim_start_matches(SPACE)));
        after.map(|after| self.advance(self.rest.len() - after.len())).is_some()
    }

    fn advance(&mut self, length: usize) {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
    }

    fn emit(&mut self, token: Token<'s>, after_space: bool) -> Result<()> {
        if self.lexemes.len() >= MAX_TOKENS {
            return Err(format!("the template has more than {MAX_TOKENS} words"));
        }
        self.lexemes.push(Lexeme { token, line: self.line, after_space });
        Ok(())
    }
}

fn token(text: &str) -> Result<(Token<'_>, usize)> {
    let in_word = |c: char| c == '_' || c.is_alphanumeric();
    let word_end =
        |from: usize| text[from..].find(|c| !in_word(c)).map_or(text.len(), |n| from + n);
    let mut chars = text.chars();
    let first = chars.next().ok_or("unclosed action")?;
    let second = chars.next().unwrap_or(' ');
    let literal = |end: usize| (Token::Literal(&text[..end]), end);
    Ok(match first {
        '"' | '\'' => literal(quoted_end(text, first).ok_or("unterminated quoted string")?),
        '`' => literal(text[1..].find('`').ok_or("unterminated raw string")? + 2),
        '+' | '-' | '0'..='9' => literal(number_end(text)),
        '.' if second.is_ascii_digit() => literal(number_end(text)),
        '.' if in_word(second) => {
            let end = word_end(1);
            if text[end..].starts_with('-') {
                return Err("a field name cannot hold '-'; use get or index".into());
            }
            (Token::Field(&text[1..end]), end)
        }
        '$' => (Token::Variable(&text[..word_end(1)]), word_end(1)),
        ':' if second == '=' => (Token::Sign(":="), 2),
        '.' | '|' | '(' | ')' | ',' | '=' => (Token::Sign(&text[..1]), 1),
        _ if in_word(first) => (Token::Word(&text[..word_end(0)]), word_end(0)),
        _ => return Err(format!("unexpected {first:?} in an action")),
    })
}

fn quoted_end(text: &str, quote: char) -> Option<usize> {
    let mut chars = text.char_indices().skip(1).take_while(|&(_, c)| c != '\n');
    loop {
        match chars.next()? {
            (_, '\\') => _ = chars.next()?,
            (index, c) if c == quote => return Some(index + 1),
            _ => {}
        }
    }
}

fn number_end(text: &str) -> usize {
    let continues = |pair: &[u8]| match pair[1] {
        b'+' | b'-' => matches!(pair[0], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    1 + text.as_bytes().windows(2).take_while(|pair| continues(pair)).count()
}
