"""The example's templates, and what AWX 24.6.1 makes of a request to launch one."""

from dataclasses import dataclass
from pathlib import Path

from ansible.parsing.dataloader import DataLoader

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_types import plain

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/awx"
DATA = plain(DataLoader().load_from_file(str(EXAMPLE / "controller.yml")))
TEMPLATES = {template["name"]: template for template in DATA["controller_templates"]}
WORKFLOWS = {workflow["name"]: workflow for workflow in DATA["controller_workflows"]}

# By field of a launch, the setting that admits it, and its value in a template that does not state it.
_PROMPTS = {
    "job_type": ("ask_job_type_on_launch", "run"),
    "diff_mode": ("ask_diff_mode_on_launch", False),
    "limit": ("ask_limit_on_launch", ""),
    "inventory": ("ask_inventory_on_launch", None),
}


class BadRequest(Exception):
    """The API's status 400."""


@dataclass
class Launch:
    fields: dict
    variables: dict
    # AWX launches all the same, and only lists these in its reply.
    ignored: set


def questions_of(template):
    return {question["variable"]: question for question in template.get("survey_spec", {}).get("spec", [])}


def launch(template, variables, **fields):
    """A default does not answer a required question. A variable outside the survey fails only a workflow's launch."""
    questions = questions_of(template)
    errors = [error for name, question in questions.items() if (error := _refusal(question, name, variables))]
    unasked = set() if template.get("ask_variables_on_launch") else variables.keys() - questions.keys()
    if unasked and "workflow_nodes" in template:
        errors.append(f"not allowed on launch: {sorted(unasked)}")
    if errors:
        raise BadRequest(errors)
    defaults = {name: question["default"] for name, question in questions.items() if "default" in question}
    own = {name: template.get(name, default) for name, (_setting, default) in _PROMPTS.items()}
    ignored = {name for name in fields if fields[name] != own[name] and not template.get(_PROMPTS[name][0])}
    return Launch(
        {**own, **{name: value for name, value in fields.items() if name not in ignored}},
        {**defaults, **{name: value for name, value in variables.items() if name not in unasked}},
        ignored | unasked,
    )


def _refusal(question, name, variables):
    if name not in variables:
        return f"{name} is missing" if question["required"] else None
    value = variables[name]
    if question["type"] == "multiplechoice":
        return None if value in question["choices"] else f"{name} is none of the choices"
    if not isinstance(value, str):
        return f"{name} is no string"
    fits = question.get("min", 0) <= len(value) <= question.get("max", len(value))
    return None if fits else f"{name} is too short or too long"
