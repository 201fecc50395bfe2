use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::time::Timestamp;

/// Names a trace, a call, a plan or an idempotency key. Written as 32 hexadecimal digits.
///
/// The library mints every id. The calls of one trace sort in the order they were made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id([u64; 2]);

// From the top: 44 bits of milliseconds, so that database indexes grow at one end; 48 bits that
// start at random in each process and count its series; 36 bits that count within the series.
const SERIES_BITS: u32 = 48;
const MEMBER_BITS: u32 = 36;

impl Id {
    /// A new id, unlike any other.
    #[must_use]
    pub fn mint() -> Self {
        static SERIES: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(random()));
        let series = SERIES.fetch_add(1, Ordering::Relaxed) & ((1 << SERIES_BITS) - 1);
        let millis = u128::from(Timestamp::now().as_micros() / 1000);
        Self::from(((millis << SERIES_BITS) | u128::from(series)) << MEMBER_BITS)
    }

    /// The `n`th id of the series that this one opens.
    pub(crate) fn member(self, n: u64) -> Self {
        Self::from(u128::from(self) + u128::from(n))
    }

    /// The inverse of [`member`](Self::member): the series, and the number within it.
    pub(crate) fn split(self) -> (Self, u64) {
        let number = self.0[1] & ((1 << MEMBER_BITS) - 1);
        (Self([self.0[0], self.0[1] - number]), number)
    }

    /// Spreads series evenly over `shards`, keeping each series together.
    pub(crate) fn shard(self, shards: usize) -> usize {
        (self.0[1] >> MEMBER_BITS) as usize % shards
    }
}

/// 64 unpredictable bits: the standard hasher is keyed by the operating system.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl From<u128> for Id {
    fn from(bits: u128) -> Self {
        Self([(bits >> 64) as u64, bits as u64])
    }
}

impl From<Id> for u128 {
    fn from(Id([high, low]): Id) -> Self {
        (u128::from(high) << 64) | u128::from(low)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from(*self))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text is not an [`Id`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("an id is 32 hexadecimal digits")]
#[non_exhaustive]
pub struct InvalidId;

impl FromStr for Id {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        match u128::from_str_radix(text, 16) {
            Ok(bits) if text.len() == 32 && !text.starts_with('+') => Ok(bits.into()),
            _ => Err(InvalidId),
        }
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
