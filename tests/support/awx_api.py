"""As much of AWX 24.6.1's API as the example's loader uses, on loopback, with the refusals that bear on it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

TOKEN = "a-token-for-the-stand-in"
_LINKS = ("credentials", "success_nodes", "failure_nodes", "always_nodes")


class Api:
    def __init__(self):
        # By id. Each has `endpoint`, which AWX does not send.
        self.objects, self.surveys, self.links = {}, {}, {}
        self._ids = count(1)

    def add(self, kind, fields):
        number = next(self._ids)
        url = f"/api/v2/{kind}/{number}/"
        own = {"id": number, "url": url, "endpoint": kind, "type": kind[:-1]}
        self.objects[number] = {**fields, **own, "related": {"survey_spec": f"{url}survey_spec/"}}
        return self.objects[number]

    def find(self, kind, **query):
        kinds = ("job_templates", "workflow_job_templates") if kind == "unified_job_templates" else (kind,)
        either = {key.removeprefix("or__"): query.pop(key) for key in list(query) if key.startswith("or__")}
        return [
            item
            for item in self.objects.values()
            if item["endpoint"] in kinds
            and all(self._has(item, *pair) for pair in query.items())
            and (not either or any(self._has(item, *pair) for pair in either.items()))
        ]

    def _has(self, item, key, value):
        field, _, rest = key.partition("__")
        if rest:
            return item.get(field) in self.objects and self._has(self.objects[item[field]], rest, value)
        return str(item.get(field)) == str(value)

    def answer(self, method, path, query, body):
        kind, number, part = [*path.removeprefix("/api/v2/").strip("/").split("/"), "", ""][:3]
        if not number:
            if method == "GET":
                return 200, _page(self.find(kind, **query))
            return self._refusal(kind, body) or (201, self.add(kind, body))
        item = self.objects[int(number)]
        if part == "survey_spec":
            return self._survey(method, item, body)
        if part in _LINKS:
            return self._link(method, self.links.setdefault((item["id"], part), []), body)
        if part == "create_approval_template":
            approval = self.add("workflow_approval_templates", body)
            item["unified_job_template"], item["related"]["unified_job_template"] = approval["id"], approval["url"]
            return 201, approval
        if part:
            return 404, {"detail": "Not found."}
        refusal = self._refusal(kind, {**item, **body})
        item.update({} if refusal else body)
        return refusal or (200, item)

    def _refusal(self, kind, fields):
        if kind == "job_templates" and fields["playbook"] not in self.objects[fields["project"]]["playbooks"]:
            return 400, {"playbook": ["Playbook not found for project."]}
        return None

    def _survey(self, method, item, body):
        if method == "POST":
            variables = [question.get("variable") for question in body.get("spec", [])]
            if not ({"name", "description"} <= body.keys() and variables and len(set(variables)) == len(variables)):
                return 400, {"error": "the survey lacks a field or a question, or repeats a variable"}
            if not all(_is_question(question) for question in body["spec"]):
                return 400, {"error": "a question is malformed"}
            self.surveys[item["id"]] = body
        return 200, self.surveys.get(item["id"], {})

    def _link(self, method, linked, body):
        if method == "GET":
            return 200, _page([self.objects[number] for number in linked])
        (linked.remove if body.get("disassociate") else linked.append)(body["id"])
        return 204, None


def _page(results):
    return {"count": len(results), "next": None, "results": results}


def _is_question(question):
    types = {"type": str, "question_name": str, "variable": str, "required": bool}
    if not all(isinstance(question.get(field), wanted) for field, wanted in types.items()):
        return False
    return question["type"] != "multiplechoice" or question.get("default") in (None, *question["choices"])


@contextmanager
def serve(api):
    """Gives the address."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = 401, {"detail": "Authentication credentials were not provided."}
            if self.headers.get("Authorization") == f"Bearer {TOKEN}":
                status, answer = api.answer(
                    self.command, url.path, dict(parse_qsl(url.query)), json.loads(body or "{}")
                )
            self.send_response(status)
            self.send_header("X-API-Product-Name", "AWX")
            self.send_header("X-API-Product-Version", "24.6.1")
            self.end_headers()
            self.wfile.write(b"" if answer is None else json.dumps(answer).encode())

        do_GET = do_POST = do_PATCH = reply

        def log_message(self, *given):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
