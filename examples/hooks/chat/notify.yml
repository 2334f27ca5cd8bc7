---
# For before_window and always: posts {"text": ...} to chat_webhook_url. Keep that URL in a vault.
- name: Post to the chat
  ansible.builtin.uri:
    url: "{{ chat_webhook_url }}"
    method: POST
    body_format: json
    body:
      text: "{{ ([chat_headline] + roce_run.reasons + chat_report) | join(chat_newline) }}"
    status_code: [200, 201, 202, 204]
    timeout: 20
  vars:
    chat_headline: >-
      Change {{ roce_run.change_id }} on {{ roce_run.nodes | length }} nodes:
      {{ roce_run.outcome | default('starting', true) | replace('_', ' ') }}
    chat_report: "{{ ['Report: ' ~ roce_run.report] if roce_run.report else [] }}"
    chat_newline: "\n"
  when: not roce_run.check_mode
  # The URL is the credential.
  no_log: true
  register: chat_post
  # A chat that is down should not stop a change. Remove this line if it should.
  ignore_errors: true

- name: Say that the message was lost
  ansible.builtin.debug:
    msg: The chat message was not delivered (HTTP status {{ chat_post.status | default('none') }}); check chat_webhook_url.
  when: chat_post is failed
