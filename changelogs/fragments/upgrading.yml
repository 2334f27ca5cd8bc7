---
breaking_changes:
  - >-
    ``roce_proof`` defaults to ``auto``, which accepts counters where nothing can capture. Set ``wire`` to insist on
    captures.
  - >-
    The playbooks refuse ``--start-at-task``, ``--skip-tags always``, and ``--tags`` when they are named on the command
    line. A wrapper's tags still run or skip an import whole.
  - >-
    Variables follow Ansible's precedence on every node. Inventory values used to outrank a play's on all but the first.
  - >-
    The playbooks refuse a run-wide variable on which the nodes disagree. They used to take the first node's value.
  - >-
    A window reads the switches outside its ``--limit``, and refuses a plan that disagrees with them. Moving or dropping
    a host's lossless class with its switch unread needs ``roce_allow_unread_switches``.
  - >-
    Resuming needs every node of the change, with its journal. From another controller or AWX job it also needs
    ``roce_take_over``. ``rollback`` refuses while the window still runs on the same machine.
  - >-
    A node whose latest change is ``rollback_incomplete`` refuses a new one, unless ``roce_allow_incomplete_rollback``
    or the modules' ``allow_incomplete_rollback`` is set.
  - >-
    ``status`` fails on a fabric that is split, and on a node that has lost its journal.
  - >-
    A drained batch is read back, and tried with traffic, before it is resumed. Allow time for that.
  - >-
    The drain and resume commands are stopped at ``roce_hook_timeout``, 15 minutes by default. Raise it for long drains.
  - >-
    AWX: copy ``examples/awx/project`` and load the example again. The old ``roce_recover.yml`` could roll back a change
    that an earlier workflow had confirmed. A change job now refuses if its storage has lost the file that the
    pre-flight left.
  - >-
    Plays and tasks have new names. Read ``window.json`` or the AWX artifacts, not the output.
  - >-
    The profile keeps a NIC's scheduler and further PFC priorities if the audit passes them. To replace them, state
    ``qos.ets`` or ``qos.pfc`` in ``roce_host_settings``.
  - >-
    The window and the ``roce_host`` role keep the persisted values of ports that were not chosen, so one rail per
    window survives a reboot. ``roce_persist`` alone still replaces them, unless it is given ``keep_other_ports``.
  - >-
    The first ETS or PFC write on a Broadcom NIC needs ``allow_irreversible``. Until then its driver cannot show either,
    so they are null in facts and ``unknown`` in an audit.
  - >-
    A managed file that is a link to anything but a regular file, such as a masked unit, is refused.
  - >-
    The next window or ``roce_host`` run adds one file to each host, so that mounts at boot wait for the RoCE settings.
  - >-
    A program that holds a protection domain on a port, as a UCX job does, now needs ``allow_active_qps`` like a queue
    pair.
