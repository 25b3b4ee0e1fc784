retake: v1
workflow: sample
model: openai/m
tasks:
  - id: ask
    infer: { prompt: "Count at ${{ now }}", schema: { type: object, required: [n] } }
    retry: { max_attempts: 2 }
  - id: call
    http: { url: "http://127.0.0.1:8089/items", body: "${{ tasks.ask.output }}" }
  - id: code
    depends_on: call
    exec: { command: 'retake step once greet -- printf "${WORD:-new}"; retake step suspend 1' }
outputs:
  all: ["${{ tasks.ask.output }}", "${{ tasks.call.output }}"]
  code: ${{ tasks.code.output }}
