import base64
import json
import shlex

import pytest

from lab.nvue import cli, rest
from lab.nvue.switch import PASSWORD, Switch


class Client(Switch):
    """A switch with shorthand for talking to it."""

    authorization = "Basic " + base64.b64encode(f"cumulus:{PASSWORD}".encode()).decode()

    def log_in(self, user, password=PASSWORD):
        self.authorization = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()

    def call(self, method, path, body=None):
        text = "" if body is None else json.dumps(body)
        reply = rest.request(self.state_dir, method, "/nvue_v1" + path, text, self.authorization)
        is_json = reply.body and reply.content_type == "application/json"
        return reply.status, json.loads(reply.body) if is_json else reply.body

    def get(self, path):
        status, body = self.call("GET", path)
        assert status == 200, body
        return body

    def stage(self, patch):
        (revision,) = self.call("POST", "/revision")[1]
        status, body = self.call("PATCH", f"/?rev={revision}", patch)
        assert status == 200, body
        return revision

    def poll(self, revision):
        reply = self.get(f"/revision/{revision}")
        return reply.get(revision, reply)

    def move(self, revision, state, **body):
        """Ask for a state, and return the revision once it has stopped moving."""
        body = {key.replace("_", "-"): value for key, value in body.items()}
        status, reply = self.call("PATCH", f"/revision/{revision}", {"state": state, **body})
        assert status == 200, reply
        self.settle()
        return self.poll(revision)

    def change(self, patch, **body):
        return self.move(self.stage(patch), "apply", **body)

    def nv(self, line, **options):
        return cli.run(self.state_dir, shlex.split(line), **options)

    def nv_json(self, line):
        rc, stdout, stderr = self.nv(f"{line} -o json")
        assert rc == int(line.startswith("config diff") and stdout.strip() != "[]"), stderr
        return json.loads(stdout)


@pytest.fixture
def make_switch(tmp_path):
    """Switches whose applies move only when polled or settled, however slowly the test runs."""
    return lambda release="5.16.5", **options: Client.create(
        tmp_path / "switch", release, **{"step_seconds": 1000, **options}
    )


@pytest.fixture
def switch(make_switch):
    return make_switch()


@pytest.fixture
def sample(reference):
    return lambda name: json.loads((reference / "nvue-samples" / name).read_text())
