//! Calls a guest's own typed exports, with JSON converted by their types.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use wasmtime::ValType;
use wasmtime::component::{self, Type, Val};

use super::instance::InstanceExports;
use super::{GuestStop, Instance, Outcome};
use crate::values::text;

/// The host converts the JSON, so it charges about what the guest's own parser would use for each byte.
const FUEL_PER_BYTE: u64 = 16;

/// Input is capped because a parsed value takes tens of times the memory of its JSON.
const MAX_INPUT: usize = 4 << 20;

impl Instance {
    /// Calls `function` with the JSON array `input` as its arguments, and returns the result as JSON.
    ///
    /// `function` is an export or `interface.function`, in kebab or snake case. A `result` that holds an error
    /// counts as a failure, like an exception.
    pub fn call_typed(&mut self, function: &str, input: &[u8]) -> Result<Vec<u8>, GuestStop> {
        let wrong =
            |why: String| GuestStop::from(Outcome::Error.because(format!("`{}` {why}", text::one_line(function, 80))));
        if input.len() > MAX_INPUT {
            return Err(wrong(format!("was given more than {} MiB of arguments", MAX_INPUT >> 20)));
        }
        let arguments: Vec<Value> =
            serde_json::from_slice(input).map_err(|error| wrong(format!("needs an array of arguments: {error}")))?;
        let reply = match self.exports()? {
            InstanceExports::Component(exports) => self.call_component(exports, function, &arguments)?,
            InstanceExports::Module(exports) => self.call_module(exports, function, &arguments)?,
        };
        let reply = reply.map_err(wrong)?.to_string();
        self.charge((input.len() + reply.len()) as u64 * FUEL_PER_BYTE)?;
        Ok(reply.into())
    }

    /// Calls a component's function. The inner error describes a call that does not fit or that returned an error.
    fn call_component(
        &mut self,
        exports: component::Instance,
        name: &str,
        arguments: &[Value],
    ) -> Result<Result<Value, String>, GuestStop> {
        let name = name.replace('_', "-");
        let (wanted_interface, name) =
            name.rsplit_once(['.', '#']).map_or((None, &*name), |(interface, name)| (Some(interface), name));
        let component = exports.instance_pre(&self.store).component().clone();
        let all = component.component_type();
        let interfaces = all.exports(component.engine()).map(|(interface, _)| interface).filter(|interface| {
            let short = interface.split('@').next().and_then(|path| path.rsplit('/').next());
            wanted_interface.is_none_or(|wanted| *interface == wanted || short == Some(wanted))
        });
        let top_level = wanted_interface.is_none().then_some(None);
        let scopes =
            top_level.into_iter().chain(interfaces.map(|interface| component.get_export_index(None, interface)));
        let mut found = scopes.filter_map(|interface| component.get_export_index(interface.as_ref(), name));
        let Some(function) = found.find_map(|export| exports.get_func(&mut self.store, export)) else {
            return Ok(Err("is not exported".into()));
        };
        let signature = function.ty(&self.store);
        let parameters = match convert_all(signature.params().map(|(_, kind)| kind), arguments, to_val) {
            Ok(parameters) => parameters,
            Err(why) => return Ok(Err(why)),
        };
        let mut results = vec![Val::Bool(false); signature.results().len()];
        self.enter(async |store| function.call_async(store, &parameters, &mut results).await)?;
        let payload = |value: Option<Box<Val>>| value.map_or(Ok(Value::Null), |value| to_json(*value));
        Ok(match results.pop() {
            None => Ok(Value::Null),
            Some(Val::Result(Ok(value))) => payload(value),
            Some(Val::Result(Err(error))) => {
                payload(error).and_then(|error| Err(format!("returned the error {error}")))
            }
            Some(value) => to_json(value),
        })
    }

