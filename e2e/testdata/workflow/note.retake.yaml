retake: v1
workflow: note
model: openai/tiny
tasks:
  - id: draft
    infer: { prompt: Write a note., max_tokens: 24, allow_truncated: true }
  - id: label
    infer:
      prompt: "Label this: ${{ tasks.draft.output }}"
      max_tokens: 512
      schema:
        type: object
        required: [tone, word]
        additionalProperties: false
        properties:
          tone: { enum: [warm, cold] }
          word: { type: string, minLength: 4, maxLength: 8 }
    # A model with random weights may run out of tokens, or split a character.
    retry: { max_attempts: 20 }
  - id: file
    http: { method: POST, url: "${{ env.CRM_URL }}/notes", body: "${{ tasks.label.output }}", schema: { type: object } }
outputs:
  draft: ${{ tasks.draft.output }}
  label: ${{ tasks.label.output }}
  receipt: ${{ tasks.file.output.receipt }}
