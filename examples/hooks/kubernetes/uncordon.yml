---
# For after_batch: uncordons those of the batch's nodes that drain.yml cordoned for this change.
- name: Read the nodes
  ansible.builtin.command:
    argv: "{{ ['kubectl', 'get', 'nodes', '--output=json', '--'] + roce_run.batch }}"
    expand_argument_vars: false
  changed_when: false
  register: kubernetes_nodes

- name: Give back the nodes that this change cordoned
  vars:
    # kubectl prints a list only for several names.
    kubernetes_answer: "{{ kubernetes_nodes.stdout | from_json }}"
    kubernetes_ours: >-
      {{ kubernetes_answer.get('items', [kubernetes_answer])
         | selectattr('metadata.annotations.rdmaops-cordoned-for', 'defined')
         | selectattr('metadata.annotations.rdmaops-cordoned-for', 'eq', roce_run.change_id)
         | map(attribute='metadata.name') | list }}
  when: kubernetes_ours | length > 0
  block:
    - name: Uncordon the nodes
      ansible.builtin.command:
        argv: "{{ ['kubectl', 'uncordon', '--'] + kubernetes_ours }}"
        expand_argument_vars: false
      changed_when: true

    - name: Remove the mark
      ansible.builtin.command:
        argv: "{{ ['kubectl', 'annotate', 'nodes', '--'] + kubernetes_ours + ['rdmaops-cordoned-for-'] }}"
        expand_argument_vars: false
      changed_when: true
