//! Protobuf's records.

use prost::encoding::decode_varint;

/// What the tables do not explain: a field that they lack, or bytes that are not as Go writes them.
/// The cure for either is JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unknown;

/// Kubernetes has no number of a fixed size.
#[derive(Clone, Copy)]
pub(crate) enum Record<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn number(self) -> Result<u64, Unknown> {
        if let Self::Number(number) = self { Ok(number) } else { Err(Unknown) }
    }

    #[inline]
    pub(crate) fn bytes(self) -> Result<&'a [u8], Unknown> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Unknown) }
    }

    #[inline]
    pub(crate) fn is_zero(self) -> bool {
        matches!(self, Self::Number(0) | Self::Bytes([]))
    }
}

/// Takes a field's number off `bytes`, with its value or else the length of what follows.
#[inline]
pub(crate) fn head(bytes: &mut &[u8]) -> Result<(usize, bool, u64), Unknown> {
    let (key, value) = match **bytes {
        [key @ ..0x80, value @ ..0x80, ref rest @ ..] => {
            *bytes = rest;
            (key.into(), value.into())
        }
        _ => decode_varint(bytes)
            .and_then(|key| Ok((key, decode_varint(bytes)?)))
            .or(Err(Unknown))?,
    };
    match key & 7 {
        wire @ (0 | 2) => Ok((usize::try_from(key >> 3).map_err(|_| Unknown)?, wire == 2, value)),
        _ => Err(Unknown),
    }
}

/// Takes a field's number and its value off `bytes`.
#[inline]
pub(crate) fn next<'a>(bytes: &mut &'a [u8]) -> Result<(usize, Record<'a>), Unknown> {
    Ok(match head(bytes)? {
        (number, false, value) => (number, Record::Number(value)),
        (number, true, length) => {
            let length = usize::try_from(length).map_err(|_| Unknown)?;
            (number, Record::Bytes(bytes.split_off(..length).ok_or(Unknown)?))
        }
    })
}

/// The fields 1 to `N` of a message that has no others.
#[inline]
pub(crate) fn parts<const N: usize>(mut bytes: &[u8]) -> Result<[Option<Record<'_>>; N], Unknown> {
    let mut parts = [None; N];
    while !bytes.is_empty() {
        let (number, record) = next(&mut bytes)?;
        *parts.get_mut(number.wrapping_sub(1)).ok_or(Unknown)? = Some(record);
    }
    Ok(parts)
}

/// The bytes of a field that may be absent.
pub(crate) fn bytes(part: Option<Record<'_>>) -> Result<&[u8], Unknown> {
    part.map_or(Ok(&[]), Record::bytes)
}

/// What Kubernetes puts before a message that stands alone.
pub(crate) const MAGIC: &[u8] = b"k8s\0";

/// The message within Kubernetes' envelope, which also has its kind.
pub(crate) fn unwrapped(envelope: &[u8]) -> Result<&[u8], Unknown> {
    let [_, message, encoding, _] = parts(envelope.strip_prefix(MAGIC).ok_or(Unknown)?)?;
    if bytes(encoding)?.is_empty() { bytes(message) } else { Err(Unknown) }
}
