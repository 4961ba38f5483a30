# Run it with: hitl replay examples/scenarios
hitl_scenario: A refund waits for a reviewer, who lowers it
agent: office
steps:
  - user: Refund order 1042
  - call: look_up_order
    args:
      order: 1042
    result: '{"order": 1042, "item": "desk lamp", "customer": "Kim Lee", "amount_paid": 80.0, "amount_refunded": 0.0, "amount_left": 80.0}'
  - call: refund_order
    args_include:
      order: 1042
    decision: edit
    changes:
      amount: 60.5
    result: Refunded 60.50 on sample order 1042; 19.50 can still be refunded.
  - reply_contains: '60.50'
  - user: 调用 draft_notice 记录：明天上午十点开会。
  - call: draft_notice
    args:
      text: 明天上午十点开会。
    decision: reject
    reason: |-
      时间还没有定。
      Ask Kim first.
