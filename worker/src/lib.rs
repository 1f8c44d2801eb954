//! Redial on Cloudflare Workers. It carries out what the engine decides, and holds no rule.

mod directory;
mod edge;
mod outbound;
mod platform;
mod portal;
mod retries;
mod slots;
mod webhook;
mod workspace;

use std::rc::Rc;

use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;
use worker::wasm_bindgen_futures::future_to_promise;
use worker::{Context, Env, MessageBatch, event, web_sys};

use crate::platform::object::{Actor, Object};
use crate::platform::{http::Incoming, js};

#[event(start)]
fn start() {
    js::use_promise_jobs_for_microtasks();
}

#[event(fetch)]
async fn fetch(
    request: web_sys::Request,
    env: Env,
    _: Context,
) -> worker::Result<web_sys::Response> {
    Ok(edge::serve(Incoming::new(request), &env).await)
}

#[event(queue)]
async fn queue(batch: MessageBatch<String>, env: Env, _: Context) -> worker::Result<()> {
    retries::consume(batch, &env).await;
    Ok(())
}

/// Exports an [`Actor`] as a Durable Object class. `#[durable_object]` would copy each request
/// and answer into its own types, which costs more than the work of a publish.
macro_rules! export_object {
    ($class:ident, $actor:ty) => {
        #[wasm_bindgen]
        pub struct $class(Rc<$actor>);

        #[wasm_bindgen]
        impl $class {
            #[wasm_bindgen(constructor)]
            pub fn new(state: js::ObjectState, env: Env) -> Self {
                Self(<$actor>::new(Object::new(&state, env)))
            }

            pub fn fetch(&self, request: web_sys::Request) -> Promise {
                let actor = self.0.clone();
                future_to_promise(async move {
                    let _awake = actor.object().invoked(false);
                    Ok(actor.fetch(Incoming::new(request)).await.into())
                })
            }

            pub fn alarm(&self) -> Promise {
                let actor = self.0.clone();
                future_to_promise(async move {
                    let _awake = actor.object().invoked(true);
                    actor.alarm().await;
                    Ok(JsValue::UNDEFINED)
                })
            }
        }
    };
}

export_object!(WorkspaceObject, workspace::Host);
export_object!(WebhookObject, webhook::Host);
export_object!(SlotsObject, slots::Lender);
export_object!(DirectoryObject, directory::Directory);
