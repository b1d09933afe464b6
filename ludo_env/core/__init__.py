"""The compiled engine. Nothing here checks its arguments."""
