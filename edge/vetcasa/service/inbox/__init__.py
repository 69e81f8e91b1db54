"""Clips that are dropped in a folder become samples.

What arrives is claimed, which moves it out of the sender's reach, and only then read.
"""

from vetcasa.service.inbox.watching import Inbox, InboxSettings

__all__ = ["Inbox", "InboxSettings"]
