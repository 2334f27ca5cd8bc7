"""When the site's task files and commands run, and what their failure means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...module_utils._values import some
from ..documents import HookContext, RunRecord
from .batches import draining_of
from .run import Run, Window
from .site import Site

_DRAIN, _RESUME = "roce_drain_command", "roce_resume_command"


def fire(run: Run, site: Site, event: str, batch: Sequence[str] = (), record: RunRecord | None = None) -> list[str]:
    """Runs the event's task file, if any, and gives its failure, if any. `record` is that of a run that has ended."""
    if event not in run.hooks:
        return []
    report = run.path("report.html") if record and run.directory else None
    context = HookContext(
        change_id=run.change_id,
        outcome=record["outcome"] if record else None,
        batch=list(batch),
        nodes=list(run.members),
        reasons=record["reasons"] if record else run.reasons_to_stop(),
        report=str(report) if report and report.exists() else None,
        check_mode=run.check_mode,
    )
    node, whose = next(iter(batch or run.members)), f" for {some(batch)}" if batch else ""
    site.say([f"Running the hook {event}{whose}"])
    failure = site.run_hook(run.hooks[event], context, node, run.variables_of(node, site))
    return [f"the hook {event} failed{whose}: {failure}"] if failure else []


def before_window(run: Window, site: Site) -> None:
    run.halts += fire(run, site, "before_window")
    run.admitted = not run.halts


def before_confirm(run: Window, site: Site) -> None:
    if run.opened:
        run.halts += fire(run, site, "before_confirm")


def _command(run: Run, site: Site, name: str, hosts: Sequence[str]) -> list[str]:
    variables = run.variables_of(hosts[0], site)
    if not variables[name]:
        return []
    site.say([f"Running {name} for {some(hosts)}"])
    failure = site.run_command([*variables[name], *hosts], run.change_id, hosts[0], variables)
    return [f"{name} failed for {some(hosts)}: {failure}"] if failure else []


def _alike(run: Run, site: Site, hosts: Iterable[str]) -> list[list[str]]:
    """The hosts that have hooks, in groups that share them."""
    groups: dict[object, list[str]] = {}
    for host in hosts:
        groups.setdefault(draining_of(run.variables_of(host, site)), []).append(host)
    return [group for hooks, group in groups.items() if hooks]


def drain(run: Run, site: Site, hosts: Iterable[str]) -> list[str]:
    """Takes hosts out of service. Gives the failures. A drain that failed may be half done, so it is resumed too."""
    failures, drained = [], set(run.drained)
    for group in _alike(run, site, (host for host in hosts if host not in drained)):
        run.drained += group
        failures += _command(run, site, _DRAIN, group) or fire(run, site, "before_batch", group)
    return failures


def resume(run: Run, site: Site, hosts: Iterable[str]) -> tuple[list[str], list[str]]:
    """Puts those of the hosts that are drained back. Gives the failures of the task file, and of the command."""
    of_tasks, of_command, drained = [], [], set(run.drained)
    for group in _alike(run, site, (host for host in hosts if host in drained)):
        failed_tasks = fire(run, site, "after_batch", group)
        failed_command = [] if failed_tasks else _command(run, site, _RESUME, group)
        done = set(group)
        run.drained = [host for host in run.drained if host not in done]
        run.half_resumed = [host for host in run.half_resumed if host not in done]
        run.half_resumed += group if failed_tasks or failed_command else []
        of_tasks += failed_tasks
        of_command += failed_command
    return of_tasks, of_command