    /// Calls a core module's function. The inner error describes a call that does not fit the function.
    fn call_module(
        &mut self,
        exports: wasmtime::Instance,
        name: &str,
        arguments: &[Value],
    ) -> Result<Result<Value, String>, GuestStop> {
        let Some(function) = exports.get_func(&mut self.store, name) else {
            return Ok(Err("is not exported".into()));
        };
        let signature = function.ty(&self.store);
        let parameters = match convert_all(signature.params(), arguments, to_core) {
            Ok(parameters) => parameters,
            Err(why) => return Ok(Err(why)),
        };
        let mut results = vec![wasmtime::Val::I32(0); signature.results().len()];
        self.enter(async |store| function.call_async(store, &parameters, &mut results).await)?;
        Ok(results.iter().map(from_core).collect::<Result<Vec<_>, _>>().map(|mut values| match values.len() {
            0 | 1 => values.pop().unwrap_or_default(),
            _ => values.into(),
        }))
    }
}

fn convert_all<K, V>(
    kinds: impl ExactSizeIterator<Item = K>,
    values: &[Value],
    convert: impl Fn(&K, &Value) -> Result<V, String>,
) -> Result<Vec<V>, String> {
    if kinds.len() != values.len() {
        return Err(format!("takes {} values where it was given {}", kinds.len(), values.len()));
    }
    kinds.zip(values).map(|(kind, value)| convert(&kind, value)).collect()
}

