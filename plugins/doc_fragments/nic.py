# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  allow_management_port:
    description:
      - Consent to interrupting a port that carries Ansible's own SSH connection. O(allow_disruption) does not give it.
    type: bool
    default: false
  allow_active_qps:
    description:
      - Consent to interrupting a port with live queue pairs, of programs or of kernel storage clients.
        O(allow_disruption) does not give it.
    type: bool
    default: false
"""
