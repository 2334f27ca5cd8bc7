"""A revision's life over REST, with every fault."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

NAME = {"system": {"hostname": "renamed"}}
ZONE = {"system": {"timezone": "Etc/UTC"}}
CONFIRM = {"confirm": 30}


def issues(reply):
    return list(reply["transition"]["issue"].values())


@pytest.mark.parametrize(
    ("release", "ending", "saved"),
    [("5.8.0", ["applied"], {}), ("5.9.0", ["applied", "auto_save", "auto_saving", "applied_and_saved"], NAME)],
)
def test_an_apply_is_asynchronous_and_auto_save_depends_on_the_release(make_switch, release, ending, saved):
    switch = make_switch(release)
    revision = switch.stage(NAME)
    assert switch.call("PATCH", f"/revision/{revision}", {"state": "apply"})[1]["state"] == "apply"
    assert switch.applied() == {}
    seen = list(dict.fromkeys(switch.poll(revision)["state"] for _ in range(15)))
    working = ["verifying", "verified", "readying", "ready", "reloading", "reloaded", "checking", "checked"]
    assert seen == ["apply", *working, *ending]
    switch.reboot()
    assert switch.applied() == saved


def test_an_apply_that_nobody_polls_finishes_with_time(switch):
    switch.call("PATCH", f"/revision/{switch.stage(NAME)}", {"state": "apply"})
    switch.advance(20000)
    assert (switch.applied(), switch.applies()) == (NAME, 1)


def test_manual_save(make_switch):
    switch = make_switch("5.4.0")
    switch.change(NAME)
    switch.call("PATCH", "/revision/applied", {"state": "save"})
    assert [switch.poll("applied")["state"] for _ in range(3)] == ["save", "saving", "saved"]
    assert switch.config("startup") == NAME


def test_old_ids_need_percent_encoding(make_switch):
    switch = make_switch("5.1.0")
    revision = switch.stage(NAME)
    assert revision.startswith("changeset/cumulus/")
    assert switch.call("GET", f"/revision/{revision}")[0] == 404
    assert switch.move(quote(revision, safe=""), "apply")["state"] == "applied"


def test_replies_equal_the_documented_ones(make_switch, sample):
    documented, switch = sample("documented/revision-replies.json"), make_switch("5.4.0")
    assert switch.call("POST", "/revision")[1] == documented["create"]
    assert switch.call("PATCH", "/revision/1", {"state": "apply"})[1] == documented["apply-accepted"]
    switch.settle()
    assert issues(switch.poll("1")) == issues(documented["no-diff-from-nvidia-test-mock"]["42"])
    assert switch.change(NAME) == documented["applied"]
    switch.hand_edit()
    assert switch.change(ZONE)["state"] == "ays"
    switch.advance(61)
    assert switch.get("/revision/3") == {"3": documented["prompt-unanswered"]["6"]}


def test_a_broken_rule_surfaces_at_apply(switch):
    reply = switch.change({"qos": {"pfc": {"p": {"switch-priority": {"3": {}}}}}})
    assert (reply["state"], issues(reply)[0]["code"], switch.applied()) == ("invalid", "config_invalid", {})
    assert issues(reply)[0]["data"]["reason"].startswith("pfc profile requires")


def test_a_schema_error_is_a_400_that_stages_nothing(switch):
    revision = switch.stage({})
    status, body = switch.call("PATCH", f"/?rev={revision}", {**NAME, "qos": {"roce": {"enable": "on"}}})
    assert (status, body["validation"]["selected_errors"][0]["instanceLocation"]) == (400, "#/qos/roce")
    assert switch.config(revision) == {}


@pytest.mark.parametrize(
    "body",
    [{"state": "applied"}, {"state": 1}, {"auto-prompt": {"ays": "yes"}}, {"state-controls": {"confirm": "30"}}, []],
)
def test_malformed_revision_requests(switch, body):
    assert switch.call("PATCH", f"/revision/{switch.stage(NAME)}", body)[0] == 400


@pytest.mark.parametrize(("release", "echo", "deleted"), [("5.9.0", ZONE, (200, {})), ("5.10.0", {}, (204, ""))])
def test_patch_and_delete_replies_by_release(make_switch, release, echo, deleted):
    switch = make_switch(release, config=ZONE)
    revision = switch.stage({})
    reply = switch.call("PATCH", f"/?rev={revision}", {"interface": {"swp1": {"description": "x"}}})[1]
    assert reply == {**echo, "interface": {"swp1": {"description": "x", "type": "swp"}}}
    assert switch.call("DELETE", f"/interface/swp1?rev={revision}") == deleted
    assert switch.config(revision) == ZONE
    switch.call("DELETE", f"/?rev={revision}")
    assert switch.config(revision) == {}


def test_diff_runs_both_ways(make_switch):
    switch = make_switch(config=ZONE)
    revision = switch.stage({"system": {"timezone": None, "hostname": "renamed"}})
    assert switch.get(f"/?rev={revision}&diff=applied&filled=false")["system"] == {"timezone": None, **NAME["system"]}
    assert switch.get(f"/?rev=applied&diff={revision}&filled=false")["system"] == {"hostname": None, **ZONE["system"]}


def test_an_unchanged_revision_and_a_dry_run_apply_nothing(switch):
    assert issues(switch.change({})) == [{"message": "config apply executed with no config diff", "severity": "info"}]
    assert switch.change(NAME, state_controls={"dry-run": "brief"})["state"] == "dry_run_complete"
    assert (switch.applied(), switch.applies()) == ({}, 0)


def test_a_stale_revision_overwrites_newer_applies(switch):
    stale = switch.stage(NAME)
    switch.edit_as("alice", ZONE, apply=True)
    switch.move(stale, "apply")
    assert switch.applied() == NAME


def test_abandoned_revisions_push_out_old_ones_but_not_the_applied_one(switch):
    switch.change(NAME)
    switch.change(ZONE)
    for _ in range(100):
        switch.call("POST", "/revision")
    kept = switch.revisions()
    assert (len(kept), "1" in kept, "2" in kept, switch.revisions_created()) == (100, False, True, 102)
    assert [switch.call("DELETE", f"/revision/{each}")[0] for each in (2, 50, 50)] == [409, 204, 404]


def test_concurrent_callers_each_get_a_revision(switch):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(switch.stage, [NAME] * 20))) == 20


@pytest.mark.parametrize(("answer", "state", "kept"), [("yes", "applied_and_saved", NAME), ("no", "confirm_fail", {})])
def test_commit_confirm(switch, answer, state, kept):
    assert switch.change(NAME, state_controls=CONFIRM)["state"] == "confirm"
    assert (switch.applied(), switch.config("startup")) == (NAME, {})
    assert switch.move("1", f"confirm_{answer}")["state"] == state
    assert switch.applied() == switch.config("operational") == switch.config("startup") == kept


@pytest.mark.parametrize("how", [lambda switch: switch.advance(31), lambda switch: switch.inject("expire_confirm")])
def test_confirming_too_late(switch, how):
    switch.change(NAME, state_controls=CONFIRM)
    how(switch)
    assert switch.call("PATCH", "/revision/1", {"state": "confirm_yes"})[0] == 409
    assert (switch.poll("1")["state"], switch.applied()) == ("confirm_fail", {})


def test_a_reboot_undoes_an_unconfirmed_change(switch):
    switch.change(NAME, state_controls=CONFIRM)
    switch.reboot()
    assert (switch.applied(), switch.poll("1")["state"]) == ({}, "inactive")


def test_a_presupplied_confirm_removes_the_safety_window(switch):
    reply = switch.change(NAME, state_controls=CONFIRM, auto_prompt={"confirm": "confirm_yes"})
    assert reply["state"] == "applied_and_saved"


def test_applied_may_lag_until_confirmed(make_switch):
    switch = make_switch(applied_lags_confirm=True, wrap_replies=True)
    switch.change(NAME, state_controls=CONFIRM)
    assert (switch.applied(), switch.config("operational"), list(switch.get("/revision/1"))) == ({}, NAME, ["1"])
    switch.move("1", "confirm_yes")
    assert switch.applied() == NAME


def test_an_apply_queues_behind_someone_elses_confirm(switch):
    theirs = switch.edit_as("alice", ZONE, confirm=600)
    assert switch.change(NAME)["state"] == "apply"
    switch.advance(20000)
    assert [switch.poll(each)["state"] for each in (theirs, "2")] == ["confirm_fail", "applied_and_saved"]


def test_hand_edits_prompt_and_are_lost_on_yes(switch):
    switch.hand_edit("/etc/frr/frr.conf")
    assert "/etc/frr/frr.conf" in issues(switch.change(NAME))[0]["message"]
    assert (switch.move("1", "ays_no")["state"], switch.hand_edited()) == ("ays_fail", ["/etc/frr/frr.conf"])
    switch.move("1", "apply", auto_prompt={"ays": "ays_yes"})
    assert (switch.applied(), switch.hand_edited()) == (NAME, [])


@pytest.mark.parametrize("policy", [{"overwrite": "controlled"}, {"ignore": {"/etc/frr/frr.conf": {}}}])
def test_protected_hand_edits_survive(make_switch, policy):
    switch = make_switch(config={"system": {"config": {"apply": policy}}})
    switch.hand_edit("/etc/frr/frr.conf")
    assert (switch.change(NAME)["state"], switch.hand_edited()) == ("applied_and_saved", ["/etc/frr/frr.conf"])


def test_only_the_first_apply_prompts(make_switch):
    switch = make_switch(first_apply=True)
    assert switch.change(NAME)["state"] == "ays"
    switch.move("1", "ays_yes")
    assert switch.change(ZONE)["state"] == "applied_and_saved"


@pytest.mark.parametrize(
    ("fault", "options", "state", "applied", "running"),
    [
        ("reject_apply", {}, "invalid", {}, {}),
        ("reject_apply", {"state": "ready_error"}, "ready_error", {}, {}),
        ("hang_apply", {}, "verifying", {}, {}),
        ("hang_apply", {"live": True}, "reloading", NAME, NAME),
        ("unknown_state", {}, "quiescing", {}, {}),
        ("unknown_state", {"transient": True}, "applied_and_saved", NAME, NAME),
        ("step_fails", {}, "apply_fail", {}, {}),
        ("silent_noop", {}, "applied_and_saved", {}, {}),
        ("silent_noop", {"asic_only": True}, "applied_and_saved", NAME, {}),
    ],
)
def test_apply_faults(switch, fault, options, state, applied, running):
    switch.inject(fault, **options)
    switch.change(NAME)
    switch.advance(1e6)
    assert (switch.poll("1")["state"], switch.applied(), switch.config("operational")) == (state, applied, running)
    switch.clear_faults()
    assert switch.change(ZONE)["state"] == "applied_and_saved"


def test_ignoring_a_failed_step_reports_success(switch):
    switch.inject("step_fails")
    assert switch.change(NAME, auto_prompt={"ignore_fail": "ignore_fail_yes"})["state"] == "applied_and_saved"
    assert (switch.applied(), switch.config("operational")) == (NAME, {})


def test_a_lost_connection_does_not_stop_the_apply(switch):
    switch.inject("connection_lost", outage=2)
    statuses = [switch.call("PATCH", f"/revision/{switch.stage(NAME)}", {"state": "apply"})[0]]
    statuses += [switch.call("GET", "/revision/1")[0] for _ in range(3)]
    switch.settle()
    assert (statuses, switch.applied()) == ([0, 0, 0, 200], NAME)


@pytest.mark.parametrize(("fault", "status"), [("unauthorized", 401), ("forbidden", 403), ("bad_gateway", 502)])
def test_proxy_faults_hit_only_the_matching_requests(switch, fault, status):
    switch.inject(fault, times=2, skip=1, method="GET", path="/system")
    replies = [switch.call("GET", path) for path in ("/system", "/platform", "/system", "/system", "/system")]
    assert [reply[0] for reply in replies] == [200, 200, status, status, 200]
    assert replies[2][1].startswith("<html>")
    assert [entry["status"] for entry in switch.requests()] == [200, 200, status, status, 200]


def test_a_misspelt_fault_is_refused(switch):
    with pytest.raises(ValueError, match="unknown fault 'reject'"):
        switch.inject("reject")
    with pytest.raises(ValueError, match="unknown option of hang_apply 'seconds'"):
        switch.inject("hang_apply", seconds=1)
