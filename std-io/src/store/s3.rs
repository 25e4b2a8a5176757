//! S3, through `object_store`, set up by the usual `AWS_*` variables.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::{Builder, Runtime};

use super::Entry;

/// Parts start at this length, and grow so that S3's 10,000 are enough for its largest object.
const PART_LEN: u64 = 8 << 20;
/// The library would go on for three minutes.
const RETRY_TIME: Duration = Duration::from_secs(20);

/// Waits for work on a runtime of its own, so that the caller may be in another.
fn wait<T: Send + 'static>(
    work: impl Future<Output = object_store::Result<T>> + Send + 'static,
) -> io::Result<T> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build());
    let (sender, receiver) = mpsc::channel();
    RUNTIME
        .as_ref()
        .map_err(|error| io::Error::other(error.to_string()))?
        .spawn(async move { sender.send(work.await).ok() });
    Ok(receiver.recv().map_err(io::Error::other)??)
}

/// The store, its bucket, and the key in that.
fn locate(path: &Path) -> io::Result<(Arc<dyn ObjectStore>, &str, Key)> {
    static STORES: LazyLock<Mutex<HashMap<String, Arc<dyn ObjectStore>>>> =
        LazyLock::new(Mutex::default);
    let rest = path
        .to_str()
        .and_then(|url| url.strip_prefix("s3://"))
        .ok_or(io::ErrorKind::InvalidFilename)?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let mut stores = STORES.lock().unwrap_or_else(PoisonError::into_inner);
    if !stores.contains_key(bucket) {
        let store = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(RetryConfig { retry_timeout: RETRY_TIME, ..RetryConfig::default() });
        stores.insert(bucket.into(), Arc::new(store.build()?));
    }
    Ok((stores[bucket].clone(), bucket, Key::parse(key).map_err(io::Error::other)?))
}

pub fn len(path: &Path) -> io::Result<u64> {
    let (store, _, key) = locate(path)?;
    if key.as_ref().is_empty() {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(wait(async move { store.head(&key).await })?.size)
}

pub fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let (store, bucket, key) = locate(folder)?;
    let objects: Vec<_> = wait(store.list(Some(&key)).try_collect())?;
    Ok(objects
        .into_iter()
        .map(|object| Entry {
            path: format!("s3://{bucket}/{}", object.location).into(),
            len: object.size,
        })
        .collect())
}

/// One request for just this range: asked for several, the library would fetch what lies between.
pub fn read(path: &Path, range: Range<u64>) -> io::Result<Bytes> {
    let (store, _, key) = locate(path)?;
    wait(async move { store.get_range(&key, range).await })
}

pub fn write(path: &Path, mut content: impl Read, replace: bool) -> io::Result<()> {
    let (store, _, key) = locate(path)?;
    let mut next_part = |number: u64| {
        let mut part = Vec::new();
        content.by_ref().take(PART_LEN << (number / 1000)).read_to_end(&mut part).map(|_| part)
    };
    let mut part = next_part(0)?;
    if (part.len() as u64) < PART_LEN {
        let mode = if replace { PutMode::Overwrite } else { PutMode::Create };
        return wait(async move { store.put_opts(&key, part.into(), mode.into()).await }).map(drop);
    }

    let mut upload = wait(async move { store.put_multipart(&key).await })?;
    let mut send_parts = || {
        for number in 1.. {
            wait(upload.put_part(std::mem::take(&mut part).into()))?;
            part = next_part(number)?;
            if part.is_empty() {
                break;
            }
        }
        // The library cannot make completing conditional, so this is as late as it can be asked.
        if !replace && len(path).is_ok() {
            Err(io::ErrorKind::AlreadyExists.into())
        } else {
            Ok(())
        }
    };
    let sent: io::Result<()> = send_parts();
    wait(async move {
        let outcome = if sent.is_ok() {
            upload.complete().await.map(drop).map_err(io::Error::from)
        } else {
            sent
        };
        if outcome.is_err() {
            // Parts that stay are no object, but they are billed.
            let _ = upload.abort().await;
        }
        Ok(outcome)
    })?
}
