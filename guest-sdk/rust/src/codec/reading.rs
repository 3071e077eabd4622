//! Reads tagged objects as the floats and byte strings that they stand for, at any depth.

use super::{BYTES_TAG, FLOAT_TAG};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess,
    Unexpected, VariantAccess, Visitor,
};
use std::{any::type_name, fmt};

/// Wraps a deserializer, and in turn each seed and accessor that passes through it.
pub struct Untagging<T>(pub T);

/// Wraps a visitor. The second parameter says what an object means to it.
struct Visiting<V, const OBJECT: u8>(V);

/// An object is just an object.
const PLAIN: u8 = 0;
/// An object may be a tag.
const TAG: u8 = 1;
/// An object may be a tag, and its bytes are wanted one by one, as a `Vec<u8>` wants them.
const TAG_AS_SEQUENCE: u8 = 2;

type Names = &'static [&'static str];

macro_rules! forward_requests {
    ($($method:ident($($name:ident: $Type:ty),*))*) => {$(
        fn $method<V>(self, $($name: $Type,)* visitor: V) -> Result<V::Value, D::Error>
        where
            V: Visitor<'de>,
        {
            self.0.$method($($name,)* Visiting::<V, PLAIN>(visitor))
        }
    )*};
}

macro_rules! allow_tags {
    ($($method:ident: $object:ident,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.0.deserialize_any(Visiting::<V, $object>(visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Untagging<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        // A `Value` can hold neither NaN nor bytes, so it keeps the tags. `TypeId` would need a
        // `'static` bound here.
        if type_name::<V::Value>() == type_name::<serde_json::Value>() {
            self.0.deserialize_any(visitor)
        } else {
            self.0.deserialize_any(Visiting::<V, TAG>(visitor))
        }
    }

    allow_tags! {
        deserialize_f32: TAG,
        deserialize_f64: TAG,
        deserialize_bytes: TAG,
        deserialize_byte_buf: TAG,
        deserialize_seq: TAG_AS_SEQUENCE,
    }

    forward_requests! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_option() deserialize_unit() deserialize_map()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: Names)
        deserialize_enum(name: &'static str, variants: Names)
    }
}

macro_rules! forward_scalars {
    ($($method:ident($($value:ident: $Type:ty)?))*) => {$(
        fn $method<E: Error>(self, $($value: $Type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        }
    )*};
}

impl<'de, V: Visitor<'de>, const OBJECT: u8> Visitor<'de> for Visiting<V, OBJECT> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(formatter)
    }

    forward_scalars! {
        visit_none() visit_unit() visit_bool(value: bool) visit_f64(value: f64)
        visit_i64(value: i64) visit_i128(value: i128) visit_u64(value: u64) visit_u128(value: u128)
        visit_str(value: &str) visit_borrowed_str(value: &'de str) visit_string(value: String)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Untagging(inner))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(Untagging(inner))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(Untagging(elements))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(Untagging(variant))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<V::Value, A::Error> {
        let taken_key: Option<String> = match OBJECT {
            PLAIN => None,
            _ => entries.next_key()?,
        };
        match taken_key.as_deref() {
            Some(FLOAT_TAG) => self.0.visit_f64(read_float(entries)?),
            Some(BYTES_TAG) if OBJECT == TAG_AS_SEQUENCE => {
                let bytes = read_bytes(entries)?.into_iter();
                de::value::SeqDeserializer::new(bytes).deserialize_any(self.0)
            }
            Some(BYTES_TAG) => self.0.visit_byte_buf(read_bytes(entries)?),
            _ => self.0.visit_map(Entries { taken_key, entries }),
        }
    }
}

fn read_tag_text<'de, A: MapAccess<'de>>(mut entries: A) -> Result<String, A::Error> {
    let text = entries.next_value()?;
    match entries.next_key::<IgnoredAny>()? {
        None => Ok(text),
        Some(_) => Err(Error::custom("a tagged object must have only one key")),
    }
}

fn read_float<'de, A: MapAccess<'de>>(entries: A) -> Result<f64, A::Error> {
    match read_tag_text(entries)?.as_str() {
        "nan" => Ok(f64::NAN),
        "inf" => Ok(f64::INFINITY),
        "-inf" => Ok(f64::NEG_INFINITY),
        other => Err(Error::invalid_value(Unexpected::Str(other), &"nan, inf or -inf")),
    }
}

fn read_bytes<'de, A: MapAccess<'de>>(entries: A) -> Result<Vec<u8>, A::Error> {
    STANDARD.decode(read_tag_text(entries)?).map_err(|error| Error::custom(format_args!("bad base64: {error}")))
}

/// An object's entries, whose first key may have been taken to look for a tag.
struct Entries<A> {
    taken_key: Option<String>,
    entries: A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<A> {
    type Error = A::Error;

    fn next_key_seed<K>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error>
    where
        K: DeserializeSeed<'de>,
    {
        match self.taken_key.take() {
            Some(key) => seed.deserialize(key.into_deserializer()).map(Some),
            None => self.entries.next_key_seed(seed),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.entries.next_value_seed(Untagging(seed))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Untagging<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Untagging(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Untagging<A> {
    type Error = A::Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.next_element_seed(Untagging(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Untagging<A> {
    type Error = A::Error;
    type Variant = Untagging<A::Variant>;

    fn variant_seed<S>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        let (name, contents) = self.0.variant_seed(seed)?;
        Ok((name, Untagging(contents)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Untagging<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Untagging(seed))
    }

    fn tuple_variant<V>(self, length: usize, visitor: V) -> Result<V::Value, A::Error>
    where
        V: Visitor<'de>,
    {
        self.0.tuple_variant(length, Visiting::<V, PLAIN>(visitor))
    }

    fn struct_variant<V>(self, fields: Names, visitor: V) -> Result<V::Value, A::Error>
    where
        V: Visitor<'de>,
    {
        self.0.struct_variant(fields, Visiting::<V, PLAIN>(visitor))
    }
}
