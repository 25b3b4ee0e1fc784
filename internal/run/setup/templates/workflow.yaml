# With a fake model:  retake run triage.retake.yaml
# Record a real one:  retake run triage.retake.yaml --agents live --record fixtures
# Replay it, offline: retake run triage.retake.yaml --fixtures fixtures
retake: v1
workflow: triage
model: openai/gpt-4o-mini
vars:
  ticket: I was charged twice this month.
tasks:
  - id: classify
    infer:
      prompt: "Classify this support ticket: ${{ vars.ticket }}"
      schema:
        type: object
        required: [team, urgent]
        additionalProperties: false
        properties:
          team: { type: string, enum: [billing, technical, other] }
          urgent: { type: boolean }
outputs:
  team: ${{ tasks.classify.output.team }}
  urgent: ${{ tasks.classify.output.urgent }}
