//! JSON to CEL values and back.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString,
    CelUInt,
};
use cel::common::value::Val;
use serde_json::{Number, Value};

use crate::cel::Error;
use crate::cel::meter::MAX_VALUE_DEPTH;

pub(crate) fn to_cel<'v>(value: &'v Value, depth: usize) -> Result<Box<dyn Val + 'v>, Error> {
    if depth > MAX_VALUE_DEPTH {
        return Err(Error::new(format!("a variable nests deeper than {MAX_VALUE_DEPTH} levels")));
    }
    Ok(match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (_, Some(uint)) => Box::new(CelUInt::from(uint)),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => {
            let items = items.iter().map(|item| to_cel(item, depth + 1));
            Box::new(CelList::from(items.collect::<Result<Vec<_>, _>>()?))
        }
        Value::Object(fields) => {
            let mut map = HashMap::with_capacity(fields.len());
            for (key, item) in fields {
                map.insert(CelMapKey::from(key.as_str()), to_cel(item, depth + 1)?);
            }
            Box::new(CelMap::from(map))
        }
    })
}

/// The meter has bounded the value's size and depth.
pub(crate) fn from_cel(value: &dyn Val) -> Result<Value, Error> {
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return optional.option().map_or(Ok(Value::Null), from_cel);
    }
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().map(|item| from_cel(item.as_ref())).collect();
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let entries = map.inner().iter().map(|(key, item)| match from_cel(key.inner())? {
            Value::String(key) => Ok((key, from_cel(item.as_ref())?)),
            key => Ok((key.to_string(), from_cel(item.as_ref())?)),
        });
        return entries.collect();
    }
    let scalar = match cel::Value::try_from(value) {
        Ok(cel::Value::Null) => Some(Value::Null),
        Ok(cel::Value::Bool(flag)) => Some(flag.into()),
        Ok(cel::Value::Int(int)) => Some(int.into()),
        Ok(cel::Value::UInt(uint)) => Some(uint.into()),
        Ok(cel::Value::Float(float)) => Number::from_f64(float).map(Value::Number),
        Ok(cel::Value::String(text)) => Some(text.as_str().into()),
        Ok(cel::Value::Timestamp(time)) => Some(time.to_rfc3339().into()),
        _ => None,
    };
    scalar.ok_or_else(|| {
        Error::new(format!("the result, of type {}, has no JSON form", value.get_type().name()))
    })
}
