version: 2
interactions:
- recorded_at: 2027-01-02T09:00:00Z
  request:
    body: |-
      {
        "model": "m",
        "stream": true
      }
    form: {}
    headers:
      Content-Type:
      - application/json
    url: https://api.openai.com/v1/chat/completions
    method: POST
    omitted_headers: Authorization
  response:
    omitted_headers: Date
    body: slow down
    headers:
      Retry-After:
      - '30'
    status: 429 Too Many Requests
    code: 429
    duration: 0s
- recorded_at: 2027-01-02T09:00:01Z
  request:
    body: |-
      {
        "model": "m",
        "stream": true
      }
    form: {}
    headers:
      Content-Type:
      - application/json
    url: https://api.openai.com/v1/chat/completions
    method: POST
    omitted_headers: Authorization
  response:
    end: broken
    error: unexpected EOF
    body: |+
      data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"cut"}}]}

    headers:
      Content-Type:
      - text/event-stream
    status: 200 OK
    code: 200
    duration: 0s
- recorded_at: 2027-01-02T09:00:02Z
  request:
    body: |-
      {
        "model": "m",
        "stream": true
      }
    form: {}
    headers:
      Content-Type:
      - application/json
    url: https://api.openai.com/v1/chat/completions
    method: POST
    omitted_headers: Authorization
  response:
    chunks: 120:91 300:105
    body: |+
      data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"hi"}}]}

      data: [DONE]

    headers:
      Content-Type:
      - text/event-stream
    status: 200 OK
    code: 200
    duration: 300ms
