from hitl.fields.kinds.containers import Holder as Holder