fn mismatch(wanted: &str, value: &Value) -> String {
    format!("takes {wanted} where it was given {}", text::one_line(&value.to_string(), 60))
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Result<T, String> {
    let number = value.as_number().and_then(|number| number.as_i128()?.try_into().ok());
    number.ok_or_else(|| mismatch(&format!("a number that fits {}", std::any::type_name::<T>()), value))
}

fn float(value: &Value) -> Result<f64, String> {
    value.as_f64().or_else(|| value["$float"].as_str()?.parse().ok()).ok_or_else(|| mismatch("a number", value))
}

fn float_to_json(number: f64) -> Value {
    if number.is_finite() { number.into() } else { json!({"$float": number.to_string().to_lowercase()}) }
}

fn to_core(kind: &ValType, value: &Value) -> Result<wasmtime::Val, String> {
    Ok(match kind {
        ValType::I32 => integer::<i32>(value).or_else(|_| integer::<u32>(value).map(u32::cast_signed))?.into(),
        ValType::I64 => integer::<i64>(value).or_else(|_| integer::<u64>(value).map(u64::cast_signed))?.into(),
        ValType::F32 => (float(value)? as f32).into(),
        ValType::F64 => float(value)?.into(),
        _ => return Err(format!("takes a {kind}, which JSON cannot express")),
    })
}

fn from_core(value: &wasmtime::Val) -> Result<Value, String> {
    let whole = value.i64().or(value.i32().map(i64::from)).map(Value::from);
    whole
        .or(value.f64().or(value.f32().map(f64::from)).map(float_to_json))
        .ok_or_else(|| "returned what is not a number".into())
}

/// Converts JSON to a component value of the type `kind`.
fn to_val(kind: &Type, value: &Value) -> Result<Val, String> {
    let array = || value.as_array().ok_or_else(|| mismatch("an array", value));
    let string = |value: &Value| value.as_str().map(str::to_owned).ok_or_else(|| mismatch("a string", value));
    let payload = |kind: Option<Type>, value: &Value| kind.map(|kind| to_val(&kind, value).map(Box::new)).transpose();
    let one_of = |mut names: &mut dyn Iterator<Item = &str>, name: &str| {
        let name = name.replace('_', "-");
        Iterator::any(&mut names, |known| known == name)
            .then_some(name)
            .ok_or_else(|| mismatch("one of its cases", value))
    };
    // A variant's case is written as `"name"` or as `{"name": payload}`.
    let case = || match value {
        Value::String(name) => Ok((name, &Value::Null)),
        _ => value
            .as_object()
            .filter(|object| object.len() == 1)
            .and_then(|object| object.iter().next())
            .ok_or_else(|| mismatch("a case", value)),
    };
    Ok(match kind {
        Type::Bool => Val::Bool(value.as_bool().ok_or_else(|| mismatch("true or false", value))?),
        Type::S8 => Val::S8(integer(value)?),
        Type::U8 => Val::U8(integer(value)?),
        Type::S16 => Val::S16(integer(value)?),
        Type::U16 => Val::U16(integer(value)?),
        Type::S32 => Val::S32(integer(value)?),
        Type::U32 => Val::U32(integer(value)?),
        Type::S64 => Val::S64(integer(value)?),
        Type::U64 => Val::U64(integer(value)?),
        Type::Float32 => Val::Float32(float(value)? as f32),
        Type::Float64 => Val::Float64(float(value)?),
        Type::Char => Val::Char(string(value)?.parse().map_err(|_| mismatch("one character", value))?),
        Type::String => Val::String(string(value)?),
        Type::List(list) => Val::List(match value["$bytes"].as_str().filter(|_| list.ty() == Type::U8) {
            Some(encoded) => BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| mismatch("bytes", value))?
                .into_iter()
                .map(Val::U8)
                .collect(),
            None => array()?.iter().map(|item| to_val(&list.ty(), item)).collect::<Result<_, _>>()?,
        }),
        Type::Tuple(tuple) => Val::Tuple(convert_all(tuple.types(), array()?, to_val)?),
        Type::Record(record) => {
            let object = value.as_object().ok_or_else(|| mismatch("an object", value))?;
            let fields = record.fields().map(|field| {
                let given = object.get(field.name).or_else(|| object.get(&field.name.replace('-', "_")));
                let converted = to_val(&field.ty, given.unwrap_or(&Value::Null));
                Ok((field.name.to_owned(), converted.map_err(|why| format!("{why}, in the field `{}`", field.name))?))
            });
            Val::Record(fields.collect::<Result<_, String>>()?)
        }
        Type::Option(option) => Val::Option(payload((!value.is_null()).then(|| option.ty()), value)?),
        Type::Enum(cases) => Val::Enum(one_of(&mut cases.names(), &string(value)?)?),
        Type::Flags(flags) => Val::Flags(
            array()?.iter().map(|flag| one_of(&mut flags.names(), &string(flag)?)).collect::<Result<_, _>>()?,
        ),
        Type::Variant(variant) => {
            let (name, inner) = case()?;
            let name = one_of(&mut variant.cases().map(|case| case.name), name)?;
            let kind = variant.cases().find(|case| case.name == name).and_then(|case| case.ty);
            Val::Variant(name, payload(kind, inner)?)
        }
        Type::Result(result) => match case()? {
            (name, inner) if name == "ok" => Val::Result(Ok(payload(result.ok(), inner)?)),
            (name, inner) if name == "err" => Val::Result(Err(payload(result.err(), inner)?)),
            _ => return Err(mismatch("`ok` or `err`", value)),
        },
        _ => return Err("takes a resource or a stream, which JSON cannot express".into()),
    })
}

fn to_json(value: Val) -> Result<Value, String> {
    let case = |name: String, payload: Option<Box<Val>>| match payload {
        None => Ok(Value::String(name)),
        Some(payload) => to_json(*payload).map(|payload| Map::from_iter([(name, payload)]).into()),
    };
    Ok(match value {
        Val::Bool(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::S64(value) => value.into(),
        Val::U64(value) => value.into(),
        Val::Float32(value) => float_to_json(value.into()),
        Val::Float64(value) => float_to_json(value),
        Val::Char(value) => value.to_string().into(),
        Val::String(value) | Val::Enum(value) => value.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect::<Result<_, _>>()?,
        Val::Record(fields) => fields
            .into_iter()
            .map(|(name, field)| Ok((name, to_json(field)?)))
            .collect::<Result<Map<_, _>, String>>()?
            .into(),
        Val::Option(value) => value.map_or(Ok(Value::Null), |value| to_json(*value))?,
        Val::Variant(name, payload) => case(name, payload)?,
        Val::Result(Ok(payload)) => case("ok".into(), payload)?,
        Val::Result(Err(payload)) => case("err".into(), payload)?,
        _ => return Err("returned a resource or a stream, which JSON cannot express".into()),
    })
}
