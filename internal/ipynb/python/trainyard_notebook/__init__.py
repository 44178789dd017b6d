"""Run a notebook's cells in this process, as a script, and keep an executed copy."""
