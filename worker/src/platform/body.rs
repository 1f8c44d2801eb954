//! Reading a stream of bytes under a limit.

use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Promise, Uint8Array};
use worker::web_sys::{ReadableStream, ReadableStreamDefaultReader};

use super::js;

pub struct Reader {
    reader: ReadableStreamDefaultReader,
    ended: bool,
}

impl Reader {
    pub fn new(stream: &ReadableStream) -> Result<Self, JsValue> {
        let reader = ReadableStreamDefaultReader::new(stream)?;
        Ok(Self {
            reader,
            ended: false,
        })
    }

    pub async fn next(&mut self) -> Result<Option<Uint8Array>, JsValue> {
        let chunk = js::settled(Ok(self.reader.read())).await;
        let piece = chunk.map(|chunk| chunk.unchecked_into::<js::Chunk>().value());
        self.ended = !matches!(piece, Ok(Some(_)));
        piece
    }

    /// Reads no more. Dropping the reader would leave the stream open.
    pub async fn cancel(self) {
        if !self.ended {
            // A stream that has failed is as closed as one that was cancelled.
            let _ = js::settled(Ok(self.reader.cancel())).await;
        }
    }
}

/// Adds `piece` to `bytes` as far as `limit` allows, and says whether all of it fitted.
pub fn append(bytes: &mut Vec<u8>, piece: &Uint8Array, limit: usize) -> bool {
    let (start, length) = (bytes.len(), piece.length() as usize);
    let taken = length.min(limit - start);
    bytes.resize(start + taken, 0);
    piece.subarray(0, taken as u32).copy_to(&mut bytes[start..]);
    taken == length
}

/// The bytes of a promise from `arrayBuffer()`.
pub async fn whole(buffer: Result<Promise, JsValue>) -> Result<Vec<u8>, JsValue> {
    Ok(Uint8Array::new(&js::settled(buffer).await?).to_vec())
}
