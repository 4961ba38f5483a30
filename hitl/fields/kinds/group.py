from hitl.fields.kinds.containers import Member as Member
