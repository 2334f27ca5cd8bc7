---
# Over SSH and the nv command, on Cumulus Linux 5.9 or later. Root is needed for the journal in /var/lib/rdmaops.
ansible_user: cumulus
ansible_become: true

# Over REST instead, on any 5.x release. The journal is then kept on the controller.
# ansible_connection: local
# ansible_become: false
# roce_switch_transport: rest
# roce_switch_username: cumulus
# roce_switch_password: "{{ vault_switch_password }}"
# roce_switch_ca_file: /etc/ssl/certs/switches.pem
# roce_journal_dir: /srv/rdmaops/journals
