retake: v1
workflow: refund
description: Work out the refund that a ticket asks for, and answer it.
model: openai/gpt-4o-mini

tasks:
  - id: ticket
    http:
      url: ${{ env.CRM_URL }}/tickets/next
      schema: { type: object, required: [text], properties: { text: { type: string } } }

  - id: classify
    infer:
      system: Name the team for this ticket, in one word.
      prompt: ${{ tasks.ticket.output.text }}

  - id: extract
    infer:
      system: Extract the refund that is due. Answer in JSON.
      prompt: ${{ tasks.ticket.output.text }}
      schema:
        type: object
        required: [amount, currency]
        properties: { amount: { type: number }, currency: { type: string } }

  - id: draft
    infer:
      prompt: "Write, as the ${{ tasks.classify.output }} team, that we will refund ${{ tasks.extract.output }}."

  - id: send
    http:
      url: ${{ env.CRM_URL }}/replies
      body: { text: "${{ tasks.draft.output }}" }
      schema: { type: object }

outputs:
  refund: ${{ tasks.extract.output }}
