---
# For before_batch: cordons the batch's nodes and evicts their pods.
# Inventory names must be the nodes' names. kubernetes_drain_seconds (600) must be less than roce_hook_timeout.
- name: Read the nodes
  ansible.builtin.command:
    argv: "{{ ['kubectl', 'get', 'nodes', '--output=json', '--'] + roce_run.batch }}"
    expand_argument_vars: false
  changed_when: false
  register: kubernetes_nodes

# A node that someone else cordoned gets no annotation, and so is not uncordoned by this change.
- name: Mark and cordon the nodes that are in service
  vars:
    # kubectl prints a list only for several names, and spec.unschedulable only when it is true.
    kubernetes_answer: "{{ kubernetes_nodes.stdout | from_json }}"
    kubernetes_fresh: >-
      {{ kubernetes_answer.get('items', [kubernetes_answer])
         | rejectattr('spec.unschedulable', 'defined') | map(attribute='metadata.name') | list }}
    kubernetes_mark: rdmaops-cordoned-for={{ roce_run.change_id }}
  when: kubernetes_fresh | length > 0
  block:
    - name: Mark the nodes
      ansible.builtin.command:
        argv: "{{ ['kubectl', 'annotate', '--overwrite', 'nodes', '--'] + kubernetes_fresh + [kubernetes_mark] }}"
        expand_argument_vars: false
      changed_when: true

    - name: Cordon the nodes
      ansible.builtin.command:
        argv: "{{ ['kubectl', 'cordon', '--'] + kubernetes_fresh }}"
        expand_argument_vars: false
      changed_when: true

- name: Evict the pods
  ansible.builtin.command:
    argv: "{{ ['kubectl', 'drain', kubernetes_limit] + kubernetes_drain_options | default(['--ignore-daemonsets']) + ['--'] + roce_run.batch }}"
    expand_argument_vars: false
  vars:
    kubernetes_limit: --timeout={{ kubernetes_drain_seconds | default(600) }}s
  changed_when: true
