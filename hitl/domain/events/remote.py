"""The events of agents that run on another server."""

from hitl.i18n import N_

TEMPLATES = {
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
