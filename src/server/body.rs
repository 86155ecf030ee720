//! Reading request bodies within bounds on size, time and the memory of all of them together.

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::prelude::*;

/// An update carries two objects of up to 3 MiB, and JSON escaping can make each six times larger.
const MAX_BYTES: usize = 40 << 20;
const SMALL: usize = 32 << 10;
const ORDINARY: usize = 256 << 10;
/// An update of the largest object that etcd stores, with little to escape.
const LARGE: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the review is larger than 40 MiB")]
    TooLarge,
    #[error("the body did not arrive within 10 s")]
    TooSlow,
    #[error("too many bytes are in flight; try again")]
    Busy,
    #[error("the body was cut short")]
    Broken,
}

impl Error {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Broken => StatusCode::BAD_REQUEST,
        }
    }
}

/// Each size class has its own limit on bytes in flight, so large bodies cannot starve small ones.
#[derive(educe::Educe)]
#[educe(Default)]
pub struct BodyReader {
    #[educe(Default = Semaphore::new(32 << 20))]
    small: Semaphore,
    #[educe(Default = Semaphore::new(16 << 20))]
    ordinary: Semaphore,
    #[educe(Default = Semaphore::new(16 << 20))]
    large: Semaphore,
    #[educe(Default = Semaphore::new(MAX_BYTES))]
    huge: Semaphore,
}

/// A body, which counts as in flight until it is dropped.
pub struct Buffered<'a> {
    pub bytes: Bytes,
    _permit: Option<SemaphorePermit<'a>>,
}

impl BodyReader {
    pub async fn read(&self, mut body: Body) -> Result<Buffered<'_>, Error> {
        let read = self.read_within_bounds(&mut body).await;
        if let Err(Error::TooLarge | Error::Busy) = read {
            // Many clients read no answer until they have sent everything.
            let discard =
                async { while let Ok(Some(Ok(_))) = timeout(TIMEOUT / 10, body.frame()).await {} };
            let _ = timeout(TIMEOUT, discard).await;
        }
        read
    }

    async fn read_within_bounds(&self, body: &mut Body) -> Result<Buffered<'_>, Error> {
        let declared =
            body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared > Some(MAX_BYTES) {
            return Err(Error::TooLarge);
        }
        let mut start = Buffered { bytes: Bytes::new(), _permit: None };
        if declared <= Some(ORDINARY) {
            start =
                timeout(TIMEOUT, self.read_ordinary(body)).await.unwrap_or(Err(Error::TooSlow))?;
            if start.bytes.len() <= ORDINARY {
                return Ok(start);
            }
        }

        // The whole size is reserved at once, or two half-read bodies could wait for each other.
        let size = declared.unwrap_or(MAX_BYTES);
        let limit = if size <= LARGE { &self.large } else { &self.huge };
        let permit = timeout(TIMEOUT, limit.acquire_many(size as u32)).await;
        let permit = permit.ok().and_then(Result::ok).ok_or(Error::Busy)?;
        let mut bytes = Vec::with_capacity(size);
        bytes.extend_from_slice(&start.bytes);
        drop(start);
        let rest = async {
            while let Some(data) = next_data(body).await? {
                if bytes.len() + data.len() > size {
                    return Err(Error::TooLarge);
                }
                bytes.extend_from_slice(&data);
            }
            Ok(())
        };
        timeout(TIMEOUT, rest).await.unwrap_or(Err(Error::TooSlow))?;
        Ok(Buffered { bytes: bytes.into(), _permit: Some(permit) })
    }

    /// Reads to the end, or to just past the ordinary size. Only bytes that have arrived count as
    /// in flight, so a client cannot use up the limit by declaring a length.
    async fn read_ordinary(&self, body: &mut Body) -> Result<Buffered<'_>, Error> {
        let (mut bytes, mut held) = (Vec::new(), None::<SemaphorePermit>);
        while bytes.len() <= ORDINARY
            && let Some(data) = next_data(body).await?
        {
            let size = bytes.len() + data.len();
            let limit = if size <= SMALL { &self.small } else { &self.ordinary };
            drop(held.take());
            held = Some(limit.try_acquire_many(size as u32).map_err(|_| Error::Busy)?);
            if bytes.is_empty() && body.is_end_stream() {
                return Ok(Buffered { bytes: data, _permit: held });
            }
            bytes.extend_from_slice(&data);
        }
        Ok(Buffered { bytes: bytes.into(), _permit: held })
    }
}

async fn next_data(body: &mut Body) -> Result<Option<Bytes>, Error> {
    let frame = body.frame().await.transpose().map_err(|_| Error::Broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
