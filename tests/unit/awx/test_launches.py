"""What AWX accepts when the example's templates are launched."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_table import SECTIONS, TABLE
from tests.support.awx_launch import TEMPLATES, WORKFLOWS, BadRequest, launch, questions_of

ALL = {**TEMPLATES, **WORKFLOWS}


def least_answers(template):
    return {name: "x" for name, its in questions_of(template).items() if its["required"] and "default" not in its}


@pytest.mark.parametrize("name", ALL)
def test_a_launch_may_leave_out_defaults_and_give_any_variable_limit_or_inventory(name):
    more = {variable: True for variable in TABLE if variable not in questions_of(ALL[name])}
    accepted = launch(ALL[name], {**least_answers(ALL[name]), **more}, limit="host1", inventory="staging")
    assert accepted.ignored == set() and more.items() <= accepted.variables.items()


@pytest.mark.parametrize("name", ALL)
def test_no_consent_is_given_by_default(name):
    variables = launch(ALL[name], least_answers(ALL[name])).variables
    assert {variables.get(consent.name, "no") for consent in SECTIONS["consents"]} == {"no"}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_job_that_is_launched_as_a_check_is_one(name):
    accepted = launch(TEMPLATES[name], least_answers(TEMPLATES[name]), job_type="check", diff_mode=True)
    assert accepted.fields["job_type"] == "check" and accepted.ignored == set()


def test_the_pre_flight_cannot_be_launched_as_a_real_run():
    accepted = launch(TEMPLATES["RoCE pre-flight"], {"roce_change_id": "CHG1"}, job_type="run")
    assert accepted.fields["job_type"] == "check"


@pytest.mark.parametrize("answers", [{}, {"roce_change_id": ""}])
def test_status_needs_no_id_and_a_rollback_does(answers):
    assert launch(TEMPLATES["RoCE status"], answers).variables == answers
    with pytest.raises(BadRequest, match="roce_change_id"):
        launch(TEMPLATES["RoCE rollback"], answers)


def test_an_approval_expires_and_no_survey_replaces_what_the_pre_flight_hands_on():
    window = WORKFLOWS["RoCE change window"]
    approval = next(node for node in window["workflow_nodes"] if node["identifier"] == "approval")
    assert approval["unified_job_template"]["timeout"] > 0
    assert not {"roce_plan_digest", "roce_storage_mark"} & questions_of(window).keys()
