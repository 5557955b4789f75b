# Sends a message for each reel that is held or fails:
#   prefect automation create --from-file deployments/notify.yaml
# First add a notification block in the UI (Slack, Teams, email or a webhook), and give its ID below.
name: oldfilm needs attention
trigger:
  type: event
  posture: Reactive
  expect: [oldfilm.reel.held, oldfilm.reel.failed]
  for_each: [prefect.resource.id]
  threshold: 1
actions:
  - type: send-notification
    block_document_id: 00000000-0000-0000-0000-000000000000
    subject: "{{ event.resource.name }} needs attention"
    body: "{{ event.payload.detail }}"
