//! The budget of one evaluation, and the functions through which the tree spends it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use cel::common::types::{CelBool, CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext};

use crate::cel::{Error, guarded};

pub(crate) const STEP: &str = "@step";
pub(crate) const WEIGH: &str = "@weigh";
pub(crate) const GUARD: &str = "@guard";

/// What a value weighs apart from its text.
pub(crate) const ELEMENT: usize = 64;
pub(crate) const MAX_VALUE_DEPTH: usize = 128;
const MAX_STEPS: usize = 250_000;
const MAX_BYTES: usize = 64 << 20;

pub(crate) type Outcome<T> = Result<T, ExecutionError>;
type Function =
    Box<dyn for<'b, 'v> Fn(&mut FunctionContext<'b, 'v>) -> Outcome<CowVal<'b, 'v>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Meter {
    steps: AtomicUsize,
    bytes: AtomicUsize,
    exceeded: OnceLock<Error>,
}

impl Meter {
    pub(crate) fn install(self: &Arc<Self>, context: &mut Context<'_, '_>) -> Result<(), Error> {
        let meter = Arc::clone(self);
        let step: Function = Box::new(move |_| {
            meter.steps(1)?;
            Ok(CowVal::Borrowed(&CelBool::TRUE))
        });
        let meter = Arc::clone(self);
        let weigh: Function = Box::new(move |call| {
            let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
            meter.weigh(value.as_ref(), 0)?;
            Ok(value)
        });
        let meter = Arc::clone(self);
        let guard: Function = Box::new(move |call| guarded::call(&meter, call));
        [(STEP, step), (WEIGH, weigh), (GUARD, guard)]
            .into_iter()
            .try_for_each(|(name, function)| context.add_function(name, function))
            .map_err(Error::new)
    }

    pub(crate) fn verdict(&self) -> Result<(), Error> {
        self.exceeded.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn steps(&self, steps: usize) -> Outcome<()> {
        if add(&self.steps, steps) > MAX_STEPS || self.exceeded.get().is_some() {
            return Err(self.refuse(format!("the evaluation takes more than {MAX_STEPS} steps")));
        }
        Ok(())
    }

    pub(crate) fn bytes(&self, bytes: usize) -> Outcome<()> {
        if add(&self.bytes, bytes) > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(self.refuse(format!("the evaluation handles more than {limit} MiB")));
        }
        Ok(())
    }

    pub(crate) fn weigh(&self, value: &dyn Val, depth: usize) -> Outcome<()> {
        if depth > MAX_VALUE_DEPTH {
            return Err(self.refuse(format!("a value nests deeper than {MAX_VALUE_DEPTH} levels")));
        }
        self.bytes(ELEMENT)?;
        if let Some(text) = value.downcast_ref::<CelString>() {
            self.bytes(text.inner().len())
        } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
            self.bytes(bytes.inner().len())
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            list.inner().iter().try_for_each(|item| self.weigh(item.as_ref(), depth + 1))
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            map.inner().iter().try_for_each(|(key, item)| {
                self.weigh(key.inner(), depth + 1)?;
                self.weigh(item.as_ref(), depth + 1)
            })
        } else if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(|o| o.option()) {
            self.weigh(inner, depth + 1)
        } else {
            Ok(())
        }
    }

    /// Ends the evaluation: every later step fails too.
    pub(crate) fn refuse(&self, why: String) -> ExecutionError {
        self.exceeded.get_or_init(|| Error::new(why));
        ExecutionError::InternalError(String::new())
    }
}

/// Atomic only because the interpreter asks for `Sync` functions; one thread counts.
fn add(counter: &AtomicUsize, amount: usize) -> usize {
    let total = counter.load(Ordering::Relaxed).saturating_add(amount);
    counter.store(total, Ordering::Relaxed);
    total
}
