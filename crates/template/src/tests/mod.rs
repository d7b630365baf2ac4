//! Tests of the engine, in the dialect that the oracle has.

mod against_go;
mod properties;

use serde_json::Value as Json;

use crate::budget::Budget;
use crate::error::Error;
use crate::functions::Runtime;
use crate::value::{Origin, Value};
use crate::{Dialect, execute, yaml};

fn run(source: &str, input: &Json) -> Result<String, Error> {
    let input = Value::from_json(input, Origin::Input, 0).map_err(Error::whole)?;
    let dialect = Dialect::go().delimiters("<<", ">>").all_functions().data_as_inputs();
    execute::execute(&dialect.parse(source)?, &input, &Runtime::default())
}

fn read(text: &str) -> Result<Json, Error> {
    let mut documents = yaml::Reader::default().read(text, &Budget::default())?;
    Ok(documents.pop().map_or(Json::Null, |(_, document)| document))
}
