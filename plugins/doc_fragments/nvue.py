# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  transport:
    description:
      - V(cli), the default, runs C(nv) on the switch. The journal is kept there, in C(/var/lib/rdmaops), which needs
        C(become). The account C(cumulus) normally needs its sudo password for that.
      - V(rest) calls the NVUE API from wherever the module runs, usually the controller. The journal is kept there,
        in a folder for each O(node) under C(journal_dir), by default C(~/.local/state/rdmaops).
      - For each connection option, null or an empty value counts as not given.
    type: str
    choices: [cli, rest]
  host:
    description:
      - For REST, the switch's name or address, or a URL such as V(https://leaf1:8765).
      - No proxy is used and no redirect is followed.
    type: str
  port:
    description: For REST, the API's port. 8765 unless given.
    type: raw
  username:
    description: For REST, an account on the switch. Writing needs the group C(nvapply).
    type: str
  password:
    description: The password of O(username).
    type: str
  token:
    description:
      - For REST, a bearer token, from Cumulus Linux 5.14. It lasts 60 minutes by default.
      - O(username) and O(password), if given, take over once the switch refuses it. Without them, a change is refused
        if the token has less left than the apply may take, or than half of the change's timer.
    type: str
  validate_certs:
    description: For REST, whether to verify the switch's certificate and name. True unless given.
    type: raw
  ca_file:
    description: For REST, a PEM file with the certificates to trust in place of the system's.
    type: path
    aliases: [ca_path]
  timeout:
    description:
      - Seconds to wait for each request or command. 30 unless given.
      - Over REST a read is tried three times. A write is never repeated.
    type: raw
  node:
    description:
      - The switch's name in messages, records and the journal. Give the same one to every module.
      - Unless given, the switch's host name over the CLI, and O(host) over REST.
    type: str
"""

    APPLY = r"""
options:
  apply_timeout:
    description: Seconds to wait for a revision to be applied. Five times C(timeout) unless given.
    type: raw
  accept_warnings:
    description:
      - Answer yes when the switch warns before an apply. It then B(overwrites files that were edited by hand).
      - A switch also warns on its first NVUE apply. Otherwise a warning stops the run, and is shown.
      - Over the CLI this is C(--assume-yes), which may also carry on past a failed step.
    type: bool
  save:
    description:
      - What to do, where auto-save is off, once a change is confirmed or rolled back.
      - V(auto) saves unless that would also save other unsaved changes, and then warns. V(always) saves those too.
      - V(never) leaves saving to you.
      - Unless given, V(auto). Confirming a change uses what its writer was given.
    type: str
    choices: [auto, always, never]
"""
