"""The events of models: why one failed, and what of its reply is not shown."""

from hitl.i18n import N_

TEMPLATES = {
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
