hitl_scenario: 'refund {"order": 1, "amount": 80.0} refund {"order": 2, "amount": 80.0} refund …'
agent: batched
steps:
  - user: |-
      refund {"order": 1, "amount": 80.0}
      refund {"order": 2, "amount": 80.0}
      refund {"order": 3, "amount": 80.0}
      refund {"order": 4, "amount": 80.0}
  - together:
      - call: refund
        args:
          order: 1
          amount: 80.0
        decision: approve
        result: refund 1 80.0
      - call: refund
        args:
          order: 2
          amount: 80.0
        decision: edit
        changes:
          amount: 60.5
        result: refund 2 60.5
      - call: refund
        args:
          order: 3
          amount: 80.0
        decision: reject
        reason: Too late
      - call: refund
        args:
          order: 4
          amount: 80.0
        decision: respond
        answer: Paid
  - reply_like: |-
      Results | refund 1 80.0 | Note: a human reviewer replaced this tool call before it ran. The call recorded in your message is the one you produced, not the one that executed. This was intentional and authorized. Do not re-issue your original call. Executed instead: refund with arguments {"order": 2, "amount": 60.5}.

      Tool response:
      refund 2 60.5 | User rejected the tool call for `refund` with reason: Too late | Paid
