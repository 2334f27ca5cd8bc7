"""Gates that could not be judged, and nodes that a rollback left behind."""

import re

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.page import report_html
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.verdict import page_verdict
from tests.unit.report.inputs import window
from tests.unit.report.test_files import outcomes

DETAIL = "leaf9 was not read"


def gate(passed, status=None):
    return {"gate": "neighbours", "passed": passed, "detail": DETAIL, **({"status": status} if status else {})}


def part(page, name):
    return re.search(rf'id="{name}".*?</(?:header|section)>', page, re.DOTALL)[0]


def pills(markup):
    return re.findall(r'class="pill (\w+)">.*?</i>(.*?)</span>', markup)


@pytest.mark.parametrize(
    ("given", "pill", "element", "refused"),
    [
        (gate(True), ("pass", "passed"), "pass", False),
        (gate(False), ("error", "failed"), "failure", True),
        (gate(True, "passed"), ("pass", "passed"), "pass", False),
        (gate(False, "failed"), ("error", "failed"), "failure", True),
        (gate(None, "unknown"), ("unknown", "unknown"), "skipped", False),
        (gate(False, "unknown"), ("unknown", "unknown"), "error", True),
    ],
)
def test_page_verdict_and_junit_agree_on_a_gate(tmp_path, healthy, given, pill, element, refused):
    result, record = audit(healthy), window(healthy, "planned", gates=[given])
    page = report_html(tmp_path, result, healthy, record)

    assert pills(part(page, "gates")) == [pill]
    assert outcomes(result, record)["change.gates", "neighbours"] == element
    assert ("would be refused" in page_verdict(result, record).title) == refused
    assert ("Because" in part(page, "verdict")) == refused


def test_a_change_confirmed_past_an_unknown_gate_is_neither_green_nor_failed(tmp_path, healthy):
    result, record = audit(healthy), window(healthy, gates=[gate(True, "passed"), gate(None, "unknown")])
    verdict, page = page_verdict(result, record), report_html(tmp_path, result, healthy, record)

    assert (verdict.status, verdict.title) == ("unknown", "Change CHG0042 is confirmed, but 1 gate could not be judged")
    assert DETAIL in part(page, "verdict") and "does not stop the run" in part(page, "gates")
    assert [status for status, _words in pills(part(page, "gates"))] == ["unknown", "pass"]
    assert set(outcomes(result, record).values()) == {"pass", "skipped"}


@pytest.mark.parametrize("asked_for", [False, True])
@pytest.mark.parametrize(
    ("state", "status", "element", "words"),
    [
        ("unknown", "unknown", "error", "unknown, so it may still have the change"),
        ("open", "error", "failure", "open, so it still has the change"),
        ("confirmed", "error", "failure", "confirmed, so it keeps the change"),
    ],
)
def test_a_node_that_a_rollback_left_behind_comes_first(tmp_path, healthy, asked_for, state, status, element, words):
    result, record = audit(healthy), window(healthy, "rollback_incomplete", {"host2": {"state": state}})
    if asked_for:
        del record["proof"], record["gates"]
    page = report_html(tmp_path, result, healthy, record)

    assert f"host2</b>: {words}" in part(page, "verdict") and part(page, "verdict").count("Attend to") == 1
    assert pills(part(page, "nodes"))[0] == (status, state)
    assert outcomes(result, record)["change.nodes", "host2"] == element
