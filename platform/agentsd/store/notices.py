"""The events that the store records about itself."""

from typing import Final

TIDIED: Final = "store.tidied"
"""Old events were removed. It follows them in the journal, so the highest `seq` is never among them."""
RESTORED: Final = "store.restored"
