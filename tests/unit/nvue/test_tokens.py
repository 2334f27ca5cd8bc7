"""A token lasts an hour, and a change may last longer."""

import base64
import json

import pytest

from lab.nvue import rest
from lab.nvue.switch import PASSWORD
from tests.unit.nvue.rig import LOSSLESS, TIMED


@pytest.fixture
def rig(build):
    rig = build("rest")
    login = base64.b64encode(f"cumulus:{PASSWORD}".encode()).decode()
    reply = rest.request(rig.switch.state_dir, "GET", "/nvue_v1/api-token", "", f"Basic {login}")
    rig.connection.update(token=json.loads(reply.body)["token"], username=None, password=None)
    return rig


@pytest.mark.parametrize("check", [False, True])
def test_a_change_that_would_outlast_its_token_is_refused(rig, check):
    rig.system.sleep(3360)
    assert "token expires in 4 min" in rig.qos(roce={}, fails=True, check=check, **TIMED)["msg"]
    assert "token expires" in rig.run("nvue_change", state="open", fails=True, check=check, **TIMED)["msg"]
    assert (rig.switch.revisions_created(), rig.state()) == (0, None)


def test_a_new_token_serves_a_windows_default_timer_with_a_warning(rig):
    assert "before the change's deadline" in rig.qos(roce={}, change_id="CHG1", confirm_timeout=3900)["warnings"][0]
    rig.confirm()
    assert rig.live() == LOSSLESS


def test_the_last_minutes_of_a_token_still_undo_a_change(rig):
    rig.qos(roce={}, change_id="CHG1")
    rig.system.sleep(3550)
    rig.rollback()
    assert rig.live() == {}
    rig.system.sleep(100)
    assert "the token has expired" in rig.run("nvue_qos_facts", fails=True)["msg"]


def test_the_password_takes_over_from_a_token(rig):
    rig.connection.update(username="cumulus", password=PASSWORD)
    rig.qos(roce={}, change_id="CHG1", confirm_timeout=7200)
    rig.system.sleep(4000)
    rig.confirm()
    assert (rig.state(), rig.live()) == ("confirmed", LOSSLESS)
    assert [request["status"] for request in rig.switch.requests()].count(401) == 1
