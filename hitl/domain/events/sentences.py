"""The sentence for each code of an event."""

from hitl.i18n import N_

OF_MODELS = {
    # Failures.
    "model_key_refused": N_(
        "The model did not accept its key. Ask whoever set this up to check it, then try again."
    ),
    "model_rate_limited": N_("The model has had too many requests. Wait a moment, then try again."),
    "model_limited": N_(
        "The model has had too many requests, or its account is at a limit: “{reason}” Wait a "
        "moment, then try again. If it keeps happening, show this to whoever set this up."
    ),
    "model_timed_out": N_("The model took too long to answer. Try again."),
    "model_unreachable": N_("The model could not be reached. Try again in a moment."),
    "model_service_error": N_("The model's service has a problem. Try again in a moment."),
    "model_overloaded": N_(
        "The model's service is overloaded. Wait a few minutes, then try again."
    ),
    "model_unknown": N_(
        "The model's service does not know this model. Ask whoever set this up to check it."
    ),
    "model_no_credit": N_(
        "The model's account has no credit left, or has reached its spending limit. Ask whoever "
        "set this up to check its billing, then try again."
    ),
    "model_daily_limit": N_(
        "The model's account has used up its quota for today. Try again tomorrow, or ask whoever "
        "set this up to raise the quota."
    ),
    "model_request_refused": N_(
        "The model's service refused this request: “{reason}” Start a new conversation. If it "
        "happens there too, show this to whoever set this up."
    ),
    "model_request_forbidden": N_(
        "The model's service does not allow this request: “{reason}” Ask whoever set this up to "
        "check its key and account, then try again."
    ),
    "model_failed": N_("The model could not answer this. Try again, or send a new message."),
    "conversation_too_long": N_(
        "This conversation is too long for the model. Start a new conversation."
    ),
    "too_many_steps": N_(
        "The assistant took too many steps without finishing. Try again to let it go on."
    ),
    "timed_out": N_("The model, or something else that it needs, took too long. Try again."),
    "unreachable": N_("The model, or something else that it needs, is out of reach. Try again."),
    "agent_failed": N_(
        "The assistant ran into a problem and stopped. Try again, or send a new message."
    ),
    # Faulty replies.
    "reply_cut_off": N_(
        "The model's reply was cut off at its length limit, so nothing in it was carried out. Try"
        " again, or ask for less at a time."
    ),
    "reply_broken": N_(
        "The model's reply broke off before its end, so nothing in it was carried out. Try again."
    ),
    "reply_refused": N_("The model declined to answer this. Reword your message, or try again."),
    "reply_filtered": N_(
        "The model's content filter blocked this request or its reply. Reword your message, or "
        "try again. If it keeps happening, start a new conversation."
    ),
    "reply_malformed": N_(
        "The model proposed an action that could not be read, so it was not carried out. Try again."
    ),
    "reply_empty": N_("The model sent an empty reply. Try again, or reword your message."),
    "faulty_reply_used": N_(
        "The model's reply was cut off or empty, and the assistant went on with it. Check what it"
        " did: Try again asks the model again and repeats the steps after it."
    ),
    # Content.
    "result_over_limit": N_("The result cannot be shown, because it is {sentence}."),
    "todos_updated": N_("Updated the to-do list."),
    "steps_done": N_("{done} of {total} steps done"),
    "steps_failed": N_("{done} of {total} steps done, {failed} failed"),
    "picture": N_("A picture"),
    "picture_at": N_("A picture at {address}"),
    "attachment": N_("An attachment ({kind})"),
}


OF_REMOTE = {
    # What went wrong.
    "server_unreachable": N_("The assistant's server cannot be reached."),
    "server_slow": N_("The assistant's server did not answer in time."),
    "server_cut_off": N_("The connection to the assistant's server was broken off."),
    "server_denied": N_(
        "The assistant's server refused access. Ask whoever runs this desk to check its key."
    ),
    "server_moved": N_(
        "The assistant's server has another address now. Tell whoever runs this desk."
    ),
    "server_busy": N_("The assistant's server is busy."),
    "server_refused": N_("The assistant's server refused the request."),
    "server_broken": N_("The assistant's server reported an error."),
    "server_nonsense": N_("The assistant's server sent an answer that the desk cannot read."),
    "server_too_much": N_("The assistant's server sent more than the desk can take in."),
    "server_run_failed": N_("The assistant failed on its server."),
    "server_run_cancelled": N_("The assistant was stopped on its server."),
    # What to do next.
    "try_again": N_("{sentence} You can try again."),
    "try_again_may_repeat": N_(
        "{sentence} Check before you try again: it may repeat an action that needed no approval."
    ),
    "breakpoint_of_several": N_(
        "These actions run only together. If you reject one, none runs, and the turn ends."
    ),
    "decision_kept": N_("{sentence} The decision has not arrived there. Try again sends it."),
    "decision_in_doubt": N_(
        "{sentence} The decision may have arrived. Try again first finds out what came of it."
    ),
    "server_not_stopped": N_("{sentence} So the assistant may still be working there."),
    "action_not_described": N_("The assistant's server did not say what this action would do."),
    "call_left_open": N_(
        "The assistant gave no result for “{action}”. It may be waiting in a way that the desk "
        "cannot answer."
    ),
    "turn_given_up": N_("The assistant does not go on from here. You can send a new message."),
    # Outcomes.
    "not_delivered": N_("The decision did not reach the assistant's server."),
    "step_done": N_("The assistant's server went on with this step."),
    "not_reported": N_("The assistant's server did not report what came of it."),
    "only_reported": N_("The assistant reported this, without saying whether it worked: {result}"),
    "uncertain_delivery": N_(
        "The decision was sent to the assistant's server, which did not report what came of it. "
        "Check whether it happened before you choose."
    ),
    # Programs that ask over HTTP, or call through the gateway.
    "request_failed": N_("The desk ran into a problem with this request. Its log says why."),
    "no_longer_wanted": N_("{name} no longer asks for this."),
    "never_reported": N_("The program took the approval, and has not reported what came of it."),
    "tool_unreachable": N_("The tool's server could not be reached, so nothing was sent to it."),
    # Other programs that use the same server.
    "another_program": N_("Another program"),
    "started_elsewhere": N_("Another program started this conversation."),
    "answered_elsewhere": N_("Another program has answered or changed this in the meantime."),
    "answered_at_once": N_(
        "Another program answered at the same moment, so either answer may have been followed."
    ),
    "interrupt_expired": N_("The assistant's own time for an answer has run out."),
    "asked_anew": N_("The desk can now show this request more fully, so it asks again."),
    "thread_lost": N_("The assistant's server no longer has this conversation."),
    "no_remote_rehearsal": N_(
        "This assistant's tools run on another server, where the desk cannot hold them back. So "
        "it has no rehearsals."
    ),
}
# The title of the action that asks about a decision on which no call hangs.
N_("Send decision")
# The title of an action that its agent did not describe.
N_("Unknown action")


