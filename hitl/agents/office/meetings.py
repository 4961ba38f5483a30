"""The tool that schedules a meeting, as an iCalendar file."""

from datetime import UTC, date, datetime, time, timedelta
from email.utils import parseaddr

from icalendar import Alarm, Calendar, Event
from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

import hitl
from hitl.agents import files
from hitl.agents.office import results
from hitl.agents.office.forms import Address, Line, Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings


class MeetingForm(BaseModel):
    title: Line = Field(
        title=N_("Title"), description=N_("What the meeting is about, in one line.")
    )
    day: date = Field(title=N_("Date"), description=N_("The day of the meeting."))
    start: str = Field(
        pattern="^([01][0-9]|2[0-3]):[0-5][0-9]$",
        title=N_("Start time"),
        description=N_("On the 24-hour clock, such as 09:30."),
    )
    minutes: int = Field(
        default=30, ge=5, le=720, title=N_("Length"), description=N_("In minutes.")
    )
    attendees: list[Address] = Field(
        default=[],
        max_length=50,
        title=N_("Attendees"),
        description=N_("Their email addresses, if any."),
    )
    reminder: bool = Field(
        default=False, title=N_("Reminder"), description=N_("Remind 15 minutes before the start.")
    )


def schedule_meeting(settings: Settings) -> BaseTool:
    """The tool. Each meeting is a file under `meetings/`; nobody is sent an invitation."""

    @tool_for(MeetingForm)
    def schedule_meeting(
        title: str, day: date, start: str, minutes: int, attendees: list[str], reminder: bool
    ) -> Result:
        """Schedules a meeting, as a file that any calendar can open."""
        approval = hitl.require_approval()
        event = Event()
        event.add("uid", approval.idempotency_key)  # a calendar takes a repeat as an update
        event.add("dtstamp", datetime.now(UTC))
        event.add("summary", title)
        # With no zone, a calendar shows the time that the reviewer saw, wherever the server is.
        event.add("dtstart", datetime.combine(day, time.fromisoformat(start)))
        event.add("duration", timedelta(minutes=minutes))
        if attendees:
            event.add("organizer", f"mailto:{parseaddr(settings.mail_from)[1]}")
        for address in attendees:
            event.add("attendee", f"mailto:{address}")
        if reminder:
            event.add_component(_alarm(title))
        file = files.save(settings, "meetings", ".ics", _calendar(event))
        text = results.MEETING_SAVED.say(title=title, day=day, start=start, minutes=minutes)
        return text, {"files": [file]}

    return schedule_meeting


def _alarm(title: str) -> Alarm:
    alarm = Alarm()
    alarm.add("action", "DISPLAY")
    alarm.add("description", title)
    alarm.add("trigger", timedelta(minutes=-15))
    return alarm


def _calendar(event: Event) -> bytes:
    calendar = Calendar()
    calendar.add("prodid", "-//Approval Desk//Office assistant//EN")
    calendar.add("version", "2.0")
    calendar.add_component(event)
    return bytes(calendar.to_ical())
