"""The events of runs and their calls."""

from hitl.i18n import N_

TEMPLATES = {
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
    "review_withdrawn": N_("{sentence} So that review is withdrawn."),
    "decision_withdrawn": N_("Withdrawn. {sentence}"),
    # Attachments to a person's message.
    "attachment_too_large": N_("{name} is left out: a message takes {most} MB of files at most."),
    "attachment_empty": N_("{name} is left out: it is empty."),
}
