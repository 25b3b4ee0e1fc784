retake: v1
workflow: ticket-followup
description: Summarise a ticket, page someone if it is urgent, and check back in three days.
model: anthropic/claude-haiku-4-5

vars:
  ticketId: { type: string, required: true, pattern: "^TCK-[0-9]+$" }

tasks:
  - id: loadTicket
    exec:
      command: [cat, "tickets/${{ vars.ticketId }}.json"]
      schema:
        type: object
        required: [id, priority, text]
        additionalProperties: false
        properties:
          id: { type: string }
          priority: { enum: [low, high] }
          text: { type: string }

  - id: summarise
    agent:
      prompt: "Summarise this ticket in one line, and say if it has come up before: ${{ tasks.loadTicket.output.text }}"
      tools: [lookup_tickets]
      max_turns: 4

  - id: escalate
    when: ${{ tasks.loadTicket.output.priority == "high" }}
    invoke:
      tool: page_on_call
      args: { summary: "${{ tasks.summarise.output.text }}" }

  - id: coolOff
    depends_on: [escalate]
    sleep: { for: 72h }

  - id: shape
    depends_on: [coolOff]
    value:
      ticket: ${{ tasks.loadTicket.output.id }}
      escalated: ${{ tasks.escalate.status == "completed" }}
      checkedAt: ${{ now }}

  - id: record
    exec:
      command: cat
      stdin: ${{ tasks.shape.output }}
      schema: { type: object }

outputs:
  followUp: ${{ tasks.record.output }}
