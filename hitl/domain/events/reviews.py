"""The events of reviews: who decided, why, and what could not be shown."""

from hitl.i18n import N_

TEMPLATES = {
    # A decision on one action. The code is its verb, and `sentence` names who decided.
    "approved": N_("{sentence} approved “{action}”."),
    "edited_and_approved": N_("{sentence} edited and approved “{action}”."),
    "rejected": N_("{sentence} rejected “{action}”."),
    "answered": N_("{sentence} answered “{action}”."),
    "asked_for_changes_to": N_("{sentence} asked for changes to “{action}”."),
    "repeated": N_("{sentence} repeated “{action}”."),
    "confirmed": N_("{sentence} confirmed “{action}”."),
    "gave_up_on": N_("{sentence} gave up on “{action}”."),
    "stopped": N_("{sentence} stopped the assistant."),
    # Reviews that need several people.
    "approved_an_edit": N_("{name} edited “{action}”, and {sentence} approved it."),
    "approved_review": N_("{name} approved this."),
    "edited_and_approved_review": N_("{name} edited and approved this."),
    "decided_review": N_("{name} decided this."),
    "needs_one_more": N_("{sentence} It needs one more approval."),
    "needs_several_more": N_("{sentence} It needs {number} more approvals."),
    "escalated": N_("{sentence} passed this on to {role}."),
    # The names under which the desk decides by itself, and its reasons.
    "by_rule": N_("Rule “{rule}”"),
    "by_deadline": N_("Deadline of “{rule}”"),
    "by_tool_grant": N_("Allowed for this conversation (switched on by {name})"),
    "by_plan_grant": N_("Auto-accept plans (switched on by {name})"),
    "by_command_line": N_("The command line"),
    "rule_forbids": N_("The rule “{rule}” does not allow it."),
    "deadline_passed": N_("Nobody decided in time."),
    # Why an action waits for a person, although a rule or a grant covers it.
    "held_for_warning": N_(
        "{sentence} does not apply to an action with such a warning, so a person must decide."
    ),
    "held_in_a_row": N_(
        "This needs a person, because at most {most} actions in a row are decided automatically."
    ),
    # Descriptions of actions that the desk itself asks about.
    "breakpoint": N_("Approve lets this step run. Reject ends the turn."),
    "uncertain_call": N_(
        "It had started when the assistant was broken off, and left no result. Check whether it "
        "happened before you choose."
    ),
    "rehearsal_result": N_("“{action}” does not run in a rehearsal. What should it give back?"),
    # Limits.
    "too_deep": N_("nested more than {most} levels deep"),
    "number_too_large": N_("too large: a whole number in it has more than 19 digits"),
    "too_large": N_("larger than {most} MB"),
    "too_many_actions": N_("The assistant asks for {count} things at once; the most is {most}."),
    "action_over_limit": N_("It is {sentence}, which is too much to show."),
}
