"""What the analyzer keeps. SQLite is the record; files and the serial line are copies of it."""

from vetcasa.store.journal import Journal, JournalEntry
from vetcasa.store.outbox import Outbox
from vetcasa.store.store import Store
from vetcasa.store.summary import Summary, folded, plain_name

__all__ = ["Journal", "JournalEntry", "Outbox", "Store", "Summary", "folded", "plain_name"]
