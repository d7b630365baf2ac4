//! Every limit, and the budget that one engine spends.
//!
//! A *rendering* is one template with one input. Work is paid for before it is done, and
//! nothing is refunded, so the bytes of a rendering also bound the memory that it holds.

use std::cell::{Cell, OnceCell};

use crate::error::Result;

/// What a map takes in memory, roughly.
pub(crate) const MAP_BYTES: usize = 512;
pub(crate) const MIB: usize = 1 << 20;
/// A template, one string, and the output of one rendering.
pub(crate) const MAX_TEXT: usize = 8 * MIB;
/// Blocks and parentheses in a template, and levels of a value.
pub(crate) const MAX_NESTING: usize = 100;
/// Blocks, parentheses and `template` calls that are open at once.
pub(crate) const MAX_RECURSION: usize = 200;
pub(crate) const MAX_VARIABLES: usize = 1_000;
/// Words in the actions of one template.
pub(crate) const MAX_TOKENS: usize = 250_000;
pub(crate) const MAX_PATTERN: usize = 4 << 10;
pub(crate) const MAX_COMPILED_PATTERN: usize = MIB / 2;
/// The estimated memory of one parsed YAML document, and of all.
pub(crate) const MAX_DOCUMENT_MEMORY: usize = 32 * MIB;
pub(crate) const MAX_RESULT_MEMORY: usize = 256 * MIB;

/// Each is for one rendering, and for all.
pub(crate) struct Limits {
    steps: (usize, usize),
    bytes: (usize, usize),
}

impl Limits {
    pub(crate) fn within(steps: usize, mebibytes: usize) -> Self {
        let bytes = mebibytes.saturating_mul(MIB);
        Self { steps: (steps, steps), bytes: (bytes, bytes) }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: (2_000_000, 20_000_000), bytes: (64 * MIB, 256 * MIB) }
    }
}

#[derive(Default)]
pub(crate) struct Budget {
    pub(crate) limits: Limits,
    steps: Counter,
    bytes: Counter,
    inputs_changed: Cell<bool>,
    exceeded: OnceCell<String>,
}

#[derive(Default)]
struct Counter {
    total: Cell<usize>,
    before_rendering: Cell<usize>,
}

impl Counter {
    /// Returns the sums of this rendering and of all.
    fn add(&self, amount: usize) -> (usize, usize) {
        let total = self.total.get().saturating_add(amount);
        self.total.set(total);
        (total - self.before_rendering.get(), total)
    }
}

impl Budget {
    pub(crate) fn begin_rendering(&self) {
        self.steps.before_rendering.set(self.steps.total.get());
        if !self.inputs_changed.get() {
            self.bytes.before_rendering.set(self.bytes.total.get());
        }
    }

    /// What is stored in an input outlives its rendering, so from now on bytes add up.
    pub(crate) fn note_changed_input(&self) {
        self.inputs_changed.set(true);
    }

    pub(crate) fn inputs_changed(&self) -> bool {
        self.inputs_changed.get()
    }

    pub(crate) fn steps(&self, steps: usize) -> Result<()> {
        let (for_one, for_all) = self.limits.steps;
        match self.steps.add(steps) {
            (own, _) if own > for_one => {
                self.refuse(format!("the template takes more than {for_one} steps"))
            }
            (_, all) if all > for_all => {
                self.refuse(format!("the set takes more than {for_all} steps"))
            }
            _ => self.exceeded.get().cloned().map_or(Ok(()), Err),
        }
    }

    pub(crate) fn bytes(&self, bytes: usize) -> Result<()> {
        let (for_one, for_all) = self.limits.bytes;
        match self.bytes.add(bytes) {
            (own, _) if own > for_one => {
                self.refuse(format!("the template handles more than {} MiB", for_one / MIB))
            }
            (_, all) if all > for_all => {
                self.refuse(format!("the set handles more than {} MiB", for_all / MIB))
            }
            _ => Ok(()),
        }
    }

    /// Pays for a visit to a value that lies `depth` levels down.
    pub(crate) fn visit(&self, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return self.too_deep();
        }
        self.steps(1)
    }

    pub(crate) fn too_deep<T>(&self) -> Result<T> {
        self.refuse(format!("a value nests deeper than {MAX_NESTING} levels, or holds itself"))
    }

    /// Checks that a text may grow to `length`.
    pub(crate) fn fits(&self, length: usize) -> Result<()> {
        if length > MAX_TEXT {
            return self.refuse(format!("a text is longer than {} MiB", MAX_TEXT / MIB));
        }
        Ok(())
    }

    /// Fails, and so does every later step: a function that swallows errors cannot hide it.
    pub(crate) fn refuse<T>(&self, why: String) -> Result<T> {
        Err(self.exceeded.get_or_init(|| why).clone())
    }
}

/// A string that pays as it grows.
pub(crate) struct Text<'a> {
    pub(crate) budget: &'a Budget,
    text: String,
}

impl<'a> Text<'a> {
    pub(crate) fn new(budget: &'a Budget) -> Self {
        Self { budget, text: String::new() }
    }

    pub(crate) fn push(&mut self, piece: &str) -> Result<()> {
        self.reserve(piece.len())?;
        self.text.push_str(piece);
        Ok(())
    }

    pub(crate) fn repeat(&mut self, piece: &str, count: usize) -> Result<()> {
        self.reserve(piece.len().saturating_mul(count))?;
        self.text.push_str(&piece.repeat(count));
        Ok(())
    }

    fn reserve(&self, bytes: usize) -> Result<()> {
        self.budget.fits(self.text.len().saturating_add(bytes))?;
        self.budget.bytes(bytes.max(1))
    }

    /// The number of characters on the last line.
    pub(crate) fn column(&self) -> usize {
        self.text.chars().rev().take_while(|c| *c != '\n').count()
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}
