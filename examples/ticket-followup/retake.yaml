tools:
  lookup_tickets:
    description: List earlier tickets.
    command: 'printf "["; cat tickets/TCK-1.json; printf "]"'
    input:
      type: object
      properties: { about: { type: string } }

  page_on_call:
    description: Wake the engineer on call.
    command: 'echo "would page: $(cat)" >&2; echo "{\"paged\": true}"'
    input:
      type: object
      required: [summary]
      properties: { summary: { type: string } }
    schema:
      type: object
      required: [paged]
      properties: { paged: { type: boolean } }
