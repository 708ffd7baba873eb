"""Backups: every table from one snapshot, as a .tar.gz that every later release can restore."""
