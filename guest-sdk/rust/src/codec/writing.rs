//! Writes non-finite floats and byte strings as tagged objects, at any depth.

use super::{BYTES_TAG, FLOAT_TAG};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::ser::{self, Serialize, Serializer};

/// Wraps a serializer, and in turn each value and compound that passes through it.
pub struct Tagging<T>(pub T);

impl<T: Serialize + ?Sized> Serialize for Tagging<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Tagging(serializer))
    }
}

macro_rules! forward_scalars {
    ($($method:ident($($name:ident: $Type:ty),*);)*) => {$(
        fn $method(self, $($name: $Type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

macro_rules! forward_wrappers {
    ($($method:ident($($name:ident: $Type:ty),*);)*) => {$(
        fn $method<T>(self, $($name: $Type,)* value: &T) -> Result<S::Ok, S::Error>
        where
            T: Serialize + ?Sized,
        {
            self.0.$method($($name,)* &Tagging(value))
        }
    )*};
}

macro_rules! forward_compounds {
    ($($Compound:ident = $method:ident($($name:ident: $Type:ty),*);)*) => {$(
        type $Compound = Tagging<S::$Compound>;

        fn $method(self, $($name: $Type),*) -> Result<Self::$Compound, S::Error> {
            self.0.$method($($name),*).map(Tagging)
        }
    )*};
}

type Name = &'static str;

impl<S: Serializer> Serializer for Tagging<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_f32(self, value: f32) -> Result<S::Ok, S::Error> {
        if value.is_finite() { self.0.serialize_f32(value) } else { self.serialize_f64(value.into()) }
    }

    fn serialize_f64(self, value: f64) -> Result<S::Ok, S::Error> {
        let name = match value {
            _ if value.is_finite() => return self.0.serialize_f64(value),
            f64::INFINITY => "inf",
            f64::NEG_INFINITY => "-inf",
            _ => "nan",
        };
        self.0.collect_map([(FLOAT_TAG, name)])
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<S::Ok, S::Error> {
        self.0.collect_map([(BYTES_TAG, STANDARD.encode(bytes))])
    }

    forward_scalars! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    forward_wrappers! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    forward_compounds! {
        SerializeSeq = serialize_seq(length: Option<usize>);
        SerializeTuple = serialize_tuple(length: usize);
        SerializeTupleStruct = serialize_tuple_struct(name: Name, length: usize);
        SerializeTupleVariant =
            serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize);
        SerializeMap = serialize_map(length: Option<usize>);
        SerializeStruct = serialize_struct(name: Name, length: usize);
        SerializeStructVariant =
            serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize);
    }
}

macro_rules! tag_members {
    ($($Compound:ident { $($method:ident($($key:ident)?)),+ })*) => {$(
        impl<S: ser::$Compound> ser::$Compound for Tagging<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error>
            where
                T: Serialize + ?Sized,
            {
                self.0.$method($($key,)? &Tagging(value))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

tag_members! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(key) }
    SerializeStructVariant { serialize_field(key) }
}
