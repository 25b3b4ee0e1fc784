happy:
  input: "@lead.json"

reject_all:
  input: "@lead.json"

nobody_answers:
  input: "@lead.json"
  expire: [reviewDraft]
  expect:
    skipped: [recordSend]
    assert: ["outputs.sent == false", 'tasks.reviewDraft.output.decision == "expired"']

rate_limited:
  input: "@lead.json"
  fault: { draftEmail.1: 429 }
  approve: [reviewDraft]
  expect: { status: completed, ran: [recordSend] }
