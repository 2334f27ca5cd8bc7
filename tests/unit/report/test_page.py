"""report.html in headless Chromium."""

import shutil

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.write import write_reports
from tests.support.snapshots import healthy_fabric, node_files
from tests.unit.report.inputs import CONTROLS, MARKUP, ROLLBACK, grown, lose, proof, window
from tools.screenshot import WIDTH, chromium

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
A4_WIDTH = 703


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Writes the reports and opens the page. Any request, or any complaint of the browser's, fails the test."""
    source = (tmp_path / "report.html").as_uri()
    events = []
    with browser.new_context(viewport={"width": WIDTH, "height": 800}, offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))

        def open_page(*inputs):
            write_reports(tmp_path, *inputs)
            page.goto(source)
            return page

        yield open_page
        assert page.locator("script, img, iframe, object, [src], [href]:not([href^='#'], [href='data:,'])").count() == 0
    assert set(events) == {source}


def text(page, selector):
    return " ".join(" ".join(page.locator(selector).all_text_contents()).split())


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_audit_leads_from_the_verdict_to_the_hop(show, healthy):
    healthy["host3"]["host"]["ports"][0]["nic"]["flow_control"]["pfc"] = []
    result = audit(healthy)
    page = show(result, healthy)

    assert text(page, "body > :first-child h1").endswith("The fabric has faults")
    assert result["findings"][0]["fix"].replace("`", "") in text(page, "#verdict")
    assert sections(page) == ["topology", "findings", "traces", "applications", "gids", "rules"]
    assert page.locator("svg .node").count() == 7 and page.locator("svg .link").count() == 6
    assert text(page, "svg .link.error") == "host3 eth1 to leaf2 swp1: error"
    assert "host3 eth1" in text(page, "#bad-links") and "host1" not in text(page, "#bad-links")
    assert page.locator(".hops .first b").first.inner_text() == "host3"
    assert "NCCL_IB_TC in /etc/nccl.conf" in text(page, "#applications")
    assert page.locator("#gids table").count() == 1 and "192.0.2.2" in text(page, "#gids")
    strokes = {page.eval_on_selector(f".link.{s}", "line => getComputedStyle(line).stroke") for s in ("pass", "error")}
    assert len(strokes) == 2


def test_a_confirmed_window_shows_before_and_after(show, factory, healthy):
    page = show(audit(healthy), healthy, window(factory), proof(), audit(factory))
    before, after = page.locator("#topology figure").all()

    assert page.title() == "Change CHG0042 is confirmed"
    assert page.inner_text("#rollback") == ROLLBACK
    assert (before.locator(".link.error").count(), after.locator(".link.pass").count()) == (6, 6)
    assert "gone" in text(page, "#comparison") and "remains" not in text(page, "#comparison")
    assert page.locator("#plan tr", has_text="cm.mode").inner_text().split() == ["cm.mode", "mlx5_0/1", "1", "2"]
    assert "disruptive" in text(page, "#plan") and "5e" * 32 in text(page, "#plan")
    assert "RoCE v2 (UDP 4791)" in text(page, "#proof")


def test_a_failed_window_says_what_is_left_on_its_first_screen(show, factory):
    lost = {"leaf2": {"state": "unreachable", "restores_at": "2026-01-01T03:20:00Z"}}
    record = window(factory, "rollback_incomplete", lost, reasons=["the proof failed"])
    page = show(audit(factory), factory, record, proof("dscp_rewritten"), audit(factory))

    for words in ("NOT fully", "the proof failed", "leaf2: unreachable; restores itself at 2026-01-01T03:20", ROLLBACK):
        assert words in text(page, "#verdict")
    assert page.locator("#rollback").bounding_box()["y"] < 400
    assert sections(page)[:2] == ["nodes", "proof"]
    assert "dscp_rewritten" in page.locator("#proof tbody").first.inner_text()


def test_read_back_is_not_shown_as_a_wire_proof(show, healthy):
    page = show(audit(healthy), healthy, window(healthy))
    assert "read-back only" in text(page, "#proof") and page.locator("#proof .pass").count() == 0


