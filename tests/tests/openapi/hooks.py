"""Keeps Schemathesis on this machine, and gives each operation real things to work on."""

import json
import os
import re
from pathlib import Path
from typing import Any

import schemathesis
from schemathesis import AuthContext, Case, HookContext, Response
from schemathesis.core.parameters import ParameterLocation

RECEIVER = os.environ["RECEIVER_URL"]
WORKSPACE = "Redial-Workspace"
SCENES = json.loads(Path("scenes.json").read_text())


def confine(value: Any) -> Any:
    """Points each text that Redial could read as an http or https URL at the test's receiver."""
    if isinstance(value, dict):
        return {name: confine(item) for name, item in value.items()}
    if isinstance(value, list):
        return [confine(item) for item in value]
    # A URL parser skips white space and control characters.
    if isinstance(value, str) and re.match("https?:", re.sub("[^!-~]", "", value).lower()):
        return RECEIVER.ljust(len(value), "a")
    return value


def operation_id(case: Case[Any]) -> str:
    return str(case.operation.definition.raw["operationId"])


def is_in_sequence(case: Case[Any]) -> bool:
    return case.meta is not None and case.meta.phase.name == "stateful"


def scene_of(case: Case[Any]) -> Any:
    """Calls in a sequence share a workspace. Any other operation has one to itself."""
    return SCENES["sequences" if is_in_sequence(case) else operation_id(case)]


def is_meant_to_be_valid(case: Case[Any], location: ParameterLocation) -> bool:
    part = case.meta and case.meta.components.get(location)
    return not part or part.mode.is_positive


@schemathesis.auth(refresh_interval=None)
class Credentials:
    def get(self, case: Case[Any], context: AuthContext) -> dict[str, str]:
        return dict(scene_of(case)["credentials"])

    def set(self, case: Case[Any], data: dict[str, str], context: AuthContext) -> None:
        case.headers.update(data)


@schemathesis.hook
def before_call(context: HookContext, case: Case[Any], kwargs: dict[str, Any]) -> None:
    if isinstance(case.body, bytes):
        case.body = case.body.replace(b"recordSource", b"").replace(b"url", b"")
    elif confine(case.body) != case.body:
        case.body = confine(case.body)

    scene = scene_of(case)
    if is_meant_to_be_valid(case, ParameterLocation.HEADER) or WORKSPACE not in case.headers:
        case.headers[WORKSPACE] = scene["ids"]["workspaceId"]
    # A sequence takes its ids from its own answers.
    if is_meant_to_be_valid(case, ParameterLocation.PATH) and not is_in_sequence(case):
        case.path_parameters = {name: scene["ids"][name] for name in case.path_parameters}


@schemathesis.hook
def after_call(context: HookContext, case: Case[Any], response: Response) -> None:
    with Path("statuses").open("a") as statuses:
        print(operation_id(case), response.status_code, file=statuses)