OF_REVIEWS = {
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
    "held_for_a_look": N_(
        "{sentence} does not apply to an action that can delete something or is not fully "
        "explained, so a person must decide."
    ),
    "held_in_a_row": N_(
        "This needs a person, because at most {most} actions in a row are decided automatically."
    ),
    # Descriptions of actions that the desk itself asks about.
    "breakpoint": N_("Approve lets this step run. Reject ends the turn."),
    "breakpoint_with_state": N_(
        "Approve lets this step run with these values, and Edit with your changes. Reject ends "
        "the turn."
    ),
    "state_in_use": N_(
        "Approve lets this step run. Reject ends the turn. These values cannot be edited while "
        "another step is waiting too."
    ),
    "state_out_of_reach": N_(
        "Approve lets this step run. Reject ends the turn. These values cannot be edited, because "
        "they belong to a part of the assistant that takes no changes from outside."
    ),
    "step_paused_itself": N_("The assistant stopped and said: “{reason}” {sentence}"),
    "paused_again": N_("The assistant has come straight back to this step. {sentence}"),
    "questions_asked": N_("Please answer the following."),
    "left_call": N_(
        "The assistant cannot do this itself. Press Respond and write what came of it, or Reject."
    ),
    "hosted_call": N_("If you approve, the model's service has “{server}” do this."),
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


OF_RUNS = {
    # Calls.
    "call_altered": N_(
        "“{action}” did not run, because its details were changed after the approval."
    ),
    "call_unmatched": N_(
        "“{action}” did not run, because it is not the action that was shown and decided on."
    ),
    "call_repeated": N_(
        "The assistant tried “{action}” again. One approval lets it start only once."
    ),
    "call_failed": N_(
        "“{action}” failed, and may have had its effect all the same. It will not be repeated: "
        "Try again lets the assistant go on without it."
    ),
    "read_failed": N_("“{action}” failed. Try again repeats it."),
    "call_not_repeatable": N_(
        "“{action}” did not run, and the assistant has stopped. It changes the details each time "
        "that it goes on, so no decision can apply. Tell whoever built it."
    ),
    "call_not_made": N_("The assistant ended its turn without running “{action}”."),
    "hosted_call_in_doubt": N_(
        "The approval of “{action}” was sent, but no reply came, so it may have happened. It is "
        "not sent again. Check before you ask for it again."
    ),
    "call_stopped": N_(
        "“{action}” was running when the assistant was stopped, so it may have happened. Check "
        "that before you ask for it again. You can send a new message now."
    ),
    "call_may_have_run": N_("It was broken off while running, so it may or may not have happened."),
    "call_given_up": N_(
        "It was broken off while running, so it may or may not have happened. {name} gave up on it."
    ),
    "by_earlier_approval": N_("The earlier approval by {name}"),
    "run_set_aside": N_(
        "The server stopped several times while the assistant was working on this, so it was set "
        "aside. Tell whoever runs this app before you try again."
    ),
    # Decisions that the agent did not take as they were meant.
    "no_longer_asked": N_(
        "The assistant was changed while this waited, and no longer asks for it."
    ),
    "asks_differently": N_(
        "The assistant was changed while this waited, and now asks for something different."
    ),
    "tool_changed": N_(
        "The tool was changed while this waited, and may no longer heed the decision."
    ),
    "followed_anyway": N_("{sentence} The decision was followed all the same."),
    "answer_refused": N_("The assistant could not use that answer, so it asks again."),
    "state_refused": N_("The assistant could not take these changes: “{reason}”"),
    "review_withdrawn": N_("{sentence} So that review is withdrawn."),
    "decision_withdrawn": N_("Withdrawn. {sentence}"),
    # Attachments to a person's message.
    "attachment_too_large": N_("{name} is left out: a message takes {most} MB of files at most."),
    "attachment_empty": N_("{name} is left out: it is empty."),
}
