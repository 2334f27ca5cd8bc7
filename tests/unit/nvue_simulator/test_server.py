"""HTTPS and authentication."""

import json
import ssl
from http.client import HTTPSConnection, RemoteDisconnected

import pytest

from lab.nvue.server import serve


@pytest.fixture
def api(switch):
    with serve(switch.state_dir) as endpoint:
        yield endpoint


@pytest.fixture
def send(api, switch):
    def send(method, path, body=None, content_type="application/json", timeout=30, ca_file=api.ca_file):
        tls = ssl.create_default_context(cafile=ca_file)
        connection = HTTPSConnection(api.host, api.port, timeout=timeout, context=tls)
        headers = {"Authorization": switch.authorization, "Content-Type": content_type}
        try:
            connection.request(method, "/nvue_v1" + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    return send


def test_the_certificate_verifies_only_with_its_ca_file(send):
    with pytest.raises(ssl.SSLCertVerificationError):
        send("GET", "/system", ca_file=None)
    assert json.loads(send("GET", "/system")[1])["hostname"] == "leaf1"


def test_bodies_must_be_json(send, switch):
    send("POST", "/revision")
    assert send("PATCH", "/system?rev=1", '{"hostname": "a"}', "application/x-www-form-urlencoded")[0] == 415
    assert send("PATCH", "/system?rev=1", "{")[0] == 400
    assert send("PATCH", "/system?rev=1", '{"hostname": "a"}')[0] == 200
    assert switch.config("1") == {"system": {"hostname": "a"}}


def test_lost_and_slow_replies_on_the_socket(send, switch):
    switch.inject("connection_lost", method="GET")
    with pytest.raises(RemoteDisconnected):
        send("GET", "/system")
    switch.inject("slow_reply", seconds=600)
    with pytest.raises(TimeoutError):
        send("GET", "/system", timeout=0.5)


@pytest.mark.parametrize(
    ("user", "password", "statuses"),
    [("cumulus", "wrong", [401, 401]), ("nobody", "right", [401, 401]), ("monitor", "right", [200, 403])],
)
def test_accounts(make_switch, user, password, statuses):
    switch = make_switch(password="right")
    switch.log_in(user, password)
    assert [switch.call("GET", "/system")[0], switch.call("POST", "/revision")[0]] == statuses


@pytest.mark.parametrize(("release", "status"), [("5.5.0", 200), ("5.6.0", 403)])
def test_the_factory_password(make_switch, release, status):
    switch = make_switch(release, password="cumulus")
    switch.log_in("cumulus", "cumulus")
    assert switch.call("GET", "/system")[0] == status


@pytest.mark.parametrize("end", [lambda switch: switch.advance(3601), lambda switch: switch.restart_nvued()])
def test_tokens_end(switch, end):
    switch.authorization = "Bearer " + switch.get("/api-token")["token"]
    assert switch.call("GET", "/system")[0] == 200
    end(switch)
    assert switch.call("GET", "/system")[0] == 401


def test_no_tokens_before_5_14(make_switch):
    assert make_switch("5.13.0").call("GET", "/api-token")[0] == 404
