//! The shape of an API type, learned by watching its `Deserialize` implementation at work.
//!
//! k8s-openapi's types drop unknown fields, but they name their real ones to the deserializer.
//! So the field lists follow that crate's Kubernetes version, and none is kept here.

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

#[derive(Debug, Default)]
pub enum Schema {
    #[default]
    Any,
    Bool,
    Integer,
    IntOrString,
    String,
    Quantity,
    List(Box<Schema>),
    Map(Box<Schema>),
    Struct(&'static str, Vec<(&'static str, Schema)>),
}

impl Schema {
    /// `T` must not contain itself, as the schema of a CustomResourceDefinition does.
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut schema = Self::Any;
        // A type that refused the made-up values is not checked, rather than checked wrongly.
        if T::deserialize(Tracer(&mut schema)).is_ok() { schema } else { Self::Any }
    }
}

/// A deserializer that records the type that is asked for, and returns a dummy value of it.
struct Tracer<'a>(&'a mut Schema);

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.0 = Schema::IntOrString;
        visitor.visit_i32(0)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.0 = Schema::Bool;
        visitor.visit_bool(false)
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_i64(visitor)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.0 = Schema::Integer;
        visitor.visit_i32(0)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.0 = Schema::String;
        // A timestamp field accepts only this format, and any other string field accepts it too.
        visitor.visit_str("1970-01-01T00:00:00Z")
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut inner = Schema::Any;
        let value = visitor.visit_newtype_struct(Tracer(&mut inner));
        *self.0 = match (name, inner) {
            ("Quantity", _) => Schema::Quantity,
            (_, Schema::String) => Schema::String,
            _ => Schema::Any,
        };
        value
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut element = Schema::Any;
        let value = visitor.visit_seq(SeqDeserializer::new([Tracer(&mut element)].into_iter()));
        *self.0 = Schema::List(Box::new(element));
        value
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut element = Schema::Any;
        let value =
            visitor.visit_map(MapDeserializer::new([("", Tracer(&mut element))].into_iter()));
        *self.0 = Schema::Map(Box::new(element));
        value
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut fields: Vec<_> = fields.iter().map(|field| (*field, Schema::String)).collect();
        // k8s-openapi refuses a dummy `apiVersion` or `kind`, so these two are not traced.
        let left = fields.iter_mut().filter(|(field, _)| !matches!(*field, "apiVersion" | "kind"));
        let value = visitor
            .visit_map(MapDeserializer::new(left.map(|(key, schema)| (*key, Tracer(schema)))));
        *self.0 = Schema::Struct(name, fields);
        value
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct enum
        identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Tracer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
