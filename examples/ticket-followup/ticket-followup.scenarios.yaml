happy:
  input: { ticketId: TCK-1 }

urgent:
  input: { ticketId: TCK-2 }
  step_output:
    loadTicket: { id: TCK-2, priority: high, text: Nobody can log in. }
  expect:
    ran: [escalate]
    assert: ["outputs.followUp.escalated"]
