retake: v1
workflow: lead-outreach
description: Draft an email to a lead, have it approved, and log it in the CRM.
model: openai/gpt-4o-mini

vars:
  leadId: { type: string, required: true, pattern: "^lead_[a-z0-9]+$" }

tasks:
  - id: loadLead
    exec:
      command: [sh, load-lead.sh, "${{ vars.leadId }}"]
      schema:
        type: object
        required: [company, interest]
        properties: { company: { type: string }, interest: { type: string } }

  - id: draftEmail
    agent:
      system: You write short, plain sales emails.
      prompt: "Write to ${{ tasks.loadLead.output.company }}, who asked about ${{ tasks.loadLead.output.interest }}."
      schema:
        type: object
        required: [subject, body]
        additionalProperties: false
        properties: { subject: { type: string }, body: { type: string } }
    retry: { max_attempts: 3, backoff_ms: 1000 }

  - id: reviewDraft
    approval:
      message: "Send “${{ tasks.draftEmail.output.subject }}”?"
      timeout: 24h

  - id: recordSend
    when: ${{ tasks.reviewDraft.output.approved }}
    http:
      method: POST
      url: ${{ env.CRM_URL }}/leads/${{ vars.leadId }}/sends
      headers: { Authorization: "Bearer ${{ env.CRM_TOKEN }}" }
      body: ${{ tasks.draftEmail.output }}
      schema: { type: object }

outputs:
  sent: { value: "${{ tasks.reviewDraft.output.approved }}", schema: { type: boolean } }
