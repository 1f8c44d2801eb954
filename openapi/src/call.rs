//! One call of the API, and its spelling as an OpenAPI operation.

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::errors::Api;
use crate::schemas::{Schemas, Shape, shape};
use crate::{json_content, reference};

/// Who may make a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// The admin token, on a call that names its workspace in the path or is about all of them.
    Operator,
    /// The admin token, in the workspace that the header names.
    Admin,
    Scope(&'static str),
    ApiKey,
    /// The token in an echo URL.
    EchoToken,
}

pub struct Call {
    id: &'static str,
    route: &'static str,
    summary: &'static str,
    needs: Needs,
    pub tag: &'static str,
    details: &'static str,
    query: &'static [&'static str],
    body: Option<Body>,
    status: u16,
    answer: Option<(&'static str, Shape)>,
    can_conflict: bool,
}

struct Body {
    name: &'static str,
    shape: Shape,
    /// With none, the body may be left out.
    example: Option<Value>,
}

impl Needs {
    /// `route` is a method and a path. The call answers 204 unless it is told otherwise.
    pub fn call(self, id: &'static str, route: &'static str, summary: &'static str) -> Call {
        Call {
            id,
            route,
            summary,
            needs: self,
            tag: "",
            details: "",
            query: &[],
            body: None,
            status: 204,
            answer: None,
            can_conflict: false,
        }
    }

    fn security(self) -> Value {
        match self {
            Self::Nothing | Self::EchoToken => json!([]),
            Self::Operator | Self::Admin => json!([{"adminToken": []}]),
            Self::Scope(scope) => json!([{"adminToken": []}, {"workspaceToken": [scope]}]),
            Self::ApiKey => json!([{"apiKey": []}]),
        }
    }

    fn errors(self) -> (Api, &'static [u16]) {
        match self {
            Self::Nothing => (Api::V1, &[]),
            Self::Operator | Self::Admin | Self::Scope(redial_engine::access::PUBLISH) => {
                (Api::V1, &[400, 401, 403, 404, 503])
            }
            Self::Scope(_) => (Api::V1, &[400, 401, 403, 404, 429, 503]),
            Self::ApiKey => (Api::Public, &[400, 401, 403, 404, 429, 503]),
            Self::EchoToken => (Api::Public, &[400, 404, 429, 503]),
        }
    }
}

impl Call {
    pub fn details(self, details: &'static str) -> Self {
        Self { details, ..self }
    }

    pub fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    pub fn takes<T: JsonSchema>(self, name: &'static str, example: Value) -> Self {
        self.with_body(name, shape::<T>(), Some(example))
    }

    pub fn may_take<T: JsonSchema>(self, name: &'static str) -> Self {
        self.with_body(name, shape::<T>(), None)
    }

    fn with_body(mut self, name: &'static str, shape: Shape, example: Option<Value>) -> Self {
        self.body = Some(Body {
            name,
            shape,
            example,
        });
        self
    }

    pub fn gives<T: JsonSchema>(mut self, status: u16, name: &'static str) -> Self {
        (self.status, self.answer) = (status, Some((name, shape::<T>())));
        self
    }

    pub fn can_conflict(mut self) -> Self {
        self.can_conflict = true;
        self
    }

    /// The method and the path.
    pub fn route(&self) -> (&'static str, &'static str) {
        self.route.split_once(' ').expect("a method and a path")
    }

    pub fn operation(&self, schemas: &mut Schemas) -> Value {
        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "tags": [self.tag],
            "security": self.needs.security(),
            "parameters": self.parameters(),
            "responses": self.responses(schemas),
        });
        if !self.details.is_empty() {
            operation["description"] = self.details.into();
        }
        if let Some(body) = &self.body {
            let mut content = json_content(schemas.request(body.name, body.shape));
            if let Some(example) = &body.example {
                content["application/json"]["example"] = example.clone();
            }
            operation["requestBody"] =
                json!({"required": body.example.is_some(), "content": content});
        }
        operation
    }

    fn parameters(&self) -> Vec<Value> {
        let segments = self.route.split('/');
        let in_path = segments.filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        let in_workspace = matches!(self.needs, Needs::Admin | Needs::Scope(_));
        in_path
            .chain(self.query.iter().copied())
            .chain(in_workspace.then_some("workspace"))
            .map(|name| reference("parameters", name))
            .collect()
    }

    fn responses(&self, schemas: &mut Schemas) -> Value {
        let mut success = json!({"description": match self.status {
            201 => "Created",
            202 => "Stored",
            204 => "Gone",
            _ => "OK",
        }});
        if let Some((name, shape)) = self.answer {
            success["content"] = json_content(schemas.answer(name, shape));
        }
        if self.needs == Needs::ApiKey {
            for name in [
                "X-RateLimit-Limit",
                "X-RateLimit-Remaining",
                "X-RateLimit-Reset",
            ] {
                success["headers"][name] = json!({"required": true, "schema": {"type": "integer"}});
            }
        }
        let mut responses = json!({self.status.to_string(): success});
        let (api, errors) = self.needs.errors();
        let reads_body = matches!(self.route().0, "POST" | "PATCH");
        let occasional = [self.can_conflict.then_some(409), reads_body.then_some(413)];
        for status in errors
            .iter()
            .copied()
            .chain(occasional.into_iter().flatten())
        {
            responses[status.to_string()] = api.error(status);
        }
        responses
    }
}
