"""The life of a review, the same for every kind of agent.

A run opens it (`opening`). It is then decided by a rule at once, by people (`reviewer`,
`validation`, `deciding`), or by its deadline (`deadlines`). Closing it (`closing`) records the
decisions and queues the run that resumes the agent.
"""
