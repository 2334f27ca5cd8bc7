"""The REST API, without the socket."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue import applying, revisions, views
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.defaults import filled
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.device import (
    DEFAULT_USER,
    Device,
    Directory,
)
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.errors import Refusal, not_found
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.model import model
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.patching import compressed
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.tree import (
    Tree,
    difference,
    dig,
    nest,
    overlay,
    select,
)

PREFIX = "/nvue_v1"
FACTORY_PASSWORD = "cumulus"
READ_ONLY_USER = "monitor"
PROXY_FAULTS = {"unauthorized": 401, "forbidden": 403, "bad_gateway": 502}
ANSWERS = [f"{prompt}_{word}" for prompt in applying.PROMPTS for word in ("yes", "no")]


class Reply(NamedTuple):
    """Status 0 means that the connection closes without an answer."""

    status: int
    body: str = ""
    content_type: str = "application/json"
    delay: float = 0


def request(
    state_dir: Directory, method: str, target: str, body: str = "", authorization: str = "", json_body: bool = True
) -> Reply:
    with applying.opened(state_dir) as device:
        call = _Call(device, method, target, body)
        reply = call.through_proxy(authorization, json_body)
        device.log(via="rest", user=call.user, method=method, path=target, body=body, status=reply.status)
    return reply


def _proxy_page(status: int) -> Reply:
    title = f"{status} {HTTPStatus(status).phrase}"
    return Reply(
        status, f"<html><head><title>{title}</title></head><body><h1>{title}</h1>nginx</body></html>", "text/html"
    )


def _problem(refusal: Refusal) -> Reply:
    title = HTTPStatus(refusal.status).phrase
    problem: Tree = {"detail": refusal.detail, "status": refusal.status, "title": title, "type": "about:blank"}
    if refusal.location:
        problem["validation"] = {"selected_errors": [{"error": refusal.detail, "instanceLocation": refusal.location}]}
    return Reply(refusal.status, json.dumps(problem))


class _Call:
    def __init__(self, device: Device, method: str, target: str, body: str) -> None:
        self.device, self.method, self.target, self.body = device, method, target, body
        url = urlsplit(target)
        self.in_api = f"{url.path}/".startswith(f"{PREFIX}/")
        self.path = [unquote(part) for part in url.path[len(PREFIX) :].split("/") if part]
        self.query = parse_qs(url.query)
        self.user = ""

    def option(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]

    def fault(self, name: str) -> Tree | None:
        return self.device.take_fault(name, method=self.method, path=self.target, on=self._phase())

    def _phase(self) -> str:
        """What the request does, for faults that wait for one kind of request."""
        if self.path[:1] != ["revision"] or self.method == "DELETE":
            return "read" if self.method == "GET" else "edit"
        if self.method != "PATCH":
            return "poll" if self.method == "GET" else "create"
        try:
            return str(dig(json.loads(self.body), "state"))
        except ValueError:
            return ""

    def through_proxy(self, authorization: str, json_body: bool) -> Reply:
        state = self.device.state
        if state["outage"]:
            state["outage"] -= 1
            return Reply(0)
        if dig(self.device.config("operational"), "system", "api", "state") == "disabled":
            return Reply(0)
        for name, status in (*PROXY_FAULTS.items(), ("connection_lost", 0)):
            if fault := self.fault(name):
                if fault.get("processed"):
                    self._answer(authorization, json_body)
                state["outage"] = fault.get("outage", 0)
                return _proxy_page(status) if status else Reply(0)
        slow = self.fault("slow_reply")
        return self._answer(authorization, json_body)._replace(delay=slow["seconds"] if slow else 0)

    def _answer(self, authorization: str, json_body: bool) -> Reply:
        self.user = self._authenticate(authorization)
        if not self.user:
            return _proxy_page(401)
        try:
            self._authorize()
            if self.body and not json_body:
                raise Refusal("Invalid Content-type, expected JSON data", 415)
            result = self._route()
        except Refusal as refusal:
            return _problem(refusal)
        if self.method == "DELETE":
            return Reply(204) if self.device.minor >= 10 else Reply(200, "{}")
        return Reply(200, json.dumps(result, sort_keys=True))

    def _authenticate(self, authorization: str) -> str:
        scheme, _, secret = authorization.partition(" ")
        if scheme == "Bearer":
            user, expires = self.device.state["tokens"].get(secret, ("", 0))
            return str(user) if self.device.now < expires else ""
        try:
            user, _, password = base64.b64decode(secret).decode().partition(":")
        except ValueError:
            return ""
        known = scheme == "Basic" and user in self.device.state["users"]
        return user if known and password == self.device.state["password"] else ""

    def _authorize(self) -> None:
        factory = (self.user, self.device.state["password"]) == (DEFAULT_USER, FACTORY_PASSWORD)
        if factory and self.device.minor >= 6:
            raise Refusal("The default password must be changed before the API can be used", 403)
        if self.user == READ_ONLY_USER and self.method != "GET":
            raise Refusal("You don't have the permission to access the requested resource.", 403)

    def _json(self) -> Tree:
        try:
            body = json.loads(self.body)
        except ValueError:
            raise Refusal("Request body is not valid JSON") from None
        if not isinstance(body, dict):
            raise Refusal(f"{body!r} is not of type 'object'", location="#")
        return body

    def _route(self) -> Any:
        if not self.in_api:
            raise not_found()
        if self.path[:1] == ["revision"]:
            return self._revision(self.path[1:])
        if self.method == "GET":
            return self._token() if self.path == ["api-token"] and self.device.minor >= 14 else self._read()
        if self.method not in ("PATCH", "DELETE"):
            raise Refusal("The method is not allowed for the requested URL.", 405)
        node = model(self.device.minor).find(*self.path)
        if node is None or node.is_scalar:
            raise not_found()
        return self._edit(self.option("rev", "operational"))

    def _token(self) -> Tree:
        minutes = dig(self.device.config("applied"), "system", "api", "token-expiration", default=60)
        expires = self.device.now + 60 * minutes
        parts = (b'{"alg":"HS256","typ":"JWT"}', json.dumps({"exp": expires}).encode(), os.urandom(32))
        token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        self.device.state["tokens"][token] = (self.user, expires)
        return {"token": token}

    def _read(self) -> Any:
        device, rev = self.device, self.option("rev", "operational")
        include, omit = (",".join(self.query.get(name, [])) for name in ("include", "omit"))
        if "view" in self.query and (include or omit):
            raise Refusal("view cannot be combined with include or omit")
        explicit = not self.path and self.option("filled").lower() == "false"

        def config(name: str) -> Tree:
            stored = device.config(name, self.user)
            return stored if explicit else filled(stored, device.minor)

        if "diff" in self.query:
            result = dig(difference(config(self.option("diff")), config(rev)), *self.path, default={})
        elif explicit and rev != "operational":
            result = config(rev)
        else:
            result = views.read(device, self.path, rev, self.user, self.option("view") or None)
        if not isinstance(result, dict):
            raise not_found()
        if include or omit:
            result = select(result, *([each for each in text.split(",") if each] for text in (include, omit)))
        expand = device.minor >= 18 and self.option("expand").lower() == "true"
        if explicit and rev != "operational" and device.quirks["compress_rest"] and not expand:
            return compressed(model(device.minor), result)
        return result

    def _edit(self, rev: str) -> Any:
        device = self.device
        if self.method == "DELETE":
            if self.path:
                return revisions.edit(device, rev, nest(self.path, None))
            return revisions.edit(device, rev, start={})
        before, patch = device.config(rev), nest(self.path, self._json())
        revisions.edit(device, rev, patch)
        after = device.config(rev)
        return dig(after if device.minor < 10 else overlay(patch, difference(before, after)), *self.path, default={})

    def _revision(self, rest: Sequence[str]) -> Any:
        device = self.device
        if len(rest) > 1:
            raise not_found()
        if self.method == "GET":
            reply = revisions.describe(device, rest[0]) if rest else revisions.listing(device)
            applying.poll(device)
            # The two published examples of a wrapped reply are both failures.
            wrapped = rest and (device.quirks["wrap_replies"] or reply["state"] in ("ays_fail", "invalid"))
            return {rest[0]: reply} if wrapped else reply
        if self.method == "POST" and not rest:
            revision_id = revisions.create(device, self.user, self.option("base_rev", "applied"))
            return {revision_id: revisions.describe(device, revision_id)}
        if self.method == "DELETE" and rest:
            return revisions.delete(device, rest[0])
        if self.method == "PATCH" and rest:
            return revisions.describe(device, self._move(rest[0], self._json()))
        raise Refusal("The method is not allowed for the requested URL.", 405)

    def _move(self, revision_id: str, body: Tree) -> str:
        _check_revision_body(body, self.device.minor)
        state = body.get("state")
        if state == "apply":
            return applying.start(self.device, revision_id, self.user, "API", body)
        if state in ANSWERS:
            applying.answer(self.device, revision_id, body["state"])
        elif state == "save" and revision_id == "applied":
            applying.save(self.device)
        elif state is None:
            revision = revisions.find(self.device, revision_id)
            revision["message"] = body.get("message", revision.get("message"))
        else:
            raise Refusal(f"Revision {revision_id} cannot be moved to state {state!r}")
        return revision_id


def _check_revision_body(body: Tree, minor: int) -> None:
    choices: dict[str, dict[str, tuple[str, ...]]] = {
        "auto-prompt": {prompt: (f"{prompt}_yes", f"{prompt}_no") for prompt in applying.PROMPTS},
        "state-controls": {"reload": ("skip",), "check-health": ("skip",)},
    }
    if minor > 3:
        choices["state-controls"]["dry-run"] = ("brief", "verbose")
    for section, value in body.items():
        if section in ("state", "message") and isinstance(value, str):
            continue
        if section not in choices or not isinstance(value, dict):
            raise Refusal(f"{value!r} is not valid for {section!r}", location=f"#/{section}")
        for key, given in value.items():
            if (section, key) == ("state-controls", "confirm"):
                valid = given is None or (type(given) is int and given >= 0)
            else:
                valid = key in choices[section] and given in (*choices[section][key], None)
            if not valid:
                raise Refusal(f"{given!r} is not valid for {key!r}", location=f"#/{section}/{key}")
