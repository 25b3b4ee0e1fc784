version: 2
interactions:
- recorded_at: 2027-01-02T11:02:41.659355Z
  request:
    body: ''
    form: {}
    headers: {}
    url: http://weather.test/forecast?city=Oslo
    method: GET
    omitted_headers: Accept User-Agent
  response:
    chunks: '7:11'
    omitted_headers: Connection Date Keep-Alive
    body: |
      light snow
    headers:
      Content-Type:
      - text/plain
    status: 200 OK
    code: 200
    duration: 7ms
