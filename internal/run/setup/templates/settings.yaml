# retake's settings, for this folder and those below it. Every key is optional.
match:
  ignore: [] # JSON paths and query names that may differ, such as $.metadata.trace_id
  mask: [] # values that may differ: uuid, timestamp, tmpdir or a regular expression
scrub:
  fields: [] # more fields whose values never reach disk
block: [] # hosts to refuse and leave out of recordings, such as telemetry
