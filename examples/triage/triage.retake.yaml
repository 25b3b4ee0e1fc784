# The fixtures beside this file were recorded from llama.cpp's server, running a
# tiny model with random weights. The replies are real; their judgement is chance.
retake: v1
workflow: triage
description: Sort a support ticket, and pick the first reply.
model: llamacpp/tiny

vars:
  ticket: { type: string, default: "The payment page gives a 502 after checkout." }

tasks:
  - id: classify
    infer:
      prompt: "Classify this support ticket: ${{ vars.ticket }}"
      max_tokens: 200
      schema:
        type: object
        required: [team, urgent]
        additionalProperties: false
        properties:
          team: { enum: [billing, platform, accounts] }
          urgent: { type: boolean }
    retry: { max_attempts: 3 }

  - id: reply
    infer:
      prompt: "Pick the first reply to a ticket for the ${{ tasks.classify.output.team }} team: ${{ vars.ticket }}"
      max_tokens: 200
      schema:
        type: object
        required: [text]
        additionalProperties: false
        properties:
          text: { enum: ["We are looking into it now.", "Could you send a screenshot?"] }
    retry: { max_attempts: 3 }

outputs:
  team: ${{ tasks.classify.output.team }}
  urgent: ${{ tasks.classify.output.urgent }}
  reply: ${{ tasks.reply.output.text }}