def test_a_window_refused_at_its_gates_has_no_nodes(show, tmp_path):
    gate = {"gate": "preflight", "passed": False, "detail": f"{tmp_path}/before has no snapshot of host1"}
    page = show(audit({}), {}, window({}, "refused", gates=[gate], reasons=[gate["detail"]], digest=None))

    assert "was refused" in page.title() and sections(page) == ["gates"]
    assert "no node was read" in text(page, "#verdict") and page.locator(".pass").count() == 0
    assert "before has no snapshot" in text(page, "#gates") and str(tmp_path) not in page.content()


def test_a_rollback_that_was_asked_for_is_no_failure(show, healthy, tmp_path):
    whole = window(healthy, "rolled_back")
    record = {key: whole[key] for key in ("change_id", "outcome", "reasons", "started_at", "finished_at")}
    record["nodes"] = {"host1": {"kind": "host", "state": "rolled_back", "detail": "", "restores_at": None}}
    page = show(audit(healthy), healthy, record)

    assert page.title() == "Change CHG0042 is rolled back" and page.locator("#verdict.pass, #nodes .pass").count() == 2
    assert page.locator("#rollback, #proof, #gates").count() == 0
    assert "<failure" not in (tmp_path / "junit.xml").read_text()


def test_markup_in_an_lldp_name_is_shown_as_text(show, healthy):
    del healthy["leaf1"]
    healthy["host1"]["host"]["lldp"]["eth1"][0].update(system=MARKUP, chassis_id=MARKUP, port="<i>swp1")
    page = show(audit(healthy), healthy)

    assert MARKUP in page.inner_text("#bad-links") and "<i>swp1" in page.inner_text("#bad-links")
    assert MARKUP in text(page, "svg .node title")
    assert page.locator("#injected").count() == 0 and page.title() != "run"


def test_no_field_is_taken_as_markup(show, factory, healthy):
    def marked(value, field=None):
        if isinstance(value, dict):
            return {key: marked(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [marked(item, field) for item in value]
        return f'{value}">{MARKUP}{CONTROLS}' if isinstance(value, str) and field not in fixed else value

    fixed = ("verdict", "path", "node", "nodes")
    result = marked(audit(lose(healthy, "host2")))
    page = show(result, marked(healthy), marked(window(factory)), marked(proof("cm_v1")), marked(audit(factory)))

    assert len(sections(page)) == 11 and page.locator("#injected").count() == 0
    assert MARKUP + r"a\x00b\x1b[31mc\ud800d\u202ee" in page.inner_text("#rollback")


def test_the_page_fits_paper_and_a_phone(show, factory):
    page = show(audit(factory), factory, window(factory, "rolled_back"), proof("cm_v1"), audit(factory))
    folded = "document.querySelector('.rules').checkVisibility()"
    assert fits(page) and not page.evaluate(folded)
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits(page)

    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    page.emulate_media(media="print", color_scheme="dark")
    assert fits(page) and page.evaluate(folded) and not page.is_visible("nav")
    assert page.evaluate("getComputedStyle(document.querySelector('.card')).backgroundColor") == "rgb(255, 255, 255)"


@pytest.mark.slow
def test_a_thousand_hosts_fold_by_leaf(show, tmp_path):
    fabric = healthy_fabric(tmp_path / "fabric", hosts=1, nics=8)
    nodes = grown(node_files(fabric), hosts=1000, leaves=64, spines=8)
    nodes["host402"]["host"]["ports"][2]["nic"]["flow_control"]["pfc"] = []
    result = audit(nodes)
    page = show(result, nodes, window(nodes), proof("cm_v1", passes=100), result)

    assert "1,000 hosts, 72 switches, 8,512 links" in text(page, "#verdict")
    assert page.locator("svg .node").count() == 72 and page.locator("svg .hosts").count() == 64
    assert text(page, "svg .node:has(.hosts.error) text") == "leaf27 1/125 bad"
    assert page.locator("#bad-links td.name b").all_text_contents() == ["host402", "leaf27"]
    assert "host[1-1000]" in text(page, "#gids summary") and page.locator("#gids table").count() == 1
    assert "61 more tests" in text(page, "#proof")
    assert (tmp_path / "report.html").stat().st_size < 250_000 and fits(page)
