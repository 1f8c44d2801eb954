//! Receivers that misbehave in ways that wiremock cannot, and that see the sender hang up.

use super::inbox::{Inbox, Taken};
use super::{Answer, Routes, status};
use crate::clock::sleep;
use anyhow::{Result, bail};
use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use tokio::net::{TcpListener, TcpStream};

type Body = UnsyncBoxBody<Bytes, Infallible>;

pub async fn serve(listener: TcpListener, routes: Routes) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(converse(stream, routes.clone()));
    }
}

async fn converse(mut stream: TcpStream, routes: Routes) {
    let service = service_fn(|request| answer(request, routes.clone()));
    let mut server = http1::Builder::new();
    let served = server
        .keep_alive(false)
        .serve_connection(TokioIo::new(&mut stream), service)
        .await;
    if served.is_err_and(|error| error.is_user()) {
        // With no lingering, closing sends a reset.
        stream.set_zero_linger().ok();
    }
}

async fn answer(request: Request<Incoming>, routes: Routes) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let Some(inbox) = routes.find(head.uri.path()) else {
        return whole(status(404));
    };
    let Taken {
        number,
        answer,
        release,
    } = inbox.take(head.method, head.headers, body);
    let open = Open { inbox, number };
    match answer {
        Answer::Whole(response) => {
            sleep(response.delay).await;
            whole(response)
        }
        Answer::Held => {
            let code = release.await?;
            open.inbox.end(number);
            whole(status(code))
        }
        Answer::Reset => bail!("the script says to reset"),
        Answer::Trickle => Ok(unending(open, 1, 0.2)),
        Answer::Endless => Ok(unending(open, 32 * 1024, 0.01)),
    }
}

fn whole(response: super::Response) -> Result<Response<Body>> {
    let mut builder = Response::builder().status(response.status);
    for (name, value) in response.headers {
        builder = builder.header(name, value);
    }
    Ok(builder.body(Full::new(response.body).boxed_unsync())?)
}

fn unending(open: Open, piece_bytes: usize, pause: f64) -> Response<Body> {
    let pieces = stream::unfold(open, move |open| async move {
        sleep(pause).await;
        Some((Ok(Frame::data(Bytes::from(vec![b'.'; piece_bytes]))), open))
    });
    Response::new(StreamBody::new(pieces).boxed_unsync())
}

/// hyper drops a handler or a body as soon as the other side closes the connection.
struct Open {
    inbox: Inbox,
    number: usize,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.inbox.hang_up(self.number);
    }
}
