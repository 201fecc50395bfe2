//! Composite values and ids in PostgreSQL's binary form.

use bytes::{BufMut, BytesMut};
use readfirst::{BoxError, Id};
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};

/// A value of a composite type, as its fields in order.
#[derive(Debug)]
pub(super) struct Tuple(pub(super) Vec<Field>);

pub(super) type Field = Box<dyn ToSql + Send + Sync>;

/// The values as a `Vec<Field>`.
macro_rules! fields {
    ($($value:expr),* $(,)?) => { vec![$(Box::new($value) as $crate::writer::tuple::Field),*] };
}
pub(super) use fields;

impl ToSql for Tuple {
    fn to_sql(&self, composite: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        let Kind::Composite(fields) = composite.kind() else { return Err("not a composite type".into()) };
        out.put_i32(self.0.len().try_into()?);
        for (value, field) in self.0.iter().zip(fields) {
            out.put_u32(field.type_().oid());
            out.put_i32(-1);
            let start = out.len();
            if let IsNull::No = value.to_sql_checked(field.type_(), out)? {
                let length = i32::try_from(out.len() - start)?;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(IsNull::No)
    }

    fn accepts(composite: &Type) -> bool {
        matches!(composite.kind(), Kind::Composite(_))
    }

    to_sql_checked!();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Uuid(pub(super) Id);

impl ToSql for Uuid {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        out.put_u128(self.0.into());
        Ok(IsNull::No)
    }

    fn accepts(wanted: &Type) -> bool {
        *wanted == Type::UUID
    }

    to_sql_checked!();
}
